"""The first values of parameters."""

from paddle._core.module_paths import also_under as _also_under
from paddle.nn.initializer._defaults import set_global_initializer
from paddle.nn.initializer._drawn import (
    KaimingNormal,
    KaimingUniform,
    Normal,
    Orthogonal,
    TruncatedNormal,
    Uniform,
    XavierNormal,
    XavierUniform,
)
from paddle.nn.initializer._fixed import Assign, Bilinear, Constant, Dirac
from paddle.nn.initializer.initializer import Initializer, calculate_gain

__all__ = [
    "Assign",
    "Bilinear",
    "Constant",
    "Dirac",
    "Initializer",
    "KaimingNormal",
    "KaimingUniform",
    "Normal",
    "Orthogonal",
    "TruncatedNormal",
    "Uniform",
    "XavierNormal",
    "XavierUniform",
    "calculate_gain",
    "set_global_initializer",
]

_also_under(__name__, "assign constant dirac kaiming normal orthogonal uniform xavier")
