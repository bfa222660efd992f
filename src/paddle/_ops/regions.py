"""Ops that pool each region of interest of some images to a grid of bins."""

import math
from typing import Any

import numpy as np

from oarlock.base import dims, dtypes
from oarlock.base.dims import Shape
from oarlock.base.dtypes import Array
from oarlock.base.errors import ArgumentError
from oarlock.core.tensor import Tensor, read
from oarlock.primitives.conversion import copy
from oarlock.primitives.elementwise import require_dtype
from oarlock.primitives.indexing import gather_p
from oarlock.primitives.movement import concat, flattened, replaced, reshape, transpose
from oarlock.primitives.sources import full
from oarlock.primitives.sparse_product import sparse_product_p
from paddle._ops.creation import from_data
from paddle._ops.images import to_layout, to_steps
from paddle._ops.table import op

_READ = "the boxes decide which pixels are read"


def _regions(x: Tensor, boxes: Tensor, counts: Tensor) -> list[tuple[int, Array]]:
    """Each box's image, and its [[top, bottom], [left, right]]."""
    require_dtype(x.dtype, dtypes.FLOATS)
    to_layout(x, None, 2)
    corners, numbers = read(boxes, _READ).astype(np.float64), read(counts, _READ)
    fits = numbers.shape == (x.shape[0],) and (numbers >= 0).all()
    if not (fits and corners.shape == (numbers.sum(), 4) and np.isfinite(corners).all()):
        raise ArgumentError(
            f"boxes_num must have a count for each of {x.shape[0]} images, and boxes 4 finite "
            f"numbers for each box, but they are {numbers.tolist()} and {boxes.type}."
        )
    images = np.searchsorted(np.cumsum(numbers), np.arange(len(corners)), "right").tolist()
    return list(zip(images, corners[:, [[1, 3], [0, 2]]], strict=True))


def _entries(images: list[int], weights: list[list[Array]]) -> list[Array]:
    """The sparse matrix from all pixels to all bins. Each box has [bins, pixels] for each axis."""
    found: list[list[Array]] = [[np.zeros(0, dtype)] for dtype in (np.int64, np.int64, np.float64)]
    for number, (image, (down, across)) in enumerate(zip(images, weights, strict=True)):
        (row, y), (column, x) = np.nonzero(down), np.nonzero(across)
        found[0].append(np.add.outer((number * len(down) + row) * len(across), column))
        found[1].append(np.add.outer((image * down.shape[1] + y) * across.shape[1], x))
        found[2].append(np.outer(down[row, y], across[column, x]))
    return [np.concatenate([part.ravel() for part in parts]) for parts in found]


