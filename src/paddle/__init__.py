"""PaddlePaddle's API in pure Python, on the Oarlock engine and its compiler.

Oarlock is independent of PaddlePaddle's makers. Modules whose names begin with `_` are internal.
"""

import importlib as _importlib
import typing as _typing

from paddle._core.installation import refuse_mixed_installation as _refuse_mixed_installation

_refuse_mixed_installation(__path__[0])

from paddle import (
    autograd as autograd,
    framework as framework,
    nn as nn,
    tensor as tensor,
    utils as utils,
)
from paddle._saving import load as load, save as save
from paddle.autograd.backward_mode import grad as grad
from paddle.autograd.grad_mode import (
    enable_grad as enable_grad,
    is_grad_enabled as is_grad_enabled,
    no_grad as no_grad,
    set_grad_enabled as set_grad_enabled,
)
from paddle.framework.core import *
from paddle.framework.devices import *
from paddle.framework.dtype import *
from paddle.framework.limits import *
from paddle.framework.param_attr import *
from paddle.framework.parameter import *
from paddle.framework.random import *
from paddle.framework.typed_tensors import *
from paddle.nn.functional.conv import conv1d as conv1d, conv2d as conv2d, conv3d as conv3d
from paddle.nn.functional.norm import group_norm as group_norm, layer_norm as layer_norm
from paddle.nn.functional.pooling import adaptive_avg_pool1d as adaptive_avg_pool1d
from paddle.nn.initializer._defaults import create_parameter as create_parameter
from paddle.tensor.attribute import *
from paddle.tensor.complex_numbers import *
from paddle.tensor.creation import *
from paddle.tensor.cumulative import *
from paddle.tensor.diagonals import *
from paddle.tensor.factorizations import *
from paddle.tensor.gathering import *
from paddle.tensor.histograms import *
from paddle.tensor.in_place_elementwise import *
from paddle.tensor.in_place_shapes import *
from paddle.tensor.joining import *
from paddle.tensor.linalg import *
from paddle.tensor.logic import *
from paddle.tensor.manipulation import *
from paddle.tensor.math import *
from paddle.tensor.norms import *
from paddle.tensor.ops import *
from paddle.tensor.order_statistics import *
from paddle.tensor.pointwise import *
from paddle.tensor.random import *
from paddle.tensor.random_fills import *
from paddle.tensor.scattering import *
from paddle.tensor.search import *
from paddle.tensor.solvers import *
from paddle.tensor.sorting import *
from paddle.tensor.special import *
from paddle.tensor.stat import *
from paddle.tensor.tensor import *
from paddle.tensor.trigonometry import *
from paddle.tensor.views import *

#: The version of Paddle whose API this is. `oarlock.__version__` is Oarlock's own.
__version__ = "3.3.1"

#: What is imported on first use, to keep `import paddle` quick: packages, and names from modules.
_LATER_PACKAGES = (
    *("amp", "compat", "distribution", "fft", "io", "jit", "linalg", "metric", "optimizer"),
    *("cuda", "device", "regularizer", "signal", "special", "static", "vision"),
    *("distributed", "inference", "onnx"),
    *("audio", "callbacks", "dataset", "geometric", "hapi", "hub", "incubate", "profiler"),
    *("common_ops_import", "sparse", "text", "version"),
    *("_C_ops", "_legacy_C_ops", "base", "fluid", "pir", "pir_utils", "testing"),
)
_LATER_NAMES = {
    **dict.fromkeys(("autocast", "get_autocast_dtype", "is_autocast_enabled"), "amp"),
    **dict.fromkeys(("get_autocast_cpu_dtype", "get_autocast_gpu_dtype"), "amp"),
    "enable_static": "static._builder",
    "DataParallel": "distributed",
    "core": "base",
    "device_guard": "device",
    **dict.fromkeys(("Model", "flops", "summary"), "hapi"),
    **dict.fromkeys(("from_dlpack", "to_dlpack"), "utils.dlpack"),
    **dict.fromkeys(("disable_compat", "enable_compat"), "compat.proxy"),
}

if _typing.TYPE_CHECKING:
    from paddle import (
        _C_ops as _C_ops,
        _legacy_C_ops as _legacy_C_ops,
        amp as amp,
        audio as audio,
        base as base,
        callbacks as callbacks,
        common_ops_import as common_ops_import,
        compat as compat,
        cuda as cuda,
        dataset as dataset,
        device as device,
        distributed as distributed,
        distribution as distribution,
        fft as fft,
        fluid as fluid,
        geometric as geometric,
        hapi as hapi,
        hub as hub,
        incubate as incubate,
        inference as inference,
        io as io,
        jit as jit,
        linalg as linalg,
        metric as metric,
        onnx as onnx,
        optimizer as optimizer,
        pir as pir,
        pir_utils as pir_utils,
        profiler as profiler,
        regularizer as regularizer,
        signal as signal,
        sparse as sparse,
        special as special,
        static as static,
        testing as testing,
        text as text,
        version as version,
        vision as vision,
    )
    from paddle.amp import (
        autocast as autocast,
        get_autocast_cpu_dtype as get_autocast_cpu_dtype,
        get_autocast_dtype as get_autocast_dtype,
        get_autocast_gpu_dtype as get_autocast_gpu_dtype,
        is_autocast_enabled as is_autocast_enabled,
    )
    from paddle.base import core as core
    from paddle.compat.proxy import disable_compat as disable_compat, enable_compat as enable_compat
    from paddle.device import device_guard as device_guard
    from paddle.distributed import DataParallel as DataParallel
    from paddle.hapi import Model as Model, flops as flops, summary as summary
    from paddle.static._builder import enable_static as enable_static
    from paddle.utils.dlpack import from_dlpack as from_dlpack, to_dlpack as to_dlpack
else:

    def __getattr__(name: str) -> object:
        if name in _LATER_PACKAGES:
            return _importlib.import_module(f"paddle.{name}")
        if name in _LATER_NAMES:
            return getattr(_importlib.import_module(f"paddle.{_LATER_NAMES[name]}"), name)
        raise AttributeError(f"module 'paddle' has no attribute {name!r}")

    def __dir__() -> list[str]:
        return sorted({*globals(), *_LATER_PACKAGES, *_LATER_NAMES})
