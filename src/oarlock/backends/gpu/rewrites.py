"""Primitives that NumPy has routines for, written in those that a device has kernels for."""

from collections.abc import Callable
from typing import Any

import numpy as np

from oarlock.base import dims, dtypes
from oarlock.base.dims import Dim, Shape
from oarlock.base.dtypes import Array
from oarlock.base.errors import ArgumentError
from oarlock.compiler.boundaries import MAX_OPERANDS
from oarlock.core.primitive import Primitive
from oarlock.core.tensor import Tensor
from oarlock.ir.graph import TensorType
from oarlock.primitives import indexing, logic, movement, sorting, windows
from oarlock.primitives.conversion import cast, widened
from oarlock.primitives.extern import checked
from oarlock.primitives.indexing import coordinates, gather_p, scatter_add_p, take_along_p
from oarlock.primitives.logic import equal, not_equal, select
from oarlock.primitives.movement import concat, flattened, narrow, replaced, reshape
from oarlock.primitives.reduction import greatest, least, total
from oarlock.primitives.scan import running_max, running_sum
from oarlock.primitives.sorting import search_sorted_p
from oarlock.primitives.sources import full, iota
from oarlock.primitives.sparse_product import sparse_product_p

#: A count from which memory could not hold the result. Below it, no sum of counts overflows.
_HUGE_COUNT = 1 << 40


def _size_numpy(summary: Array, *, found_size: Any = None, promised: int | None = None) -> Array:
    count, fewest, most = summary.tolist()
    if fewest < 0:
        raise ArgumentError(f"a count must not be negative, but one is {fewest}.")
    if most >= _HUGE_COUNT:
        raise MemoryError("The counts add up to more elements than memory can hold.")
    indexing.require_total(count, promised)
    return np.broadcast_to(np.int64(0), (count if promised is None else 1,))


#: Zeros, as many as the sum of some counts, or one if that was promised. The operand is that sum,
#: the least count and the greatest. The host must know a size, so this is a read of three numbers.
read_size_p = Primitive(
    "read_size",
    infer=lambda summary, *, found_size=1, promised=None: TensorType((found_size,), dtypes.int64),
    numpy=_size_numpy,
    may_fail=True,
)


def _repeat(
    counts: Tensor, *, found_size: Dim | None = None, promised: Dim | None = None
) -> Tensor:
    padded = concat([counts, full((1,), 0, dtypes.int64)], 0)
    summary = concat([reduce(padded, [0]) for reduce in (total, least, greatest)], 0)
    if found_size is None:
        assert promised is not None
        numbers = iota(promised) + read_size_p(summary, promised=promised)
    else:
        read_size_p(summary, found_size=found_size)
        numbers = iota(found_size)
    return search_sorted_p(running_sum(padded, 0), numbers, right=True)


def _nonzero(mask: Tensor, *, found_size: Dim) -> Tensor:
    return _repeat(cast(cast(mask, dtypes.bool_), dtypes.int64), found_size=found_size)


def _concat(*parts: Tensor, axis: int) -> Tensor | None:
    kept = [part for part in parts if not dims.same(part.shape[axis], 0)]
    if len(kept) > MAX_OPERANDS:
        starts = range(0, len(kept), MAX_OPERANDS)
        kept = [concat(kept[start : start + MAX_OPERANDS], axis) for start in starts]
    return concat(kept, axis) if len(kept) < len(parts) else None


def _mode(x: Tensor, *, axis: int) -> Tensor:
    ordered, order = sorting.sort(x, axis)
    steps, size = coordinates(x.shape, axis), x.shape[axis]
    before = concat([narrow(ordered, axis, 0, 1), narrow(ordered, axis, 0, size - 1)], axis)
    lengths = steps - running_max(select(not_equal(ordered, before), steps, 0), axis)
    end = least(select(equal(lengths, greatest(lengths, [axis])), steps, size), [axis])
    return take_along_p(order, end, axis=axis)


