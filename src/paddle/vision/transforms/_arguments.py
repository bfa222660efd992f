"""Checks the arguments that transforms share."""

from __future__ import annotations

import numbers
from collections.abc import Collection, Sequence
from typing import Any

import numpy as np

Size = int | Sequence[int]
Fill = float | Sequence[float]
Span = float | Sequence[float]
PADDING_MODES = ("constant", "edge", "reflect", "symmetric")


def is_number(value: Any) -> bool:
    return isinstance(value, numbers.Real)


def has_length(value: Any, *lengths: int) -> bool:
    return isinstance(value, list | tuple | np.ndarray) and len(value) in lengths


def is_size(value: Any) -> bool:
    return isinstance(value, numbers.Integral) or has_length(value, 2)


def pair(size: Any) -> tuple[int, int]:
    first, second = (size, size) if is_number(size) else size
    return int(first), int(second)


def method_among(interpolation: str, known: Collection[str], kind: str) -> str:
    if interpolation not in known:
        raise KeyError(
            f"The interpolation of {kind} must be one of {list(known)}, not {interpolation!r}."
        )
    return interpolation


def borders(padding: Any, mode: str) -> tuple[int, int, int, int]:
    """The left, top, right and bottom of a padding."""
    if mode not in PADDING_MODES:
        raise AssertionError(f"padding_mode must be one of {list(PADDING_MODES)}, not {mode!r}.")
    if not is_number(padding) and not isinstance(padding, list | tuple):
        raise TypeError(f"padding must be a number, a list or a tuple, but is {padding!r}.")
    if not is_number(padding) and len(padding) not in (2, 4):
        raise ValueError(f"padding must have 2 or 4 numbers, but is {padding!r}.")
    left, top, right, bottom = map(int, np.resize(padding, 4))
    if min(left, top, right, bottom) < 0:
        raise ValueError(f"padding cannot be negative, but is {padding!r}.")
    return left, top, right, bottom


def colour(fill: Any, channels: int) -> list[float]:
    """One value for each channel. Channels past those given are 0."""
    values = np.ravel(0 if fill is None else fill).tolist()
    return values * channels if len(values) == 1 else (values + [0] * channels)[:channels]


def probability(prob: float) -> float:
    if not 0 <= prob <= 1:
        raise AssertionError(f"prob must be between 0 and 1, but is {prob}.")
    return prob


def ordered(bounds: Sequence[float], name: str) -> Sequence[float]:
    if not has_length(bounds, 2) or bounds[0] > bounds[1]:
        raise AssertionError(f"{name} must be a pair (least, most), but is {bounds!r}.")
    return bounds


def angles(value: Any, name: str, *lengths: int) -> list[float]:
    """Bounds in degrees. One number stands for that much either way."""
    if is_number(value):
        if value < 0:
            raise ValueError(f"{name} cannot be a negative number, but is {value}.")
        return [-float(value), float(value)]
    if not has_length(value, *lengths):
        counts = " or ".join(map(str, lengths))
        raise ValueError(f"{name} must be one number or {counts} numbers, but is {value!r}.")
    return [float(angle) for angle in value]
