"""`x[key]` and `x[key] = value`, and the other ways to write to a tensor.

Integers, slices, None and Ellipsis give a view. Tensors, arrays and lists in the key then pick from
that view by NumPy's rules, and give a copy.
"""

import itertools
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from oarlock.base import dims, dtypes
from oarlock.base.dims import Dim, Shape, Symbolic
from oarlock.base.errors import ArgumentError, BadIndexError
from oarlock.base.state import state
from oarlock.core.tensor import Tensor
from oarlock.core.writes import write
from oarlock.primitives import indexing
from oarlock.primitives.conversion import cast, copy
from oarlock.primitives.elementwise import lift
from oarlock.primitives.logic import select
from oarlock.primitives.movement import (
    broadcast,
    flattened,
    inverse,
    narrow,
    reshape,
    slice_p,
    transpose,
)
from oarlock.primitives.sources import checked_type
from oarlock.trace.picking import picked
from paddle._core.handle import wrap
from paddle._ops import quick_indexing
from paddle._ops.arguments import to_dim, to_number
from paddle._ops.creation import from_data
from paddle._ops.manipulation import axis_of, pieces_of, to_positions
from paddle._ops.table import op


@dataclass
class _Selection:
    view: Tensor
    #: Each tensor of the key, with the first axis of the view that it indexes.
    picks: list[tuple[int, Tensor]] = field(default_factory=list)


def _span(item: Any) -> int:
    """How many axes an item of a key uses up."""
    if type(item) is Tensor and item.dtype == dtypes.bool_:
        return item.ndim
    return int(item is not None and item is not Ellipsis)


def _with_handles(item: Any) -> Any:
    """Nested lists whose tensors NumPy can read."""
    if isinstance(item, list | tuple):
        return [_with_handles(part) for part in item]
    return wrap(item) if type(item) is Tensor else item


def _normalized(item: Any) -> Any:
    if isinstance(item, range):
        item = list(item)
    if isinstance(item, np.ndarray) and item.dtype.kind == "u":
        item = np.minimum(item, 2**63 - 1, dtype=np.uint64).astype(np.int64)
    if isinstance(item, list | tuple | np.ndarray | bool):
        is_empty = isinstance(item, list | tuple) and not item
        item = from_data(_with_handles(item), dtypes.int64 if is_empty else None)
    if type(item) is Tensor:
        is_integer = item.ndim == 0 and item.dtype in dtypes.INTEGERS
        can_read = state.trace is None or state.trace.can_interrupt
        return to_number(item) if is_integer and can_read else item
    if item is None or item is Ellipsis or isinstance(item, int | slice | Symbolic):
        return item
    raise ArgumentError(
        f"an index must be an int, a slice, None, ..., a list or a Tensor, but is {item!r}."
    )


def _greater(a: Dim, b: Dim) -> Dim:
    """A guard keeps the result simple. Where data decides a size, there can be none."""
    return dims.maximum(a, b) if dims.depends_on_data(a - b) else a if a >= b else b


def _window(piece: slice, size: Dim) -> tuple[Dim, Dim, int]:
    """The start, length and step of `piece` on an axis of `size`, as Python defines them."""
    step = 1 if piece.step is None else int(to_dim(piece.step))
    if step == 0:
        raise ArgumentError("the step of a slice must not be zero.")
    low, high = (0, size) if step > 0 else (-1, size - 1)

    def bound(given: Any, default: Dim) -> Dim:
        if given is None:
            return default
        position = to_dim(given)
        return _greater(position + size, low) if position < 0 else -_greater(-position, -high)

    start = bound(piece.start, low if step > 0 else high)
    distance = (bound(piece.stop, high if step > 0 else low) - start) * (1 if step > 0 else -1)
    length = dims.ceil_divide(_greater(distance, 0), abs(step))
    return start, length, 1 if dims.same(length, 1) else step


