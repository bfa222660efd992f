"""The older import paths of the static API, and the helpers that only older code uses."""

from paddle._core.module_paths import alias_modules as _alias_modules
from paddle.base import (
    backward as backward,
    core as core,
    data_feeder as data_feeder,
    dygraph as dygraph,
    framework as framework,
    io as io,
    layer_helper as layer_helper,
)
from paddle.base.core import (
    CPUPlace as CPUPlace,
    CUDAPinnedPlace as CUDAPinnedPlace,
    CUDAPlace as CUDAPlace,
    CustomPlace as CustomPlace,
    DenseTensor as DenseTensor,
    Scope as Scope,
    XPUPinnedPlace as XPUPinnedPlace,
    XPUPlace as XPUPlace,
)
from paddle.base.data_feeder import DataFeeder as DataFeeder
from paddle.base.framework import *
from paddle.base.lod_tensor import create_lod_tensor as create_lod_tensor
from paddle.framework import param_attr
from paddle.framework.devices import *
from paddle.framework.param_attr import ParamAttr as ParamAttr
from paddle.nn.initializer import set_global_initializer as set_global_initializer
from paddle.static import (
    BuildStrategy as BuildStrategy,
    CompiledProgram as CompiledProgram,
    Executor as Executor,
    append_backward as append_backward,
    executor,
    global_scope as global_scope,
    gradients as gradients,
    scope_guard as scope_guard,
)
from paddle.utils import unique_name

LoDTensor = Tensor = DenseTensor
enable_dygraph, disable_dygraph = framework.disable_static, framework.enable_static

_alias_modules(
    __name__,
    compiler=executor,
    executor=executor,
    libpaddle=core,
    param_attr=param_attr,
    unique_name=unique_name,
)
