"""Transforms that move pixels. The random ones draw what Paddle's draw, in the same order."""

from __future__ import annotations

import math
import random
from collections.abc import Sequence
from typing import Any

import numpy as np

from paddle.vision.transforms import _arguments, functional as F
from paddle.vision.transforms._arguments import Fill, Size, Span
from paddle.vision.transforms._base import BaseTransform, Keys

#: How often a random rectangle is drawn again because it does not fit.
ATTEMPTS = 10


def _both_sides(size: Size) -> Any:
    return (size, size) if _arguments.is_number(size) else size


class Resize(BaseTransform):
    """Resizes to (height, width) or, for one number, makes the shorter side that long."""

    def __init__(self, size: Size, interpolation: str = "bilinear", keys: Keys = None) -> None:
        super().__init__(keys)
        if not _arguments.is_size(size):
            raise AssertionError(f"size must be an integer or (height, width), but is {size!r}.")
        self.size, self.interpolation = size, interpolation

    def _apply_image(self, img: Any) -> Any:
        return F.resize(img, self.size, self.interpolation)


class RandomResizedCrop(BaseTransform):
    """Crops a random share `scale` of the area, `ratio` times as wide as high, and resizes it."""

    def __init__(
        self,
        size: Size,
        scale: Sequence[float] = (0.08, 1.0),
        ratio: Sequence[float] = (3 / 4, 4 / 3),
        interpolation: str = "bilinear",
        keys: Keys = None,
    ) -> None:
        super().__init__(keys)
        self.size, self.interpolation = _both_sides(size), interpolation
        self.scale = _arguments.ordered(scale, "scale")
        self.ratio = _arguments.ordered(ratio, "ratio")

    def _rectangle(self, height: int, width: int) -> tuple[int, int, int, int]:
        for _ in range(ATTEMPTS):
            area = np.random.uniform(self.scale[0], self.scale[1]) * (height * width)
            ratio = math.exp(np.random.uniform(math.log(self.ratio[0]), math.log(self.ratio[1])))
            down, across = round(math.sqrt(area / ratio)), round(math.sqrt(area * ratio))
            if 0 < down <= height and 0 < across <= width:
                top = random.randint(0, height - down)
                return top, random.randint(0, width - across), down, across
        # The largest rectangle in the middle whose ratio is allowed.
        down = max(1, min(height, round(width / self.ratio[0])))
        across = max(1, min(width, round(height * self.ratio[1])))
        return (height - down) // 2, (width - across) // 2, down, across

    def _apply_image(self, img: Any) -> Any:
        return F.resize(F.crop(img, *self._rectangle(*F._size(img))), self.size, self.interpolation)


class CenterCrop(BaseTransform):
    """Crops the middle."""

    def __init__(self, size: Size, keys: Keys = None) -> None:
        super().__init__(keys)
        self.size = _arguments.pair(size)

    def _apply_image(self, img: Any) -> Any:
        return F.center_crop(img, self.size)


class RandomCrop(BaseTransform):
    """Pads, then crops at a random place. `pad_if_needed` pads an image that is still too small."""

    def __init__(
        self,
        size: Size,
        padding: Size | None = None,
        pad_if_needed: bool = False,
        fill: Fill = 0,
        padding_mode: str = "constant",
        keys: Keys = None,
    ) -> None:
        super().__init__(keys)
        self.size, self.padding, self.pad_if_needed = _arguments.pair(size), padding, pad_if_needed
        self.fill, self.padding_mode = fill, padding_mode

    def _apply_image(self, img: Any) -> Any:
        if self.padding is not None:
            img = F.pad(img, self.padding, self.fill, self.padding_mode)
        (height, width), (down, across) = F._size(img), self.size
        if down > height or across > width:
            if not self.pad_if_needed:
                raise ValueError(
                    f"RandomCrop: {down} by {across} does not fit in an image of {height} by "
                    f"{width}. Resize it first, or pass pad_if_needed=True."
                )
            lacking = max(across - width, 0), max(down - height, 0)
            img = F.pad(img, lacking, self.fill, self.padding_mode)
            height, width = F._size(img)
        if (height, width) == (down, across):
            return img
        top = random.randint(0, height - down)
        return F.crop(img, top, random.randint(0, width - across), down, across)


class Pad(BaseTransform):
    """Adds a border. See `pad`."""

    def __init__(
        self, padding: Size, fill: Fill = 0, padding_mode: str = "constant", keys: Keys = None
    ) -> None:
        super().__init__(keys)
        _arguments.borders(padding, padding_mode)
        self.padding, self.fill, self.padding_mode = padding, fill, padding_mode

    def _apply_image(self, img: Any) -> Any:
        return F.pad(img, self.padding, self.fill, self.padding_mode)