def _bilinear_means(start: float, length: float, bins: int, size: int, samples: int) -> Array:
    # Samples that lie closer than a pixel apart, over more than the image, add nothing.
    samples = min(samples if samples > 0 else math.ceil(length / bins), 2**16)
    weights = np.zeros((bins, size))
    if samples > 0 and size > 0:
        at = start + (np.arange(bins * samples) + 0.5) * (length / bins / samples)
        (kept,) = np.nonzero((at >= -1) & (at <= size))
        low, share = np.divmod(at[kept].clip(0, size - 1), 1)
        for pixels, part in ((low, 1 - share), (np.minimum(low + 1, size - 1), share)):
            np.add.at(weights, (kept // samples, pixels.astype(np.int64)), part / samples)
    return weights


def _bounds(start: float, length: float, bins: int, size: int) -> tuple[Array, Array]:
    """The whole pixels at which each bin starts and stops."""
    edges = start + np.arange(bins + 1) * (length / bins)
    starts, stops = np.floor(edges[:-1]), np.ceil(edges[1:])
    return starts.clip(0, size).astype(np.int64), stops.clip(0, size).astype(np.int64)


def _box_means(start: float, stop: float, bins: int, size: int) -> Array:
    starts, stops = _bounds(start, max(stop - start, 0.1), bins, size)
    inside = (starts[:, None] <= np.arange(size)) & (np.arange(size) < stops[:, None])
    return inside / np.maximum(inside.sum(1, keepdims=True), 1)


def _rounded(x: Array) -> Array:
    """Halves go away from zero."""
    return np.trunc(x + np.copysign(0.5, x))


def _as_grids(bins: Tensor, count: int, grid: Shape) -> Tensor:
    return copy(transpose(reshape(bins, (count, *grid, bins.shape[1])), (0, 3, 1, 2)))


@op("roi_align", tensors=3)
def roi_align(
    x: Tensor, boxes: Tensor, counts: Tensor, size: Any, scale: float, samples: int, aligned: bool
) -> Tensor:
    regions, grid = _regions(x, boxes, counts), to_steps("output_size", size, 2)
    weights = [
        [
            _bilinear_means(
                start, stop - start if aligned else max(stop - start, 1), bins, int(n), samples
            )
            for (start, stop), bins, n in zip(
                box * scale - aligned / 2, grid, x.shape[2:], strict=True
            )
        ]
        for _, box in regions
    ]
    entries = map(from_data, _entries([image for image, _ in regions], weights))
    pixels = reshape(transpose(x, (0, 2, 3, 1)), (dims.product(replaced(x.shape, 1)), x.shape[1]))
    bins = sparse_product_p(pixels, *entries, height=len(regions) * math.prod(grid))
    return _as_grids(bins, len(regions), grid)


@op("psroi_pool", tensors=3)
def psroi_pool(x: Tensor, boxes: Tensor, counts: Tensor, size: Any, scale: float) -> Tensor:
    regions, grid = _regions(x, boxes, counts), to_steps("output_size", size, 2)
    (batch, channels, *space), cells = map(int, x.shape), math.prod(grid)
    if channels % cells:
        raise ArgumentError(f"the {cells} bins must divide the channels, but there are {channels}.")
    weights = [
        [
            _box_means(start, stop, bins, n)
            for (start, stop), bins, n in zip(
                (_rounded(box) + np.array([0, 1])) * scale, grid, space, strict=True
            )
        ]
        for _, box in regions
    ]
    rows, columns, entries = _entries([image for image, _ in regions], weights)
    # Each bin reads its own share of the channels.
    by_cell = transpose(
        reshape(x, (batch, channels // cells, cells, math.prod(space))), (0, 3, 2, 1)
    )
    pixels = reshape(by_cell, (batch * math.prod(space) * cells, channels // cells))
    matrix = map(from_data, (rows, columns * cells + rows % cells, entries))
    return _as_grids(
        sparse_product_p(pixels, *matrix, height=len(regions) * cells), len(regions), grid
    )


@op("roi_pool", tensors=3)
def roi_pool(x: Tensor, boxes: Tensor, counts: Tensor, size: Any, scale: float) -> Tensor:
    regions, grid = _regions(x, boxes, counts), to_steps("output_size", size, 2)
    array = read(x, "the pixels decide which of them are read")
    channels = np.arange(array.shape[1])
    # An empty bin takes a zero that follows the pixels.
    chosen = np.full((len(regions), len(channels), *grid), array.size)
    for number, (image, box) in enumerate(regions):
        rows, columns = (
            list(zip(*_bounds(start, max(stop - start + 1, 1), bins, n), strict=True))
            for (start, stop), bins, n in zip(
                _rounded(box * scale), grid, array.shape[2:], strict=True
            )
        )
        for i, j in np.ndindex(grid):
            (top, bottom), (left, right) = rows[i], columns[j]
            if (window := array[image, :, top:bottom, left:right]).size:
                down, across = np.divmod(window.reshape(len(channels), -1).argmax(1), right - left)
                place = image, channels, top + down, left + across
                chosen[number, :, i, j] = np.ravel_multi_index(place, array.shape)
    pixels = concat([flattened(x), full((1,), 0, x.dtype)], 0)
    return reshape(gather_p(pixels, from_data(chosen.ravel()), axis=0), chosen.shape)
