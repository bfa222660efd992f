"""Convolutions, and their transposes."""

from __future__ import annotations

from typing import TYPE_CHECKING

from paddle._core.aliases import input_alias
from paddle._ops import convolution
from paddle._ops.arguments import ShapeLike
from paddle._ops.images import PaddingLike

if TYPE_CHECKING:
    from paddle.tensor.tensor import Tensor

__all__ = ["conv1d", "conv1d_transpose", "conv2d", "conv2d_transpose", "conv3d", "conv3d_transpose"]


@input_alias
def conv1d(
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: ShapeLike = 1,
    padding: PaddingLike = 0,
    dilation: ShapeLike = 1,
    groups: int = 1,
    data_format: str = "NCL",
    name: str | None = None,
) -> Tensor:
    """Correlate [N, C, L] with `weight`, [outputs, C / groups, *kernel], and add `bias`."""
    return convolution.conv1d(x, weight, bias, data_format, (stride, padding, dilation, groups))


@input_alias
def conv2d(
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: ShapeLike = 1,
    padding: PaddingLike = 0,
    dilation: ShapeLike = 1,
    groups: int = 1,
    data_format: str = "NCHW",
    name: str | None = None,
) -> Tensor:
    """Correlate [N, C, H, W] with `weight`, [outputs, C / groups, *kernel], and add `bias`.

    `padding` is "valid", "same", one width, a width or a (before, after) for each axis of space in
    one flat list, or a pair for every axis of `x`.
    """
    return convolution.conv2d(x, weight, bias, data_format, (stride, padding, dilation, groups))


@input_alias
def conv3d(
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: ShapeLike = 1,
    padding: PaddingLike = 0,
    dilation: ShapeLike = 1,
    groups: int = 1,
    data_format: str = "NCDHW",
    name: str | None = None,
) -> Tensor:
    """Correlate [N, C, D, H, W] with `weight`, [outputs, C / groups, *kernel], and add `bias`."""
    return convolution.conv3d(x, weight, bias, data_format, (stride, padding, dilation, groups))


def _conv_nd(
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: ShapeLike = 1,
    padding: PaddingLike = 0,
    padding_algorithm: str | None = None,
    dilation: ShapeLike = 1,
    groups: int = 1,
    data_format: str = "NCHW",
    channel_dim: int = 1,
    op_type: str = "conv2d",
    use_cudnn: bool = True,
    name: str | None = None,
) -> Tensor:
    """The convolution that `op_type` names. Code that was dumped from a model calls this."""
    functions = {"conv2d": conv2d, "depthwise_conv2d": conv2d, "conv3d": conv3d}
    if op_type not in functions:
        raise ValueError(f"_conv_nd: op_type must be one of {list(functions)}, not {op_type!r}.")
    channels = (-1, x.ndim - 1) if data_format.endswith("C") else (1, 1 - x.ndim)
    if bias is not None and channel_dim not in channels:
        raise ValueError(f"_conv_nd: the channels of {data_format} are not axis {channel_dim}.")
    if padding_algorithm is not None and padding_algorithm != "EXPLICIT":
        padding = padding_algorithm
    return functions[op_type](x, weight, bias, stride, padding, dilation, groups, data_format)


def conv1d_transpose(
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: ShapeLike = 1,
    padding: PaddingLike = 0,
    output_padding: ShapeLike = 0,
    groups: int = 1,
    dilation: ShapeLike = 1,
    output_size: ShapeLike = None,
    data_format: str = "NCL",
    name: str | None = None,
) -> Tensor:
    """The transpose of `conv1d`, where `weight` is [C, outputs / groups, *kernel]."""
    window = (stride, padding, dilation, groups)
    return convolution.conv1d_transpose(
        x, weight, bias, data_format, window, output_padding, output_size
    )


def conv2d_transpose(
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: ShapeLike = 1,
    padding: PaddingLike = 0,
    output_padding: ShapeLike = 0,
    dilation: ShapeLike = 1,
    groups: int = 1,
    output_size: ShapeLike = None,
    data_format: str = "NCHW",
    name: str | None = None,
) -> Tensor:
    """The transpose of `conv2d`, where `weight` is [C, outputs / groups, *kernel].

    With a stride, several sizes lead to that of `x`. The result has the least of them plus
    `output_padding`, or `output_size`.
    """
    window = (stride, padding, dilation, groups)
    return convolution.conv2d_transpose(
        x, weight, bias, data_format, window, output_padding, output_size
    )


def conv3d_transpose(
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: ShapeLike = 1,
    padding: PaddingLike = 0,
    output_padding: ShapeLike = 0,
    groups: int = 1,
    dilation: ShapeLike = 1,
    output_size: ShapeLike = None,
    data_format: str = "NCDHW",
    name: str | None = None,
) -> Tensor:
    """The transpose of `conv3d`, where `weight` is [C, outputs / groups, *kernel]."""
    window = (stride, padding, dilation, groups)
    return convolution.conv3d_transpose(
        x, weight, bias, data_format, window, output_padding, output_size
    )
