"""The transforms of PIL images."""

from __future__ import annotations

from typing import Any

import numpy as np
from PIL import Image, ImageEnhance, ImageOps

from oarlock.base.dtypes import Array
from paddle.vision.transforms import _arguments, _arrays

_METHODS = {
    name: Image.Resampling[name.upper()]
    for name in ("nearest", "bilinear", "bicubic", "box", "lanczos", "hamming")
}


def _method(interpolation: str) -> Image.Resampling:
    return _METHODS[_arguments.method_among(interpolation, _METHODS, "a PIL image")]


def _colour(image: Image.Image, fill: Any, most: int = 4) -> Any:
    if image.mode == "P" and _arguments.has_length(fill, 3):
        return tuple(fill)
    if isinstance(fill, str):
        return fill
    bands = len(image.getbands())
    values = _arguments.colour(fill, min(bands, max(most, np.size(fill))))
    if image.mode == "F":
        return values[0]
    return tuple(map(int, values)) if bands > 1 else int(values[0])


def _like(image: Image.Image, pixels: Array) -> Image.Image:
    """`pixels` in the mode of `image`, and with its palette."""
    if image.mode == "1":
        return Image.fromarray(pixels)
    result = Image.frombytes(image.mode, pixels.shape[1::-1], pixels.tobytes())
    if (palette := image.getpalette()) is not None:
        result.putpalette(palette)
    return result


def size(image: Image.Image) -> tuple[int, int]:
    return image.height, image.width


def pixels(image: Image.Image) -> Array:
    return np.array(image.convert("L") if image.mode == "1" else image)


def resize(image: Image.Image, height: int, width: int, interpolation: str) -> Image.Image:
    return image.resize((width, height), _method(interpolation))


def pad(image: Image.Image, borders: tuple[int, ...], fill: Any, mode: str) -> Image.Image:
    if mode == "constant":
        return ImageOps.expand(image, borders, _colour(image, fill))
    return _like(image, _arrays.pad(np.asarray(image), borders, fill, mode))


def crop(image: Image.Image, top: int, left: int, height: int, width: int) -> Image.Image:
    return image.crop((left, top, left + width, top + height))


hflip, vflip = ImageOps.mirror, ImageOps.flip


def adjust_brightness(image: Image.Image, factor: float) -> Image.Image:
    return ImageEnhance.Brightness(image).enhance(factor)


def adjust_contrast(image: Image.Image, factor: float) -> Image.Image:
    return ImageEnhance.Contrast(image).enhance(factor)


def adjust_saturation(image: Image.Image, factor: float) -> Image.Image:
    return ImageEnhance.Color(image).enhance(factor)


def adjust_hue(image: Image.Image, turn: float) -> Image.Image:
    if Image.getmodebase(image.mode) == "L":
        return image
    hue, *others = image.convert("RGB").convert("HSV").split()
    hue = hue.point([(value + int(turn * 255)) % 256 for value in range(256)])
    result = Image.merge("HSV", (hue, *others)).convert("RGB").convert(image.mode)
    if image.mode == "RGBA":
        result.putalpha(image.getchannel("A"))
    return result


def to_grayscale(image: Image.Image, channels: int) -> Image.Image:
    grey = image.convert("L")
    return grey if channels == 1 else grey.convert("RGB")


def rotate(
    image: Image.Image, angle: float, interpolation: str, expand: bool, center: Any, fill: Any
) -> Image.Image:
    fill = _colour(image, fill, most=3)
    return image.rotate(angle, _method(interpolation), expand, center, fillcolor=fill)


def _warp(
    image: Image.Image, kind: Image.Transform, terms: Array, interpolation: str, fill: Any
) -> Image.Image:
    method, fill = _method(interpolation), _colour(image, fill, most=3)
    return image.transform(image.size, kind, terms.tolist(), method, fillcolor=fill)


def affine(image: Image.Image, matrix: Array, interpolation: str, fill: Any) -> Image.Image:
    return _warp(image, Image.Transform.AFFINE, matrix.ravel()[:6], interpolation, fill)


def perspective(image: Image.Image, matrix: Array, interpolation: str, fill: Any) -> Image.Image:
    return _warp(image, Image.Transform.PERSPECTIVE, matrix.ravel()[:8], interpolation, fill)


def erase(
    image: Image.Image, rows: slice, columns: slice, value: Any, inplace: bool
) -> Image.Image:
    return _like(image, _arrays.erase(np.array(image), rows, columns, value, True))