class RandomHorizontalFlip(BaseTransform):
    """Exchanges left and right, with the probability `prob`."""

    def __init__(self, prob: float = 0.5, keys: Keys = None) -> None:
        super().__init__(keys)
        self.prob = _arguments.probability(prob)

    def _apply_image(self, img: Any) -> Any:
        return F.hflip(img) if random.random() < self.prob else img


class RandomVerticalFlip(BaseTransform):
    """Exchanges top and bottom, with the probability `prob`."""

    def __init__(self, prob: float = 0.5, keys: Keys = None) -> None:
        super().__init__(keys)
        self.prob = _arguments.probability(prob)

    def _apply_image(self, img: Any) -> Any:
        return F.vflip(img) if random.random() < self.prob else img


class RandomRotation(BaseTransform):
    """Turns by a random angle within (least, most) `degrees`, or within that many either way."""

    def __init__(
        self,
        degrees: Span,
        interpolation: str = "nearest",
        expand: bool = False,
        center: Sequence[float] | None = None,
        fill: Fill = 0,
        keys: Keys = None,
    ) -> None:
        super().__init__(keys)
        self.degrees = tuple(_arguments.angles(degrees, "degrees", 2))
        self.interpolation, self.expand, self.center = interpolation, expand, center
        self.fill = fill

    def _apply_image(self, img: Any) -> Any:
        angle = random.uniform(*self.degrees)
        return F.rotate(img, angle, self.interpolation, self.expand, self.center, self.fill)


class RandomAffine(BaseTransform):
    """Applies `affine` with random arguments.

    `translate` is the most of the width and of the height to move by. `shear` bounds the angle
    along x or, with four numbers, those along x and y.
    """

    def __init__(
        self,
        degrees: Span,
        translate: Sequence[float] | None = None,
        scale: Sequence[float] | None = None,
        shear: Span | None = None,
        interpolation: str = "nearest",
        fill: Fill = 0,
        center: Sequence[float] | None = None,
        keys: Keys = None,
    ) -> None:
        super().__init__(keys)
        for name, value in (("translate", translate), ("scale", scale), ("center", center)):
            if value is not None and not _arguments.has_length(value, 2):
                error = ValueError if isinstance(value, list | tuple) else TypeError
                raise error(f"{name} must be a pair of numbers, but is {value!r}.")
        if translate is not None and not all(0 <= share <= 1 for share in translate):
            raise ValueError(f"translate must be between 0 and 1, but is {translate}.")
        if scale is not None and min(scale) <= 0:
            raise ValueError(f"scale must be positive, but is {scale}.")
        self.degrees = _arguments.angles(degrees, "degrees", 2)
        self.shear = None if shear is None else _arguments.angles(shear, "shear", 2, 4)
        self.translate, self.scale, self.center = translate, scale, center
        self.interpolation, self.fill = interpolation, fill

    def _apply_image(self, img: Any) -> Any:
        angle, move, shear = random.uniform(*self.degrees), [0, 0], [0.0, 0.0]
        if self.translate is not None:
            limits = np.multiply(self.translate, F._size(img)[::-1])
            move = [int(random.uniform(-limit, limit)) for limit in limits]
        scale = 1.0 if self.scale is None else random.uniform(*self.scale)
        for axis, bounds in enumerate(np.reshape(self.shear or [], (-1, 2))):
            shear[axis] = random.uniform(*bounds)
        return F.affine(img, angle, move, scale, shear, self.interpolation, self.fill, self.center)


class RandomPerspective(BaseTransform):
    """With the probability `prob`, moves each corner in by up to `distortion_scale` of halfway."""

    def __init__(
        self,
        prob: float = 0.5,
        distortion_scale: float = 0.5,
        interpolation: str = "nearest",
        fill: Fill = 0,
        keys: Keys = None,
    ) -> None:
        super().__init__(keys)
        if not 0 <= distortion_scale <= 1:
            raise AssertionError(f"distortion_scale must be from 0 to 1, not {distortion_scale}.")
        self.prob, self.distortion_scale = _arguments.probability(prob), distortion_scale
        self.interpolation, self.fill = interpolation, fill

    def get_params(
        self, width: int, height: int, distortion_scale: float
    ) -> tuple[list[list[int]], list[list[int]]]:
        """The corners, clockwise from the top left, and random places for them to go."""

        def moved(length: int, is_far: bool) -> int:
            reach = int(distortion_scale * (length // 2)) + 1
            return int(
                random.uniform(length - reach, length) if is_far else random.uniform(0, reach)
            )

        corners = [(False, False), (True, False), (True, True), (False, True)]
        starts = [[right * (width - 1), low * (height - 1)] for right, low in corners]
        return starts, [[moved(width, right), moved(height, low)] for right, low in corners]

    def _apply_image(self, img: Any) -> Any:
        height, width = F._size(img)
        if random.random() >= self.prob:
            return img
        starts, ends = self.get_params(width, height, self.distortion_scale)
        return F.perspective(img, starts, ends, self.interpolation, self.fill)
