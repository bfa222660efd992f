"""Fourier transforms, of whole axes and of frames."""

import numpy as np
import scipy.fft

from op_database import (
    ALL,
    COMPLEX,
    DTYPE,
    FAILS,
    FLOATS,
    WIDE,
    Case,
    Refused,
    each,
    positive,
    real,
    values,
)

NORMS = each("backward", "ortho", "forward")
FULL = WIDE + COMPLEX
BOTH = each(True, False)


def transforms(name, dtypes):
    one, two, many = (getattr(scipy.fft, name + suffix) for suffix in ("", "2", "n"))
    return [
        Case(f"fft.{name}", one, real(2, 5), dtypes=(*dtypes, "float16", "bfloat16", "int64"),
             edges="empty"),
        Case(f"fft.{name}", one, real(4, 3), each(None, 1, 3, 8), 0, NORMS, dtypes=dtypes),
        Case(f"fft.{name}2", two, real(2, 3, 4), each(None, (4, 3)), dtypes=dtypes),
        Case(f"fft.{name}n", many, real(2, 3, 4), each(None, [5]), dtypes=dtypes),
        Case(f"fft.{name}n", many, real(3, 2, 4), each(None, (6, 3)), (2, 0), NORMS, dtypes=dtypes),
        Refused(f"fft.{name}", ValueError, real(3), each(0, -1)),
        Refused(f"fft.{name}", ValueError, each(real(), real(3)), axis=1),
        Refused(f"fft.{name}", ValueError, real(3), norm=each(None, "unit")),
        Refused(f"fft.{name}2", ValueError, real(3, 3), axes=each([0], [0, 2])),
        Refused(f"fft.{name}n", ValueError, real(3, 3), each([2], [2, 0]), [0, 1]),
    ]  # fmt: skip


def frame(x, size, hop, axis=-1):
    if axis == 0:
        return np.stack([x[at : at + size] for at in range(0, len(x) - size + 1, hop)])
    return frame(x.T, size, hop, 0).T


def overlap_add(x, hop, axis=-1):
    if axis == -1:
        return overlap_add(x.T, hop, 0).T
    count, size, *others = x.shape
    signal = np.zeros(((count - 1) * hop + size, *others), x.dtype)
    for number, part in enumerate(x):
        signal[number * hop :][:size] += part
    return signal


def whole_window(size, width, window):
    window = np.ones(width or size) if window is None else window
    return np.pad(window, ((size - len(window)) // 2, (size - len(window) + 1) // 2))[:, None]


def stft(x, size, hop=None, width=None, window=None, center=True, pad_mode="reflect",
         normalized=False, onesided=None):  # fmt: skip
    x = np.pad(x, [(0, 0)] * (x.ndim - 1) + [(center * (size // 2),) * 2], pad_mode)
    frames = frame(x, size, hop or size // 4) * whole_window(size, width, window)
    is_half = np.isrealobj(frames) if onesided is None else onesided
    return (np.fft.rfft if is_half else np.fft.fft)(frames, axis=-2) / size ** (normalized / 2)


def istft(x, size, hop=None, width=None, window=None, center=True, normalized=False,
          onesided=True, length=None, return_complex=False):  # fmt: skip
    inverse, hop = np.fft.ifft if return_complex else np.fft.irfft, hop or size // 4
    frames = inverse(x, size, -2) * size ** (normalized / 2)
    window = whole_window(size, width, window) * np.ones(frames.shape)
    signal = overlap_add(frames * window, hop) / overlap_add(window**2, hop)
    start = center * (size // 2)
    return signal[..., start : start + length if length else signal.shape[-1] - start]


CASES = [
    *(row for name in ("fft", "ifft", "irfft", "hfft") for row in transforms(name, FULL)),
    *(row for name in ("rfft", "ihfft") for row in transforms(name, WIDE)),
    Case("fft.fft", lambda input, dim: np.fft.fft(input, axis=dim), input=real(3, 2), dim=0),
    Case("fft.fft", lambda x: x + 0j, real(2, 0)),
    Refused("fft.rfft fft.ihfft", RuntimeError, real(3), dtypes="complex64"),
    Refused("fft.fftn", ValueError, real(3, 3), axes=[0, 0], differs="Paddle ends the process."),
    Refused("fft.irfft", ValueError, real(1), differs="Paddle gives an empty tensor."),
    Case("fft.fftfreq", lambda n, d, dtype: np.fft.fftfreq(n, d), each(1, 4, 5), 0.5, dtype=DTYPE),
    Case("fft.rfftfreq", np.fft.rfftfreq, each(1, 4, 5), each(1.0, 0.3), dtypes="float32"),
    Refused("fft.fftfreq fft.rfftfreq", ValueError, each(0, 4), 0),
    Case("fft.fftshift", np.fft.fftshift, real(3, 4), each(None, 0, [-1]), dtypes=ALL,
         differs=FAILS),
    Case("fft.ifftshift", np.fft.ifftshift, real(3, 4), each(None, 0, [-1]), dtypes=FULL,
         differs=FAILS),
    Case("signal.frame", frame, each(real(7), real(8, 7)), each(3, 7), each(1, 4), each(0, -1),
         dtypes=FULL),
    Refused("signal.frame", ValueError, real(4), each(0, 5), 1),
    Refused("signal.frame", ValueError, real(4, 4, 4), 2, 1, 1),
    Case("signal.overlap_add", overlap_add, each(real(3, 4), real(2, 4, 3)), each(1, 5),
         each(0, -1), dtypes=FULL, differs=FAILS),
    Refused("signal.overlap_add", ValueError, each(real(4), real(2, 2)), 0),
    Case("signal.stft", stft, each(real(12), real(2, 11)), each(8, 5), dtypes=FLOATS + COMPLEX),
    Case("signal.stft", stft, real(12), 8, 3, 5, positive(5), BOTH, each("reflect", "constant"),
         BOTH, BOTH, dtypes=WIDE),
    Refused("signal.stft", AssertionError, each(real(3), real(2, 2, 9)), 8),
    Refused("signal.stft", AssertionError, real(9), 8, window=real(4)),
    Refused("signal.stft", AssertionError, real(9), 8, onesided=True, dtypes="complex64"),
    Case("signal.istft", istft, each(real(5, 4), real(2, 5, 3)), each(8, 9), dtypes=COMPLEX,
         differs=FAILS),
    Case("signal.istft", istft, real(5, 4), 8, 3, 5, positive(5, dtype="float64"), True, BOTH,
         length=each(None, 6), dtypes="complex128"),
    Case("signal.istft", istft, real(8, 4), 8, center=BOTH, onesided=False, return_complex=BOTH,
         length=each(None, 99), dtypes=COMPLEX),
    Refused("signal.istft", AssertionError, each(real(4, 4), real(5)), 8, dtypes="complex64"),
    Refused("signal.istft", ValueError, real(3, 4), 4, 4, window=values([1, 0, 1, 1], "float32"),
            dtypes="complex64"),
]  # fmt: skip