def _select(x: Tensor, key: Any) -> _Selection:
    items = [_normalized(item) for item in (key if isinstance(key, tuple) else [key])]
    spare = x.ndim - sum(map(_span, items))
    gaps = [number for number, item in enumerate(items) if item is Ellipsis] or [len(items)]
    if spare < 0 or len(gaps) > 1:
        raise BadIndexError(
            f"there are too many indices for a tensor of shape {dims.show(x.shape)}."
        )
    items[gaps[0] : gaps[0] + 1] = [slice(None)] * spare

    windows: list[tuple[Dim, Dim, int]] = []
    shape: list[Dim] = []
    picks = []
    for item in items:
        sizes = x.shape[len(windows) : len(windows) + _span(item)]
        if type(item) is Tensor:
            if item.dtype == dtypes.bool_ and item.shape != sizes:
                raise BadIndexError(
                    f"a mask must match the axes that it indexes, but is {dims.show(item.shape)} "
                    f"and they are {dims.show(sizes)}."
                )
            picks.append((len(shape), item))
            windows += [(0, size, 1) for size in sizes]
            shape += sizes or [1]
        elif isinstance(item, slice):
            windows.append(_window(item, sizes[0]))
            shape.append(windows[-1][1])
        elif item is None:
            shape.append(1)
        else:
            position = item + sizes[0] if item < 0 else item
            if not 0 <= position < sizes[0]:
                raise indexing.index_error(f"the index {item}", sizes[0])
            windows.append((position, 1, 1))
    starts, lengths, steps = zip(*windows, strict=True) if windows else ((), (), ())
    # Without picks the result must be a new view, even if it is of everything.
    if not (picks and _are_same(lengths, x.shape) and set(steps) <= {1}):
        x = slice_p(x, starts=starts, sizes=lengths, steps=steps)
    return _Selection(_in_shape(x, checked_type(tuple(shape), x.dtype).shape), picks)


def _are_same(a: Shape, b: Shape) -> bool:
    return len(a) == len(b) and all(map(dims.same, a, b))


def _in_shape(x: Tensor, shape: Shape) -> Tensor:
    return x if _are_same(x.shape, shape) else reshape(x, shape)


class _Picking:
    """A selection's view with the picked axes made into one, and the positions on that axis."""

    def __init__(self, selection: _Selection) -> None:
        view, axes = selection.view, list[int]()
        offsets, spread = None, list[int]()
        for axis, index in selection.picks:
            own = range(axis, axis + max(_span(index), 1))
            size = dims.product(view.shape[a] for a in own)
            spread += own if index.ndim or index.dtype == dtypes.bool_ else []
            axes += own
            if index.dtype == dtypes.bool_:
                index = indexing.nonzero(index)
            elif len(selection.picks) > 1:
                index = indexing.normalize_p(to_positions(index), size=size)
            offsets = to_positions(index) if offsets is None else offsets * size + index
        assert offsets is not None
        others = [axis for axis in range(view.ndim) if axis not in axes]
        # Picked axes stay where they are unless a slice separates them. A 0-d index is an integer.
        is_separated = any(min(spread) < axis < max(spread) for axis in others if spread)
        self.axis = 0 if is_separated else sum(axis < (spread or axes)[0] for axis in others)
        self.order = [*others[: self.axis], *axes, *others[self.axis :]]
        self.moved = view if self.order == sorted(self.order) else transpose(view, self.order)
        before, after = self.moved.shape[: self.axis], self.moved.shape[self.axis + len(axes) :]
        self.flat = _in_shape(
            self.moved, (*before, dims.product(view.shape[a] for a in axes), *after)
        )
        self.positions = flattened(offsets)
        self.flat_shape = (*before, *self.positions.shape, *after)
        self.shape = (*before, *offsets.shape, *after)


