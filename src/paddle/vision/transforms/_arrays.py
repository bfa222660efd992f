"""The transforms of [H, W] and [H, W, C] arrays, with the results that OpenCV gives Paddle."""

from __future__ import annotations

from typing import Any

import numpy as np

from oarlock.base.dtypes import Array
from paddle.vision.transforms import _arguments, _matrices, _resampling

_LUMA = np.array([0.299, 0.587, 0.114], np.float32)
#: The grey that a change of contrast leaves as it is.
_PIVOT = 74


def _method(interpolation: str) -> str:
    return _arguments.method_among(interpolation, _resampling.METHODS, "an array")


def _ranked_as(image: Array, result: Array) -> Array:
    return result[..., 0] if image.ndim == 2 else result


def _colour(image: Array, fill: Any) -> Array:
    values = _arguments.colour(fill, np.atleast_3d(image).shape[2])
    return _resampling.rounded_to(np.array(values, float), image.dtype)


def _is_grey(image: Array) -> bool:
    channels = np.atleast_3d(image).shape[2]
    if channels not in (1, 3, 4):
        raise ValueError(
            f"An array must be [H, W, C] with 1, 3 or 4 channels, but is {list(image.shape)}."
        )
    return channels == 1


def size(image: Array) -> tuple[int, int]:
    return image.shape[0], image.shape[1]


def resize(image: Array, height: int, width: int, interpolation: str) -> Array:
    method = _method(interpolation)
    return _ranked_as(image, _resampling.resize(np.atleast_3d(image), height, width, method))


def pad(image: Array, borders: tuple[int, ...], fill: Any, mode: Any) -> Array:
    left, top, right, bottom = borders
    if mode != "constant":
        return np.pad(image, [(top, bottom), (left, right), (0, 0)][: image.ndim], mode)
    height, width = size(image)
    shape = (top + height + bottom, left + width + right, *image.shape[2:])
    result = np.full(shape, _colour(image, fill))
    result[top : top + height, left : left + width] = image
    return result


def crop(image: Array, top: int, left: int, height: int, width: int) -> Array:
    return image[top : top + height, left : left + width]


def hflip(image: Array) -> Array:
    return image[:, ::-1].copy()


def vflip(image: Array) -> Array:
    return image[::-1].copy()


def _looked_up(image: Array, levels: Array) -> Array:
    return levels.clip(0, 255).astype(np.uint8).take(image.astype(np.uint8, copy=False))


def adjust_brightness(image: Array, factor: float) -> Array:
    return _looked_up(image, np.arange(256) * factor)


def adjust_contrast(image: Array, factor: float) -> Array:
    return _looked_up(image, (np.arange(256) - _PIVOT) * factor + _PIVOT)


def adjust_saturation(image: Array, factor: float) -> Array:
    if _is_grey(image):
        return image
    result, colours = image.copy(), image[..., :3].astype(np.float32)
    grey = (colours * _LUMA[::-1]).sum(-1, keepdims=True)
    result[..., :3] = (grey + (colours - grey) * factor).clip(0, 255)
    return result


def _scaled(values: Array, times: int, over: Array) -> Array:
    """`values * times / over`, rounded as OpenCV's fixed point of 12 bits rounds it."""
    return np.floor(values * np.rint(times * 4096 / np.maximum(over, 1)) / 4096 + 0.5)


def adjust_hue(image: Array, turn: float) -> Array:
    if _is_grey(image):
        return image
    blue, green, red = (image[..., at].astype(np.uint8).astype(np.float32) for at in range(3))
    value = np.maximum(np.maximum(red, green), blue)
    chroma = value - np.minimum(np.minimum(red, green), blue)
    sector = np.where(value == green, blue - red + 2 * chroma, red - green + 4 * chroma)
    sector = np.where(value == red, green - blue, sector)
    # Hue and saturation pass through bytes. OpenCV's circle has 256 steps in, and 255 out.
    sector = (_scaled(sector, 256, 6 * chroma) + int(turn * 255)) % 256 * (6 / 255)
    chroma = _scaled(chroma, 255, value) * value / 255
    result = image.copy()
    for channel, start in enumerate((1, 3, 5)):
        place = (sector + start) % 6
        result[..., channel] = np.rint(value - chroma * np.minimum(place, 4 - place).clip(0, 1))
    return result


def to_grayscale(image: Array, channels: int) -> Array:
    if _is_grey(image):
        grey = np.atleast_3d(image)
    elif image.dtype == np.uint8:
        # The weights in OpenCV's fixed point, of 15 bits.
        levels = (image[..., :3] * np.array([9798, 19235, 3735], np.int32)).sum(-1, keepdims=True)
        grey = ((levels + (1 << 14)) >> 15).astype(np.uint8)
    else:
        grey = _resampling.rounded_to((image[..., :3] * _LUMA).sum(-1, keepdims=True), image.dtype)
    return grey.repeat(channels, 2)


def _warp(image: Array, matrix: Array, height: int, width: int, method: str, fill: Any) -> Array:
    result = _resampling.warp(
        np.atleast_3d(image), matrix, height, width, _method(method), _colour(image, fill)
    )
    return _ranked_as(image, result)


def rotate(
    image: Array, angle: float, interpolation: str, expand: bool, center: Any, fill: Any
) -> Array:
    if expand and center is None and angle % 90 == 0:
        return np.rot90(image, int(angle // 90)).copy()
    matrix, height, width = _matrices.rotation(*size(image), angle, expand, center)
    return _warp(image, matrix, height, width, interpolation, fill)


def affine(image: Array, matrix: Array, interpolation: str, fill: Any) -> Array:
    # Pillow's geometry, in which a pixel's centre is half a pixel into it.
    matrix = _matrices.shift(-0.5, -0.5) @ matrix @ _matrices.shift(0.5, 0.5)
    return _warp(image, matrix, *size(image), interpolation, fill)


def perspective(image: Array, matrix: Array, interpolation: str, fill: Any) -> Array:
    return _warp(image, matrix, *size(image), interpolation, fill)


def erase(image: Array, rows: slice, columns: slice, value: Any, inplace: bool) -> Array:
    result = image if inplace else image.copy()
    (np.atleast_3d(result) if np.ndim(value) == 3 else result)[rows, columns] = value
    return result
