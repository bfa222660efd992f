"""The tangent, the hyperbolic functions, and the inverses of both families."""

import numpy as np

from oarlock.base import dtypes
from oarlock.core.tensor import Tensor
from oarlock.primitives.arithmetic import sqrt
from oarlock.primitives.conversion import cast, widened
from oarlock.primitives.elementwise import Elementwise
from oarlock.primitives.logic import equal, select


def _one_less_square(x: Tensor) -> Tensor:
    """`1 - x * x`, accurate also near 1 and -1."""
    return (1 - x) * (1 + x)


def _one_plus_square(x: Tensor) -> Tensor:
    """`1 + x * x`, in a dtype in which a 16-bit float's square does not overflow."""
    return widened(x) * widened(x) + 1


def _over(grad: Tensor, divisor: Tensor) -> Tensor:
    return cast(widened(grad) / divisor, grad.dtype)


tan = Elementwise("tan", dtypes.INEXACT, np.tan, x=lambda grad, out: grad * (out * out + 1))
sinh = Elementwise("sinh", dtypes.INEXACT, np.sinh, x=lambda grad, x: grad * cosh(x))
cosh: Elementwise = Elementwise("cosh", dtypes.INEXACT, np.cosh, x=lambda grad, x: grad * sinh(x))

asin = Elementwise(
    "asin", dtypes.INEXACT, np.arcsin, x=lambda grad, x: grad / sqrt(_one_less_square(x))
)
acos = Elementwise(
    "acos", dtypes.INEXACT, np.arccos, x=lambda grad, x: -grad / sqrt(_one_less_square(x))
)
atan = Elementwise(
    "atan", dtypes.INEXACT, np.arctan, x=lambda grad, x: _over(grad, _one_plus_square(x))
)
asinh = Elementwise(
    "asinh", dtypes.INEXACT, np.arcsinh, x=lambda grad, x: _over(grad, sqrt(_one_plus_square(x)))
)
acosh = Elementwise(
    "acosh", dtypes.INEXACT, np.arccosh, x=lambda grad, x: grad / (sqrt(x - 1) * sqrt(x + 1))
)
atanh = Elementwise(
    "atanh", dtypes.INEXACT, np.arctanh, x=lambda grad, x: grad / _one_less_square(x)
)


def _unless_zero(length: Tensor) -> Tensor:
    """A divisor that makes the gradient at the origin zero."""
    return select(equal(length, 0), 1, length)


#: `sqrt(x * x + y * y)`, without overflow.
hypot = Elementwise(
    "hypot",
    dtypes.FLOATS,
    np.hypot,
    x=lambda grad, x, out: grad * (x / _unless_zero(out)),
    y=lambda grad, y, out: grad * (y / _unless_zero(out)),
)


def _angle_slope(along: Tensor, across: Tensor) -> Tensor:
    length = _unless_zero(hypot(along, across))
    return along / length / length


#: The angle of the point (`x`, `y`). `y` comes first, as in C.
atan2 = Elementwise(
    "atan2",
    dtypes.FLOATS,
    np.arctan2,
    y=lambda grad, y, x: grad * _angle_slope(x, y),
    x=lambda grad, y, x: -grad * _angle_slope(y, x),
)
