"""Transforms that change the values of pixels, or their layout."""

from __future__ import annotations

import math
import random
from collections.abc import Sequence
from typing import Any

import numpy as np

from paddle import tensor as T
from paddle.vision.transforms import _arguments, _tensors, functional as F
from paddle.vision.transforms._arguments import Fill, Span
from paddle.vision.transforms._base import BaseTransform, Compose, Keys
from paddle.vision.transforms._geometry import ATTEMPTS


class ToTensor(BaseTransform):
    """Makes a tensor. Bytes become float32 from 0 to 1."""

    def __init__(self, data_format: str = "CHW", keys: Keys = None) -> None:
        super().__init__(keys)
        self.data_format = data_format

    def _apply_image(self, img: Any) -> Any:
        return F.to_tensor(img, self.data_format)


class Normalize(BaseTransform):
    """Subtracts `mean` and divides by `std`. One number stands for three channels."""

    def __init__(
        self,
        mean: Fill = 0.0,
        std: Fill = 1.0,
        data_format: str = "CHW",
        to_rgb: bool = False,
        keys: Keys = None,
    ) -> None:
        super().__init__(keys)
        self.mean: Any = [mean] * 3 if _arguments.is_number(mean) else mean
        self.std: Any = [std] * 3 if _arguments.is_number(std) else std
        self.data_format, self.to_rgb = data_format, to_rgb

    def _apply_image(self, img: Any) -> Any:
        return F.normalize(img, self.mean, self.std, self.data_format, self.to_rgb)


class Transpose(BaseTransform):
    """Permutes the axes, by default from [H, W, C] to [C, H, W]. A PIL image gives an array."""

    def __init__(self, order: Sequence[int] = (2, 0, 1), keys: Keys = None) -> None:
        super().__init__(keys)
        self.order = order

    def _apply_image(self, img: Any) -> Any:
        return (img if F._is_tensor_image(img) else np.atleast_3d(img)).transpose(self.order)


class Grayscale(BaseTransform):
    """Keeps only the luma, in 1 channel or in 3 equal ones."""

    def __init__(self, num_output_channels: int = 1, keys: Keys = None) -> None:
        super().__init__(keys)
        self.num_output_channels = num_output_channels

    def _apply_image(self, img: Any) -> Any:
        return F.to_grayscale(img, self.num_output_channels)


def _factors(value: Any, name: str) -> Any:
    """The least and the greatest factor, or None if the image is never changed."""
    neutral, low, high = (0, -0.5, 0.5) if name == "hue" else (1, 0, math.inf)
    if _arguments.is_number(value):
        if value < 0:
            raise ValueError(f"{name} cannot be a negative number, but is {value}.")
        value = [max(neutral - value, low), neutral + value]
    if not _arguments.has_length(value, 2):
        raise TypeError(f"{name} must be a number or a pair (least, most), but is {value!r}.")
    if not low <= value[0] <= value[1] <= high:
        raise ValueError(f"{name} must be a range within {low} to {high}, but is {value}.")
    return None if value[0] == value[1] == neutral else value


class BrightnessTransform(BaseTransform):
    """Scales brightness by a random factor within `value` of 1, or in a range."""

    def __init__(self, value: Span, keys: Keys = None) -> None:
        super().__init__(keys)
        self.value = _factors(value, "brightness")

    def _apply_image(self, img: Any) -> Any:
        return img if self.value is None else F.adjust_brightness(img, random.uniform(*self.value))


class ContrastTransform(BaseTransform):
    """Scales contrast by a random factor within `value` of 1, or in a range."""

    def __init__(self, value: Span, keys: Keys = None) -> None:
        super().__init__(keys)
        self.value = _factors(value, "contrast")

    def _apply_image(self, img: Any) -> Any:
        return img if self.value is None else F.adjust_contrast(img, random.uniform(*self.value))


