"""Running results, differences and trapezoids along an axis."""

from __future__ import annotations

from typing import TYPE_CHECKING

from paddle._core.aliases import input_alias, input_and_dim
from paddle._core.dtype import DTypeLike, optional_dtype, to_engine
from paddle._ops import cumulative
from paddle.tensor._results import deliver, in_place

if TYPE_CHECKING:
    from paddle.tensor.tensor import Tensor

__all__ = [
    "cummax",
    "cummin",
    "cumprod",
    "cumprod_",
    "cumsum",
    "cumulative_trapezoid",
    "diff",
    "logcumsumexp",
    "trapezoid",
    "vander",
]


@input_and_dim
def cumsum(
    x: Tensor,
    axis: int | None = None,
    dtype: DTypeLike | None = None,
    name: str | None = None,
    *,
    out: Tensor | None = None,
) -> Tensor:
    """The running sum along `axis`, or of the flattened tensor. Integers are summed as int64."""
    return deliver(cumulative.cumsum(x, axis, optional_dtype(dtype)), out)


@input_alias
def cumprod(
    x: Tensor,
    dim: int | None = None,
    *,
    dtype: DTypeLike | None = None,
    out: Tensor | None = None,
    name: str | None = None,
) -> Tensor:
    """The running product along `dim`, or of the flattened tensor."""
    return deliver(cumulative.cumprod(x, dim, optional_dtype(dtype)), out)


def cumprod_(
    x: Tensor, dim: int | None = None, dtype: DTypeLike | None = None, name: str | None = None
) -> Tensor:
    """`cumprod`, in place."""
    return in_place("cumprod_", lambda x: cumprod(x, dim, dtype=dtype), x, may_flatten=True)


@input_and_dim
def cummax(
    x: Tensor, axis: int | None = None, dtype: DTypeLike = "int64", name: str | None = None
) -> tuple[Tensor, Tensor]:
    """The running maximum, and the last position that has it."""
    return tuple(cumulative.cummax(x, axis, to_engine(dtype)))


@input_and_dim
def cummin(
    x: Tensor, axis: int | None = None, dtype: DTypeLike = "int64", name: str | None = None
) -> tuple[Tensor, Tensor]:
    """The running minimum, and the last position that has it."""
    return tuple(cumulative.cummin(x, axis, to_engine(dtype)))


@input_and_dim
def logcumsumexp(
    x: Tensor, axis: int | None = None, dtype: DTypeLike | None = None, name: str | None = None
) -> Tensor:
    """`log(cumsum(exp(x)))`, without overflow."""
    return cumulative.logcumsumexp(x, axis, optional_dtype(dtype))


@input_and_dim
def diff(
    x: Tensor,
    n: int = 1,
    axis: int = -1,
    prepend: Tensor | None = None,
    append: Tensor | None = None,
    name: str | None = None,
    *,
    out: Tensor | None = None,
) -> Tensor:
    """Each element less the one before it along `axis`, `n` times over."""
    return deliver(cumulative.diff(x, n, axis, prepend, append), out)


def trapezoid(
    y: Tensor,
    x: Tensor | None = None,
    dx: float | None = None,
    axis: int = -1,
    name: str | None = None,
) -> Tensor:
    """The integral of samples `y`, taken at the points `x` or `dx` apart, by trapezoids."""
    return cumulative.trapezoid(y, x, dx, axis, False)


def cumulative_trapezoid(
    y: Tensor,
    x: Tensor | None = None,
    dx: float | None = None,
    axis: int = -1,
    name: str | None = None,
) -> Tensor:
    """`trapezoid` up to each sample after the first."""
    return cumulative.trapezoid(y, x, dx, axis, True)


def vander(
    x: Tensor, n: int | None = None, increasing: bool = False, name: str | None = None
) -> Tensor:
    """A column for each of the first `n` powers of a vector, by default the highest first."""
    return cumulative.vander(x, n, increasing)
