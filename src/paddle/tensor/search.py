"""Finding and choosing elements."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from paddle._core.aliases import aliased, input_alias, input_and_dim
from paddle._core.dtype import DTypeLike, to_engine
from paddle._ops import elementwise, manipulation, reduction
from paddle.tensor._calling import axis_may_come_first
from paddle.tensor._results import deliver, in_place

if TYPE_CHECKING:
    from paddle.tensor.tensor import Tensor

__all__ = ["argmax", "argmin", "argwhere", "index_select", "nonzero", "where", "where_"]


@input_and_dim
def argmax(
    x: Tensor,
    axis: int | None = None,
    keepdim: bool = False,
    dtype: DTypeLike = "int64",
    name: str | None = None,
) -> Tensor:
    """The first position of the greatest element along `axis`, or in the flattened tensor."""
    return reduction.argmax(x, axis, keepdim, to_engine(dtype))


@input_and_dim
def argmin(
    x: Tensor,
    axis: int | None = None,
    keepdim: bool = False,
    dtype: DTypeLike = "int64",
    name: str | None = None,
) -> Tensor:
    """The first position of the least element along `axis`, or in the flattened tensor."""
    return reduction.argmin(x, axis, keepdim, to_engine(dtype))


@aliased(input="x", other="y")
def where(
    condition: Tensor,
    x: Tensor | float | None = None,
    y: Tensor | float | None = None,
    name: str | None = None,
    *,
    out: Tensor | None = None,
) -> Any:
    """`x` where `condition` holds and `y` elsewhere. Without them, `nonzero` as a tuple."""
    if x is None and y is None:
        return nonzero(condition, as_tuple=True)
    if x is None or y is None:
        raise ValueError("where: give both x and y, or neither.")
    return deliver(elementwise.where(condition, x, y), out)


def where_(
    condition: Tensor,
    x: Tensor | None = None,
    y: Tensor | None = None,
    name: str | None = None,
) -> Tensor:
    """`where`, in place: the result goes into `x`."""
    if x is None or y is None:
        raise ValueError("where_: give both x and y.")
    return in_place("where_", lambda x, y: elementwise.where(condition, x, y), x, y)


@input_alias
def nonzero(x: Tensor, as_tuple: bool = False, *, out: Tensor | None = None) -> Any:
    """The indices of the elements that are not zero: one row each, or one vector for each axis."""
    parts = manipulation.nonzero(x)
    return tuple(parts) if as_tuple else deliver(manipulation.stack(parts, 1), out)


def argwhere(input: Tensor) -> Tensor:
    """One row of indices for each element that is not zero."""
    return nonzero(input)


@axis_may_come_first
@input_and_dim
def index_select(
    x: Tensor, index: Tensor, axis: int = 0, name: str | None = None, *, out: Tensor | None = None
) -> Tensor:
    """The slices of `x` along `axis` that the vector `index` names. The axis may come first."""
    return deliver(manipulation.index_select(x, index, axis), out)
