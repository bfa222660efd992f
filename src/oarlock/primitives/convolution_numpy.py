"""The NumPy rules of convolution: matrix products with windows that are copied a block at a time.

A block is laid out as [groups, channels, *space, images]. With the images last, the runs that
NumPy copies stay long even when an image is small.
"""

import itertools
import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from oarlock.base import dtypes
from oarlock.base.dtypes import Array
from oarlock.primitives.movement import along
from oarlock.runtime import buffers

Sizes = tuple[int, ...]

#: The elements of one block of windows, which should stay in cache until it is multiplied.
_BLOCK = 1 << 18
#: The fewest result pixels in a block. With fewer, BLAS spends its time packing the weights.
_MIN_COLUMNS = 1024
#: An image of this many pixels is worth a matrix product of its own, if that spares all copies.
_MIN_POINTWISE = 128


@dataclass
class _Layout:
    """The sizes of one convolution, and its division into blocks."""

    batch: int
    inputs: int
    outputs: int
    space: Sizes
    taps: Sizes
    strides: Sizes
    padding: tuple[tuple[int, int], ...]
    dilations: Sizes
    groups: int

    def __post_init__(self) -> None:
        self.padded = tuple(n + sum(pair) for n, pair in zip(self.space, self.padding, strict=True))
        sizes = zip(self.padded, self.taps, self.dilations, self.strides, strict=True)
        self.counts = tuple((n - (taps - 1) * gap - 1) // step + 1 for n, taps, gap, step in sizes)
        self.depth = self.inputs * math.prod(self.taps)
        pixels = math.prod(self.counts)
        is_pointwise = self.space == self.counts == self.padded and math.prod(self.taps) == 1
        self.is_direct = is_pointwise and (pixels >= _MIN_POINTWISE or self.batch == 1)
        columns = max(_MIN_COLUMNS, _BLOCK // max(self.depth, self.outputs, 1))
        # Interleaving a few large images would cost more than it saves.
        self._images = columns // pixels if pixels < _MIN_COLUMNS else 1
        self._images = _even_share(self.batch, self._images)
        self._rows = _even_share(self.counts[0], columns * self.counts[0] // pixels)
        block = self.depth * self._images * self._rows * math.prod(self.counts[1:])
        self._groups = _even_share(self.groups, _BLOCK // max(block, 1))

    def parts(self) -> Iterator[tuple[slice, slice]]:
        """The images and the groups of each part that is padded at once."""
        return itertools.product(
            _slices(self.batch, self._images), _slices(self.groups, self._groups)
        )

    def bands(self) -> list[slice]:
        """The rows of the result in each block of a part."""
        return _slices(self.counts[0], self._rows)

    def part_of(self, array: Array, images: slice, groups: slice) -> Array:
        """A view of some images and groups, in the order of a block."""
        grouped = array.reshape(self.batch, self.groups, -1, *array.shape[2:])
        return grouped[images, groups].transpose(*range(1, grouped.ndim), 0)

    def canvas(self, part: Array) -> tuple[Array, Array]:
        """Zeros of the padded size of `part`, and the view of them that `part` would fill."""
        canvas = buffers.empty((*part.shape[:2], *self.padded, part.shape[-1]), part.dtype)
        canvas.fill(0)
        inside = (slice(a, a + n) for n, (a, _) in zip(self.space, self.padding, strict=True))
        key: Any = (..., *inside, slice(None))
        return canvas, canvas[key]

    def windows(self, canvas: Array) -> Array:
        """A view as [groups, channels, *taps, *counts, images]."""
        steps = canvas.strides[2:-1]
        return np.lib.stride_tricks.as_strided(
            canvas,
            (*canvas.shape[:2], *self.taps, *self.counts, canvas.shape[-1]),
            (
                *canvas.strides[:2],
                *(step * gap for step, gap in zip(steps, self.dilations, strict=True)),
                *(step * stride for step, stride in zip(steps, self.strides, strict=True)),
                canvas.strides[-1],
            ),
        )

    def band_of(self, array: Array, rows: slice) -> Array:
        """Some rows of an array that ends with [*counts, images]."""
        return array[along(array.ndim - len(self.counts) - 1, rows)]

    def columns(self, x: Array) -> Iterator[tuple[slice, slice, slice, Array]]:
        """The images, groups and rows of each block, and its [groups, depth, pixels] windows."""
        for images, groups in self.parts():
            canvas = part = self.part_of(x, images, groups)
            if self.padded != self.space:
                canvas, inside = self.canvas(part)
                inside[...] = part
            elif math.prod(self.taps) > 1:
                canvas = _contiguous(part)
            windows = self.windows(canvas)
            for rows in self.bands():
                yield images, groups, rows, _matrices(self.band_of(windows, rows), self.depth)

    def whole(self, array: Array) -> Array:
        """Images as [batch, groups, channels, pixels]."""
        return _contiguous(array).reshape(self.batch, self.groups, -1, math.prod(self.space))


def _even_share(total: int, most: int) -> int:
    """The size of the fewest equal pieces of `total` that are no larger than `most`, or 1."""
    pieces = max(-(-total // max(most, 1)), 1)
    return max(-(-total // pieces), 1)


def _slices(total: int, size: int) -> list[slice]:
    return [slice(start, start + size) for start in range(0, total, size)]


def _contiguous(array: Array) -> Array:
    return array if array.flags.c_contiguous else buffers.copy_of(array)


def _matrices(array: Array, rows: int) -> Array:
    return _contiguous(array).reshape(len(array), rows, -1)


def _product(left: Array, right: Array) -> Array:
    result = buffers.empty((*right.shape[:-2], left.shape[-2], right.shape[-1]), left.dtype)
    # NumPy does not give an outer product to BLAS, and its own loop is slow.
    return (np.multiply if left.shape[-1] == 1 else np.matmul)(left, right, out=result)


def _layout(batch: int, weight_shape: Sizes, space: Sizes, form: dict[str, Any]) -> _Layout:
    outputs, inputs, *taps = weight_shape
    return _Layout(batch, inputs, outputs // form["groups"], space, tuple(taps), **form)


def conv(x: Array, weight: Array, **form: Any) -> Array:
    layout = _layout(len(x), weight.shape, x.shape[2:], form)
    shape = (len(x), len(weight), *layout.counts)
    if not (x.size and weight.size):
        return np.zeros(shape, x.dtype)
    wide = dtypes.widened(x)
    filters = _contiguous(dtypes.widened(weight)).reshape(layout.groups, layout.outputs, -1)
    if layout.is_direct:
        result = _product(filters, layout.whole(wide)).reshape(shape)
    else:
        result = buffers.empty(shape, wide.dtype)
        for images, groups, rows, columns in layout.columns(wide):
            band = layout.band_of(layout.part_of(result, images, groups), rows)
            band[...] = _product(filters[groups], columns).reshape(band.shape)
    return result.astype(x.dtype, copy=False)


def conv_weight_gradient(x: Array, y: Array, *, taps: Sizes, **form: Any) -> Array:
    shape = (y.shape[1], x.shape[1] // form["groups"], *taps)
    if not (x.size and y.size):
        return np.zeros(shape, x.dtype)
    layout = _layout(len(x), shape, x.shape[2:], form)
    wide, y = dtypes.widened(x), dtypes.widened(y)
    result = np.zeros((layout.groups, layout.outputs, layout.depth), wide.dtype)
    for images, groups, rows, columns in layout.columns(wide):
        band = _matrices(layout.band_of(layout.part_of(y, images, groups), rows), layout.outputs)
        result[groups] += _product(band, columns.swapaxes(1, 2))
    return result.reshape(shape).astype(x.dtype, copy=False)


def conv_transpose(y: Array, weight: Array, *, space: Sizes, **form: Any) -> Array:
    shape = (len(y), weight.shape[1] * form["groups"], *space)
    if not (y.size and math.prod(shape)):
        return np.zeros(shape, y.dtype)
    layout = _layout(len(y), weight.shape, space, form)
    wide = dtypes.widened(y)
    filters = _contiguous(dtypes.widened(weight)).reshape(layout.groups, layout.outputs, -1)
    if layout.is_direct:
        result = _product(filters.swapaxes(1, 2), layout.whole(wide)).reshape(shape)
    elif (padding := _mirrored_padding(layout)) is not None:
        mirrored = filters.reshape(layout.groups, layout.outputs, layout.inputs, -1)[..., ::-1]
        mirrored = mirrored.swapaxes(1, 2).reshape(shape[1], layout.outputs, *layout.taps)
        result = conv(wide, mirrored, **{**form, "padding": padding})
    else:
        result = buffers.empty(shape, wide.dtype)
        for images, groups in layout.parts():
            part = layout.part_of(result, images, groups)
            _spread(layout, layout.part_of(wide, images, groups), filters[groups], part)
    return result.astype(y.dtype, copy=False)


def _mirrored_padding(layout: _Layout) -> tuple[tuple[int, int], ...] | None:
    """The padding with which the transpose is a convolution by the mirrored kernel, if it pays.

    Copying windows is cheaper than adding them up, but the kernel must be rearranged first.
    """
    pixels = layout.batch * math.prod(layout.space)
    if max(layout.strides) > 1 or not layout.outputs <= 2 * layout.inputs <= pixels // 4:
        return None
    reaches = ((taps - 1) * gap for taps, gap in zip(layout.taps, layout.dilations, strict=True))
    padding = tuple((n - a, n - b) for n, (a, b) in zip(reaches, layout.padding, strict=True))
    return padding if min(map(min, padding)) >= 0 else None


def _spread(layout: _Layout, y: Array, filters: Array, result: Array) -> None:
    """Fill one part of a transposed convolution, by adding up the windows tap by tap."""
    canvas, inside = layout.canvas(result)
    windows = layout.windows(canvas)
    for rows in layout.bands():
        places = layout.band_of(windows, rows)
        band = _matrices(layout.band_of(y, rows), layout.outputs)
        columns = _product(filters.swapaxes(1, 2), band).reshape(places.shape)
        for tap in itertools.product(*map(range, layout.taps)):
            at: Any = (slice(None), slice(None), *tap)
            place = places[at]
            place += columns[at]
    result[...] = inside