def _is_member(x: Tensor, members: Tensor) -> Tensor:
    ordered, _ = sorting.sort(flattened(members), 0)
    first, after = (search_sorted_p(ordered, x, right=right) for right in (False, True))
    return (first < after) & equal(x, x)


def _sparse_product(
    x: Tensor, rows: Tensor, columns: Tensor, entries: Tensor, *, height: Dim
) -> Tensor:
    terms = widened(gather_p(x, columns, axis=0))
    terms = terms * reshape(cast(entries, terms.dtype), (entries.shape[0], 1))
    sums = scatter_add_p(full((height, x.shape[1]), 0, terms.dtype), rows, terms, axis=0)
    return cast(sums, x.dtype)


def _overlap_add(parts: Tensor, *, axis: int, length: Dim, step: Dim, dilation: int) -> Tensor:
    (*before, size, count), after = parts.shape[: axis + 2], parts.shape[axis + 2 :]
    places = coordinates((size, count), 0) * dilation + coordinates((size, count), 1) * step
    new = reshape(parts, (*before, size * count, *after))
    empty = full((*before, length, *after), 0, parts.dtype)
    return scatter_add_p(empty, flattened(places), new, axis=axis)


def _shallow_overlap_add(parts: Tensor, **form: Any) -> Tensor | None:
    """The loop rule writes out each window over an element, so it must know how many there are."""
    is_known = not dims.names_in([parts.shape[form["axis"]], form["step"]])
    return None if is_known else _overlap_add(parts, **form)


def _broadcast_check_numpy(*, old: tuple[int, ...], new: tuple[int, ...]) -> Array:
    movement.check_late_broadcast(old, new)
    return np.zeros(1, np.int64)


#: Zero, or an error unless one shape can be broadcast to another.
_broadcast_check_p = Primitive(
    "broadcast_check",
    infer=lambda *, old, new: TensorType((1,), dtypes.int64),
    numpy=_broadcast_check_numpy,
    may_fail=True,
)


def _sources(old: Shape, new: Shape) -> list[tuple[int, Tensor]]:
    """For each axis that a broadcast may change, where each element along it comes from."""
    zero = _broadcast_check_p(old=old, new=new)
    pairs = enumerate(zip(old, new, strict=True))
    return [
        (n, iota(b) * dims.minimum(a - 1, 1) + zero) for n, (a, b) in pairs if not dims.same(a, b)
    ]


def _late_broadcast(x: Tensor, *, shape: Shape) -> Tensor:
    for axis, positions in _sources(x.shape, shape):
        x = gather_p(x, positions, axis=axis)
    return x


def _late_sum(x: Tensor, *, shape: Shape) -> Tensor:
    for axis, positions in _sources(shape, x.shape):
        empty = full(replaced(x.shape, axis, shape[axis]), 0, x.dtype)
        x = scatter_add_p(empty, positions, x, axis=axis)
    return x


def _checked(x: Tensor, holds: Tensor, *, message: str) -> Tensor | None:
    """Only the verdict goes to the host."""
    if x.type == holds.type == ((1,), dtypes.bool_):
        return None
    verdict = least(concat([flattened(holds), full((1,), True, dtypes.bool_)], 0), [0])
    return select(reshape(checked(verdict, verdict, message=message), ()), x, 0)


#: A rule that gives None leaves the node as it is.
REWRITES: dict[object, Callable[..., Tensor | None]] = {
    indexing.nonzero_p: _nonzero,
    indexing.repeat_p: _repeat,
    movement.concat_p: _concat,
    movement.late_broadcast_p: _late_broadcast,
    movement.late_sum_p: _late_sum,
    sorting.mode_p: _mode,
    logic.is_member: _is_member,
    sparse_product_p: _sparse_product,
    windows.deep_overlap_add_p: _overlap_add,
    windows.overlap_add_p: _shallow_overlap_add,
    checked: _checked,
}
