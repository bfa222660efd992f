"""Fourier transforms, of whole axes and of overlapping frames."""

from typing import Any

from oarlock.base import dims, dtypes
from oarlock.base.dims import Dim
from oarlock.base.dtypes import DType
from oarlock.base.errors import ArgumentError, AssertedError
from oarlock.composites.pointwise import size_of
from oarlock.core.tensor import Tensor
from oarlock.primitives import fourier, windows
from oarlock.primitives.complex_parts import complex_dtype, conjugate, real_dtype
from oarlock.primitives.conversion import cast, copy, widened
from oarlock.primitives.elementwise import require_dtype
from oarlock.primitives.extern import checked
from oarlock.primitives.linear import as_column, swap_last_axes
from oarlock.primitives.logic import bit_not, select
from oarlock.primitives.movement import broadcast, concat, narrow, replaced, transpose, update_p
from oarlock.primitives.sources import full, iota
from paddle._core.promotion import promote, to_inexact
from paddle._ops.arguments import to_axis, to_dim, to_dims, to_number
from paddle._ops.products import shapes_error
from paddle._ops.table import op

#: For each `norm`, the power of the number of points that scales a forward transform.
_POWERS = {"backward": 0, "ortho": -0.5, "forward": -1}
#: Where the squared windows add up to less than this, the signal cannot be recovered.
_LEAST_COVER = 1e-11


def _power(norm: Any, inverse: bool) -> float:
    if not isinstance(norm, str) or norm not in _POWERS:
        raise ArgumentError(f"norm must be one of {list(_POWERS)}, but is {norm!r}.")
    return -1 - _POWERS[norm] if inverse else _POWERS[norm]


def _lengths(x: Tensor, sizes: Any, axes: Any) -> dict[int, Dim]:
    """Each axis to transform, with the number of points that it is to have."""
    sizes = None if sizes is None else to_dims(sizes)
    if axes is None:
        axes = range(-(x.ndim if sizes is None else len(sizes)), 0)
    axes = [to_axis(axis, x.ndim) for axis in to_dims(axes)]
    if not axes or len(set(axes)) < len(axes) or x.ndim == 0:
        raise shapes_error(f"the axes, {axes}, must be one or more different axes of x", x)
    if sizes is None:
        return {axis: x.shape[axis] for axis in axes}
    if len(sizes) != len(axes) or any(size < 1 for size in sizes):
        raise ArgumentError(f"each of the axes {axes} needs a positive size, not {list(sizes)}.")
    return dict(zip(axes, sizes, strict=True))


def _padded(x: Tensor, axis: int, length: Dim, before: Dim = 0) -> Tensor:
    """`x` among zeros, on an axis of `length`."""
    background = full(replaced(x.shape, axis, length), 0, x.dtype)
    return update_p(
        background, x, starts=replaced((0,) * x.ndim, axis, before), steps=(1,) * x.ndim
    )


def _resized(x: Tensor, lengths: dict[int, Dim]) -> Tensor:
    for axis, length in lengths.items():
        if length != x.shape[axis]:
            x = narrow(x, axis, 0, length) if length < x.shape[axis] else _padded(x, axis, length)
    return x


def _require_points(x: Tensor, lengths: dict[int, Dim]) -> None:
    if any(length < 1 for length in lengths.values()):
        raise shapes_error("a transform needs at least one point on each of its axes", x)


def _as_complex(x: Tensor) -> Tensor:
    return cast(x, complex_dtype(x.dtype))


@op("fft_c2c")
def complex_to_complex(x: Tensor, sizes: Any, axes: Any, norm: str, inverse: bool) -> Tensor:
    lengths, power = _lengths(x, sizes, axes), _power(norm, inverse)
    x = _resized(_as_complex(x), lengths)
    if any(length == 0 for length in lengths.values()):
        return copy(x)
    return fourier.complex_to_complex(x, axes=tuple(lengths), inverse=inverse, power=power)


