"""Optimizers that average parameters, and minimisers of functions."""

from paddle._core.module_paths import also_under as _also_under
from paddle.incubate.optimizer import functional as functional
from paddle.incubate.optimizer._averaging import LookAhead, ModelAverage
from paddle.optimizer import LBFGS

__all__ = ["LBFGS", "LookAhead", "ModelAverage"]

_also_under(__name__, "lookahead modelaverage")
