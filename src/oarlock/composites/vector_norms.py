"""The p-norm, and distances by it. Where a norm has a kink at zero, its gradient there is zero."""

import math

from oarlock.base import dtypes
from oarlock.base.dims import depends_on_data
from oarlock.composites.composite import Composite
from oarlock.composites.pointwise import size_of
from oarlock.core.tensor import Tensor
from oarlock.primitives import arithmetic, complex_parts, reduction, transcendental
from oarlock.primitives.conversion import cast, widened
from oarlock.primitives.logic import equal, not_equal, select
from oarlock.primitives.sources import full


def power_of_size(x: Tensor, exponent: float) -> Tensor:
    """A power of numbers that are not negative, through which no gradient passes at zero."""
    if exponent == 1:
        return x
    is_zero = equal(x, 0)
    safe = select(is_zero, 1, x)
    power = arithmetic.sqrt(safe) if exponent == 0.5 else transcendental.power(safe, exponent)
    return select(is_zero, 0 if exponent > 0 else math.inf, power)


def _norm(x: Tensor, axes: tuple[int, ...], p: float) -> Tensor:
    if p == 2:
        squares = cast(x * complex_parts.conjugate(x), complex_parts.real_dtype(x.dtype))
        return power_of_size(reduction.total(squares, axes), 0.5)
    sizes, count = size_of(x), reduction.count_along(x, axes)
    if p == 0 or count == 0:
        # The sign counts as the comparison would, but has a gradient, of zero.
        return reduction.total(select(not_equal(x, x), 1, arithmetic.sign(sizes)), axes)
    if math.isinf(p):
        norm = (reduction.greatest if p > 0 else reduction.least)(sizes, axes)
    else:
        norm = power_of_size(reduction.total(power_of_size(sizes, p), axes), 1 / p)
    return select(full((), count, dtypes.int64) > 0, norm, 0) if depends_on_data(count) else norm


@Composite
def p_norm(x: Tensor, *, axes: tuple[int, ...], p: float) -> Tensor:
    """The axes stay, with size one. The norm of no elements is zero."""
    return cast(_norm(widened(x), axes, p), complex_parts.real_dtype(x.dtype))


@Composite
def p_distance(x: Tensor, y: Tensor, *, axes: tuple[int, ...], p: float) -> Tensor:
    """The norm of `x - y`, which a kernel need not store."""
    return cast(_norm(widened(x) - widened(y), axes, p), complex_parts.real_dtype(x.dtype))