@op("fft_r2c")
def real_to_complex(x: Tensor, sizes: Any, axes: Any, norm: str, inverse: bool) -> Tensor:
    require_dtype(x.dtype, dtypes.ORDERED)
    lengths, power = _lengths(x, sizes, axes), _power(norm, inverse)
    _require_points(x, lengths)
    signal = _resized(widened(to_inexact(x)), lengths)
    spectrum = fourier.real_to_complex(signal, axes=tuple(lengths), power=power)
    return conjugate(spectrum) if inverse else spectrum


@op("fft_c2r")
def complex_to_real(x: Tensor, sizes: Any, axes: Any, norm: str, inverse: bool) -> Tensor:
    lengths, power = _lengths(x, sizes, axes), _power(norm, inverse)
    *_, last = lengths
    length = 2 * lengths[last] - 2 if sizes is None else lengths[last]
    _require_points(x, {**lengths, last: length})
    half = _resized(_as_complex(x), {**lengths, last: fourier.half_of(length)})
    half = half if inverse else conjugate(half)
    signal = fourier.complex_to_real(half, axes=tuple(lengths), length=length, power=power)
    return cast(signal, x.dtype) if x.dtype in dtypes.HALVES else signal


@op("fftfreq", tensors=0)
def frequencies(length: Any, spacing: Any, dtype: DType, half: bool) -> Tensor:
    length, spacing = to_dim(length), to_number(spacing)
    require_dtype(dtype, dtypes.FLOATS)
    if length < 1 or spacing == 0:
        raise ArgumentError(f"n must be positive and d not 0, but they are {length} and {spacing}.")
    cycles = iota(fourier.half_of(length) if half else length)
    cycles = cycles if half else select(cycles * 2 < length, cycles, cycles - length)
    return cast(cast(cycles, dtypes.float64) / length / spacing, dtype)


def _is_first_axis(axis: Any) -> bool:
    if axis not in (0, -1):
        raise ArgumentError(f"axis must be 0 or -1, but is {axis}.")
    return bool(axis == 0)


def _to_positive(name: str, value: Any) -> int:
    number = int(to_dim(value))
    if number < 1:
        raise AssertedError(f"{name} must be positive, but is {number}.")
    return number


def _frames(x: Tensor, axis: int, size: int, hop: int) -> Tensor:
    """A view in which `axis` has become the points of a frame, and then the frames."""
    if x.ndim == 0 or size > x.shape[axis]:
        raise shapes_error(f"x must hold a frame of {size} points", x, kind=AssertedError)
    count = dims.floor_divide(x.shape[axis] - size, hop) + 1
    return windows.window_p(x, axis=axis, size=size, count=count, step=hop, dilation=1)


def _overlapped(frames: Tensor, axis: int, hop: int) -> Tensor:
    size, count = frames.shape[axis : axis + 2]
    if size == 0 or count == 0:
        raise shapes_error("there must be a frame, of at least one point", frames)
    return windows.overlap_add(frames, axis, (count - 1) * hop + size, hop)


def _swap_first_axes(x: Tensor) -> Tensor:
    return transpose(x, (1, 0, *range(2, x.ndim)))


@op("frame")
def frame(x: Tensor, size: Any, hop: Any, axis: Any) -> Tensor:
    size, hop = _to_positive("frame_length", size), _to_positive("hop_length", hop)
    if _is_first_axis(axis):
        return copy(_swap_first_axes(_frames(x, 0, size, hop)))
    return copy(_frames(x, x.ndim - 1, size, hop))


@op("overlap_add")
def overlap_add(x: Tensor, hop: Any, axis: Any) -> Tensor:
    require_dtype(x.dtype, dtypes.NUMBERS)
    if x.ndim < 2:
        raise shapes_error("x needs two axes", x)
    hop = _to_positive("hop_length", hop)
    if _is_first_axis(axis):
        return _overlapped(_swap_first_axes(x), 0, hop)
    return _overlapped(x, x.ndim - 2, hop)


