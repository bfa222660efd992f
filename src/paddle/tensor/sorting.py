"""Sorting, searching what is sorted, and finding equal elements.

NaN counts as greater than every number. Equal elements always keep their order.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, NamedTuple

from oarlock.base import dtypes
from paddle._core.aliases import aliased, input_and_dim, only_in_compat
from paddle._core.dtype import DTypeLike, to_engine
from paddle._core.handle import unwrap
from paddle._ops import gathering, sorting as ops
from paddle.tensor._results import deliver

if TYPE_CHECKING:
    from paddle.tensor.tensor import Tensor

__all__ = [
    "argsort",
    "bucketize",
    "kthvalue",
    "mode",
    "msort",
    "searchsorted",
    "sort",
    "topk",
    "unique",
    "unique_consecutive",
]


class TopKRetType(NamedTuple):
    """What `topk` gives."""

    values: Tensor
    indices: Tensor


@only_in_compat("input", "dim")
def sort(
    x: Tensor,
    axis: int = -1,
    descending: bool = False,
    stable: bool = False,
    name: str | None = None,
) -> Tensor:
    """The elements in order along `axis`."""
    return ops.sort(x, axis, descending)[0]


@input_and_dim
def argsort(
    x: Tensor,
    axis: int = -1,
    descending: bool = False,
    stable: bool = False,
    name: str | None = None,
) -> Tensor:
    """The positions that put the elements in order along `axis`."""
    return ops.sort(x, axis, descending)[1]


def msort(input: Tensor, *, out: Tensor | None = None) -> Tensor:
    """`sort` along the first axis."""
    return deliver(sort(input, 0), out)


@input_and_dim
def topk(
    x: Tensor,
    k: int | Tensor,
    axis: int | None = None,
    largest: bool = True,
    sorted: bool = True,
    name: str | None = None,
    *,
    out: tuple[Tensor, Tensor] | None = None,
) -> TopKRetType:
    """The `k` greatest or least elements along `axis`, always in order, and their positions."""
    return TopKRetType(*map(deliver, ops.topk(x, k, axis, largest), out or (None, None)))


def kthvalue(
    x: Tensor, k: int, axis: int | None = None, keepdim: bool = False, name: str | None = None
) -> tuple[Tensor, Tensor]:
    """The `k`th least element along `axis`, counting from 1, and its position."""
    return tuple(ops.kthvalue(x, k, axis, keepdim))


def mode(
    x: Tensor, axis: int = -1, keepdim: bool = False, name: str | None = None
) -> tuple[Tensor, Tensor]:
    """The least of the most frequent values along `axis`, and its last position."""
    return tuple(ops.mode(x, axis, keepdim))


@aliased(input="values")
def searchsorted(
    sorted_sequence: Tensor,
    values: Tensor,
    out_int32: bool = False,
    right: bool = False,
    name: str | None = None,
    *,
    side: str | None = None,
    out: Tensor | None = None,
    sorter: Tensor | None = None,
) -> Tensor:
    """Where each value would go in a sorted vector, or in its own row of several.

    That is before equal elements, or with `right` after them. NaN and infinity go at the end.
    `sorter` gives the order of a sequence that is not sorted.
    """
    if side not in (None, "left", "right") or (side == "left" and right):
        raise ValueError(
            f"searchsorted: side must be 'left' or 'right' and agree with right, but is {side!r}."
        )
    if sorter is not None:
        sorted_sequence = gathering.take_along_axis(sorted_sequence, sorter, -1, False)
    dtype = dtypes.int32 if out_int32 else dtypes.int64
    return deliver(ops.searchsorted(sorted_sequence, values, right or side == "right", dtype), out)


@aliased(input="x", boundaries="sorted_sequence")
def bucketize(
    x: Tensor,
    sorted_sequence: Tensor,
    out_int32: bool = False,
    right: bool = False,
    name: str | None = None,
    *,
    out: Tensor | None = None,
) -> Tensor:
    """For each element of `x`, the number of the gap between the boundaries that it falls in."""
    if unwrap(sorted_sequence, "bucketize").ndim != 1:
        raise ValueError(
            f"bucketize: the boundaries must be a vector, but are {list(sorted_sequence.shape)}."
        )
    return searchsorted(sorted_sequence, x, out_int32, right, out=out)


def _asked_for(results: list[Tensor], *wanted: bool) -> Any:
    extras = [result for result, is_wanted in zip(results[1:], wanted, strict=True) if is_wanted]
    return (results[0], *extras) if extras else results[0]


def unique(
    x: Tensor,
    return_index: bool = False,
    return_inverse: bool = False,
    return_counts: bool = False,
    axis: int | None = None,
    dtype: DTypeLike = "int64",
    sorted: bool = True,
    name: str | None = None,
) -> Any:
    """The distinct elements, or slices along `axis`, always in order. No NaN equals another.

    On request also where each first is, which of them each element is, and how often each occurs.
    """
    results = ops.unique(x, axis, to_engine(dtype))
    return _asked_for(results, return_index, return_inverse, return_counts)


@input_and_dim
def unique_consecutive(
    x: Tensor,
    return_inverse: bool = False,
    return_counts: bool = False,
    axis: int | None = None,
    dtype: DTypeLike = "int64",
    name: str | None = None,
) -> Any:
    """The first of each run of equal elements, or slices along `axis`.

    On request also the run that each element is in, and the length of each run.
    """
    results = ops.unique_consecutive(x, axis, to_engine(dtype))
    return _asked_for(results, return_inverse, return_counts)
