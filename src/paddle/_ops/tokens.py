"""Ops on ids: looking them up, spreading them out, and following them back."""

from typing import Any

from oarlock.base import dims, dtypes
from oarlock.base.dims import Dim
from oarlock.base.dtypes import DType
from oarlock.base.errors import ArgumentError, BadIndexError
from oarlock.core.tensor import Tensor
from oarlock.primitives.arithmetic import absolute
from oarlock.primitives.conversion import cast, cast_p, copy, stop_gradient, widened
from oarlock.primitives.elementwise import require_dtype
from oarlock.primitives.indexing import (
    gather_p,
    normalize_p,
    scatter_add_p,
    scatter_p,
    take_along_p,
)
from oarlock.primitives.linear import as_column
from oarlock.primitives.logic import equal, select
from oarlock.primitives.movement import broadcast, concat, flattened, narrow, reshape
from oarlock.primitives.reduction import greatest, total
from oarlock.primitives.sources import full, iota
from oarlock.primitives.transcendental import power
from paddle._ops.arguments import to_dim, to_number
from paddle._ops.neural import scaled_gradient
from paddle._ops.table import op


def checked_ids(ids: Tensor, count: Dim, what: str = "id") -> Tensor:
    """`ids` as int64. Unlike an index, an id does not count from the end."""
    require_dtype(ids.dtype, dtypes.INTEGERS)
    ids = cast(ids, dtypes.int64)
    try:
        # With no classes the result is empty, and a graph would drop the check along with it.
        if type(count) is int and count == 0 and 0 not in ids.shape:
            raise BadIndexError
        return normalize_p(select(ids < 0, count, ids), size=count)
    except BadIndexError:
        raise BadIndexError(f"each {what} must be from 0 to {count - 1}, but one is not.") from None


def _row_numbers(ids: Tensor, weight: Tensor) -> Tensor:
    if weight.ndim != 2:
        raise ArgumentError(f"the weight must be a matrix, but is {dims.show(weight.shape)}.")
    return checked_ids(flattened(ids), weight.shape[0])


@op("embedding", tensors=2)
def embedding(ids: Tensor, weight: Tensor, padding: Any, scales_gradient: bool) -> Tensor:
    numbers = _row_numbers(ids, weight)
    rows, count = gather_p(weight, numbers, axis=0), weight.shape[0]
    if scales_gradient:
        ones = full(numbers.shape, 1, dtypes.float32)
        uses = scatter_add_p(full((count,), 0, dtypes.float32), numbers, ones, axis=0)
        share = cast(as_column(1 / gather_p(uses, numbers, axis=0)), rows.dtype)
        rows = scaled_gradient(rows, share)
    if padding is not None:
        if not -count <= (padding := to_dim(padding)) < count:
            raise ArgumentError(
                f"padding_idx must be from {-count} to {count - 1}, but is {padding}."
            )
        rows = select(as_column(equal(numbers, padding % count)), 0, rows)
    return reshape(rows, (*ids.shape, weight.shape[1]))


@op("embedding_renorm", tensors=2)
def embedding_renorm(ids: Tensor, weight: Tensor, limit: float, order: float) -> Tensor:
    """`weight`, with the rows at `ids` scaled down to a norm of at most `limit`."""
    numbers = _row_numbers(ids, weight)
    rows = widened(gather_p(weight, numbers, axis=0))
    if order == float("inf"):
        norms = greatest(absolute(rows), [1])
    else:
        norms = power(total(power(absolute(rows), order), [1]), 1 / order)
    rows = select(norms > limit, rows * (limit / (norms + 1e-7)), rows)
    return scatter_p(weight, numbers, cast(rows, weight.dtype), axis=0)


def _greatest_number(x: Tensor) -> Any:
    if dims.product(x.shape) == 0:
        raise ArgumentError("the size must be given, as there are no values to take it from.")
    return to_number(greatest(flattened(x), [0]))


@op("one_hot")
def one_hot(ids: Tensor, count: Any) -> Tensor:
    if (count := to_dim(count)) == -1:
        count = int(_greatest_number(ids)) + 1
    return cast(equal(as_column(checked_ids(ids, count)), iota(count)), dtypes.float32)


@op("sequence_mask")
def sequence_mask(lengths: Tensor, size: Any, dtype: DType) -> Tensor:
    lengths = cast(stop_gradient(lengths), dtypes.int64)
    size = dims.maximum(to_dim(_greatest_number(lengths)), 0) if size is None else to_dim(size)
    return cast_p(iota(size) < as_column(lengths), dtype=dtype)


@op("gather_tree", tensors=2)
def gather_tree(ids: Tensor, parents: Tensor) -> Tensor:
    if ids.ndim != 3 or ids.shape != parents.shape:
        raise ArgumentError(
            "ids and parents must both be [time, batch, beam], "
            f"but are {dims.show(ids.shape)} and {dims.show(parents.shape)}."
        )
    steps, batch, width = ids.shape
    beams, found = broadcast(iota(width), (1, batch, width)), []
    for step in reversed(range(int(steps))):
        found.append(take_along_p(narrow(ids, 0, step, 1), beams, axis=2))
        if step:
            parent = take_along_p(narrow(parents, 0, step, 1), beams, axis=2)
            beams = checked_ids(parent, width, "parent")
    return concat(found[::-1], 0) if found else copy(ids)
