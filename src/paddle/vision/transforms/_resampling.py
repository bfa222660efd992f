"""Resizes and warps [H, W, C] arrays by OpenCV's conventions."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from oarlock.base.dtypes import Array, DType

METHODS = ("nearest", "bilinear", "area", "bicubic", "lanczos")
#: How many pixels on each side of a point have a weight.
_REACH = {"bilinear": 1, "area": 1, "bicubic": 2, "lanczos": 4}


def rounded_to(values: Array, dtype: DType) -> Array:
    if dtype.kind == "f":
        return values.astype(dtype, copy=False)
    low, high = (0, 1) if dtype.kind == "b" else (np.iinfo(dtype).min, np.iinfo(dtype).max)
    return np.rint(values).clip(low, high).astype(dtype)


def _working_type(dtype: DType) -> DType:
    return np.result_type(dtype, np.float32)


def _taps(positions: Array, method: str) -> tuple[Array, Array]:
    """The pixels around each position and their weights, along a new first axis."""
    reach = _REACH[method]
    offsets = np.arange(1 - reach, reach + 1).reshape(-1, *[1] * positions.ndim)
    below = np.floor(positions)
    distance = np.abs(positions - below - offsets)
    if method == "bicubic":
        near = (1.25 * distance - 2.25) * distance**2 + 1
        weights = np.where(distance <= 1, near, -0.75 * (distance - 1) * (distance - 2) ** 2)
    elif method == "lanczos":
        weights = np.sinc(distance) * np.sinc(distance / 4)
        weights /= weights.sum(0)
    else:
        weights = 1 - distance
    return below.astype(np.intp) + offsets, weights


def _axis_taps(old: int, new: int, method: str, is_shrunk: bool) -> tuple[Array, Array]:
    step, places = 1 / (new / old), np.arange(new)
    if method != "area":
        pixels, weights = _taps(((places + 0.5) * step - 0.5).astype(np.float32), method)
    elif is_shrunk:
        starts = places * step
        pixels = starts.astype(np.intp) + np.arange(math.ceil(step) + 1)[:, None]
        weights = (np.minimum(pixels + 1, starts + step) - np.maximum(pixels, starts)).clip(
            0
        ) / step
    else:
        below = np.floor(places * step)
        past = (places + 1 - (below + 1) * (new / old)).clip(0)
        pixels, weights = _taps(below + past % 1, method)
    return pixels.clip(0, old - 1), weights


def _weighted(values: Array, pixels: Array, weights: Array, axis: int) -> Array:
    weights = weights if axis else weights[..., None]
    total = values.take(pixels[0], axis) * weights[0]
    for places, weight in zip(pixels[1:], weights[1:], strict=True):
        total += values.take(places, axis) * weight
    return total


def resize(image: Array, height: int, width: int, method: str) -> Array:
    old_height, old_width, channels = image.shape
    if method == "nearest":
        for axis, new in enumerate((height, width)):
            places = np.arange(new) * (1 / (new / image.shape[axis]))
            image = image.take(places.astype(np.intp), axis, mode="clip")
        return image
    is_shrunk = height <= old_height and width <= old_width
    rows, down = _axis_taps(old_height, height, method, is_shrunk)
    columns, across = _axis_taps(old_width, width, method, is_shrunk)
    # With the channels folded into the rows, NumPy's inner loops are long.
    flat = image.reshape(old_height, -1)
    columns = (columns[..., None] * channels + np.arange(channels)).reshape(len(columns), -1)
    across = across.repeat(channels, 1)
    if image.dtype == np.uint8 and method == "bilinear":
        # OpenCV's fixed point: weights of 11 bits, and the bits that it drops on the way.
        down, across = (np.rint(weights * 2048).astype(np.int32) for weights in (down, across))
        upper, lower = (
            (_weighted(flat[places], columns, across, 1) >> 4) * weight[:, None] >> 16
            for places, weight in zip(rows, down, strict=True)
        )
        result = ((upper + lower + 2) >> 2).astype(np.uint8)
    else:
        working = _working_type(image.dtype)
        flat = _weighted(flat, rows, down.astype(working), 0)
        result = rounded_to(_weighted(flat, columns, across.astype(working), 1), image.dtype)
    return result.reshape(height, width, channels)


def sources(matrix: Array, height: int, width: int, offset: float = 0) -> tuple[Array, Array]:
    """The x and y to which a 3 by 3 matrix takes each pixel, whose centre is `offset` into it."""
    x, y = np.arange(width) + offset, np.arange(height)[:, None] + offset
    across, down, depth = (row[0] * x + (row[1] * y + row[2]) for row in matrix)
    depth = np.where(depth == 0, 1e-12, depth)
    return across / depth, down / depth


def warp(image: Array, matrix: Array, height: int, width: int, method: str, fill: Any) -> Array:
    """Each pixel is read from where `matrix` takes it, and is `fill` if that is outside."""
    old_height, old_width, channels = image.shape
    framed = np.empty((old_height + 2, old_width + 2, channels), image.dtype)
    framed[:], framed[1:-1, 1:-1] = fill, image
    flat = framed.reshape(-1, channels)

    def read(rows: Array, columns: Array) -> Array:
        rows, columns = rows.clip(-1, old_height) + 1, columns.clip(-1, old_width) + 1
        return flat.take(rows * (old_width + 2) + columns, 0)

    x, y = (places.clip(-1e9, 1e9) for places in sources(matrix, height, width))
    if method == "nearest":
        return read(np.rint(y).astype(np.intp), np.rint(x).astype(np.intp))
    total = np.zeros((height, width, channels), _working_type(image.dtype))
    column_taps = list(zip(*_taps(x, method), strict=True))
    for rows, down in zip(*_taps(y, method), strict=True):
        for columns, across in column_taps:
            total += read(rows, columns) * (down * across).astype(total.dtype)[..., None]
    return rounded_to(total, image.dtype)
