"""Ops that change a tensor's shape, or join and split tensors."""

from typing import Any

from oarlock.base import dims, dtypes
from oarlock.base.dims import Dim, Shape
from oarlock.base.errors import ArgumentError
from oarlock.core.tensor import Tensor
from oarlock.primitives import indexing, movement
from oarlock.primitives.arithmetic import floor_divide, remainder
from oarlock.primitives.conversion import cast, copy
from oarlock.primitives.elementwise import lift
from oarlock.primitives.movement import narrow, replaced
from oarlock.trace.contiguity import is_contiguous
from paddle._ops.arguments import to_axis, to_dim, to_dims, to_number, to_tensors
from paddle._ops.table import op


def _is(size: Dim, number: int) -> bool:
    """Whether `size` was written as `number`. An unknown size is never a special value."""
    return dims.same(size, number)


def _view_or_copy(x: Tensor, shape: Shape) -> Tensor:
    return movement.reshape(x if is_contiguous(x) else copy(x), shape)


@op("reshape")
def reshape(x: Tensor, shape: Any) -> Tensor:
    given, count = to_dims(shape), dims.product(x.shape)
    sizes = list(given)
    for axis, size in enumerate(given):
        if _is(size, 0) and count != 0:
            if axis >= x.ndim:
                raise ArgumentError(
                    f"a 0 stands for the size of that axis of x, but x is {dims.show(x.shape)} "
                    f"and the new shape is {dims.show(given)}."
                )
            sizes[axis] = x.shape[axis]
    free = [axis for axis, size in enumerate(sizes) if _is(size, -1)]
    if free:
        known = dims.product(replaced(tuple(sizes), free[0]))
        if len(free) > 1 or _is(known, 0) or dims.floor_divide(count, known) * known != count:
            raise ArgumentError(
                f"one -1 must make the numbers of elements match, but x is {dims.show(x.shape)} "
                f"and the new shape is {dims.show(given)}."
            )
        sizes[free[0]] = dims.floor_divide(count, known)
    return _view_or_copy(x, tuple(sizes))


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
    return movement.reshape(x, kept)


@op("unsqueeze")
def unsqueeze(x: Tensor, axis: Any) -> Tensor:
    shape = list(x.shape)
    for one in to_dims(axis):
        shape.insert(to_axis(one, len(shape) + 1), 1)
    return movement.reshape(x, shape)


@op("transpose")
def transpose(x: Tensor, order: Any) -> Tensor:
    return movement.transpose(x, [to_axis(axis, x.ndim) for axis in to_dims(order)])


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


@op("concat", tensors=0)
def concat(parts: Any, axis: Any) -> Tensor:
    parts = to_tensors(parts)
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


@op("split")
def split(x: Tensor, sections: Any, axis: Any) -> list[Tensor]:
    if x.ndim == 0:
        raise ArgumentError("x needs an axis, but is 0-d.")
    along = to_axis(axis, x.ndim)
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
    pieces, start = [], 0
    for size in sizes:
        pieces.append(copy(narrow(x, along, start, size)))
        start += size
    return pieces


def to_positions(index: Tensor) -> Tensor:
    if index.dtype not in dtypes.INTEGERS:
        raise ArgumentError(f"an index must be integers, but is {index.dtype}.")
    return cast(index, dtypes.int64)


def _gather(x: Tensor, index: Tensor, axis: Any) -> Tensor:
    if x.ndim == 0 or (index.ndim > 1 and index.shape[1:] != (1,)):
        raise ArgumentError(
            f"x needs an axis and the index at most one, but they are {dims.show(x.shape)} "
            f"and {dims.show(index.shape)}."
        )
    along = to_axis(axis, x.ndim)
    positions = movement.reshape(to_positions(index), (dims.product(index.shape),))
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
