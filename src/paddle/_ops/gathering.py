"""Ops that read the elements that a tensor of positions, counts or bools names."""

from typing import Any

from oarlock.base import dims, dtypes
from oarlock.base.dims import Shape
from oarlock.base.errors import ArgumentError
from oarlock.core.tensor import Tensor
from oarlock.primitives import indexing
from oarlock.primitives.arithmetic import maximum, minimum, remainder
from oarlock.primitives.conversion import cast, copy
from oarlock.primitives.logic import select
from oarlock.primitives.movement import (
    broadcast,
    common_shape,
    concat,
    flattened,
    narrow,
    replaced,
    reshape,
)
from oarlock.primitives.sources import full
from paddle._ops.arguments import to_axis, to_dim, to_tensors
from paddle._ops.manipulation import to_positions
from paddle._ops.table import op


def axis_of_positions(x: Tensor, positions: Tensor, axis: Any) -> int:
    """`axis` counted from the front, once `positions` is known to have the axes of `x`."""
    if x.ndim != positions.ndim or x.ndim == 0:
        raise ArgumentError(
            f"the tensor and the indices need the same number of axes, at least one, but they are "
            f"{dims.show(x.shape)} and {dims.show(positions.shape)}."
        )
    return to_axis(axis, x.ndim)


def leading_part(x: Tensor, shape: Shape) -> Tensor:
    """The first elements of `x` on each axis, as many as the indices' `shape` has."""
    if x.ndim != len(shape) or any(size < n for size, n in zip(x.shape, shape, strict=True)):
        raise ArgumentError(
            f"the indices reach over {dims.show(shape)}, but the tensor is {dims.show(x.shape)}."
        )
    for axis, size in enumerate(shape):
        x = x if dims.same(x.shape[axis], size) else narrow(x, axis, 0, size)
    return x


@op("take_along_axis", tensors=2)
def take_along_axis(x: Tensor, index: Tensor, axis: Any, broadcasts: bool) -> Tensor:
    along, positions = axis_of_positions(x, index, axis), to_positions(index)
    if broadcasts:
        shape = common_shape(replaced(x.shape, along, 1), replaced(index.shape, along, 1))
        x = broadcast(x, replaced(shape, along, x.shape[along]))
        positions = broadcast(positions, replaced(shape, along, index.shape[along]))
    else:
        x = leading_part(x, replaced(index.shape, along, x.shape[along]))
    return indexing.take_along_p(x, positions, axis=along)


@op("index_sample", tensors=2)
def index_sample(x: Tensor, index: Tensor) -> Tensor:
    if x.ndim != 2 or index.ndim != 2 or x.shape[0] != index.shape[0]:
        raise ArgumentError(
            f"x and the index must be matrices with equally many rows, but they are "
            f"{dims.show(x.shape)} and {dims.show(index.shape)}."
        )
    return indexing.take_along_p(x, to_positions(index), axis=1)


def indexed_rows(x: Tensor, index: Tensor) -> tuple[Tensor, Tensor, Shape]:
    """For an `index` whose last axis holds coordinates on the first axes of `x`.

    Gives `x` with those axes made into one, a vector of positions on it, and the shape of all that
    the index names.
    """
    if index.ndim == 0 or index.shape[-1] > x.ndim:
        raise ArgumentError(
            f"the last axis of the index must hold at most one coordinate for each axis of x, but "
            f"x is {dims.show(x.shape)} and the index is {dims.show(index.shape)}."
        )
    depth, index = int(index.shape[-1]), to_positions(index)
    offsets = full((*index.shape[:-1], 1), 0, dtypes.int64)
    for axis, size in enumerate(x.shape[:depth]):
        positions = indexing.normalize_p(narrow(index, index.ndim - 1, axis, 1), size=size)
        offsets = offsets * size + positions if axis else positions
    rows = reshape(x, (dims.product(x.shape[:depth]), *x.shape[depth:]))
    return rows, flattened(offsets), index.shape[:-1] + x.shape[depth:]


