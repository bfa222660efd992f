"""Signals cut into overlapping frames, and the spectra of those frames."""

from __future__ import annotations

from typing import TYPE_CHECKING

from paddle._ops import fourier

if TYPE_CHECKING:
    from paddle.tensor.tensor import Tensor

# These belong to `paddle.signal`, not to `paddle`.
__all__ = ()


def frame(
    x: Tensor, frame_length: int, hop_length: int, axis: int = -1, name: str | None = None
) -> Tensor:
    """The frames of a signal: `[..., frame_length, frames]`, or for `axis=0` that reversed."""
    return fourier.frame(x, frame_length, hop_length, axis)


def overlap_add(x: Tensor, hop_length: int, axis: int = -1, name: str | None = None) -> Tensor:
    """The sum of frames, laid out as `frame` gives them, each `hop_length` after the last."""
    return fourier.overlap_add(x, hop_length, axis)


def stft(
    x: Tensor,
    n_fft: int,
    hop_length: int | None = None,
    win_length: int | None = None,
    window: Tensor | None = None,
    center: bool = True,
    pad_mode: str = "reflect",
    normalized: bool = False,
    onesided: bool | None = None,
    name: str | None = None,
) -> Tensor:
    """The spectra of the windowed frames of a signal or a batch: `[..., frequencies, frames]`.

    Frames have `n_fft` points, and by default are a quarter of that apart. The window, by default
    all ones, lies in the middle of a frame. `center` pads both ends by half a frame. `onesided`,
    the default for real signals, leaves out the negative frequencies.
    """
    framing = [n_fft, hop_length, win_length, window]
    return fourier.stft(x, framing, center, pad_mode, normalized, onesided)


def istft(
    x: Tensor,
    n_fft: int,
    hop_length: int | None = None,
    win_length: int | None = None,
    window: Tensor | None = None,
    center: bool = True,
    normalized: bool = False,
    onesided: bool = True,
    length: int | None = None,
    return_complex: bool = False,
    name: str | None = None,
) -> Tensor:
    """The signal, of at most `length` points, whose `stft` is nearest to `x`.

    If the windows leave some point uncovered, it raises ValueError.
    """
    framing = [n_fft, hop_length, win_length, window]
    return fourier.istft(x, framing, center, normalized, onesided, length, return_complex)
