"""Elementwise functions that take several primitives."""

import math

from oarlock.base import dtypes
from oarlock.composites.composite import Composite, rounded_once
from oarlock.core.tensor import Tensor
from oarlock.primitives.arithmetic import absolute, maximum, minimum, trunc
from oarlock.primitives.complex_parts import magnitude
from oarlock.primitives.conversion import cast, stop_gradient, widened
from oarlock.primitives.logic import equal, not_equal, select
from oarlock.primitives.sources import full
from oarlock.primitives.transcendental import log, power, sin

#: Below this angle the series of sinc, to the sixth power, is exact in float64.
_SMALL_ANGLE = 0.03
#: Two to this power and to its negative are normal float64 numbers.
_SAFE_EXPONENT = 1000


def size_of(x: Tensor) -> Tensor:
    """The absolute value, of a complex number too."""
    return magnitude(x) if x.dtype in dtypes.COMPLEX else absolute(x)


@Composite
def lerp(x: Tensor, y: Tensor, weight: Tensor) -> Tensor:
    """Measured from the nearer end, so that weights of 0 and 1 give `x` and `y` exactly."""
    start, end = widened(x), widened(y)
    is_early = size_of(weight) < 0.5
    step = select(is_early, weight, weight - 1) * (end - start)
    return cast(select(is_early, start, end) + step, x.dtype)


@rounded_once
def logit(p: Tensor, *, margin: float) -> Tensor:
    if margin:
        p = select(p < margin, margin, select(p > 1 - margin, 1 - margin, p))
    return log(p / (1 - p))


@rounded_once
def sinc(x: Tensor) -> Tensor:
    """Near zero a series stands in for the quotient, whose derivatives would cancel."""
    angle = x * math.pi
    is_small = size_of(angle) < _SMALL_ANGLE
    small, large = select(is_small, angle, 0), select(is_small, 1, angle)
    square = small * small
    series = 1 - square / 6 * (1 - square / 20 * (1 - square / 42))
    return select(is_small, series, sin(large) / large)


@Composite
def times_power_of_two(x: Tensor, exponent: Tensor) -> Tensor:
    """The power is applied in two parts, as it may overflow where the product does not."""
    wide, exponent = cast(x, dtypes.float64), cast(exponent, dtypes.float64)
    first = minimum(maximum(trunc(stop_gradient(exponent)), -_SAFE_EXPONENT), _SAFE_EXPONENT)
    two = full((), 2, dtypes.float64)
    return cast(wide * power(two, first) * power(two, exponent - first), x.dtype)


@Composite
def is_close(x: Tensor, y: Tensor, *, rtol: float, atol: float, equal_nan: bool) -> Tensor:
    x, y = (cast(n, dtypes.float64) if n.dtype in dtypes.BITS else widened(n) for n in (x, y))
    gap = size_of(x - y)
    close = equal(x, y) | ((gap <= size_of(y) * rtol + atol) & (gap < math.inf))
    return close | (not_equal(x, x) & not_equal(y, y)) if equal_nan else close