@op("gather_nd", tensors=2)
def gather_nd(x: Tensor, index: Tensor) -> Tensor:
    rows, positions, shape = indexed_rows(x, index)
    return reshape(indexing.gather_p(rows, positions, axis=0), shape)


@op("take", tensors=2)
def take(x: Tensor, index: Tensor, mode: str) -> Tensor:
    x, positions = flattened(x), flattened(to_positions(index))
    if mode == "wrap":
        positions = remainder(positions, dims.maximum(x.shape[0], 1))
    elif mode == "clip":
        positions = minimum(maximum(positions, 0), x.shape[0] - 1)
    elif mode != "raise":
        raise ArgumentError(f"the mode must be 'raise', 'wrap' or 'clip', but is {mode!r}.")
    return reshape(indexing.gather_p(x, positions, axis=0), index.shape)


def require_mask(mask: Tensor) -> None:
    if mask.dtype != dtypes.bool_:
        raise ArgumentError(f"the mask must be bool, but is {mask.dtype}.")


@op("masked_select", tensors=2)
def masked_select(x: Tensor, mask: Tensor) -> Tensor:
    require_mask(mask)
    shape = common_shape(x.shape, mask.shape)
    positions = indexing.nonzero(broadcast(mask, shape))
    return indexing.gather_p(flattened(broadcast(x, shape)), positions, axis=0)


@op("multiplex")
def multiplex(index: Tensor, inputs: Any) -> Tensor:
    first, *_ = inputs = to_tensors(inputs)
    if first.ndim < 2 or index.shape != (first.shape[0], 1):
        raise ArgumentError(
            f"the inputs need two axes and the index one column with a row for each of theirs, but "
            f"they are {dims.show(first.shape)} and {dims.show(index.shape)}."
        )
    choices = concat([reshape(x, (1, *x.shape)) for x in inputs], 0)
    positions = reshape(to_positions(index), (1, first.shape[0], *[1] * (first.ndim - 1)))
    chosen = indexing.take_along_p(choices, broadcast(positions, (1, *first.shape)), axis=0)
    return reshape(chosen, first.shape)


@op("repeat_interleave")
def repeat_interleave(x: Tensor, repeats: Any, axis: Any, output_size: Any) -> Tensor:
    along = 0 if axis is None else to_axis(axis, x.ndim)
    x = flattened(x) if axis is None or x.ndim == 0 else x
    size, total = x.shape[along], None if output_size in (None, -1) else to_dim(output_size)
    if type(repeats) is Tensor:
        if repeats.shape not in ((), (size,), (1,)):
            raise ArgumentError(
                f"there must be one count, or one for each of the {size} slices, "
                f"but the repeats are {dims.show(repeats.shape)}."
            )
        positions = indexing.repeated_positions(broadcast(to_positions(repeats), (size,)), total)
        return indexing.gather_p(x, positions, axis=along)
    count, spaced = to_dim(repeats), reshape(x, replaced(x.shape, along, size, 1))
    indexing.require_total(size * count, total)
    repeated = copy(broadcast(spaced, replaced(x.shape, along, size, count)))
    return reshape(repeated, replaced(x.shape, along, size * count))


@op("shard_index")
def shard_index(x: Tensor, count: int, shards: int, shard: int, ignored: int) -> Tensor:
    if not 0 <= shard < shards:
        raise ArgumentError(
            f"shard_id must be from 0 to nshards - 1, {shards - 1}, but is {shard}."
        )
    if x.ndim < 2 or x.shape[-1] != 1:
        raise ArgumentError(f"x needs two axes, the last of size 1, but is {dims.show(x.shape)}.")
    size, positions = dims.ceil_divide(count, shards), to_positions(x)
    # Here a negative position does not count from the end, so it is moved out of range.
    local = indexing.normalize_p(select(positions < 0, positions - count, positions), size=count)
    local = local - shard * size
    return cast(select((local >= 0) & (local < size), local, ignored), x.dtype)
