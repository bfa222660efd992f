"""Ops that put elements in order, look them up by it, or find those that are equal."""

import math
from typing import Any

from oarlock.base import dims, dtypes
from oarlock.base.dtypes import DType
from oarlock.base.errors import ArgumentError, PreconditionError
from oarlock.core.tensor import Tensor
from oarlock.primitives import indexing, sorting
from oarlock.primitives.conversion import cast, stop_gradient
from oarlock.primitives.elementwise import require_dtype
from oarlock.primitives.logic import not_equal, select
from oarlock.primitives.movement import (
    concat,
    flattened,
    move_axis,
    narrow,
    replaced,
    reshape,
)
from oarlock.primitives.reduction import total
from oarlock.primitives.sources import full, iota, zeros
from paddle._ops.arguments import to_axis, to_dim
from paddle._ops.table import op

_POSITION_DTYPES = frozenset({dtypes.int32, dtypes.int64})


def _with_axis(x: Tensor, axis: Any) -> tuple[Tensor, int]:
    """`x` with at least one axis, and `axis` counted from the front. None is the last."""
    return x if x.ndim else flattened(x), to_axis(-1 if axis is None else axis, x.ndim)


def _count(k: Any, x: Tensor, axis: int, least: int) -> dims.Dim:
    k = to_dim(k)
    if not least <= k <= x.shape[axis]:
        raise ArgumentError(
            f"k must be from {least} to the size of the axis, {x.shape[axis]}, but is {k}."
        )
    return k


def _found(x: Tensor, positions: Tensor, axis: int, keepdim: bool) -> list[Tensor]:
    """The elements at `positions`, and those, with or without the axis that they lie along."""
    results = [indexing.take_along_p(x, positions, axis=axis), positions]
    return results if keepdim else [reshape(one, replaced(x.shape, axis)) for one in results]


@op("argsort")
def sort(x: Tensor, axis: Any, descending: bool) -> list[Tensor]:
    """The sorted elements and their positions."""
    vectors, along = _with_axis(x, axis)
    return _found(vectors, sorting.sort_positions(vectors, along, descending), along, x.ndim > 0)


@op("topk")
def topk(x: Tensor, k: Any, axis: Any, largest: bool) -> list[Tensor]:
    vectors, along = _with_axis(x, axis)
    count = _count(k, vectors, along, least=int(x.ndim == 0))
    return _found(
        vectors, sorting.sort_positions(vectors, along, largest, count), along, x.ndim > 0
    )


@op("kthvalue")
def kthvalue(x: Tensor, k: Any, axis: Any, keepdim: bool) -> list[Tensor]:
    vectors, along = _with_axis(x, axis)
    count = _count(k, vectors, along, least=1)
    last = narrow(sorting.sort_positions(vectors, along, False, count), along, count - 1, 1)
    return _found(vectors, last, along, keepdim and x.ndim > 0)


@op("mode")
def mode(x: Tensor, axis: Any, keepdim: bool) -> list[Tensor]:
    vectors, along = _with_axis(x, axis)
    if vectors.shape[along] == 0:
        raise ArgumentError(f"the axis must not be empty, but x is {dims.show(x.shape)}.")
    return _found(vectors, sorting.mode_p(vectors, axis=along), along, keepdim and x.ndim > 0)


@op("searchsorted", tensors=2)
def searchsorted(ordered: Tensor, values: Tensor, right: bool, dtype: DType) -> Tensor:
    if ordered.ndim != 1 and (
        not 0 < ordered.ndim == values.ndim or ordered.shape[:-1] != values.shape[:-1]
    ):
        raise PreconditionError(
            f"the sequence must be a vector, or match the values but for the last axis, but they "
            f"are {dims.show(ordered.shape)} and {dims.show(values.shape)}."
        )
    for operand in (ordered, values):
        require_dtype(operand.dtype, dtypes.ORDERED)
    if ordered.dtype != values.dtype:
        common = dtypes.int64 if {ordered.dtype, values.dtype} <= dtypes.BITS else dtypes.float64
        ordered, values = cast(ordered, common), cast(values, common)
    found = sorting.search_sorted_p(ordered, values, right=right)
    if values.dtype in dtypes.FLOATS:
        found = select(values < math.inf, found, ordered.shape[-1])
    return cast(found, dtype)


def _runs(rows: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Where each run of equal rows starts, the run that each row is in, and the runs' lengths."""
    size = rows.shape[0]
    previous = indexing.gather_p(rows, iota(size) - 1, axis=0)
    differences = total(cast(not_equal(rows, previous), dtypes.int64), [1])
    starts = indexing.nonzero((flattened(differences) > 0) | (iota(size) < 1))
    bounds = concat([starts, full((1,), size, dtypes.int64)], 0)
    lengths = narrow(bounds, 0, 1, starts.shape[0]) - starts
    return starts, sorting.search_sorted_p(starts, iota(size), right=True) - 1, lengths


def _as_rows(x: Tensor, axis: Any, dtype: DType) -> tuple[Tensor, int, Tensor]:
    """`x` with no history, the axis to compare along, and a row for each slice along that."""
    require_dtype(dtype, _POSITION_DTYPES)
    x, along = _with_axis(flattened(x) if axis is None else x, axis)
    x = stop_gradient(x)
    shape = x.shape[along], dims.product(replaced(x.shape, along))
    return x, along, reshape(move_axis(x, along, 0), shape)


@op("unique")
def unique(x: Tensor, axis: Any, dtype: DType) -> list[Tensor]:
    """The distinct slices, where each first is, which of them each slice is, and their counts."""
    x, along, rows = _as_rows(x, axis, dtype)
    is_vector = dims.same(rows.shape[1], 1)
    order = sorting.sort_positions(flattened(rows), 0) if is_vector else sorting.sort_rows_p(rows)
    starts, runs, counts = _runs(indexing.gather_p(rows, order, axis=0))
    firsts = indexing.gather_p(order, starts, axis=0)
    inverse = indexing.scatter_p(zeros(runs), order, runs, axis=0)
    distinct = indexing.gather_p(x, firsts, axis=along)
    return [distinct, *(cast(vector, dtype) for vector in (firsts, inverse, counts))]


@op("unique_consecutive")
def unique_consecutive(x: Tensor, axis: Any, dtype: DType) -> list[Tensor]:
    """The first slice of each run of equal ones, the run that each is in, and the runs' lengths."""
    x, along, rows = _as_rows(x, axis, dtype)
    starts, runs, counts = _runs(rows)
    return [indexing.gather_p(x, starts, axis=along), cast(runs, dtype), cast(counts, dtype)]
