"""Primitives that find positions by order. NaN is the greatest value, and ties are stable."""

from typing import Any

import numpy as np

from oarlock.base import dtypes
from oarlock.base.dims import Dim
from oarlock.base.dtypes import Array
from oarlock.base.errors import ArgumentError
from oarlock.core.primitive import Primitive
from oarlock.core.tensor import Tensor
from oarlock.ir.graph import TensorType
from oarlock.primitives.elementwise import require_dtype
from oarlock.primitives.indexing import take_along_p
from oarlock.primitives.movement import replaced

#: On fewer elements, packing the keys takes longer than it saves.
_PACKED_SIZE = 512
_INT32 = np.iinfo(np.int32)


def _ranks(x: Array) -> Array | None:
    """int32 values that compare as the elements of `x` do, if there are such."""
    if x.dtype == dtypes.float32:
        bits = x.view(np.int32)
        sign = bits >> 31
        ranks = bits & _INT32.max
        ranks ^= sign
        ranks -= sign
        ranks[np.isnan(x)] = _INT32.max
        return ranks
    fits = x.dtype in dtypes.BITS and _INT32.min <= x.min() and x.max() <= _INT32.max
    return x if fits else None


def _leading(x: Array, descending: bool, count: int) -> Array | None:
    """Where the first `count` elements in order are, unless a tie or NaN leaves that open."""
    place = x.shape[-1] - count if descending else count - 1
    last = np.partition(x, place)[..., place, None]
    offsets = np.flatnonzero(~(x < last if descending else x > last))
    if len(offsets) != last.size * count:
        return None
    return (offsets % x.shape[-1]).reshape(*x.shape[:-1], count)


def _order(x: Array, descending: bool, count: int) -> Array:
    """The first `count` positions along the last axis."""
    size = x.shape[-1]
    if x.size >= _PACKED_SIZE and 0 < 8 * count <= size:
        few = _leading(x, descending, count)
        if few is not None:
            order = _order(np.take_along_axis(x, few, -1), descending, count)
            return np.take_along_axis(few, order, -1)
    ranks = _ranks(x) if x.size >= _PACKED_SIZE and size < 2**32 else None
    if ranks is None and descending:
        return size - 1 - x[..., ::-1].argsort(kind="stable")[..., ::-1][..., :count]
    if ranks is None:
        return x.argsort(kind="stable")[..., :count]
    # With the position in its low half no two keys tie, so NumPy's vectorized sort is stable.
    keys = ranks.astype(np.int64, order="C")
    if descending:
        np.invert(keys, out=keys)
    keys <<= 32
    keys |= np.arange(size)
    if 0 < 2 * count < size:
        keys.partition(count - 1)
        keys = keys[..., :count]
    keys.sort()
    return keys[..., :count] & 0xFFFFFFFF


def _positions_type(x: TensorType, axis: int, count: Dim) -> TensorType:
    require_dtype(x.dtype, dtypes.ORDERED)
    return TensorType(replaced(x.shape, axis, count), dtypes.int64)


sort_p = Primitive(
    "sort",
    infer=lambda x, *, axis, descending, count: _positions_type(x, axis, count),
    numpy=lambda x, *, axis, descending, count: _order(
        dtypes.widened(x).swapaxes(axis, -1), descending, count
    ).swapaxes(axis, -1),
)


def sort_positions(
    x: Tensor, axis: int, descending: bool = False, count: Dim | None = None
) -> Tensor:
    """The positions that put `x` in order along `axis`, or the first `count` of them."""
    return sort_p(
        x, axis=axis, descending=descending, count=x.shape[axis] if count is None else count
    )


def sort(
    x: Tensor, axis: int, descending: bool = False, count: Dim | None = None
) -> tuple[Tensor, Tensor]:
    """The elements at `sort_positions`, and those positions."""
    positions = sort_positions(x, axis, descending, count)
    return take_along_p(x, positions, axis=axis), positions


def _sort_rows_type(x: TensorType) -> TensorType:
    require_dtype(x.dtype, dtypes.ORDERED)
    return TensorType(x.shape[:1], dtypes.int64)


#: The positions that put the rows of a matrix in dictionary order.
sort_rows_p = Primitive(
    "sort_rows",
    infer=_sort_rows_type,
    numpy=lambda x: np.lexsort(dtypes.widened(x).T[::-1]) if x.size else np.arange(len(x)),
)


def _mode_numpy(x: Array, *, axis: int) -> Array:
    x = dtypes.widened(x).swapaxes(axis, -1)
    order, steps = _order(x, False, x.shape[-1]), np.arange(x.shape[-1])
    ordered = np.take_along_axis(x, order, -1)
    run_starts = np.maximum.accumulate(steps * (ordered != np.roll(ordered, 1, -1)), -1)
    end = (steps - run_starts).argmax(-1, keepdims=True)
    return np.take_along_axis(order, end, -1).swapaxes(axis, -1)


#: The last position of the least of the most frequent values along an axis that is not empty.
mode_p = Primitive("mode", infer=lambda x, *, axis: _positions_type(x, axis, 1), numpy=_mode_numpy)


def _search_numpy(ordered: Array, values: Array, *, right: bool) -> Any:
    ordered, values = dtypes.widened(ordered), dtypes.widened(values)
    if ordered.ndim == 1:
        return ordered.searchsorted(values, "right" if right else "left")
    # All rows are bisected together: each pass settles one bit of the count.
    size, count = ordered.shape[-1], np.zeros(values.shape, np.int64)
    for bit in reversed(range(size.bit_length())):
        trial = np.minimum(count + (1 << bit), size)
        last = np.take_along_axis(ordered, trial - 1, -1)
        if right:
            precedes = (last <= values) | (values != values)
        else:
            precedes = ~(last >= values) & (last == last)
        count = np.where(precedes, trial, count)
    return count


def _search_type(ordered: TensorType, values: TensorType, *, right: bool) -> TensorType:
    require_dtype(values.dtype, dtypes.ORDERED)
    assert ordered.dtype == values.dtype
    if len(ordered.shape) > 1 and ordered.shape[:-1] != values.shape[:-1]:
        raise ArgumentError("each row of the values must have a sorted row of its own.")
    return TensorType(values.shape, dtypes.int64)


#: How many elements of a sorted vector are less than each value, or with `right` not greater.
#: Given rows instead of a vector, each row of the values is looked up in its own.
search_sorted_p = Primitive("search_sorted", infer=_search_type, numpy=_search_numpy)
