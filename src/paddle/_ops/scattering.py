"""Ops that give a copy of a tensor in which the elements that an index or a mask names are new."""

from typing import Any

from oarlock.base import dims, dtypes
from oarlock.base.errors import ArgumentError
from oarlock.core.tensor import Tensor
from oarlock.primitives import indexing
from oarlock.primitives.arithmetic import floor_divide, maximum
from oarlock.primitives.conversion import cast, widened
from oarlock.primitives.elementwise import require_dtype
from oarlock.primitives.indexing import scatter_add_p, scatter_p
from oarlock.primitives.logic import select
from oarlock.primitives.movement import broadcast, common_shape, flattened, replaced, reshape
from oarlock.primitives.scatter_reductions import scatter_max_p, scatter_min_p, scatter_multiply_p
from oarlock.primitives.sources import full, iota, zeros
from paddle._ops.gathering import axis_of_positions, indexed_rows, leading_part, require_mask
from paddle._ops.indexing import fitted
from paddle._ops.manipulation import named_slices, to_positions
from paddle._ops.table import op

_REDUCTIONS = {
    "assign": scatter_p,
    "add": scatter_add_p,
    "mean": scatter_add_p,
    "mul": scatter_multiply_p,
    "multiply": scatter_multiply_p,
    "amax": scatter_max_p,
    "amin": scatter_min_p,
}


def _reduced_into(x: Tensor, offsets: Tensor, new: Tensor, how: str, includes_x: bool) -> Tensor:
    """The vector `x` with `new` combined into it."""
    if how not in _REDUCTIONS:
        raise ArgumentError(f"reduce must be one of {', '.join(_REDUCTIONS)}, but is {how!r}.")
    if how == "assign":
        return scatter_p(x, offsets, new, axis=0)
    neutral = 1 if how.startswith("mul") else 0
    if how in ("amax", "amin"):
        require_dtype(x.dtype, dtypes.ORDERED)
        neutral = dtypes.extremes(x.dtype)[how == "amin"]
    if not includes_x:
        x = scatter_p(x, offsets, full(new.shape, neutral, x.dtype), axis=0)
    if how != "mean":
        return _REDUCTIONS[how](x, offsets, new, axis=0)
    require_dtype(x.dtype, dtypes.NUMBERS)
    own, each = full(x.shape, int(includes_x), dtypes.int64), full(new.shape, 1, dtypes.int64)
    counts = maximum(scatter_add_p(own, offsets, each, axis=0), 1)
    wide = dtypes.int64 if x.dtype in dtypes.INTEGERS else dtypes.computed_in(x.dtype)
    sums, counts = (
        scatter_add_p(cast(x, wide), offsets, cast(new, wide), axis=0),
        cast(counts, wide),
    )
    return cast(floor_divide(sums, counts) if wide == dtypes.int64 else sums / counts, x.dtype)


@op("put_along_axis", tensors=2)
def put_along_axis(
    x: Tensor, index: Tensor, values: Any, axis: Any, how: str, includes_x: bool, broadcasts: bool
) -> Tensor:
    along, positions = axis_of_positions(x, index, axis), to_positions(index)
    if broadcasts:
        positions = broadcast(positions, replaced(x.shape, along, index.shape[along]))
    else:
        leading_part(x, replaced(index.shape, along, x.shape[along]))
        if type(values) is Tensor and dims.product(values.shape) != 1:
            values = leading_part(values, index.shape)
    offsets = indexing.offsets_along(positions, x.shape, along)
    new = flattened(fitted(values, positions.shape, x))
    return reshape(_reduced_into(flattened(x), offsets, new, how, includes_x), x.shape)


@op("scatter", tensors=3)
def scatter(x: Tensor, index: Tensor, updates: Tensor, overwrites: bool) -> Tensor:
    positions, _, shape = named_slices(x, index, 0)
    if index.ndim == 0 and updates.shape == shape[1:]:
        updates = reshape(updates, shape)
    elif updates.ndim == x.ndim and updates.shape[1:] == shape[1:]:
        updates = leading_part(updates, shape)
    if overwrites:
        return scatter_p(x, positions, updates, axis=0)
    return scatter_add_p(
        scatter_p(x, positions, zeros(updates), axis=0), positions, updates, axis=0
    )


@op("scatter_nd_add", tensors=3)
def scatter_nd_add(x: Tensor, index: Tensor, updates: Tensor) -> Tensor:
    rows, positions, shape = indexed_rows(x, index)
    if updates.shape != shape:
        raise ArgumentError(
            f"the updates must be {dims.show(shape)}, but are {dims.show(updates.shape)}."
        )
    updates = reshape(updates, positions.shape + rows.shape[1:])
    return reshape(scatter_add_p(rows, positions, updates, axis=0), x.shape)


@op("index_add", tensors=3)
def index_add(x: Tensor, index: Tensor, values: Tensor, axis: Any, alpha: Any) -> Tensor:
    positions, along, _ = named_slices(x, index, axis)
    if type(alpha) is not int or alpha != 1:
        values = cast(widened(values) * alpha, values.dtype)
    return scatter_add_p(x, positions, values, axis=along)


@op("index_fill", tensors=2)
def index_fill(x: Tensor, index: Tensor, axis: Any, value: Any) -> Tensor:
    positions, along, shape = named_slices(x, index, axis)
    return scatter_p(x, positions, broadcast(fitted(value, (), x), shape), axis=along)


@op("masked_fill", tensors=2)
def masked_fill(x: Tensor, mask: Tensor, value: Any) -> Tensor:
    shape = value.shape if type(value) is Tensor else ()
    return select(cast(mask, dtypes.bool_), fitted(value, shape, x), x)


@op("masked_scatter", tensors=3)
def masked_scatter(x: Tensor, mask: Tensor, values: Tensor) -> Tensor:
    require_mask(mask)
    shape = common_shape(x.shape, mask.shape)
    positions = indexing.nonzero(broadcast(mask, shape))
    used = indexing.gather_p(flattened(values), iota(positions.shape[0]), axis=0)
    return reshape(scatter_p(flattened(broadcast(x, shape)), positions, used, axis=0), shape)