@op("slice")
def get_item(x: Tensor, key: Any) -> Tensor:
    if state.trace is None and (result := quick_indexing.try_get(x, key)) is not None:
        return result
    selection = _select(x, key)
    if not selection.picks:
        return selection.view
    if all(index.ndim == 0 and index.dtype != dtypes.bool_ for _, index in selection.picks):
        # Only a whole graph comes here. Eager code reads such indices, and gives a view.
        view, axes = selection.view, [axis for axis, _ in selection.picks]
        for axis, index in selection.picks:
            view = picked(view, axis, flattened(to_positions(index)))
        return reshape(view, [size for axis, size in enumerate(view.shape) if axis not in axes])
    picking = _Picking(selection)
    found = indexing.gather_p(picking.flat, picking.positions, axis=picking.axis)
    return _in_shape(found, picking.shape)


_MOST_EMPTY_PIECES = 2**20


@op("tensor_split")
def tensor_split(x: Tensor, cuts: Any, axis: Any) -> list[Tensor]:
    along = axis_of(x, axis)
    if isinstance(cuts, list | tuple):
        pieces = itertools.starmap(slice, itertools.pairwise([0, *cuts, None]))
        return [narrow(x, along, *_window(piece, x.shape[along])) for piece in pieces]
    count = int(to_dim(cuts))
    if count < 1:
        raise ArgumentError(f"the number of pieces must be positive, but is {count}.")
    if count > _MOST_EMPTY_PIECES and count > x.shape[along]:
        raise ArgumentError(f"{count} pieces are too many for an axis of {x.shape[along]}.")
    sizes = [dims.ceil_divide(x.shape[along] - number, count) for number in range(count)]
    return [copy(piece) for piece in pieces_of(x, sizes, along)]


def fitted(value: Any, shape: Shape, like: Tensor) -> Tensor:
    """A number, list, array or tensor, broadcast to `shape` and in the dtype of `like`."""
    if isinstance(value, int | float | complex | Symbolic):
        return lift(value, shape, like.dtype)
    value = (
        cast(value, like.dtype)
        if type(value) is Tensor
        else from_data(_with_handles(value), like.dtype)
    )
    while value.ndim > len(shape) and value.shape[0] == 1:
        value = reshape(value, value.shape[1:])
    try:
        return broadcast(value, shape)
    except ArgumentError:
        raise ArgumentError(
            f"the value must broadcast to {dims.show(shape)}, but is {dims.show(value.shape)}."
        ) from None


def _assigned(selection: _Selection, value: Any, accumulates: bool = False) -> Tensor:
    """What the selection's view is once `value` is stored in, or added to, what it picks."""
    view, picks = selection.view, selection.picks
    if not picks:
        new = fitted(value, view.shape, view)
        return view + new if accumulates else new
    is_one_value = isinstance(value, int | float) or (type(value) is Tensor and value.ndim == 0)
    if len(picks) == 1 and picks[0][1].dtype == dtypes.bool_ and is_one_value:
        # No size then depends on the mask's values.
        ((axis, mask),) = picks
        mask = reshape(mask, mask.shape + (1,) * (view.ndim - axis - mask.ndim))
        new = fitted(value, (), view)
        return select(mask, view + new if accumulates else new, view)
    picking = _Picking(selection)
    values = reshape(fitted(value, picking.shape, view), picking.flat_shape)
    scatter = indexing.scatter_add_p if accumulates else indexing.scatter_p
    flat = scatter(picking.flat, picking.positions, values, axis=picking.axis)
    return transpose(reshape(flat, picking.moved.shape), inverse(picking.order))


@op("set_value")
def set_item(x: Tensor, key: Any, value: Any) -> None:
    if state.trace is None and quick_indexing.try_set(x, key, value):
        return
    selection = _select(x, key)
    write(selection.view, _assigned(selection, value))


@op("index_put")
def with_item(x: Tensor, key: Any, value: Any, accumulates: bool) -> Tensor:
    """A copy of `x` after `x[key] = value`, or with `value` added as often as `key` says."""
    result = copy(x)
    selection = _select(result, key)
    write(selection.view, _assigned(selection, value, accumulates))
    return result


@op("assign_", tensors=2)
def overwrite(x: Tensor, value: Tensor, invalidates: bool) -> None:
    if x.type != value.type:
        raise ArgumentError(f"the new value must be {x.type} like the old, but is {value.type}.")
    write(x, value, invalidates=invalidates)
