"""Transforms as functions of a PIL image, an [H, W, C] or [H, W] array, or a [C, H, W] tensor."""

from __future__ import annotations

from collections.abc import Sequence
from types import ModuleType
from typing import Any, TypeVar

import numpy as np
from PIL import Image

from oarlock.base.dtypes import Array
from paddle import tensor as T
from paddle.tensor.tensor import Tensor
from paddle.vision.transforms import _arguments, _arrays, _matrices, _pictures, _tensors
from paddle.vision.transforms._arguments import Fill, Size

_Picture = TypeVar("_Picture", Image.Image, Array, Tensor)
_Points = Sequence[Sequence[float]]


def _is_pil_image(img: Any) -> bool:
    return isinstance(img, Image.Image)


def _is_tensor_image(img: Any) -> bool:
    return isinstance(img, Tensor)


def _is_numpy_image(img: Any) -> bool:
    return isinstance(img, np.ndarray) and img.ndim in (2, 3)


def _kind(img: Any) -> ModuleType:
    """The module that transforms images like `img`."""
    if _is_pil_image(img):
        return _pictures
    if _is_numpy_image(img):
        return _arrays
    if _is_tensor_image(img):
        if img.ndim not in (3, 4):
            raise RuntimeError(
                f"An image tensor must be [C, H, W] or [N, C, H, W], but is {list(img.shape)}."
            )
        return _tensors
    got = f"an array of shape {list(img.shape)}" if isinstance(img, np.ndarray) else type(img)
    raise TypeError(
        f"An image must be a PIL image, a tensor, or an array with 2 or 3 axes, but is {got}."
    )


def _size(img: Any) -> tuple[int, int]:
    """The height and the width."""
    return _kind(img).size(img)


def _has_channels_first(data_format: str) -> bool:
    if str(data_format).upper() not in ("CHW", "HWC"):
        raise ValueError(f"data_format must be 'CHW' or 'HWC', but is {data_format!r}.")
    return data_format.upper() == "CHW"


def to_tensor(pic: Image.Image | Array | Tensor, data_format: str = "CHW") -> Tensor:
    """The image as a tensor. Bytes become float32 from 0 to 1, and other values are kept."""
    has_channels_first = _has_channels_first(data_format)
    _kind(pic)
    if isinstance(pic, Tensor):
        result = pic.astype("float32") / 255 if _tensors.is_bytes(pic) else pic
        return result if has_channels_first else result.moveaxis(-3, -1)
    pixels = np.atleast_3d(_pictures.pixels(pic) if isinstance(pic, Image.Image) else pic)
    pixels = np.ascontiguousarray(pixels.transpose(2, 0, 1) if has_channels_first else pixels)
    if pixels.dtype == np.uint8:
        pixels = pixels / np.float32(255)
    elif pixels.dtype.kind == "u" and pixels.itemsize == 2:
        # Paddle would take uint16 for the bits of bfloat16.
        pixels = pixels.astype(np.int32)
    return T.to_tensor(pixels)


def resize(img: _Picture, size: Size, interpolation: str = "bilinear") -> _Picture:
    """The image at (height, width) or, for one number, with its shorter side that long.

    Every image has "nearest", "bilinear" and "bicubic". PIL images also have "box", "hamming" and
    "lanczos", arrays "area" and "lanczos", and tensors "area".
    """
    if not _arguments.is_size(size):
        raise TypeError(f"resize: size must be an integer or (height, width), but is {size!r}.")
    old_height, old_width = _size(img)
    height, width = _arguments.pair(size)
    if min(height, width, old_height, old_width) <= 0:
        raise ValueError(f"resize: cannot take a {old_height} by {old_width} image to {size}.")
    if _arguments.is_number(size):
        shorter = min(old_height, old_width)
        height, width = height * old_height // shorter, width * old_width // shorter
    return _kind(img).resize(img, height, width, interpolation)


def pad(img: _Picture, padding: Size, fill: Fill = 0, padding_mode: str = "constant") -> _Picture:
    """The image with a border: one width, (sides, ends), or (left, top, right, bottom).

    The border is the "constant" `fill`, repeats the "edge", or mirrors the image without
    ("reflect") or with ("symmetric") its last pixel.
    """
    return _kind(img).pad(img, _arguments.borders(padding, padding_mode), fill, padding_mode)


def crop(img: _Picture, top: int, left: int, height: int, width: int) -> _Picture:
    """The rectangle of that size whose first pixel is at (top, left)."""
    return _kind(img).crop(img, top, left, height, width)


def center_crop(img: _Picture, output_size: Size) -> _Picture:
    """The middle of the image. What lies outside it is 0."""
    (old_height, old_width), (height, width) = _size(img), _arguments.pair(output_size)
    top, left = round((old_height - height) / 2), round((old_width - width) / 2)
    if height > old_height or width > old_width:
        margin = max(height - old_height, width - old_width)
        img, top, left = pad(img, margin), top + margin, left + margin
    return crop(img, top, left, height, width)


def hflip(img: _Picture) -> _Picture:
    """The image with left and right exchanged."""
    return _kind(img).hflip(img)


def vflip(img: _Picture) -> _Picture:
    """The image upside down."""
    return _kind(img).vflip(img)


