"""The transforms of [C, H, W] and [N, C, H, W] tensors, which keep their device and gradient."""

from __future__ import annotations

from typing import Any

import numpy as np

from oarlock.base.dtypes import Array
from paddle import tensor as T
from paddle.nn import functional as F
from paddle.tensor.tensor import Tensor
from paddle.vision.transforms import _arguments, _matrices, _resampling


def as_float(image: Tensor) -> Tensor:
    return image if image.is_floating_point() else image.astype("float32")


def constant(values: Any, like: Tensor) -> Tensor:
    return T.to_tensor(values, place=like.place).astype(like.dtype)


def _typed_as(image: Tensor, result: Tensor) -> Tensor:
    if image.is_floating_point():
        return result
    result = result.round()
    return (result.clip(0, 255) if is_bytes(image) else result).astype(image.dtype)


def is_bytes(image: Tensor) -> bool:
    return image._impl.dtype == np.uint8


def _as_batch(image: Tensor) -> Tensor:
    return as_float(image if image.ndim == 4 else image.unsqueeze(0))


def _from_batch(image: Tensor, batch: Tensor) -> Tensor:
    return _typed_as(image, batch if image.ndim == 4 else batch.squeeze(0))


def _colour(image: Tensor, fill: Any) -> Tensor:
    return constant(np.reshape(_arguments.colour(fill, image.shape[-3]), (-1, 1, 1)), image)


def size(image: Tensor) -> tuple[int, int]:
    return image.shape[-2], image.shape[-1]


def resize(image: Tensor, height: int, width: int, interpolation: str) -> Tensor:
    resized = F.interpolate(_as_batch(image), [height, width], mode=interpolation.lower())
    return _from_batch(image, resized)


def pad(image: Tensor, borders: tuple[int, ...], fill: Any, mode: Any) -> Tensor:
    left, top, right, bottom = borders
    height, width = size(image)
    if mode == "constant":
        shape = [*image.shape[:-2], top + height + bottom, left + width + right]
        result = _colour(image, fill).expand(shape).clone()
        result[..., top : top + height, left : left + width] = image
        return result
    for axis, widths in ((-2, (top, bottom)), (-1, (left, right))):
        places = np.pad(np.arange(image.shape[axis]), widths, mode)
        image = image.index_select(T.to_tensor(places, place=image.place), axis)
    return image


def crop(image: Tensor, top: int, left: int, height: int, width: int) -> Tensor:
    return image[..., top : top + height, left : left + width]


def hflip(image: Tensor) -> Tensor:
    return image.flip([-1])


def vflip(image: Tensor) -> Tensor:
    return image.flip([-2])


def _is_grey(image: Tensor) -> bool:
    if image.shape[-3] not in (1, 3):
        raise AssertionError(
            f"A tensor must be [C, H, W] with 1 or 3 channels, but is {list(image.shape)}."
        )
    return image.shape[-3] == 1


def _grey(image: Tensor) -> Tensor:
    image = as_float(image)
    if _is_grey(image):
        return image
    return (image * _colour(image, (0.2989, 0.587, 0.114))).sum(-3, keepdim=True)


def _blended(image: Tensor, other: Tensor | float, factor: float, name: str) -> Tensor:
    if factor < 0:
        raise AssertionError(f"{name}_factor cannot be negative, but is {factor}.")
    blend = as_float(image) * factor + other * (1 - factor)
    return _typed_as(image, blend.clip(0, 1 if image.is_floating_point() else 255))


def adjust_brightness(image: Tensor, factor: float) -> Tensor:
    return _blended(image, 0.0, factor, "brightness")


def adjust_contrast(image: Tensor, factor: float) -> Tensor:
    return _blended(image, _grey(image).mean([-3, -2, -1], keepdim=True), factor, "contrast")


def adjust_saturation(image: Tensor, factor: float) -> Tensor:
    return image if _is_grey(image) else _blended(image, _grey(image), factor, "saturation")


def adjust_hue(image: Tensor, turn: float) -> Tensor:
    if _is_grey(image):
        return image
    colours = as_float(image)
    red, green, blue = colours.split(3, -3)
    value = colours.max(-3, keepdim=True)
    chroma = value - colours.min(-3, keepdim=True)
    sector = T.where(value == green, blue - red + 2 * chroma, red - green + 4 * chroma)
    sector = T.where(value == red, green - blue, sector)
    sector = sector / T.where(chroma == 0, T.ones_like(chroma), chroma)
    place = (sector + 6 * turn + _colour(colours, (5, 3, 1))) % 6
    return _typed_as(image, value - chroma * T.minimum(place, 4 - place).clip(0, 1))


def to_grayscale(image: Tensor, channels: int) -> Tensor:
    return _typed_as(image, T.concat([_grey(image)] * channels, -3))


def _warp(image: Tensor, matrix: Array, height: int, width: int, method: str, fill: Any) -> Tensor:
    batch = _as_batch(image)
    places = np.stack(_resampling.sources(matrix, height, width, offset=0.5), -1)
    grid = constant(places * 2 / size(image)[::-1] - 1, batch).expand([len(batch), -1, -1, -1])
    # A channel of ones tells how much of each pixel came from inside the image.
    marked = T.concat([batch, T.ones_like(batch[:, :1])], 1)
    sampled = F.grid_sample(marked, grid, method, align_corners=False)
    inside = sampled[:, -1:]
    return _from_batch(image, sampled[:, :-1] * inside + (1 - inside) * _colour(batch, fill))


def rotate(
    image: Tensor, angle: float, interpolation: str, expand: bool, center: Any, fill: Any
) -> Tensor:
    matrix, height, width = _matrices.rotation(*size(image), angle, expand, center, is_even=True)
    return _warp(image, matrix, height, width, interpolation, fill)


def affine(image: Tensor, matrix: Array, interpolation: str, fill: Any) -> Tensor:
    return _warp(image, matrix, *size(image), interpolation, fill)


perspective = affine


def erase(image: Tensor, rows: slice, columns: slice, value: Any, inplace: bool) -> Tensor:
    result = image if inplace else image.clone()
    result[..., rows, columns] = value
    return result
