"""Convolution ops, and their transposes."""

import warnings
from typing import Any

from oarlock.base import dims
from oarlock.base.dims import Shape
from oarlock.base.errors import ArgumentError
from oarlock.core.tensor import Tensor
from oarlock.primitives import convolution
from oarlock.primitives.conversion import cast
from oarlock.primitives.movement import reshape
from paddle._ops.arguments import to_dim
from paddle._ops.images import Layout, is_named, to_layout, to_padding, to_sizes, to_steps
from paddle._ops.table import Op, op


def _form(
    x: Tensor, weight: Tensor, layout: Layout, stride: Any, padding: Any, dilation: Any, groups: Any
) -> dict[str, Any]:
    """The parameters of the primitives."""
    groups = int(to_dim(groups))
    if groups < 1:
        raise ArgumentError(f"groups must be at least 1, but is {groups}.")
    if weight.ndim != x.ndim or any(size == 0 for size in weight.shape[2:]):
        raise ArgumentError(
            f"the weight must be a {x.ndim}-D tensor of kernels, but is {dims.show(weight.shape)}."
        )
    strides = to_steps("stride", stride, layout.rank)
    dilations = to_steps("dilation", dilation, layout.rank)
    if is_named(padding, "SAME") and max(dilations) > 1:
        # Weights that were trained with Paddle depend on this.
        warnings.warn(
            "With padding='same', a convolution uses a dilation of 1, as it does in Paddle. "
            "Give the padding as integers to keep the dilation.",
            stacklevel=2,
        )
        dilations = (1,) * layout.rank
    pairs = to_padding(padding, layout, layout.space(x), weight.shape[2:], strides)
    return {"strides": strides, "padding": pairs, "dilations": dilations, "groups": groups}


def _finished(result: Tensor, bias: Any, layout: Layout) -> Tensor:
    channels = result.shape[1]
    if bias is not None:
        if type(bias) is not Tensor or dims.product(bias.shape) not in (channels, 1):
            found = dims.show(bias.shape) if type(bias) is Tensor else type(bias).__name__
            raise ArgumentError(f"the bias must be a [{channels}] tensor, but is {found}.")
        shape = (dims.product(bias.shape), *[1] * layout.rank)
        result = result + reshape(cast(bias, result.dtype), shape)
    return layout.restored(result)


def _conv(rank: int) -> Op:
    @op(f"conv{rank}d", tensors=2)
    def apply(x: Tensor, weight: Tensor, bias: Any, data_format: Any, window: Any) -> Tensor:
        """`window` is (stride, padding, dilation, groups)."""
        layout = to_layout(x, data_format, rank)
        form = _form(x, weight, layout, *window)
        return _finished(convolution.conv(layout.channels_first(x), weight, **form), bias, layout)

    return apply


def _transposed_size(
    counts: Shape, taps: Shape, form: dict[str, Any], output_padding: Any, output_size: Any
) -> Shape:
    """The size of the result: one of those that the convolution would bring to `counts`."""
    strides, dilations, rank = form["strides"], form["dilations"], len(counts)
    least = [
        (count - 1) * stride + (size - 1) * dilation + 1 - sum(pair)
        for count, size, stride, dilation, pair in zip(
            counts, taps, strides, dilations, form["padding"], strict=True
        )
    ]
    extra = to_sizes("output_padding", output_padding, rank, least=0)
    if output_size is None:
        space = tuple(size + more for size, more in zip(least, extra, strict=True))
    elif any(extra):
        raise ArgumentError("output_size and output_padding cannot both be given.")
    else:
        space = to_sizes("output_size", output_size, rank)
    for size, low, stride, count in zip(space, least, strides, counts, strict=True):
        if count < 1 or size < 1 or not low <= size < low + stride:
            raise ArgumentError(
                f"the size of the result must be positive, at least {dims.show(least)} and less "
                f"than a stride more, but is {dims.show(space)}."
            )
    return space


def _conv_transpose(rank: int) -> Op:
    @op(f"conv{rank}d_transpose", tensors=2)
    def apply(
        x: Tensor,
        weight: Tensor,
        bias: Any,
        data_format: Any,
        window: Any,
        output_padding: Any,
        output_size: Any,
    ) -> Tensor:
        layout = to_layout(x, data_format, rank)
        form = _form(x, weight, layout, *window)
        x = layout.channels_first(x)
        if weight.shape[0] != x.shape[1] or x.shape[1] % form["groups"] != 0:
            raise ArgumentError(
                "the weight must be [channels, ...] and groups must divide the channels, but it is "
                f"{dims.show(weight.shape)}, with {x.shape[1]} channels and {form['groups']} "
                "groups."
            )
        space = _transposed_size(x.shape[2:], weight.shape[2:], form, output_padding, output_size)
        return _finished(convolution.conv_transpose(x, weight, space=space, **form), bias, layout)

    return apply


conv1d, conv2d, conv3d = map(_conv, (1, 2, 3))
conv1d_transpose, conv2d_transpose, conv3d_transpose = map(_conv_transpose, (1, 2, 3))
