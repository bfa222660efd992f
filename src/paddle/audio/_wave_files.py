"""WAV files of 16-bit integer samples."""

from __future__ import annotations

import dataclasses
import os
import wave
from typing import IO, TypeAlias

import numpy as np

from paddle.tensor.creation import to_tensor
from paddle.tensor.tensor import Tensor

File: TypeAlias = "str | os.PathLike[str] | IO[bytes]"

_FULL_SCALE = 2**15


@dataclasses.dataclass
class AudioInfo:
    """What the header of a file says."""

    sample_rate: int
    num_samples: int
    num_channels: int
    bits_per_sample: int
    encoding: str


def _opened(file: File) -> wave.Wave_read:
    try:
        return wave.open(os.fspath(file) if isinstance(file, os.PathLike) else file, "rb")
    except (wave.Error, EOFError) as error:
        reason = str(error) or "it ends within its header"
        raise NotImplementedError(f"{file} is not a WAV file of integers: {reason}.") from None


def info(filepath: File) -> AudioInfo:
    """The rate, length, channels and sample size of a WAV file."""
    with _opened(filepath) as file:
        channels, width, rate, frames, _, _ = file.getparams()
    return AudioInfo(rate, frames, channels, 8 * width, "PCM_U" if width == 1 else "PCM_S")


def load(
    filepath: File,
    frame_offset: int = 0,
    num_frames: int = -1,
    normalize: bool = True,
    channels_first: bool = True,
) -> tuple[Tensor, int]:
    """A file's samples as float32 [channels, time], from -1 to 1 if `normalize`, and its rate."""
    with _opened(filepath) as file:
        channels, width, rate, frames, _, _ = file.getparams()
        if width != 2:
            raise NotImplementedError(f"{filepath} has samples of {8 * width} bits, not of 16.")
        if frame_offset < 0:
            raise ValueError(f"load: frame_offset must not be negative, but is {frame_offset}.")
        file.setpos(min(frame_offset, frames))
        data = file.readframes(frames if num_frames < 0 else num_frames)
    whole = len(data) // (width * channels) * channels
    samples = np.frombuffer(data, np.int16, whole).reshape(-1, channels).astype(np.float32)
    samples /= _FULL_SCALE if normalize else 1
    return to_tensor(np.ascontiguousarray(samples.T if channels_first else samples)), rate


def save(
    filepath: File,
    src: Tensor,
    sample_rate: int,
    channels_first: bool = True,
    encoding: str | None = None,
    bits_per_sample: int | None = 16,
) -> None:
    """Write [channels, time] samples. Floats are clipped to the range from -1 to 1."""
    if src.ndim != 2:
        raise AssertionError(f"save: src must have two axes, but is {list(src.shape)}.")
    if bits_per_sample not in (None, 16) or encoding not in (None, "PCM_S", "PCM_16"):
        raise ValueError(f"save: only 16-bit PCM is written, not {bits_per_sample}-bit {encoding}.")
    samples = (src.astype("float64") * _FULL_SCALE if src.is_floating_point() else src).numpy()
    samples = samples.T if channels_first else samples
    # The header has 16 bits for the bytes of a frame, and 32 for those of a second.
    channels = samples.shape[1]
    if not 0 < channels < 2**15 or not 0 < sample_rate * channels < 2**31:
        raise ValueError(f"save: a WAV file cannot hold {channels} channels at {sample_rate} Hz.")
    data = np.nan_to_num(samples).clip(-_FULL_SCALE, _FULL_SCALE - 1).astype(np.int16).tobytes()
    with wave.open(
        os.fspath(filepath) if isinstance(filepath, os.PathLike) else filepath, "wb"
    ) as file:
        file.setparams((channels, 2, sample_rate, len(samples), "NONE", ""))
        file.writeframes(data)
