"""Pooling ops: over sliding windows, over adaptive and fractional bins, and unpooling."""

import functools
import math
from collections.abc import Sequence
from typing import Any

from oarlock.base import dims, dtypes
from oarlock.base.dims import Dim, Shape, Symbolic
from oarlock.base.errors import ArgumentError
from oarlock.composites import pooling, random, resampling
from oarlock.composites.pooling import Bins, Sliding
from oarlock.core.tensor import Tensor
from oarlock.primitives import indexing
from oarlock.primitives.arithmetic import floor, minimum
from oarlock.primitives.conversion import cast, widened
from oarlock.primitives.elementwise import require_dtype
from oarlock.primitives.logic import equal, select
from oarlock.primitives.movement import flattened, replaced, reshape
from oarlock.primitives.reduction import total
from oarlock.primitives.sources import full, iota
from oarlock.primitives.taps import Filter, taps
from oarlock.primitives.transcendental import power
from paddle._ops.arguments import to_dims, to_number
from paddle._ops.images import Layout, is_named, to_layout, to_padding, to_sizes
from paddle._ops.sampling import generator
from paddle._ops.table import Op, op

Slidings = tuple[Sliding, ...]

#: Up to this many adaptive bins on an axis, one graph serves all sizes.
_FEW_BINS = 8


def _layout(x: Tensor, data_format: Any, rank: int) -> Layout:
    require_dtype(x.dtype, dtypes.FLOATS)
    layout = to_layout(x, data_format, rank)
    if any(size == 0 for size in layout.space(x)):
        raise ArgumentError(f"the images must not be empty, but x is {dims.show(x.shape)}.")
    return layout


def _slidings(
    x: Tensor, layout: Layout, kernel: Any, stride: Any, padding: Any, ceil_mode: bool
) -> Slidings:
    space = layout.space(x)
    sizes = to_sizes("kernel_size", kernel, layout.rank)
    steps = sizes if stride is None else to_sizes("stride", stride, layout.rank)
    if ceil_mode and is_named(padding, "VALID"):
        raise ArgumentError("ceil_mode must be False when the padding is 'valid'.")
    pairs = to_padding(padding, layout, space, sizes, steps)
    slidings = tuple(
        Sliding(axis, size, step, before, after, bool(ceil_mode))
        for axis, size, step, (before, after) in zip(layout.axes, sizes, steps, pairs, strict=True)
    )
    if any(along.count(x.shape[along.axis]) < 1 for along in slidings):
        raise ArgumentError(
            f"the kernel must fit in the padded image, but it is {dims.show(sizes)}, "
            f"the image is {dims.show(space)} and the padding is {list(pairs)}."
        )
    return slidings


def _tiling(x: Tensor, layout: Layout, counts: Shape) -> Slidings | None:
    """The adaptive bins as sliding windows, if they are all of one size."""
    slidings = []
    for axis, count in zip(layout.axes, counts, strict=True):
        size = dims.exact_divide(x.shape[axis], count)
        if size is None and count != 0 and int(x.shape[axis]) % int(count) == 0:
            size = int(x.shape[axis]) // int(count)
        if size is None:
            return None
        slidings.append(Sliding(axis, size, size))
    return tuple(slidings)


def _sized(pooled: Tensor, layout: Layout, counts: Shape) -> Tensor:
    """`pooled`, with `counts` in its shape where the windows have left formulas equal to them."""
    sizes = dict(zip(layout.axes, counts, strict=True))
    if all(dims.same(pooled.shape[axis], count) for axis, count in sizes.items()):
        return pooled
    return reshape(pooled, tuple(sizes.get(axis, n) for axis, n in enumerate(pooled.shape)))


def _counts(x: Tensor, layout: Layout, given: Any, least: int = 0) -> Shape:
    """`output_size`, in which None keeps the size of an axis."""
    if isinstance(given, list | tuple) and len(given) == layout.rank:
        given = [b if a is None else a for a, b in zip(given, layout.space(x), strict=True)]
    return to_sizes("output_size", given, layout.rank, least)


def _no_bins(x: Tensor, layout: Layout, counts: Shape) -> Tensor:
    """The result of pooling to a size that has a zero in it."""
    for axis, count in zip(layout.axes, counts, strict=True):
        x = indexing.gather_p(x, full((count,), 0, dtypes.int64), axis=axis)
    return x


def _means_of_few_bins(x: Tensor, along: tuple[int, Dim]) -> Tensor:
    """Each bin looks at the whole axis, so the length of that need not be known."""
    axis, count = along
    length, trailing = x.shape[axis], (1,) * (x.ndim - axis - 1)
    edges = reshape(iota(count) * length, (count, 1, *trailing))
    places = reshape(iota(length) * count, (length, *trailing))
    is_inside = (places + count > edges) & (places < edges + length)
    spread = reshape(x, (*x.shape[:axis], 1, *x.shape[axis:]))
    sums = total(select(is_inside, spread, 0), axes=(axis + 1,))
    means = sums / total(cast(is_inside, x.dtype), axes=(1,))
    return reshape(means, replaced(x.shape, axis, count))