def _framing(given: list[Any], dtype: DType) -> tuple[int, int, Tensor]:
    """The points of a frame, those from one to the next, and the window as long as a frame."""
    size, hop, width, window = given
    size = _to_positive("n_fft", size)
    hop = _to_positive("hop_length", size // 4 if hop is None else hop)
    width = _to_positive("win_length", size if width is None else width)
    if width > size:
        raise AssertedError(f"win_length must not exceed n_fft, but they are {width} and {size}.")
    window = full((width,), 1, real_dtype(dtype)) if window is None else window
    if type(window) is not Tensor or window.shape != (width,):
        found = dims.show(window.shape) if type(window) is Tensor else type(window).__name__
        raise AssertedError(f"the window must be a [{width}] Tensor, but is {found}.")
    return size, hop, _padded(widened(to_inexact(window)), 0, size, (size - width) // 2)


def _extended(x: Tensor, margin: int, mode: str) -> Tensor:
    last, length = x.ndim - 1, x.shape[-1]
    if mode == "constant":
        return _padded(x, last, length + 2 * margin, margin)
    if mode != "reflect":
        raise AssertedError(f"pad_mode must be 'reflect' or 'constant', but is {mode!r}.")
    if margin >= length:
        raise shapes_error(f"reflecting needs more than {margin} points", x, kind=AssertedError)
    before, after = (narrow(x, last, start, margin, -1) for start in (margin, length - 2))
    return concat([before, x, after], last)


@op("stft")
def stft(
    x: Tensor, framing: list[Any], center: bool, mode: str, normalized: bool, half: bool | None
) -> Tensor:
    if x.ndim not in (1, 2):
        raise shapes_error("x must be a signal or a batch of them", x, kind=AssertedError)
    x = widened(to_inexact(x))
    size, hop, window = _framing(framing, x.dtype)
    x, window = promote(_extended(x, size // 2, mode) if center else x, window)
    is_real = x.dtype not in dtypes.COMPLEX
    if half and not is_real:
        raise AssertedError("onesided needs a real signal and window, but one is complex.")
    frames = swap_last_axes(_frames(x, x.ndim - 1, size, hop)) * window
    along = {"axes": (x.ndim,), "power": -0.5 if normalized else 0}
    if is_real if half is None else half:
        spectra = fourier.real_to_complex(frames, **along)
    else:
        spectra = fourier.complex_to_complex(_as_complex(frames), inverse=False, **along)
    return copy(swap_last_axes(spectra))


@op("istft")
def istft(
    x: Tensor,
    framing: list[Any],
    center: bool,
    normalized: bool,
    half: bool,
    length: Any,
    gives_complex: bool,
) -> Tensor:
    x = _as_complex(x)
    size, hop, window = _framing(framing, x.dtype)
    terms = fourier.half_of(size) if half else size
    if x.ndim not in (2, 3) or x.shape[-2] != terms:
        raise shapes_error(f"x must be [{terms}, frames], or a batch", x, kind=AssertedError)
    if half if gives_complex else window.dtype in dtypes.COMPLEX:
        raise AssertedError("a complex window needs return_complex, and that needs onesided=False.")
    axis = x.ndim - 2
    along = {"axes": (axis,), "power": -0.5 if normalized else -1}
    if gives_complex:
        frames = fourier.complex_to_complex(x, inverse=True, **along)
    else:
        x = narrow(x, axis, 0, fourier.half_of(size))
        frames = fourier.complex_to_real(x, length=size, **along)
    frames, window = promote(frames, as_column(window))
    signal = _overlapped(frames * window, axis, hop)
    cover = _overlapped(broadcast(window * window, frames.shape[-2:]), 0, hop)
    start = size // 2 if center else 0
    kept = signal.shape[-1] - 2 * start
    if length is not None:
        kept = dims.minimum(_to_positive("length", length), signal.shape[-1] - start)
    cover = narrow(cover, 0, start, kept)
    message = "the windows must overlap to cover every point (NOLA), but they leave a gap."
    cover = checked(cover, bit_not(size_of(cover) < _LEAST_COVER), message=message)
    return narrow(signal, axis, start, kept) / cover
