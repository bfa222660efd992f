"""Ops that change a tensor's shape, or join and split tensors."""

import itertools
from typing import Any

from oarlock.base import dims, dtypes
from oarlock.base.dims import Dim, Shape
from oarlock.base.errors import ArgumentError
from oarlock.base.state import state
from oarlock.core.tensor import Tensor
from oarlock.primitives import indexing, movement
from oarlock.primitives.arithmetic import floor_divide, remainder
from oarlock.primitives.conversion import cast, copy
from oarlock.primitives.elementwise import lift
from oarlock.primitives.movement import flattened, narrow, replaced
from oarlock.trace.contiguity import is_contiguous
from paddle._core import flags
from paddle._ops.arguments import to_axis, to_dim, to_dims, to_number, to_tensors
from paddle._ops.table import op


def _is(size: Dim, number: int) -> bool:
    """Whether `size` was written as `number`. An unknown size is never a special value."""
    return dims.same(size, number)


def axis_of(x: Tensor, axis: Any) -> int:
    """An axis that `x` really has, counted from the front."""
    if x.ndim == 0:
        raise ArgumentError("x needs an axis, but is 0-d.")
    return to_axis(axis, x.ndim)


def _view_or_copy(x: Tensor, shape: Shape) -> Tensor:
    x = x if is_contiguous(x) else copy(x)
    if state.guards and movement.may_be_equal_later(dims.product(x.shape), dims.product(shape)):
        return movement.late_reshape_p(x, shape=tuple(shape))
    return movement.reshape(x, shape)


def inferred_shape(given: Shape, old: Shape) -> Shape:
    """`given` with a -1 replaced by the size that gives it as many elements as `old`."""
    free = [axis for axis, size in enumerate(given) if _is(size, -1)]
    if not free:
        return given
    known, count = dims.product(replaced(given, free[0])), dims.product(old)
    size = dims.floor_divide(count, known) if len(free) == 1 else 0
    is_wrong = len(free) > 1 or _is(known, 0)
    if is_wrong or (size * known != count and not movement.may_be_equal_later(size * known, count)):
        raise ArgumentError(
            f"one -1 must make the numbers of elements match, but {dims.show(old)} "
            f"is to be {dims.show(given)}."
        )
    return replaced(given, free[0], size)


@op("reshape")
def reshape(x: Tensor, shape: Any) -> Tensor:
    given = sizes = to_dims(shape)
    for axis, size in enumerate(given):
        if _is(size, 0) and dims.product(x.shape) != 0:
            if axis >= x.ndim:
                raise ArgumentError(
                    f"a 0 stands for the size of that axis of x, but x is {dims.show(x.shape)} "
                    f"and the new shape is {dims.show(given)}."
                )
            sizes = replaced(sizes, axis, x.shape[axis])
    return _view_or_copy(x, inferred_shape(sizes, x.shape))


@op("unflatten")
def unflatten(x: Tensor, axis: Any, shape: Any) -> Tensor:
    along = axis_of(x, axis)
    sizes = inferred_shape(to_dims(shape), (x.shape[along],))
    if dims.product(sizes) != x.shape[along]:
        raise ArgumentError(
            f"the shape must have as many elements as the axis, {x.shape[along]}, "
            f"but is {dims.show(sizes)}."
        )
    return _view_or_copy(x, replaced(x.shape, along, *sizes))


@op("flatten")
def flatten(x: Tensor, first: int, last: int) -> Tensor:
    start, stop = to_axis(first, x.ndim), to_axis(last, x.ndim) + 1
    if start >= stop:
        raise ArgumentError(
            f"start_axis must not be after stop_axis, but they are {first} and {last}."
        )
    return _view_or_copy(x, (*x.shape[:start], dims.product(x.shape[start:stop]), *x.shape[stop:]))


@op("squeeze")
def squeeze(x: Tensor, axis: Any) -> Tensor:
    axes = [] if axis is None else [to_axis(one, x.ndim) for one in to_dims(axis)]
    kept = [n for i, n in enumerate(x.shape) if (axes and i not in axes) or n != 1]
    return movement.reshape(movement.assumed_not_one(x, axes or range(x.ndim)), kept)


@op("unsqueeze")
def unsqueeze(x: Tensor, axis: Any) -> Tensor:
    shape = list(x.shape)
    for one in to_dims(axis):
        shape.insert(to_axis(one, len(shape) + 1), 1)
    return movement.reshape(x, shape)


@op("transpose")
def transpose(x: Tensor, order: Any) -> Tensor:
    return movement.transpose(x, [to_axis(axis, x.ndim) for axis in to_dims(order)])