def adaptive_average(x: Tensor, layout: Layout, counts: Shape) -> Tensor:
    require_dtype(x.dtype, dtypes.FLOATS)
    if all(dims.same(count, 1) for count in counts):
        return pooling.global_avg_pool(x, axes=layout.axes)
    if any(count == 0 for count in counts):
        return _no_bins(x, layout, counts)
    pairs = list(zip(layout.axes, counts, strict=True))
    if all(isinstance(count, int) and count <= _FEW_BINS for count in counts) and any(
        isinstance(x.shape[axis], Symbolic) and dims.exact_divide(x.shape[axis], count) is None
        for axis, count in pairs
    ):
        return cast(functools.reduce(_means_of_few_bins, pairs, widened(x)), x.dtype)
    if slidings := _tiling(x, layout, counts):
        return _sized(pooling.avg_pool(x, slidings=slidings, divisor="padded"), layout, counts)
    result = x
    for axis, count in pairs:
        result = resampling.resized(result, axis, count, Filter("area"))
    return cast(result, x.dtype)


def _plane_starts(planes: Shape, size: Dim, rank: int) -> Tensor:
    """The flat offset of each [batch, channel] plane of `size` elements."""
    return reshape(iota(dims.product(planes)) * size, (*planes, *[1] * rank))


def _maxima_of_bins(x: Tensor, bins: Sequence[Bins]) -> list[Tensor]:
    mask = pooling.positions_of_maxima(x, bins)
    starts = _plane_starts(x.shape[:2], dims.product(x.shape[2:]), len(bins))
    taken = indexing.gather_p(flattened(x), flattened(starts + cast(mask, dtypes.int64)), axis=0)
    return [reshape(taken, mask.shape), mask]


def _maxima(x: Tensor, slidings: Slidings, with_mask: bool) -> list[Tensor]:
    mask = [pooling.max_pool_positions(x, slidings=slidings)] if with_mask else []
    return [pooling.max_pool(x, slidings=slidings), *mask]


def _pool(rank: int) -> Op:
    @op(f"pool{rank}d")
    def apply(x: Tensor, kind: str, data_format: Any, window: Any, divisor: Any = None) -> Tensor:
        """`window` is (kernel_size, stride, padding, ceil_mode), or the size of adaptive bins."""
        layout = _layout(x, data_format, rank)
        if kind == "adaptive_avg":
            return adaptive_average(x, layout, _counts(x, layout, window))
        slidings = _slidings(x, layout, *window)
        if kind == "max":
            return pooling.max_pool(x, slidings=slidings)
        if not isinstance(divisor, str) and not (divisor := float(to_number(divisor))) > 0:
            raise ArgumentError(f"divisor_override must be positive, but is {divisor}.")
        return pooling.avg_pool(x, slidings=slidings, divisor=divisor)

    return apply


def _max_pool_with_index(rank: int) -> Op:
    @op(f"max_pool{rank}d_with_index")
    def apply(
        x: Tensor, is_adaptive: bool, data_format: Any, window: Any, with_mask: bool
    ) -> list[Tensor]:
        """The maxima, and their offsets in each image unless they are not wanted."""
        layout = _layout(x, data_format, rank)
        if not is_adaptive:
            return _maxima(x, _slidings(x, layout, *window), with_mask)
        counts = _counts(x, layout, window)
        if any(count == 0 for count in counts):
            empty = _no_bins(x, layout, counts)
            return [empty, full(empty.shape, 0, dtypes.int32)][: 1 + with_mask]
        if slidings := _tiling(x, layout, counts):
            return [_sized(y, layout, counts) for y in _maxima(x, slidings, with_mask)]
        bins = [
            Bins(axis, taps(Filter("area"), x.shape[axis], count, dtypes.int64))
            for axis, count in zip(layout.axes, counts, strict=True)
        ]
        return _maxima_of_bins(x, bins)[: 1 + with_mask]

    return apply


def _lp_pool(rank: int) -> Op:
    @op(f"lp_pool{rank}d")
    def apply(x: Tensor, norm_type: Any, data_format: Any, window: Any) -> Tensor:
        slidings = _slidings(x, _layout(x, data_format, rank), *window)
        order = float(to_number(norm_type))
        if order == 0:
            raise ArgumentError("norm_type must not be 0.")
        if order == math.inf:
            return pooling.max_pool(x, slidings=slidings)
        if order == 1:
            return pooling.avg_pool(x, slidings=slidings, divisor=1.0)
        sums = pooling.avg_pool(power(widened(x), order), slidings=slidings, divisor=1.0)
        # A window of zeros has the gradient zero, as a norm does.
        is_zero = equal(sums, 0)
        roots = power(select(is_zero, 1, sums), 1 / order)
        return cast(select(is_zero, 0 if order > 0 else math.inf, roots), x.dtype)

    return apply


