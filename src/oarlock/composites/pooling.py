"""Pooling. A maximum or a sum over a box is taken one axis at a time, the last axis first."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from oarlock.base import dims, dtypes
from oarlock.base.dims import Dim, Shape
from oarlock.composites.composite import Composite
from oarlock.core.tensor import Tensor
from oarlock.primitives.arithmetic import add, maximum, minimum
from oarlock.primitives.conversion import cast, copy, stop_gradient, widened
from oarlock.primitives.indexing import gather_p
from oarlock.primitives.logic import equal, not_equal, select
from oarlock.primitives.movement import broadcast, narrow, replaced, reshape, update_p
from oarlock.primitives.reduction import count_along, greatest, least, mean, total
from oarlock.primitives.sources import full, iota
from oarlock.primitives.windows import overlap_add, window_p

Tensors = Sequence[Tensor]

#: Up to this many taps are combined one by one, which is elementwise work and so fuses freely.
_UNROLLED = 8
_NO_POSITION = 2**31 - 1
_REDUCTIONS = {add: total, maximum: greatest, minimum: least}


@dataclass(frozen=True)
class Sliding:
    """Windows of `size` taps, `step` apart, along one padded axis."""

    axis: int
    size: Dim
    step: Dim
    before: Dim = 0
    after: Dim = 0
    #: Whether there is a last window that hangs over the end of the padding.
    overhangs: bool = False
    dilation: int = 1

    @property
    def span(self) -> Dim:
        return (self.size - 1) * self.dilation + 1

    def count(self, length: Dim) -> Dim:
        """How many windows an axis has. One that is a little too short for any has one."""
        room = length + self.before + self.after - self.span
        if self.overhangs or room < 0:
            return (room + self.step - 1) // self.step + 1
        return room // self.step + 1

    def _padded(self, length: Dim) -> Dim:
        if dims.same(self.after, 0) and not self.overhangs and length + self.before >= self.span:
            return length + self.before
        needed = (self.count(length) - 1) * self.step + self.span
        return dims.maximum(length + self.before, needed)

    def cut(self, x: Tensor, fill: float) -> Tensor:
        """A view in which the axis has become [taps, windows]. The padding holds `fill`."""
        axis, length = self.axis, x.shape[self.axis]
        if not dims.same(padded := self._padded(length), length):
            background = full(replaced(x.shape, axis, padded), fill, x.dtype)
            starts = replaced((0,) * x.ndim, axis, self.before)
            x = update_p(background, x, starts=starts, steps=(1,) * x.ndim)
        count = self.count(length)
        return window_p(
            x, axis=axis, size=self.size, count=count, step=self.step, dilation=self.dilation
        )

    def join(self, windows: Tensor, length: Dim) -> Tensor:
        """The transpose of `cut`."""
        padded = self._padded(length)
        joined = overlap_add(windows, self.axis, padded, self.step, self.dilation)
        if dims.same(padded, length):
            return joined
        return copy(narrow(joined, self.axis, self.before, length))


@dataclass(frozen=True)
class Bins:
    """Windows along one axis, each with its own range of positions."""

    axis: int
    #: [taps, windows]. A tap that a window lacks repeats one that it has.
    positions: Tensor

    def cut(self, x: Tensor, fill: float) -> Tensor:
        flat = reshape(self.positions, (dims.product(self.positions.shape),))
        taken = gather_p(x, flat, axis=self.axis)
        return reshape(taken, replaced(x.shape, self.axis, *self.positions.shape))


def combined(windows: Tensor, axis: int, operation: Any) -> Tensor:
    """The taps on `axis` combined by `add`, `maximum` or `minimum`, without that axis."""
    size, shape = windows.shape[axis], replaced(windows.shape, axis)
    if not isinstance(size, int) or size > _UNROLLED:
        return reshape(_REDUCTIONS[operation](windows, (axis,)), shape)
    taps = [reshape(narrow(windows, axis, tap, 1), shape) for tap in range(size)]
    return functools.reduce(operation, taps) if size > 1 else copy(taps[0])


def _as_one_tap(x: Tensor, axis: int) -> Tensor:
    return reshape(x, replaced(x.shape, axis, 1, x.shape[axis]))


def _along(vector: Tensor, axis: int, rank: int) -> Tensor:
    return reshape(vector, replaced((1,) * rank, axis, vector.shape[0]))


def _first_maximum(windows: Tensor, best: Tensor, positions: Tensor, axis: int) -> Tensor:
    """The least of the `positions` at which each window holds its maximum, or a NaN."""
    holds = equal(windows, _as_one_tap(best, axis)) | not_equal(windows, windows)
    return combined(select(holds, positions, _NO_POSITION), axis, minimum)


def _maxima(x: Tensor, along: Sliding) -> Tensor:
    return combined(along.cut(x, -float("inf")), along.axis, maximum)


@Composite
def max_pool(x: Tensor, *, slidings: tuple[Sliding, ...]) -> Tensor:
    """The maximum of each window. The gradient goes to the first one in row-major order."""
    return functools.reduce(_maxima, reversed(slidings), x)


@max_pool.define_gradient
def _max_pool_gradient(
    grads: Any, operands: Tensors, results: Tensors, *, slidings: tuple[Sliding, ...]
) -> Tensors:
    stages = [stop_gradient(operands[0])]
    for along in slidings[:0:-1]:
        stages.append(_maxima(stages[-1], along))
    grad = widened(grads[0])
    # The result is computed again, so that it may be overwritten, as by an in-place activation.
    best = _maxima(stages[-1], slidings[0])
    for along, x in zip(slidings, reversed(stages), strict=True):
        axis, length = along.axis, x.shape[along.axis]
        positions = along.cut(_along(cast(iota(length), dtypes.int32), axis, x.ndim), _NO_POSITION)
        first = _first_maximum(along.cut(x, -float("inf")), best, positions, axis)
        shares = select(equal(positions, _as_one_tap(first, axis)), _as_one_tap(grad, axis), 0)
        grad, best = along.join(shares, length), x
    return [cast(grad, operands[0].dtype)]


def positions_of_maxima(x: Tensor, windowings: Sequence[Sliding | Bins]) -> Tensor:
    """The int32 row-major offset among the pooled axes of each window's first maximum.

    A window that holds only padding has -1.
    """
    axes = [along.axis for along in windowings]
    offsets = cast(iota(count_along(x, axes)), dtypes.int32)
    offsets = reshape(offsets, [size if axis in axes else 1 for axis, size in enumerate(x.shape)])
    x = stop_gradient(x)
    for along in reversed(windowings):
        windows = along.cut(x, -float("inf"))
        x = combined(windows, along.axis, maximum)
        offsets = _first_maximum(windows, x, along.cut(offsets, _NO_POSITION), along.axis)
    return select(equal(offsets, _NO_POSITION), -1, offsets)


@Composite
def max_pool_positions(x: Tensor, *, slidings: tuple[Sliding, ...]) -> Tensor:
    return positions_of_maxima(x, slidings)


def _sums(x: Tensor, slidings: Sequence[Sliding]) -> Tensor:
    for along in reversed(slidings):
        x = combined(along.cut(x, 0), along.axis, add)
    return x


def _spread(x: Tensor, slidings: Sequence[Sliding], shape: Shape) -> Tensor:
    """The transpose of `_sums`, for an operand of `shape`."""
    for along in slidings:
        windows = replaced(x.shape, along.axis, along.size, x.shape[along.axis])
        x = along.join(broadcast(_as_one_tap(x, along.axis), windows), shape[along.axis])
    return x


def _divided(x: Tensor, shape: Shape, slidings: Sequence[Sliding], divisor: float | str) -> Tensor:
    """`x`, which has an element for each window on a tensor of `shape`, over their divisors."""
    if not isinstance(divisor, str):
        return x if divisor == 1 else x / divisor
    counts: list[Any] = []
    for along in slidings:
        length, count = shape[along.axis], x.shape[along.axis]
        low, high = (0, length) if divisor == "inside" else (-along.before, length + along.before)
        last = (count - 1) * along.step - along.before + along.size
        if dims.same(low, -along.before) and dims.is_nonnegative(high - last):
            counts.append(along.size)
        else:
            starts = iota(count) * along.step - along.before
            least = int(divisor == "padded")
            inside = maximum(minimum(starts + along.size, high) - maximum(starts, low), least)
            counts.append(_along(cast(inside, x.dtype), along.axis, x.ndim))
    counts.sort(key=lambda count: not isinstance(count, Tensor))
    return x / functools.reduce(lambda a, b: a * b, counts)


@Composite
def avg_pool(x: Tensor, *, slidings: tuple[Sliding, ...], divisor: float | str) -> Tensor:
    """The sum of each window over a number, or over its count of "inside" or "padded" elements.

    The padding that is counted after an axis is as wide as that before it, whatever was added.
    """
    return cast(_divided(_sums(widened(x), slidings), x.shape, slidings, divisor), x.dtype)


@avg_pool.define_gradient
def _avg_pool_gradient(
    grads: Any,
    operands: Any,
    results: Tensors,
    *,
    slidings: tuple[Sliding, ...],
    divisor: float | str,
) -> Tensors:
    shape, dtype = operands[0].type
    shares = _divided(widened(grads[0]), shape, slidings, divisor)
    return [cast(_spread(shares, slidings, shape), dtype)]


@Composite
def global_avg_pool(x: Tensor, *, axes: tuple[int, ...]) -> Tensor:
    return cast(mean(widened(x), axes), x.dtype)


@Composite
def repeat_pixels(x: Tensor, *, slidings: tuple[Sliding, ...]) -> Tensor:
    """Each element of `x` repeated to fill a window. The windows tile the result."""
    factors = {along.axis: along.size for along in slidings}
    shape = tuple(size * factors.get(axis, 1) for axis, size in enumerate(x.shape))
    return _spread(x, slidings[::-1], shape)


@repeat_pixels.define_gradient
def _repeat_pixels_gradient(
    grads: Any, operands: Tensors, results: Tensors, *, slidings: tuple[Sliding, ...]
) -> Tensors:
    return [cast(_sums(widened(grads[0]), slidings[::-1]), grads[0].dtype)]
