"""The names of Paddle's native module that programs and tests use."""

import enum
import types
from typing import Any

from paddle._core.dtype import DataType, VarType
from paddle._core.place import CPUPlace, CUDAPlace, Place, PlaceLike, XPUPlace, require_cpu
from paddle._legacy.table import op_types
from paddle.device import (
    is_compiled_with_cinn,
    is_compiled_with_cuda,
    is_compiled_with_custom_device,
    is_compiled_with_rocm,
    is_compiled_with_xpu,
)
from paddle.framework.core import set_flags
from paddle.framework.random import Generator
from paddle.static._scope import Scope, ScopeTensor as DenseTensor
from paddle.tensor.tensor import Tensor

__all__ = [
    "CPUPlace",
    "CUDAPlace",
    "DataType",
    "DenseTensor",
    "Place",
    "Scope",
    "VarDesc",
    "XPUPlace",
    "is_compiled_with_cinn",
    "is_compiled_with_cuda",
    "is_compiled_with_custom_device",
    "is_compiled_with_rocm",
    "is_compiled_with_xpu",
]

LoDTensor = DenseTensor
VarDesc = types.SimpleNamespace(VarType=VarType)
eager = types.SimpleNamespace(Tensor=Tensor)
default_cpu_generator = Generator


class XPUVersion(enum.Enum):
    XPU1 = 0
    XPU2 = 1
    XPU3 = 2


def supports_bfloat16() -> bool:
    """True: the CPU back end has bfloat16 on every processor."""
    return True


def is_float16_supported(place: PlaceLike) -> bool:
    require_cpu(place)
    return True


is_bfloat16_supported = is_float16_supported


def is_compiled_with_onednn() -> bool:
    """True: the native CPU back end has oneDNN's role."""
    return True


is_compiled_with_mkldnn = is_compiled_with_onednn


def get_all_op_names() -> list[str]:
    """The legacy op types."""
    return sorted(op_types())


def grad_var_suffix() -> str:
    return "@GRAD"


def _set_prim_all_enabled(value: Any) -> None:
    """Set `FLAGS_prim_all`. Paddle's switches for each half of it are this one too."""
    set_flags({"FLAGS_prim_all": bool(value)})


_set_prim_forward_enabled = _set_prim_backward_enabled = _set_prim_all_enabled