def adjust_brightness(img: _Picture, brightness_factor: float) -> _Picture:
    """The image times a factor: 0 gives black, and 1 changes nothing."""
    return _kind(img).adjust_brightness(img, brightness_factor)


def adjust_contrast(img: _Picture, contrast_factor: float) -> _Picture:
    """The image with its distance from a flat grey scaled: 1 changes nothing."""
    return _kind(img).adjust_contrast(img, contrast_factor)


def adjust_saturation(img: _Picture, saturation_factor: float) -> _Picture:
    """The image with its colours scaled: 0 gives shades of grey. An array is taken as BGR."""
    return _kind(img).adjust_saturation(img, saturation_factor)


def adjust_hue(img: _Picture, hue_factor: float) -> _Picture:
    """The image with its hues turned by -0.5 to 0.5 of the circle. An array is taken as BGR."""
    if not -0.5 <= hue_factor <= 0.5:
        error = AssertionError if _is_tensor_image(img) else ValueError
        raise error(f"hue_factor must be between -0.5 and 0.5, but is {hue_factor}.")
    return _kind(img).adjust_hue(img, hue_factor)


def affine(
    img: _Picture,
    angle: float,
    translate: Sequence[float],
    scale: float,
    shear: float | Sequence[float],
    interpolation: str = "nearest",
    fill: Fill = 0,
    center: Sequence[float] | None = None,
) -> _Picture:
    """The image sheared, turned clockwise and scaled about `center`, then moved by (x, y).

    Angles are in degrees. `shear` is along x, or a pair for x and y.
    """
    height, width = _size(img)
    if not _arguments.is_number(angle):
        raise TypeError(f"affine: angle must be a number, but is {angle!r}.")
    if scale <= 0:
        raise ValueError(f"affine: scale must be positive, but is {scale}.")
    slants: Any = (shear, 0) if _arguments.is_number(shear) else shear
    if _arguments.has_length(slants, 1):
        slants = (slants[0], slants[0])
    center = (width / 2, height / 2) if center is None else center
    for name, value in (("translate", translate), ("shear", slants), ("center", center)):
        if not _arguments.has_length(value, 2):
            error = ValueError if isinstance(value, list | tuple) else TypeError
            raise error(f"affine: {name} must be a pair of numbers, but is {value!r}.")
    matrix = _matrices.affine(center, angle, translate, scale, slants)
    return _kind(img).affine(img, matrix, interpolation, fill)


def rotate(
    img: _Picture,
    angle: float,
    interpolation: str = "nearest",
    expand: bool = False,
    center: Sequence[float] | None = None,
    fill: Fill = 0,
) -> _Picture:
    """The image turned anticlockwise by `angle` degrees. With `expand` it grows to hold it all."""
    return _kind(img).rotate(img, angle, interpolation, expand, center, fill)


def perspective(
    img: _Picture,
    startpoints: _Points,
    endpoints: _Points,
    interpolation: str = "nearest",
    fill: Fill = 0,
) -> _Picture:
    """The image projected so that four `startpoints` (x, y) land on the `endpoints`."""
    matrix = _matrices.perspective(startpoints, endpoints)
    return _kind(img).perspective(img, matrix, interpolation, fill)


def to_grayscale(img: _Picture, num_output_channels: int = 1) -> _Picture:
    """The luma of an RGB image, in 1 channel or in 3 equal ones."""
    if num_output_channels not in (1, 3):
        raise ValueError(f"num_output_channels must be 1 or 3, but is {num_output_channels}.")
    return _kind(img).to_grayscale(img, num_output_channels)


def normalize(
    img: Image.Image | Array | Tensor,
    mean: Fill,
    std: Fill,
    data_format: str = "CHW",
    to_rgb: bool = False,
) -> Any:
    """`(img - mean) / std` for each channel. A PIL image gives an array.

    `to_rgb` first reverses the channels of what is not a tensor.
    """
    has_channels_first = _has_channels_first(data_format)
    shape, axis = ((-1, 1, 1), -3) if has_channels_first else ((1, 1, -1), -1)
    means, deviations = np.reshape(mean, shape), np.reshape(std, shape)
    values: Any = img if _is_tensor_image(img) else np.asarray(img)
    channels = values.shape[axis] if values.ndim >= -axis else 1
    if len({channels, means.size, deviations.size} - {1}) > 1:
        raise ValueError(
            f"normalize: mean has {means.size} values and std has {deviations.size}, but an image "
            f"of shape {list(values.shape)} has {channels} channels as {data_format!r}. "
            "PIL images and most arrays need data_format='HWC', or ToTensor first."
        )
    if isinstance(img, Tensor):
        values = _tensors.as_float(img)
        return (values - _tensors.constant(means, values)) / _tensors.constant(deviations, values)
    if _is_pil_image(img):
        values = values.astype(np.float32)
    if to_rgb and values.ndim > 2:
        values = np.flip(values, axis)
    return (values - means.astype(np.float32)) / deviations.astype(np.float32)


def erase(img: _Picture, i: int, j: int, h: int, w: int, v: Any, inplace: bool = False) -> _Picture:
    """The image with `v` in the `h` by `w` rectangle at row `i`, column `j`.

    A PIL image is always copied.
    """
    return _kind(img).erase(img, slice(i, i + h), slice(j, j + w), v, inplace)
