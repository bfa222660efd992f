"""What is done to gradients between the backward pass and an update: clipping and unscaling."""

from oarlock.base import dtypes
from oarlock.composites.portable import (
    Portable,
    cast,
    maximum,
    minimum,
    select,
    sqrt,
    summed,
    widened,
)
from oarlock.core.tensor import Tensor


@Portable
def add_squares(so_far: Tensor, x: Tensor) -> Tensor:
    """The 0-d float64 `so_far` plus the squares of all elements of `x`."""
    wide = widened(x)
    return so_far + cast(summed(wide * wide), dtypes.float64)


@Portable
def shrinkage(squares: Tensor, *, limit: float) -> Tensor:
    """The factor that brings the root of `squares` down to `limit`, and 1 if it is less."""
    norm = sqrt(squares)
    return select(norm <= limit, 1, limit / norm)


@Portable
def scaled(x: Tensor, factor: Tensor) -> Tensor:
    wide = widened(x)
    return cast(wide * cast(factor, wide.dtype), x.dtype)


@Portable
def clip_by_norm(x: Tensor, *, limit: float) -> Tensor:
    wide = widened(x)
    return scaled.body(x, shrinkage.body(summed(wide * wide), limit=limit))


@Portable
def clip_by_value(x: Tensor, *, least: float, most: float) -> Tensor:
    return cast(minimum(maximum(widened(x), least), most), x.dtype)


@Portable
def unscaled(x: Tensor, factor: Tensor, flag: Tensor) -> tuple[Tensor, Tensor]:
    """`x * factor`, and the 0-d float32 `flag`, turned to NaN unless all of that is finite."""
    result = scaled.body(x, factor)
    return result, flag + cast(summed(widened(result) * 0), dtypes.float32)