@op("swap_axes")
def swap_axes(x: Tensor, first: Any, second: Any) -> Tensor:
    order, first, second = list(range(x.ndim)), to_axis(first, x.ndim), to_axis(second, x.ndim)
    if first != second:
        order[first], order[second] = second, first
    return movement.transpose(x, order)


@op("moveaxis")
def moveaxis(x: Tensor, source: Any, destination: Any) -> Tensor:
    old, new = ([axis_of(x, axis) for axis in to_dims(axes)] for axes in (source, destination))
    if not len(old) == len(new) == len(set(old)) == len(set(new)):
        raise ArgumentError(
            f"source and destination must name equally many axes, each once, "
            f"but are {source} and {destination}."
        )
    order = [axis for axis in range(x.ndim) if axis not in old]
    for place, axis in sorted(zip(new, old, strict=True)):
        order.insert(place, axis)
    return movement.transpose(x, order)


@op("broadcast_tensors", tensors=0)
def broadcast_tensors(parts: Any) -> list[Tensor]:
    shape = movement.common_shape(*(part.shape for part in to_tensors(parts)))
    return [copy(movement.broadcast(part, shape)) for part in parts]


@op("meshgrid", tensors=0)
def meshgrid(vectors: Any, swaps_first_two: bool) -> list[Tensor]:
    for vector in to_tensors(vectors):
        if vector.ndim > 1:
            raise ArgumentError(
                f"each input must be a vector, but one is {dims.show(vector.shape)}."
            )
    axes = list(range(len(vectors)))
    if swaps_first_two:
        axes[:2] = reversed(axes[:2])
    shape = tuple(dims.product(vectors[axis].shape) for axis in axes)
    lines = (
        movement.reshape(vector, replaced((1,) * len(axes), axis, shape[axis]))
        for vector, axis in zip(vectors, axes, strict=True)
    )
    return [copy(movement.broadcast(line, shape)) for line in lines]


@op("expand")
def expand(x: Tensor, shape: Any) -> Tensor:
    sizes = list(to_dims(shape))
    for back in range(1, min(x.ndim, len(sizes)) + 1):
        if _is(sizes[-back], -1):
            sizes[-back] = x.shape[-back]
    return copy(movement.broadcast(x, tuple(sizes)))


@op("tile")
def tile(x: Tensor, times: Any) -> Tensor:
    times = to_dims(times)
    rank = max(x.ndim, len(times))
    pairs = list(
        zip(*((1,) * (rank - len(given)) + given for given in (times, x.shape)), strict=True)
    )
    spaced = movement.reshape(x, [size for _, n in pairs for size in (1, n)])
    repeated = movement.broadcast(spaced, tuple(size for pair in pairs for size in pair))
    return movement.reshape(copy(repeated), [count * size for count, size in pairs])


@op("flip")
def flip(x: Tensor, axis: Any) -> Tensor:
    for along in {to_axis(one, x.ndim) for one in to_dims(axis)} if x.ndim else ():
        x = narrow(x, along, x.shape[along] - 1, x.shape[along], -1)
    return copy(x)


def _rolled(x: Tensor, shift: Dim, axis: int) -> Tensor:
    size = x.shape[axis]
    if size == 0:
        return copy(x)
    moved = shift % (dims.maximum(size, 1) if dims.depends_on_data(size) else size)
    parts = narrow(x, axis, size - moved, moved), narrow(x, axis, 0, size - moved)
    return movement.concat(parts, axis)


@op("roll")
def roll(x: Tensor, shifts: Any, axis: Any) -> Tensor:
    shifts, axes = to_dims(shifts), () if axis is None else to_dims(axis)
    if len(shifts) != max(len(axes), 1):
        raise ArgumentError(
            f"there must be one shift for each axis, or one without any, but the shifts are "
            f"{dims.show(shifts)} and the axes {dims.show(axes)}."
        )
    if not axes:
        return movement.reshape(_rolled(flattened(x), shifts[0], 0), x.shape)
    for shift, one in zip(shifts, axes, strict=True):
        x = _rolled(x, shift, axis_of(x, one))
    return x


@op("crop")
def crop(x: Tensor, shape: Any, offsets: Any) -> Tensor:
    starts = (0,) * x.ndim if offsets is None else to_dims(offsets)
    sizes = (-1,) * x.ndim if shape is None else to_dims(shape)
    if len(starts) == len(sizes) == x.ndim:
        room = [size - start for size, start in zip(x.shape, starts, strict=True)]
        pairs = [(left if _is(n, -1) else n, left) for n, left in zip(sizes, room, strict=True)]
        if all(start >= 0 for start in starts) and all(0 <= n <= left for n, left in pairs):
            sizes = tuple(size for size, _ in pairs)
            return copy(movement.slice_p(x, starts=starts, sizes=sizes, steps=(1,) * x.ndim))
    raise ArgumentError(
        f"a box of {dims.show(sizes)} at {dims.show(starts)} does not lie inside x, "
        f"which is {dims.show(x.shape)}."
    )


