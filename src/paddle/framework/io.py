"""Paddle's own path to checkpoints and to the class of parameters."""

from paddle._core.module_paths import falling_back_on as _falling_back_on
from paddle.framework.parameter import EagerParamBase as EagerParamBase

__getattr__ = _falling_back_on(__name__, "paddle._saving")