def _fractional_bins(axis: int, length: int, count: int, size: int, shift: Tensor) -> Bins:
    """Graham's pseudo-random bins, which touch if `size` is 0. `shift` is from 0 to 1."""
    if count + max(size - 1, 0) > length:
        raise ArgumentError(
            f"output_size + kernel_size - 1 must be at most the size of x, {length}, "
            f"but they are {count} and {size or 1}."
        )
    if size:
        spacing = (length - size) / max(count - 1, 1)
    else:
        # The shift is limited so that the first bin and the last are not too long.
        spacing, base = length / count, length // count
        shift = shift * min((base + 2) / spacing - 1, (length + 1 - base) / spacing - (count - 1))

    def start_of(numbers: Tensor) -> Tensor:
        places = floor((cast(numbers, shift.dtype) + shift) * spacing) - floor(shift * spacing)
        return cast(places, dtypes.int64)

    starts = start_of(iota(count))
    stops = minimum(starts + size if size else start_of(iota(count) + 1), length)
    longest = size or length // count + 1
    return Bins(axis, minimum(starts + reshape(iota(longest), (longest, 1)), stops - 1))


def _fractional_max_pool(rank: int) -> Op:
    @op(f"fractional_max_pool{rank}d")
    def apply(x: Tensor, output_size: Any, kernel_size: Any, random_u: Any) -> list[Tensor]:
        layout = _layout(x, None, rank)
        counts = _counts(x, layout, output_size, least=1)
        sizes = (0,) * rank if kernel_size is None else to_sizes("kernel_size", kernel_size, rank)
        if random_u is None:
            shift = random.uniform(generator.next_key(), shape=(1,), dtype=dtypes.float32)
        elif 0 < (random_u := float(to_number(random_u))) < 1:
            shift = full((1,), random_u, dtypes.float32)
        else:
            raise ArgumentError(f"random_u must be between 0 and 1, but is {random_u}.")
        bins = [
            _fractional_bins(axis, int(x.shape[axis]), int(count), int(size), shift)
            for axis, count, size in zip(layout.axes, counts, sizes, strict=True)
        ]
        return _maxima_of_bins(x, bins)

    return apply


def _unpooled_size(x: Tensor, rank: int, window: Any, output_size: Any) -> Shape:
    kernel, stride, padding = window
    sizes = to_sizes("kernel_size", kernel, rank)
    steps = sizes if stride is None else to_sizes("stride", stride, rank)
    widths = to_sizes("padding", padding, rank, least=0)
    natural = [
        (count - 1) * step + size - 2 * width
        for count, step, size, width in zip(x.shape[2:], steps, sizes, widths, strict=True)
    ]
    given = tuple(natural) if output_size is None else to_dims(output_size)
    space = given[2:] if len(given) == rank + 2 else given
    if len(space) != rank or any(
        size < 1 or abs(size - usual) >= step
        for size, usual, step in zip(space, natural, steps, strict=True)
    ):
        raise ArgumentError(
            f"the output's size must be positive and within a stride of {dims.show(natural)}, "
            f"but is {dims.show(given)}."
        )
    return space


def _unpool(name: str, rank: int) -> Op:
    @op(name, tensors=2)
    def apply(x: Tensor, mask: Tensor, data_format: Any, window: Any, output_size: Any) -> Tensor:
        if to_layout(x, data_format, rank).channels_last:
            raise ArgumentError(f"the channels must be first, but data_format is {data_format}.")
        if mask.shape != x.shape or mask.dtype not in dtypes.INTEGERS:
            raise ArgumentError(
                f"the indices must be integers of shape {dims.show(x.shape)}, but are {mask.type}."
            )
        space = _unpooled_size(x, rank, window, output_size)
        size, offsets = dims.product(space), cast(mask, dtypes.int64)
        # A negative offset is moved out of range, so that it is refused and not wrapped.
        offsets = indexing.normalize_p(select(offsets < 0, offsets - size, offsets), size=size)
        positions = flattened(_plane_starts(x.shape[:2], size, rank) + offsets)
        zeros = full((dims.product(x.shape[:2]) * size,), 0, x.dtype)
        result = indexing.scatter_p(zeros, positions, flattened(x), axis=0)
        return reshape(result, (*x.shape[:2], *space))

    return apply


pool1d, pool2d, pool3d = map(_pool, (1, 2, 3))
max_pool1d_with_index, max_pool2d_with_index, max_pool3d_with_index = map(
    _max_pool_with_index, (1, 2, 3)
)
lp_pool1d, lp_pool2d = map(_lp_pool, (1, 2))
fractional_max_pool2d, fractional_max_pool3d = map(_fractional_max_pool, (2, 3))
unpool1d, unpool2d, unpool3d = map(_unpool, ("unpool1d", "unpool", "unpool3d"), (1, 2, 3))
