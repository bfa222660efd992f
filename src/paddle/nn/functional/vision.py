"""Moving the pixels of images."""

from __future__ import annotations

from paddle._core.aliases import aliased, input_alias
from paddle._ops import patches
from paddle._ops.arguments import ShapeLike
from paddle.tensor.tensor import Tensor

__all__ = [
    "channel_shuffle",
    "fold",
    "pixel_shuffle",
    "pixel_unshuffle",
    "temporal_shift",
    "unfold",
]

WINDOW_ALIASES = {
    "kernel_size": "kernel_sizes",
    "stride": "strides",
    "padding": "paddings",
    "dilation": "dilations",
}


def unfold(
    x: Tensor,
    kernel_sizes: ShapeLike,
    strides: ShapeLike = 1,
    paddings: ShapeLike = 0,
    dilations: ShapeLike = 1,
    name: str | None = None,
) -> Tensor:
    """Each patch of [N, C, H, W] as a column. Four paddings are the top, left, bottom and right."""
    return patches.unfold(x, (kernel_sizes, strides, paddings, dilations))


@aliased(input="x", output_size="output_sizes", **WINDOW_ALIASES)
def fold(
    x: Tensor,
    output_sizes: ShapeLike,
    kernel_sizes: ShapeLike,
    strides: ShapeLike = 1,
    paddings: ShapeLike = 0,
    dilations: ShapeLike = 1,
    name: str | None = None,
) -> Tensor:
    """The transpose of `unfold`: images on which the patches are added up."""
    return patches.fold(x, output_sizes, (kernel_sizes, strides, paddings, dilations))


@input_alias
def pixel_shuffle(
    x: Tensor, upscale_factor: int, data_format: str = "NCHW", name: str | None = None
) -> Tensor:
    """Spread groups of channels into squares of pixels."""
    return patches.pixel_shuffle(x, upscale_factor, data_format)


@input_alias
def pixel_unshuffle(
    x: Tensor, downscale_factor: int, data_format: str = "NCHW", name: str | None = None
) -> Tensor:
    """The inverse of `pixel_shuffle`."""
    return patches.pixel_unshuffle(x, downscale_factor, data_format)


def channel_shuffle(
    x: Tensor, groups: int, data_format: str = "NCHW", name: str | None = None
) -> Tensor:
    """Interleave equal groups of channels."""
    return patches.channel_shuffle(x, groups, data_format)


def temporal_shift(
    x: Tensor,
    seg_num: int,
    shift_ratio: float = 0.25,
    name: str | None = None,
    data_format: str = "NCHW",
) -> Tensor:
    """In clips of `seg_num` frames, move a share of channels a frame on, and another one back."""
    return patches.temporal_shift(x, seg_num, shift_ratio, data_format)
