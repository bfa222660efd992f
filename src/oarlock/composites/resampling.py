"""Reading an image between its pixels: on a regular grid, and at given points."""

import dataclasses
import functools
import itertools
from collections.abc import Sequence
from typing import Any

from oarlock.base import dims, dtypes
from oarlock.base.dims import Dim
from oarlock.composites.composite import Composite
from oarlock.composites.pooling import Bins
from oarlock.core.tensor import Tensor
from oarlock.primitives.arithmetic import absolute, add, floor, rint
from oarlock.primitives.conversion import cast, copy, stop_gradient, widened
from oarlock.primitives.indexing import gather_p
from oarlock.primitives.logic import equal, select
from oarlock.primitives.movement import narrow, replaced, reshape, transpose
from oarlock.primitives.reduction import total
from oarlock.primitives.sources import full, iota
from oarlock.primitives.taps import Filter, taps

#: Up to this many taps are added one by one, so that they are never all in memory.
_UNROLLED = 8


def resized(x: Tensor, axis: int, size: Dim, rule: Filter) -> Tensor:
    """`x` with `size` elements along `axis`. The result of 16-bit floats may be float32."""
    tables = [taps(rule, x.shape[axis], size, dtypes.int64)]
    if rule.kind != "nearest" or rule.transposed:
        x = widened(x)
        tables.append(taps(rule, x.shape[axis], size, x.dtype))
    return resample(x, *tables, axis=axis, rule=rule)


@Composite
def resample(
    x: Tensor, positions: Tensor, weights: Tensor | None = None, *, axis: int, rule: Filter
) -> Tensor:
    """Weighted sums along `axis`, by the [taps, size] tables of `rule`."""
    count, size = positions.shape
    if weights is None:
        return gather_p(x, reshape(positions, (size,)), axis=axis)

    def terms(first: int, count: Dim) -> Tensor:
        taken = Bins(axis, narrow(positions, 0, first, count)).cut(x, 0)
        shares = reshape(narrow(weights, 0, first, count), (count, size, *trailing))
        # A tap that is not used must not turn an infinity into NaN.
        return (select(equal(shares, 0), 0, taken) if rule.is_ragged else taken) * shares

    trailing, shape = (1,) * (x.ndim - 1 - axis), replaced(x.shape, axis, size)
    if count > _UNROLLED:
        return reshape(total(terms(0, count), (axis,)), shape)
    return functools.reduce(add, (reshape(terms(tap, 1), shape) for tap in range(count)))


@resample.define_gradient
def _resample_gradient(
    grads: Any, operands: Sequence[Tensor], results: Any, *, axis: int, rule: Filter
) -> Sequence[Tensor | None]:
    # The transpose is another table to read by, so nothing is scattered.
    shape, dtype = operands[0].type
    backward = dataclasses.replace(rule, transposed=not rule.transposed)
    return [cast(resized(grads[0], axis, shape[axis], backward), dtype), None, None][
        : len(operands)
    ]


def _pixel_coordinate(unit: Tensor, size: Dim, padding: str, align_corners: bool) -> Tensor:
    """Where a coordinate that runs from -1 to 1 lies on an axis of `size` pixels."""
    extent, margin = (size - 1, 0.0) if align_corners else (size, 0.5)
    place = (unit + 1) * 0.5 * extent
    if padding == "reflection" and extent != 0:
        folds = stop_gradient(rint(place / (2 * extent)))
        place = absolute(place - folds * (2 * extent))
    place = place - margin
    if padding == "zeros":
        return place
    return select(place <= 0, 0, select(place >= size - 1, size - 1, place))


@Composite
def grid_sample(
    x: Tensor, grid: Tensor, *, nearest: bool, padding: str, align_corners: bool
) -> Tensor:
    """[batch, channels, *space] at the points of [batch, *points, coordinates], last axis first."""
    (batch, channels, *space), points = x.shape, grid.shape[1:-1]
    rows = copy(transpose(widened(x), (0, *range(2, x.ndim), 1)))
    rows = reshape(rows, (batch * dims.product(space), channels))
    shape = (batch, dims.product(points), 1)
    units = reshape(cast(grid, rows.dtype), (*shape[:2], len(space)))

    # For each axis, the one or two pixels around each point: (index, weight, whether it exists).
    neighbours = []
    for size, column in zip(space, reversed(range(len(space))), strict=True):
        place = _pixel_coordinate(narrow(units, 2, column, 1), size, padding, align_corners)
        low = stop_gradient(rint(place) if nearest else floor(place))
        share = full(shape, 0, rows.dtype) if nearest else place - low
        around = []
        for index, weight in [(low, 1 - share), (low + 1, share)][: 1 if nearest else 2]:
            exists = (index >= 0) & (index < size)
            index = cast(select(exists, index, 0), dtypes.int64)
            around.append((index, select(exists, weight, 0), exists))
        neighbours.append(around)

    terms = []
    for corner in itertools.product(*neighbours):
        indices, weights, present = zip(*corner, strict=True)
        offset = reshape(iota(batch), (batch, 1, 1))
        for index, size in zip(indices, space, strict=True):
            offset = offset * size + index
        taken = gather_p(rows, reshape(offset, (batch * shape[1],)), axis=0)
        taken = reshape(taken, (*shape[:2], channels))
        taken = select(functools.reduce(Tensor.__and__, present), taken, 0)
        terms.append(taken * functools.reduce(Tensor.__mul__, weights))
    result = copy(transpose(functools.reduce(add, terms), (0, 2, 1)))
    return reshape(cast(result, x.dtype), (batch, channels, *points))
