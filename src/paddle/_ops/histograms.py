"""Ops that count elements into bins."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from oarlock.base import dims, dtypes
from oarlock.base.dims import Dim
from oarlock.base.dtypes import Array, DType
from oarlock.base.errors import ArgumentError, AssertedError, PromotionError
from oarlock.core.tensor import Tensor, read
from oarlock.primitives.arithmetic import minimum
from oarlock.primitives.conversion import cast, copy, stop_gradient
from oarlock.primitives.elementwise import require_dtype
from oarlock.primitives.indexing import scatter_add_p
from oarlock.primitives.logic import select
from oarlock.primitives.movement import flattened, narrow, reshape
from oarlock.primitives.reduction import total
from oarlock.primitives.sorting import search_sorted_p
from oarlock.primitives.sources import full
from paddle._ops.arguments import to_dim
from paddle._ops.creation import from_data
from paddle._ops.table import op

_READ = "a tensor's values decide the bins"


def _counted(bins: Tensor, count: Dim, weights: Tensor | None, dtype: DType) -> Tensor:
    """The total weight in each of `count` bins. The bin `count` is for what lies outside them."""
    if weights is not None and dims.product(weights.shape) != bins.shape[0]:
        raise ArgumentError(
            f"there must be {bins.shape[0]} weights, but they are {dims.show(weights.shape)}."
        )
    wide = dtypes.int64 if dtype == dtypes.int64 else dtypes.float64
    terms = full(bins.shape, 1, wide) if weights is None else cast(flattened(weights), wide)
    totals = scatter_add_p(full((count + 1,), 0, wide), bins, terms, axis=0)
    return cast(narrow(totals, 0, 0, count), dtype)


def _edges(values: Tensor, count: Any, ends: Sequence[float] | None, margin: float) -> Array:
    """Of equal bins from one end to the other. Ends that are equal move `margin` apart each way."""
    if ends is None:
        array = read(values, _READ)
        ends = (array.min(), array.max()) if array.size else (0, 0)
    (low, high), count = map(float, ends), int(to_dim(count))
    if not (count >= 1 and -math.inf < low <= high < math.inf):
        raise ArgumentError(
            f"one bin or more and a finite range are needed, but got {count} from {low} to {high}."
        )
    return np.linspace(low - margin * (low == high), high + margin * (low == high), count + 1)


def _bins_of(values: Tensor, edges: Tensor) -> tuple[Tensor, Tensor]:
    """Each value's bin, and whether it has one. The last bin has both its edges."""
    count = edges.shape[0] - 1
    found = search_sorted_p(edges, values, right=True) - 1
    return minimum(found, count - 1), (found >= 0) & (values <= narrow(edges, 0, count, 1))


def _as_vector(x: Tensor) -> Tensor:
    require_dtype(x.dtype, dtypes.REALS)
    return cast(flattened(stop_gradient(x)), dtypes.float64)


@op("bincount")
def bincount(x: Tensor, weights: Tensor | None, least_count: Any) -> Tensor:
    if x.dtype not in dtypes.INTEGERS:
        raise PromotionError(f"x must hold integers, but is {x.dtype}.")
    array, least_count = read(x, _READ), int(to_dim(least_count))
    if x.ndim != 1 or least_count < 0 or array.min(initial=0) < 0:
        raise ArgumentError("x must be a vector, and neither it nor minlength may be negative.")
    count = max(int(array.max()) + 1 if array.size else 0, least_count)
    dtype = dtypes.int64 if weights is None else weights.dtype
    if weights is not None and dtype not in dtypes.FLOATS:
        dtype = dtypes.float64
    return _counted(cast(x, dtypes.int64), count, weights and stop_gradient(weights), dtype)


@op("histogram_bin_edges")
def bin_edges(x: Tensor, count: Any, low: float, high: float) -> Tensor:
    ends = None if low == high == 0 else (low, high)
    return from_data(_edges(_as_vector(x), count, ends, 0.5), dtypes.float32)


@op("histogram")
def histogram(
    x: Tensor, weights: Tensor | None, count: Any, low: float, high: float, density: bool
) -> Tensor:
    values = _as_vector(x)
    edges = _edges(values, count, None if low == high else (low, high), 1)
    bins, inside = _bins_of(values, from_data(edges))
    dtype = dtypes.int64 if weights is None and not density else dtypes.float32
    count = len(edges) - 1
    found = _counted(select(inside, bins, count), count, weights and stop_gradient(weights), dtype)
    return found / (total(found, [0]) * float(edges[1] - edges[0])) if density else found


@op("histogramdd")
def histogramdd(
    x: Tensor, weights: Tensor | None, bins: Any, ends: Any, density: bool
) -> list[Tensor]:
    """The counts, and then the edges along each axis."""
    require_dtype(x.dtype, dtypes.FLOATS)
    rank = int(x.shape[-1]) if x.ndim > 1 else 0
    bins = bins if isinstance(bins, list | tuple) else [bins] * rank
    if not 0 < rank == len(bins) or (ends is not None and len(ends) != 2 * rank):
        raise AssertedError(
            "x must be rows of points, with bins and a pair of ranges for each coordinate, "
            f"but it is {dims.show(x.shape)}, with {len(bins)} bins and the ranges {ends}."
        )
    cells, inside = full((), 0, dtypes.int64), full((), True, dtypes.bool_)
    volumes, all_edges = full((), 1, dtypes.float64), []
    for axis, given in enumerate(bins):
        values = _as_vector(narrow(x, x.ndim - 1, axis, 1))
        if type(given) is not Tensor:
            given = from_data(_edges(values, given, ends and ends[2 * axis : 2 * axis + 2], 0.5))
        all_edges.append(cast(stop_gradient(given), x.dtype))
        edges = _as_vector(all_edges[-1])
        count = edges.shape[0] - 1
        found, is_inside = _bins_of(values, edges)
        cells, inside = cells * count + found, inside & is_inside
        widths = narrow(edges, 0, 1, count) - narrow(edges, 0, 0, count)
        volumes = reshape(volumes, (*volumes.shape, 1)) * widths
    count = dims.product(volumes.shape)
    found = _counted(select(inside, cells, count), count, weights, dtypes.float64)
    found = found / (total(found, [0]) * flattened(volumes)) if density else found
    return [cast(reshape(found, volumes.shape), x.dtype), *map(copy, all_edges)]
