"""The names of Paddle's native module that programs and tests use."""

import enum
import types
from typing import Any

from oarlock.base import dtypes
from oarlock.base.state import state
from paddle._core.dtype import VAR_TYPES, DataType, DTypeLike, VarType, to_engine
from paddle._core.place import (
    CPUPlace,
    CUDAPinnedPlace,
    CUDAPlace,
    CustomPlace,
    Place,
    PlaceLike,
    XPUPinnedPlace,
    XPUPlace,
    count_of,
    device_of_kind,
    exists,
    to_device,
)
from paddle._legacy.table import op_types
from paddle.device import (
    get_all_custom_device_type,
    get_all_device_type,
    get_available_custom_device,
    get_available_device,
    is_available,
)
from paddle.framework.core import set_flags
from paddle.framework.devices import (
    is_compiled_with_cinn,
    is_compiled_with_cuda,
    is_compiled_with_custom_device,
    is_compiled_with_distribute,
    is_compiled_with_ipu,
    is_compiled_with_rocm,
    is_compiled_with_xpu,
)
from paddle.framework.random import Generator
from paddle.static._scope import Scope, ScopeTensor as DenseTensor
from paddle.tensor.tensor import Tensor

__all__ = [
    "CPUPlace",
    "CUDAPinnedPlace",
    "CUDAPlace",
    "CustomPlace",
    "DataType",
    "DenseTensor",
    "Place",
    "Scope",
    "VarDesc",
    "XPUPinnedPlace",
    "XPUPlace",
    "get_all_custom_device_type",
    "get_all_device_type",
    "get_available_custom_device",
    "get_available_device",
    "is_compiled_with_cinn",
    "is_compiled_with_cuda",
    "is_compiled_with_custom_device",
    "is_compiled_with_distribute",
    "is_compiled_with_ipu",
    "is_compiled_with_rocm",
    "is_compiled_with_xpu",
]

LoDTensor = DenseTensor
VarDesc = types.SimpleNamespace(VarType=VarType)
eager = types.SimpleNamespace(Tensor=Tensor)


class XPUVersion(enum.IntEnum):
    XPU1 = 0
    XPU2 = 1
    XPU3 = 2


def default_cpu_generator() -> Generator:
    return Generator("cpu")


def default_cuda_generator(device_id: int) -> Generator:
    return Generator(CUDAPlace(device_id))


def default_xpu_generator(device_id: int) -> Generator:
    return Generator(XPUPlace(device_id))


def get_cuda_device_count() -> int:
    return count_of("gpu")


def get_xpu_device_count() -> int:
    return count_of("xpu")


def get_custom_device_count(device_type: str) -> int:
    """There are none, as Oarlock does not load Paddle's device plug-ins."""
    return 0


def get_cuda_current_device_id() -> int:
    return int(device_of_kind("gpu", None).index)


def get_xpu_current_device_id() -> int:
    return int(device_of_kind("xpu", None).index)


def get_xpu_device_version(device_id: int) -> XPUVersion:
    """An OpenCL device is none of Kunlun's chips. It counts as the last, whose tests ask most."""
    XPUPlace(device_id)
    return XPUVersion.XPU3


def get_xpu_device_op_support_types(op_name: str, version: XPUVersion) -> list[VarType]:
    """The dtypes that XPU tests try an op in. There are none for an op type that does not exist."""
    kinds = dtypes.float32, dtypes.float16, dtypes.bfloat16
    return (
        [VAR_TYPES[kind] for kind in kinds] if op_name.removesuffix("_grad") in op_types() else []
    )


def get_xpu_device_op_list(version: XPUVersion) -> dict[str, list[VarType]]:
    """`get_xpu_device_op_support_types` of every legacy op type."""
    return {name: get_xpu_device_op_support_types(name, version) for name in get_all_op_names()}


def _gauge(stat_type: str, device_id: int) -> Any:
    """None on a machine with no accelerator, where Paddle's figures are zero."""
    if stat_type not in ("Allocated", "Reserved"):
        raise ValueError(f"The statistic must be 'Allocated' or 'Reserved', but is {stat_type!r}.")
    return getattr(to_device(device_id).allocator, stat_type.lower()) if is_available() else None


def device_memory_stat_current_value(stat_type: str, device_id: int) -> int:
    """The bytes of an accelerator that are "Allocated" or "Reserved"."""
    return int(gauge.now) if (gauge := _gauge(stat_type, device_id)) else 0


def device_memory_stat_peak_value(stat_type: str, device_id: int) -> int:
    """The most that `device_memory_stat_current_value` has been."""
    return int(gauge.peak) if (gauge := _gauge(stat_type, device_id)) else 0


def supports_bfloat16() -> bool:
    """True: the CPU back end has bfloat16 on every processor."""
    return True


def is_float16_supported(place: PlaceLike) -> bool:
    return exists(place)


is_bfloat16_supported = is_float16_supported


def is_compiled_with_onednn() -> bool:
    """True: the native CPU back end has oneDNN's role."""
    return True


is_compiled_with_mkldnn = is_compiled_with_onednn


def get_all_op_names() -> list[str]:
    """The legacy op types."""
    return sorted(op_types())


def size_of_dtype(dtype: DTypeLike) -> int:
    """The bytes of one element."""
    return to_engine(dtype).itemsize


def _has_grad() -> bool:
    return state.grad_enabled


def _set_has_grad(is_on: bool) -> None:
    state.grad_enabled = is_on


def set_prim_eager_enabled(value: bool) -> None:
    """In Paddle this gives eager ops their higher derivatives. Here they always have them."""


def grad_var_suffix() -> str:
    return "@GRAD"


def _set_prim_all_enabled(value: Any) -> None:
    """Set `FLAGS_prim_all`. Paddle's switches for each half of it are this one too."""
    set_flags({"FLAGS_prim_all": bool(value)})


_set_prim_forward_enabled = _set_prim_backward_enabled = _set_prim_all_enabled
