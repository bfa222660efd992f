"""Initializers that draw from `paddle.seed`'s generator."""

from __future__ import annotations

import importlib
import math
from typing import TYPE_CHECKING, Any

import numpy as np

from oarlock.base import dtypes
from paddle._core.dtype import to_engine
from paddle.nn.initializer.initializer import Initializer, calculate_gain, fans
from paddle.tensor.creation import to_tensor
from paddle.tensor.random import rand, randn, uniform

if TYPE_CHECKING:
    from paddle.tensor.tensor import Tensor


def _drawn_in(dtype: Any) -> Any:
    return dtypes.computed_in(to_engine(dtype))


def _centred(shape: list[int], dtype: Any, variance: float, is_uniform: bool) -> Tensor:
    if is_uniform:
        bound = math.sqrt(3 * variance)
        return uniform(shape, _drawn_in(dtype), -bound, bound)
    return randn(shape, _drawn_in(dtype)) * math.sqrt(variance)


class Uniform(Initializer):
    """Uniform values from `low` to `high`."""

    def __init__(self, low: float = -1.0, high: float = 1.0, name: str | None = None) -> None:
        if low is None or high is None or high < low:
            raise AssertionError(f"Uniform: low must not exceed high, but they are {low}, {high}.")
        self._low, self._high = low, high

    def _values(self, shape: list[int], dtype: Any) -> Tensor:
        return uniform(shape, _drawn_in(dtype), self._low, self._high)


class Normal(Initializer):
    """Normal values."""

    def __init__(self, mean: float = 0.0, std: float = 1.0, name: str | None = None) -> None:
        if mean is None or std is None:
            raise AssertionError("Normal: mean and std must not be None.")
        self._mean, self._std_dev = mean, std

    def _values(self, shape: list[int], dtype: Any) -> Tensor:
        return randn(shape, _drawn_in(dtype)) * self._std_dev + self._mean


class TruncatedNormal(Initializer):
    """Normal values, given that they lie from `a` to `b`. The bounds are values, not deviations."""

    def __init__(
        self,
        mean: float = 0.0,
        std: float = 1.0,
        a: float = -2.0,
        b: float = 2.0,
        name: str | None = None,
    ) -> None:
        if None in (mean, std, a, b) or b < a or std < 0:
            raise AssertionError(
                f"TruncatedNormal: a <= b and std >= 0 are needed, but got {a}, {b} and {std}."
            )
        self._mean, self._std_dev, self._a, self._b = mean, std, a, b

    def _values(self, shape: list[int], dtype: Any) -> Tensor:
        mean, deviation, low, high = self._mean, self._std_dev, self._a, self._b
        if deviation == 0 or min(mean - low, high - mean) > 8 * deviation:
            # No draw gets as far as the bounds, as with the usual std of 0.02.
            values = (randn(shape, _drawn_in(dtype)) * deviation + mean).numpy()
        else:
            special = importlib.import_module("scipy.special")
            # The distribution function is precise only in its lower tail, so work there.
            scale = -deviation if low > mean else deviation
            first, last = (special.ndtr((bound - mean) / scale) for bound in (low, high))
            quantiles = first + rand(shape, "float64").numpy() * (last - first)
            values = special.ndtri(quantiles) * scale + mean
        return to_tensor(np.clip(values, low, high), dtype)


class _Xavier(Initializer):
    _uniform: bool

    def __init__(
        self,
        fan_in: float | None = None,
        fan_out: float | None = None,
        gain: float = 1.0,
        name: str | None = None,
    ) -> None:
        self._fan_in, self._fan_out, self._gain = fan_in, fan_out, gain

    def _values(self, shape: list[int], dtype: Any) -> Tensor:
        pairs = zip((self._fan_in, self._fan_out), fans(shape), strict=True)
        total = sum(found if given is None else given for given, found in pairs)
        return _centred(shape, dtype, 2 * self._gain**2 / (total or 1), self._uniform)


class XavierUniform(_Xavier):
    """Uniform values whose variance is `2 * gain**2 / (fan_in + fan_out)`."""

    _uniform = True


class XavierNormal(_Xavier):
    """Normal values whose variance is `2 * gain**2 / (fan_in + fan_out)`."""

    _uniform = False


class _Kaiming(Initializer):
    _uniform: bool

    def __init__(
        self,
        fan_in: float | None = None,
        negative_slope: float = 0.0,
        nonlinearity: str = "relu",
        mode: str = "fan_in",
    ) -> None:
        if mode not in ("fan_in", "fan_out"):
            raise ValueError(f"The mode must be 'fan_in' or 'fan_out', but is {mode!r}.")
        if mode == "fan_out" and fan_in is not None:
            raise ValueError("fan_in must not be given when the mode is 'fan_out'.")
        self._fan_in, self._mode = fan_in, mode
        self._negative_slope, self._nonlinearity = negative_slope, nonlinearity

    def _values(self, shape: list[int], dtype: Any) -> Tensor:
        fan = fans(shape)[self._mode == "fan_out"] if self._fan_in is None else self._fan_in
        gain = calculate_gain(self._nonlinearity, self._negative_slope)
        return _centred(shape, dtype, gain**2 / (fan or 1), self._uniform)


class KaimingUniform(_Kaiming):
    """Uniform values whose variance is `gain**2 / fan`, with the gain of `nonlinearity`."""

    _uniform = True


class KaimingNormal(_Kaiming):
    """Normal values whose variance is `gain**2 / fan`, with the gain of `nonlinearity`."""

    _uniform = False


class Orthogonal(Initializer):
    """`gain` times a matrix with orthonormal rows or columns. Later axes count as columns."""

    def __init__(self, gain: float = 1.0, name: str | None = None) -> None:
        if gain is None:
            raise AssertionError("Orthogonal: the gain must not be None.")
        self._gain = gain

    def _values(self, shape: list[int], dtype: Any) -> Tensor:
        if len(shape) < 2:
            raise AssertionError(f"Orthogonal: at least 2 axes are needed, but got {shape}.")
        rows, columns = shape[0], math.prod(shape[1:])
        q, r = np.linalg.qr(randn([max(rows, columns), min(rows, columns)], "float64").numpy())
        # Without the signs, some orthogonal matrices would be likelier than others.
        q = q * np.sign(np.diagonal(r)) * self._gain
        return to_tensor((q.T if rows < columns else q).reshape(shape), dtype)
