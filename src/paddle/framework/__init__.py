"""What a program sets up and asks about: dtypes, places, flags and modes."""

from paddle._core.module_paths import falling_back_on as _falling_back_on
from paddle.framework import io as io
from paddle.framework.param_attr import ParamAttr as ParamAttr

__getattr__ = _falling_back_on(
    __name__, "paddle.base.framework", "paddle.base.layer_helper", "paddle.base.core", "paddle"
)
