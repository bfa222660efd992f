"""Combines the rows of a tensor that have the same target."""

from __future__ import annotations

from typing import Any

from oarlock.base import dtypes
from oarlock.base.errors import ArgumentError
from oarlock.core.tensor import Tensor
from oarlock.primitives.arithmetic import floor_divide, maximum
from oarlock.primitives.conversion import cast, widened
from oarlock.primitives.elementwise import require_dtype
from oarlock.primitives.extern import checked
from oarlock.primitives.indexing import gather_p, repeated_positions, scatter_add_p
from oarlock.primitives.logic import select
from oarlock.primitives.movement import concat, narrow, reshape
from oarlock.primitives.scatter_reductions import scatter_max_p, scatter_min_p
from oarlock.primitives.sources import full
from paddle._ops.arguments import to_dim
from paddle._ops.manipulation import named_slices
from paddle._ops.table import op


def _rows_named(x: Tensor, index: Tensor) -> Tensor:
    if not x.ndim:
        raise ArgumentError("a tensor with rows is needed, but this one has no axis.")
    rows = named_slices(x, index, 0)[0]
    return checked(rows, rows >= 0, message="an index must not be negative.")


def _pooled(x: Tensor, targets: Tensor, count: Any, how: str) -> Tensor:
    """A row that is the target of none is zero. A mean of integers is rounded towards zero."""
    if targets.shape[0] != x.shape[0]:
        raise ArgumentError(f"{x.type} needs an index for each row, not {targets.shape[0]}.")
    shape = (count, *x.shape[1:])
    if how == "sum":
        return scatter_add_p(full(shape, 0, x.dtype), targets, x, axis=0)
    ones = full(targets.shape, 1, dtypes.int64)
    sizes = scatter_add_p(full((count,), 0, dtypes.int64), targets, ones, axis=0)
    sizes = reshape(sizes, (count, *(1,) * (x.ndim - 1)))
    if how != "mean":
        require_dtype(x.dtype, dtypes.ORDERED)
        start = full(shape, dtypes.extremes(x.dtype)[how == "min"], x.dtype)
        found = (scatter_min_p if how == "min" else scatter_max_p)(start, targets, x, axis=0)
        return select(sizes > 0, found, 0)
    wide = widened(x) if x.dtype in dtypes.INEXACT else cast(x, dtypes.int64)
    sizes = maximum(sizes, 1)
    sums = _pooled(wide, targets, count, "sum")
    if x.dtype in dtypes.INEXACT:
        return cast(sums / cast(sizes, wide.dtype), x.dtype)
    return cast(select(sums < 0, -floor_divide(-sums, sizes), floor_divide(sums, sizes)), x.dtype)


@op("graph_gather", tensors=2)
def rows_of(x: Tensor, index: Tensor) -> Tensor:
    return gather_p(x, _rows_named(x, index), axis=0)


@op("graph_pool", tensors=3)
def pool(x: Tensor, targets: Tensor, nodes: Tensor, count: Any, how: str) -> Tensor:
    """Unless `count` is above zero, the result has as many rows as `nodes`."""
    count = 0 if count is None else to_dim(count)
    return _pooled(x, _rows_named(x, targets), count if count > 0 else nodes.shape[0], how)


@op("segment_pool", tensors=2)
def segment_pool(x: Tensor, ids: Tensor, how: str) -> Tensor:
    targets = _rows_named(x, ids)
    count = targets.shape[0]
    padded = concat([full((1,), -1, dtypes.int64), targets], 0)
    is_sorted = narrow(padded, 0, 0, count) <= targets
    padded = checked(padded, is_sorted, message="the segment ids must be sorted.")
    segments = repeated_positions(narrow(padded, 0, count, 1) + 1).shape[0]
    return _pooled(x, targets, segments, how)
