"""Windows, the mel scale, and the matrices that features of sound are made with."""

from __future__ import annotations

import importlib
import math
from typing import Any

import numpy as np

from oarlock.base.dtypes import Array
from paddle import tensor as T
from paddle._core.dtype import DTypeLike
from paddle.tensor.tensor import Tensor

__all__ = [
    "compute_fbank_matrix",
    "create_dct",
    "fft_frequencies",
    "get_window",
    "hz_to_mel",
    "mel_frequencies",
    "mel_to_hz",
    "power_to_db",
]

# Slaney's scale is linear up to a knee, and logarithmic from there.
_KNEE_HZ, _KNEE_MEL = 1000.0, 15.0
_LOG_HZ_PER_MEL = math.log(6.4) / 27


def get_window(
    window: str | tuple[Any, ...],
    win_length: int,
    fftbins: bool = True,
    dtype: DTypeLike = "float64",
) -> Tensor:
    """The window that SciPy has under a name, or `(name, *parameters)`. `fftbins` is periodic."""
    if not isinstance(window, str | tuple) or window == "exponential":
        raise ValueError(f"get_window: a name or (name, *parameters) is needed, not {window!r}.")
    signal = importlib.import_module("scipy.signal")  # It takes longer than the whole of Oarlock.
    return T.to_tensor(signal.get_window(window, win_length, fftbins), dtype)


def _to_mel(hz: Any, htk: bool, xp: Any) -> Any:
    """`xp` is NumPy or `paddle.tensor`."""
    if htk:
        return 2595 * xp.log10(1 + hz / 700)
    above = _KNEE_MEL + xp.log(xp.clip(hz, _KNEE_HZ, None) / _KNEE_HZ) / _LOG_HZ_PER_MEL
    return xp.where(hz > _KNEE_HZ, above, hz * (_KNEE_MEL / _KNEE_HZ))


def _to_hz(mel: Any, htk: bool, xp: Any) -> Any:
    if htk:
        return 700 * (10 ** (mel / 2595) - 1)
    above = _KNEE_HZ * xp.exp((mel - _KNEE_MEL) * _LOG_HZ_PER_MEL)
    return xp.where(mel > _KNEE_MEL, above, mel * (_KNEE_HZ / _KNEE_MEL))


def hz_to_mel(freq: Any, htk: bool = False) -> Any:
    """A number or a tensor of frequencies on Slaney's mel scale, or on HTK's."""
    return _to_mel(freq, htk, T) if isinstance(freq, Tensor) else float(_to_mel(freq, htk, np))


def mel_to_hz(mel: Any, htk: bool = False) -> Any:
    """The inverse of `hz_to_mel`."""
    return _to_hz(mel, htk, T) if isinstance(mel, Tensor) else float(_to_hz(mel, htk, np))


def _mel_frequencies(count: int, low: float, high: float, htk: bool) -> Array:
    return _to_hz(np.linspace(hz_to_mel(low, htk), hz_to_mel(high, htk), count), htk, np)


def mel_frequencies(
    n_mels: int = 64,
    f_min: float = 0.0,
    f_max: float = 11025.0,
    htk: bool = False,
    dtype: DTypeLike = "float32",
) -> Tensor:
    """Frequencies in Hz that are evenly spaced on the mel scale."""
    return T.to_tensor(_mel_frequencies(n_mels, f_min, f_max, htk), dtype)


def fft_frequencies(sr: int, n_fft: int, dtype: DTypeLike = "float32") -> Tensor:
    """`1 + n_fft // 2` evenly spaced frequencies, from 0 to half the sampling rate."""
    return T.to_tensor(np.linspace(0, sr / 2, 1 + n_fft // 2), dtype)


def compute_fbank_matrix(
    sr: int,
    n_fft: int,
    n_mels: int = 64,
    f_min: float = 0.0,
    f_max: float | None = None,
    htk: bool = False,
    norm: str | float | None = "slaney",
    dtype: DTypeLike = "float32",
) -> Tensor:
    """Triangular filters, as [n_mels, 1 + n_fft // 2].

    With "slaney" each has an area of 1 over the frequencies, and with a number, that norm is 1.
    """
    if isinstance(norm, str) and norm != "slaney":
        raise ValueError(f"compute_fbank_matrix: norm must be 'slaney' or a number, not {norm!r}.")
    corners = _mel_frequencies(n_mels + 2, f_min, sr / 2 if f_max is None else f_max, htk)[:, None]
    left, peak, right = corners[:-2], corners[1:-1], corners[2:]
    bins = np.linspace(0, sr / 2, 1 + n_fft // 2)
    filters = np.minimum((bins - left) / (peak - left), (right - bins) / (right - peak)).clip(0)
    if isinstance(norm, str):
        filters *= 2 / (right - left)
    elif norm is not None:
        filters /= np.linalg.norm(filters, norm, 1, keepdims=True).clip(1e-12)
    return T.to_tensor(filters, dtype)


def power_to_db(
    spect: Tensor, ref_value: float = 1.0, amin: float = 1e-10, top_db: float | None = 80.0
) -> Tensor:
    """`10 * log10(spect / ref_value)`, with both at least `amin`, within `top_db` of its peak."""
    if amin <= 0 or ref_value <= 0 or (top_db is not None and top_db < 0):
        raise ValueError(
            "power_to_db: amin and ref_value must be positive, and top_db not negative, "
            f"but they are {amin}, {ref_value} and {top_db}."
        )
    decibels = 10 * spect.clip(amin).log10() - 10 * math.log10(max(ref_value, amin))
    return decibels if top_db is None else T.maximum(decibels, decibels.max() - top_db)


def create_dct(
    n_mfcc: int, n_mels: int, norm: str | None = "ortho", dtype: DTypeLike = "float32"
) -> Tensor:
    """The [n_mels, n_mfcc] matrix of the cosine transform of type 2."""
    if norm not in (None, "ortho"):
        raise AssertionError(f"create_dct: norm must be 'ortho' or None, but is {norm!r}.")
    orders = np.arange(n_mfcc)
    matrix = np.cos(np.outer(np.arange(n_mels) + 0.5, orders) * (math.pi / n_mels))
    return T.to_tensor(matrix * (np.sqrt((1 + (orders > 0)) / n_mels) if norm else 2), dtype)
