"""Ops that move the pixels of images: padding, patches, shuffles and shifts."""

from collections.abc import Callable
from typing import Any

from oarlock.base import dims
from oarlock.base.dims import Dim, Shape
from oarlock.base.errors import ArgumentError
from oarlock.composites.pooling import Sliding
from oarlock.core.tensor import Tensor
from oarlock.primitives.arithmetic import absolute, maximum, minimum
from oarlock.primitives.conversion import cast, copy, widened
from oarlock.primitives.indexing import coordinates, gather_p
from oarlock.primitives.logic import select
from oarlock.primitives.movement import narrow, replaced, reshape, transpose, update_p
from oarlock.primitives.sources import full, iota
from paddle._ops.arguments import to_dim, to_dims
from paddle._ops.images import to_layout, to_steps
from paddle._ops.table import Op, op


def _sources(mode: str, size: Dim, before: Dim, after: Dim) -> Tensor:
    """Which element each position of a padded axis repeats."""
    widest = {"reflect": size - 1, "circular": size}.get(mode)
    if size == 0 or (widest is not None and (before > widest or after > widest)):
        raise ArgumentError(f"an axis of size {size} is too short to {mode} by {before}, {after}.")
    if size + before + after < 0:
        raise ArgumentError(f"cannot crop {[before, after]} from an axis of size {size}.")
    places = iota(size + before + after) - before
    if mode == "circular":
        return select(places < 0, places + size, select(places < size, places, places - size))
    if mode == "reflect":
        return -absolute(absolute(places) - (size - 1)) + (size - 1)
    return minimum(maximum(places, 0), size - 1)


@op("pad3d")
def pad_from_inside(x: Tensor, widths: list[tuple[Any, Any]], mode: str) -> Tensor:
    """`widths` has (before, after) for each axis. A negative one crops."""
    result = x
    for axis, pair in enumerate(map(to_dims, widths)):
        if not all(dims.same(width, 0) for width in pair):
            result = gather_p(result, _sources(mode, x.shape[axis], *pair), axis=axis)
    return copy(x) if result is x else result


def _windows(
    space: Shape, sizes: Any, strides: Any, paddings: Any, dilations: Any
) -> list[Sliding]:
    """Along the height and the width. Four paddings are the top, left, bottom and right."""
    sizes, strides = to_steps("kernel_sizes", sizes, 2), to_steps("strides", strides, 2)
    gaps = to_steps("dilations", dilations, 2)
    is_whole = isinstance(paddings, list | tuple) and len(paddings) == 4
    widths = to_steps("paddings", paddings, 4 if is_whole else 2, least=0)
    found = [
        Sliding(2 + n, sizes[n], strides[n], widths[n], widths[n - 2], dilation=gaps[n])
        for n in range(2)
    ]
    if any(n + one.before + one.after < one.span for n, one in zip(space, found, strict=True)):
        raise ArgumentError(
            f"the kernel must fit in the padded image, but spans {[one.span for one in found]}, "
            f"and the image is {dims.show(space)}."
        )
    return found


@op("unfold")
def unfold(x: Tensor, window: Any) -> Tensor:
    down, across = _windows(to_layout(x, None, 2).space(x), *window)
    batch, channels, tall, rows, wide, columns = (patches := down.cut(across.cut(x, 0), 0)).shape
    ordered = copy(transpose(patches, (0, 1, 2, 4, 3, 5)))
    return reshape(ordered, (batch, channels * tall * wide, rows * columns))


@op("fold")
def fold(x: Tensor, output_sizes: Any, window: Any) -> Tensor:
    height, width = space = to_steps("output_sizes", output_sizes, 2)
    down, across = _windows(space, *window)
    taps, counts = down.size * across.size, (down.count(height), across.count(width))
    if x.ndim != 3 or x.shape[1] % taps != 0 or x.shape[2] != dims.product(counts):
        raise ArgumentError(
            f"x must be [N, a multiple of {taps}, {dims.product(counts)}], "
            f"but is {dims.show(x.shape)}."
        )
    patches = reshape(x, (x.shape[0], x.shape[1] // taps, down.size, across.size, *counts))
    ordered = widened(transpose(patches, (0, 1, 2, 4, 3, 5)))
    return cast(across.join(down.join(ordered, height), width), x.dtype)


def _rearranged(name: str, split: Callable[..., tuple[Shape, tuple[int, ...], Shape]]) -> Op:
    """`split(factor, channels, height, width)` gives their parts, a new order, and the result."""

    @op(name)
    def apply(x: Tensor, factor: Any, data_format: str) -> Tensor:
        layout, factor = to_layout(x, data_format, 2), int(to_dim(factor))
        batch, *sizes = (images := layout.channels_first(x)).shape
        parts, order, result = split(max(factor, 1), *sizes)
        if factor < 1 or dims.product(parts) != dims.product(sizes):
            raise ArgumentError(f"x, {dims.show(x.shape)}, cannot be divided up by {factor}.")
        moved = copy(transpose(reshape(images, (batch, *parts)), (0, *order)))
        return layout.restored(reshape(moved, (batch, *result)))

    return apply


pixel_shuffle = _rearranged(
    "pixel_shuffle",
    lambda r, c, h, w: ((c // r**2, r, r, h, w), (1, 4, 2, 5, 3), (c // r**2, h * r, w * r)),
)
pixel_unshuffle = _rearranged(
    "pixel_unshuffle",
    lambda r, c, h, w: ((c, h // r, r, w // r, r), (1, 3, 5, 2, 4), (c * r * r, h // r, w // r)),
)
channel_shuffle = _rearranged(
    "channel_shuffle", lambda g, c, h, w: ((g, c // g, h, w), (2, 1, 3, 4), (c, h, w))
)


@op("temporal_shift")
def temporal_shift(x: Tensor, frames: int, ratio: float, data_format: str) -> Tensor:
    axis = to_layout(x, data_format, 2).channel_axis + 1
    if frames < 1 or x.shape[0] % frames != 0 or not 0 <= ratio <= 0.5:
        raise ArgumentError(
            f"seg_num must divide {x.shape[0]} and shift_ratio be from 0 to 0.5, "
            f"but they are {frames} and {ratio}."
        )
    clips = reshape(x, (x.shape[0] // frames, frames, *x.shape[1:]))
    blank = full(replaced(clips.shape, 1, frames + 2), 0, x.dtype)
    padded = update_p(blank, clips, starts=(0, 1, 0, 0, 0), steps=(1,) * 5)
    channels, places = int(clips.shape[axis]), coordinates(clips.shape, axis)
    later = select(places < int(channels * 2 * ratio), narrow(padded, 1, 2, frames), clips)
    return reshape(
        select(places < int(channels * ratio), narrow(padded, 1, 0, frames), later), x.shape
    )
