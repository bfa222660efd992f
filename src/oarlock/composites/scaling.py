"""What is done to gradients between the backward pass and an update: clipping and unscaling."""

from oarlock.base import dtypes
from oarlock.composites.composite import Composite
from oarlock.core.tensor import Tensor
from oarlock.primitives.arithmetic import maximum, minimum, sqrt
from oarlock.primitives.conversion import cast, widened
from oarlock.primitives.logic import select
from oarlock.primitives.movement import reshape
from oarlock.primitives.reduction import total


def _sum(x: Tensor) -> Tensor:
    return reshape(total(x, range(x.ndim)), ())


@Composite
def add_squares(so_far: Tensor, x: Tensor) -> Tensor:
    """The 0-d float64 `so_far` plus the squares of all elements of `x`."""
    wide = widened(x)
    return so_far + cast(_sum(wide * wide), dtypes.float64)


@Composite
def shrinkage(squares: Tensor, *, limit: float) -> Tensor:
    """The factor that brings the root of `squares` down to `limit`, and 1 if it is less."""
    norm = sqrt(squares)
    return select(norm <= limit, 1, limit / norm)


@Composite
def scaled(x: Tensor, factor: Tensor) -> Tensor:
    wide = widened(x)
    return cast(wide * cast(factor, wide.dtype), x.dtype)


@Composite
def clip_by_norm(x: Tensor, *, limit: float) -> Tensor:
    wide = widened(x)
    return scaled(x, shrinkage(_sum(wide * wide), limit=limit))


@Composite
def clip_by_value(x: Tensor, *, least: float, most: float) -> Tensor:
    return minimum(maximum(x, least), most)


@Composite
def unscaled(x: Tensor, factor: Tensor, flag: Tensor) -> tuple[Tensor, Tensor]:
    """`x * factor`, and the 0-d float32 `flag`, turned to NaN unless all of that is finite."""
    result = scaled(x, factor)
    return result, flag + cast(_sum(widened(result) * 0), dtypes.float32)