@op("concat", tensors=0)
def concat(parts: Any, axis: Any) -> Tensor:
    parts = to_tensors(parts)
    if flags.is_set("FLAGS_as_in_paddle_2"):
        parts = [part if part.ndim else movement.reshape(part, (1,)) for part in parts]
    if any(part.ndim == 0 for part in parts):
        raise ArgumentError("each tensor needs an axis, but one is 0-d. Use stack.")
    return movement.concat(parts, to_axis(axis, parts[0].ndim))


@op("stack", tensors=0)
def stack(parts: Any, axis: Any) -> Tensor:
    parts = to_tensors(parts)
    at = to_axis(axis, parts[0].ndim + 1)
    return movement.concat(
        [movement.reshape(x, (*x.shape[:at], 1, *x.shape[at:])) for x in parts], at
    )


def pieces_of(x: Tensor, sections: Any, axis: Any) -> list[Tensor]:
    """Views of a number of equal pieces, or of pieces of given sizes."""
    along = axis_of(x, axis)
    length = x.shape[along]
    if isinstance(sections, list | tuple):
        sizes = list(to_dims(sections))
        rest = length - sum(sizes) - 1
        sizes = [rest if _is(size, -1) else size for size in sizes]
    else:
        count = int(to_dim(sections))
        sizes = (
            [length // count] * count if count > 0 and (count <= length or length == 0) else [-1]
        )
    if sum(sizes) != length or any(size < 0 for size in sizes):
        raise ArgumentError(
            f"the pieces must make up the axis exactly, but its size is {length} "
            f"and the sections are {sections}."
        )
    starts = itertools.accumulate(sizes, initial=0)
    return [narrow(x, along, start, size) for size, start in zip(sizes, starts, strict=False)]


@op("split")
def split(x: Tensor, sections: Any, axis: Any) -> list[Tensor]:
    return [copy(piece) for piece in pieces_of(x, sections, axis)]


def to_positions(index: Tensor) -> Tensor:
    if index.dtype not in dtypes.INTEGERS:
        raise ArgumentError(f"an index must be integers, but is {index.dtype}.")
    return cast(index, dtypes.int64)


def named_slices(x: Tensor, index: Tensor, axis: Any) -> tuple[Tensor, int, Shape]:
    """`index` as a vector, `axis` from the front, and the shape of the slices that they name."""
    if index.ndim > 1 and index.shape[1:] != (1,):
        raise ArgumentError(f"the index must be a vector, but is {dims.show(index.shape)}.")
    along, positions = axis_of(x, axis), flattened(to_positions(index))
    return positions, along, replaced(x.shape, along, *positions.shape)


def _gather(x: Tensor, index: Tensor, axis: Any) -> Tensor:
    positions, along, _ = named_slices(x, index, axis)
    result = indexing.gather_p(x, positions, axis=along)
    return result if index.ndim else movement.reshape(result, replaced(x.shape, along))


gather = op("gather", tensors=2)(_gather)
index_select = op("index_select", tensors=2)(_gather)


@op("nonzero")
def nonzero(x: Tensor) -> list[Tensor]:
    """The index of each element that is not zero, as one vector for each axis."""
    if x.ndim == 0:
        raise ArgumentError("x needs an axis, but is 0-d.")
    offsets, parts = indexing.nonzero(cast(x, dtypes.bool_)), list[Tensor]()
    for size in x.shape[:0:-1]:
        parts.insert(0, remainder(offsets, dims.maximum(size, 1)))
        offsets = floor_divide(offsets, dims.maximum(size, 1))
    return [offsets, *parts]


@op("pad")
def pad(x: Tensor, widths: list[tuple[Any, Any]], value: Any) -> Tensor:
    """`widths` has (before, after) for each axis. A negative one crops."""
    shape, starts = [], []
    for axis, pair in enumerate(widths):
        before, after = to_dims(pair)
        shape.append(x.shape[axis] + before + after)
        if before < 0 or after < 0:
            cut = -before if before < 0 else 0
            left = x.shape[axis] - cut + (after if after < 0 else 0)
            if left < 0:
                raise ArgumentError(
                    f"cannot crop {list(pair)} from an axis of size {x.shape[axis]}."
                )
            x = narrow(x, axis, cut, left)
        starts.append(before if before >= 0 else 0)
    background = lift(to_number(value), tuple(shape), x.dtype)
    return movement.update_p(background, x, starts=tuple(starts), steps=(1,) * x.ndim)
