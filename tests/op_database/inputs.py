"""Generators of the tensors in a row. They need only NumPy, so bfloat16 is held in float32."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

WIDE = ("float32", "float64")
FLOATS = (*WIDE, "float16", "bfloat16")
COMPLEX = ("complex64", "complex128")
INTEGERS = ("int32", "int64", "int16", "int8", "uint8")
BOOL = ("bool",)
BITS = INTEGERS + BOOL
REALS = FLOATS + INTEGERS
NUMBERS = REALS + COMPLEX
ORDERED = REALS + BOOL
ALL = NUMBERS + BOOL

_SPECIAL = (np.nan, np.inf, -np.inf, 0.0, -0.0)


class Data(NamedTuple):
    """The elements of one tensor."""

    array: np.ndarray
    dtype: str
    grad: bool = False


def rounded(array, dtype):
    """`array` as a tensor of `dtype` would hold it."""
    with np.errstate(all="ignore"):
        if dtype != "bfloat16":
            return np.array(array).astype(dtype)
        single = np.array(array, np.float32)
        bits = single.view(np.uint32)
        nearest = np.array((bits + 0x7FFF + ((bits >> 16) & 1)) & 0xFFFF0000).view(np.float32)
        return np.where(np.isnan(single), single, nearest)


@dataclass(frozen=True)
class Input:
    """A tensor argument. `draw(rng, shape, dtype)` gives its elements."""

    shape: tuple[int, ...]
    draw: Callable
    dtype: str | None = None
    grad: bool = True

    def then(self, function):
        """The same draw, passed through a function of arrays."""
        return replace(self, draw=lambda *arguments: function(self.draw(*arguments)))

    def make(self, rng, dtype, nonfinite=False):
        dtype = self.dtype or dtype
        array = rounded(self.draw(rng, self.shape, dtype), dtype)
        if nonfinite and self.grad and dtype in FLOATS:
            places = rng.permutation(array.size)[: (array.size + 1) // 2]
            array.flat[places] = np.resize(rng.permutation(_SPECIAL), len(places))
        return Data(array, dtype, self.grad and dtype in FLOATS + COMPLEX)


def _spread(rng, shape, low, high):
    """One value from each of many equal strata, so that no two are close enough to tie."""
    count = math.prod(shape)
    fractions = (rng.permutation(count) + rng.uniform(0.25, 0.75, count)) / max(count, 1)
    return (low + fractions * (high - low)).reshape(shape)


def real(*shape, low=None, high=None, **options):
    """Values from `low` to `high`. Without them, floats reach 2 either way and integers 9."""

    def draw(rng, shape, dtype):
        reach = 9 if dtype in INTEGERS else 2
        least, most = -reach if low is None else low, reach if high is None else high
        if dtype in BITS:
            least = math.ceil(least if dtype.startswith("int") else max(least, 0))
            most = 1 if dtype == "bool" else math.floor(most)
            return rng.integers(least, max(least, most), shape, endpoint=True)
        drawn = _spread(rng, shape, least, most)
        return drawn + 1j * _spread(rng, shape, -1, 1) if dtype in COMPLEX else drawn

    return Input(shape, draw, **options)


def positive(*shape, **options):
    """Values from 0.5 to 3."""
    return real(*shape, low=0.5, high=3, **options)


def unit(*shape, **options):
    """Values from 0.05 to 0.95."""
    return real(*shape, low=0.05, high=0.95, **options)


def nonzero(*shape, **options):
    """`positive` values with either sign."""

    def draw(rng, shape, dtype):
        signs = 1 if dtype in ("uint8", "bool") else rng.choice([-1, 1], shape)
        return positive().draw(rng, shape, dtype) * signs

    return Input(shape, draw, **options)


def values(elements, dtype=None, **options):
    """The given elements."""
    array = np.array(elements)
    return Input(array.shape, lambda rng, shape, dtype: np.resize(array, shape), dtype, **options)


def index(size, *shape, dtype="int64"):
    """Positions on an axis of `size`, which may repeat."""
    return Input(shape, lambda rng, shape, dtype: rng.integers(0, size, shape), dtype)


def permutation(size, *shape, dtype="int64"):
    """Positions on an axis of `size` that differ along the last axis. Without a shape, all."""

    def draw(rng, shape, dtype):
        return rng.random((*shape[:-1], size)).argsort()[..., : shape[-1]]

    return Input(shape or (size,), draw, dtype)


def mask(*shape):
    """Bools, half of which are true."""
    return Input(shape, lambda rng, shape, dtype: _spread(rng, shape, -1, 1) > 0, "bool")