class SaturationTransform(BaseTransform):
    """Scales saturation by a random factor within `value` of 1, or in a range."""

    def __init__(self, value: Span, keys: Keys = None) -> None:
        super().__init__(keys)
        self.value = _factors(value, "saturation")

    def _apply_image(self, img: Any) -> Any:
        return img if self.value is None else F.adjust_saturation(img, random.uniform(*self.value))


class HueTransform(BaseTransform):
    """Turns hues by a random share of the circle within `value` of 0, or in a range."""

    def __init__(self, value: Span, keys: Keys = None) -> None:
        super().__init__(keys)
        self.value = _factors(value, "hue")

    def _apply_image(self, img: Any) -> Any:
        return img if self.value is None else F.adjust_hue(img, random.uniform(*self.value))


class ColorJitter(BaseTransform):
    """Changes brightness, contrast, saturation and hue at random, and in a random order."""

    def __init__(
        self,
        brightness: Span | None = 0,
        contrast: Span | None = 0,
        saturation: Span | None = 0,
        hue: Span | None = 0,
        keys: Keys = None,
    ) -> None:
        super().__init__(keys)
        self.brightness, self.contrast = brightness, contrast
        self.saturation, self.hue = saturation, hue

    def _apply_image(self, img: Any) -> Any:
        changes = (
            (BrightnessTransform, self.brightness),
            (ContrastTransform, self.contrast),
            (SaturationTransform, self.saturation),
            (HueTransform, self.hue),
        )
        steps = [kind(value) for kind, value in changes if value is not None]
        random.shuffle(steps)
        return Compose(steps)(img)


class RandomErasing(BaseTransform):
    """With the probability `prob`, fills a random rectangle with `value`, or "random" noise.

    It covers a share `scale` of the area, and is `ratio` times as high as wide.
    """

    def __init__(
        self,
        prob: float = 0.5,
        scale: Sequence[float] = (0.02, 0.33),
        ratio: Sequence[float] = (0.3, 3.3),
        value: Fill | str = 0,
        inplace: bool = False,
        keys: Keys = None,
    ) -> None:
        super().__init__(keys)
        self.prob, self.value, self.inplace = _arguments.probability(prob), value, inplace
        self.scale = _arguments.ordered(scale, "scale")
        self.ratio = _arguments.ordered(ratio, "ratio")
        if scale[0] < 0 or scale[1] > 1 or ratio[0] <= 0:
            raise AssertionError(
                f"scale must be from 0 to 1 and ratio positive, but they are {scale} and {ratio}."
            )
        if isinstance(value, str) and value != "random":
            raise ValueError(f"value must be numbers or 'random', but is {value!r}.")

    def _patch(self, img: Any, height: int, width: int) -> Any:
        is_tensor = F._is_tensor_image(img)
        channels = img.shape[-3] if is_tensor else np.atleast_3d(img).shape[2]
        if isinstance(self.value, str):
            if is_tensor:
                return T.normal(shape=[channels, height, width]).astype(img.dtype)
            return np.random.normal(size=[height, width, channels]) * 255
        if np.size(self.value) not in (1, channels):
            raise ValueError(f"value must be 1 number or {channels}, but is {self.value}.")
        if is_tensor:
            return _tensors.constant(np.reshape(self.value, (-1, 1, 1)), img)
        return np.reshape(self.value, (1, 1, -1))

    def _apply_image(self, img: Any) -> Any:
        if random.random() >= self.prob:
            return img
        height, width = F._size(img)
        for _ in range(ATTEMPTS):
            area = np.random.uniform(self.scale[0], self.scale[1]) * (height * width)
            ratio = math.exp(np.random.uniform(*np.log(self.ratio)))
            down, across = round(math.sqrt(area * ratio)), round(math.sqrt(area / ratio))
            if down < height and across < width:
                patch = self._patch(img, down, across)
                top = np.random.randint(0, height - down + 1)
                left = np.random.randint(0, width - across + 1)
                return F.erase(img, top, left, down, across, patch, self.inplace)
        return img
