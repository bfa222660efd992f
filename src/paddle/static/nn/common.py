"""Layers as functions. Each call makes its own parameters, and applies an activation by name."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

from oarlock.base import dtypes
from paddle._core import names
from paddle._core.dtype import DTypeLike
from paddle._core.handle import unwrap
from paddle._core.trees import as_list
from paddle._legacy.table import lookup
from paddle._ops.arguments import ShapeLike
from paddle._ops.images import Layout, is_named, to_padding
from paddle.framework.param_attr import ParamAttr, ParamAttrLike
from paddle.nn import functional as F
from paddle.nn.initializer import Constant, Normal
from paddle.nn.initializer._defaults import parameter_for
from paddle.nn.layer.norm import SpectralNorm
from paddle.tensor.tensor import Tensor
from paddle.vision.ops import DeformConv2D


class _Maker:
    """Makes the parameters of one call, for a float input `x`."""

    def __init__(self, kind: str, name: str | None, x: Tensor) -> None:
        self._kind, self._owner, self._x = kind, name or names.generate(kind), x
        if unwrap(x, kind).dtype not in dtypes.FLOATS:
            raise TypeError(f"{kind}: the input must hold floats, but is {x._impl.dtype}.")

    def sizes(self, axes: slice, x: Tensor | None = None) -> list[int]:
        """Some sizes of the input, which the shape of a parameter depends on."""
        shape = list((self._x if x is None else x).shape)
        if min(shape[axes], default=-1) < 0:
            raise ValueError(
                f"{self._kind}: the input's features must exist and be known, but it is {shape}."
            )
        return shape[axes]

    def channels(self, layout: str) -> int:
        if layout not in ("NCHW", "NHWC", "NCDHW", "NDHWC"):
            raise ValueError(f"{self._kind}: the layout must be like NCHW or NHWC, not {layout!r}.")
        return self.sizes(slice(1, 2) if layout[1] == "C" else slice(-1, None))[0]

    def weight(self, shape: Sequence[int], attr: ParamAttrLike, initializer: Any = None) -> Any:
        return parameter_for(self._owner, shape, self._x.dtype, attr, False, initializer)

    def bias(self, shape: Sequence[int], attr: ParamAttrLike) -> Any:
        return parameter_for(self._owner, shape, self._x.dtype, attr, True, None)

    def affine(self, size: int, weight: ParamAttrLike, bias: ParamAttrLike) -> tuple[Any, Any]:
        return self.weight([size], weight, Constant(1.0)), self.bias([size], bias)


def _activated(x: Tensor, act: str | None) -> Tensor:
    if act is None:
        return x
    return getattr(F, act)(x) if hasattr(F, act) else lookup(act).call({"X": [x]}, {})["Out"][0]


def fc(
    x: Tensor | Sequence[Tensor],
    size: int,
    num_flatten_dims: int = 1,
    weight_attr: ParamAttrLike = None,
    bias_attr: ParamAttrLike = None,
    activation: str | None = None,
    name: str | None = None,
) -> Tensor:
    """A linear map of the axes from `num_flatten_dims` on, summed over the inputs if several."""
    inputs = as_list(x)
    maker, terms = _Maker("fc", name, inputs[0]), []
    attrs = weight_attr if isinstance(weight_attr, list | tuple) else [weight_attr] * len(inputs)
    for one, attr in zip(inputs, attrs, strict=True):
        features = math.prod(maker.sizes(slice(num_flatten_dims, None), one))
        terms.append(one.flatten(num_flatten_dims) @ maker.weight([features, size], attr))
    total, bias = sum(terms[1:], terms[0]), maker.bias([size], bias_attr)
    return _activated(total if bias is None else total + bias, activation)


def embedding(
    input: Tensor,
    size: Sequence[int],
    is_sparse: bool = False,
    is_distributed: bool = False,
    padding_idx: int | None = None,
    param_attr: ParamAttrLike = None,
    dtype: DTypeLike = "float32",
) -> Tensor:
    """The rows of a new [count, features] table at the ids in `input`."""
    table = parameter_for(names.generate("embedding"), size, dtype, param_attr, False, None)
    return F.embedding(input, table, padding_idx=padding_idx)


def _per_axis(given: ShapeLike, rank: int) -> list[int]:
    return list(given) if isinstance(given, list | tuple) else [given] * rank


def _conv(rank: int, default_format: str) -> Any:
    def conv(
        input: Tensor,
        num_filters: int,
        filter_size: ShapeLike,
        stride: ShapeLike = 1,
        padding: Any = 0,
        dilation: ShapeLike = 1,
        groups: int | None = None,
        param_attr: ParamAttrLike = None,
        bias_attr: ParamAttrLike = None,
        use_cudnn: bool = True,
        act: str | None = None,
        name: str | None = None,
        data_format: str = default_format,
    ) -> Tensor:
        """A convolution with `num_filters` new kernels."""
        maker, groups = _Maker(f"conv{rank}d", name, input), 1 if groups is None else groups
        channels, kernel = maker.channels(data_format), _per_axis(filter_size, rank)
        deviation = math.sqrt(2 / max(channels * math.prod(kernel), 1))
        shape = [num_filters, channels // max(groups, 1), *kernel]
        weight = maker.weight(shape, param_attr, Normal(0.0, deviation))
        operands = input, weight, maker.bias([num_filters], bias_attr)
        function = F.conv2d if rank == 2 else F.conv3d
        return _activated(function(*operands, stride, padding, dilation, groups, data_format), act)

    conv.__name__ = conv.__qualname__ = f"conv{rank}d"
    return conv


def _conv_transpose(rank: int, default_format: str) -> Any:
    def conv(
        input: Tensor,
        num_filters: int,
        output_size: ShapeLike = None,
        filter_size: ShapeLike = None,
        padding: Any = 0,
        stride: ShapeLike = 1,
        dilation: ShapeLike = 1,
        groups: int | None = None,
        param_attr: ParamAttrLike = None,
        bias_attr: ParamAttrLike = None,
        use_cudnn: bool = True,
        act: str | None = None,
        name: str | None = None,
        data_format: str = default_format,
    ) -> Tensor:
        """A transposed convolution. With no `filter_size`, the kernels give `output_size`."""
        kind, groups = f"conv{rank}d_transpose", 1 if groups is None else groups
        maker = _Maker(kind, name, input)
        channels = maker.channels(data_format)
        if filter_size is None and output_size is None:
            raise ValueError(f"{kind}: filter_size or output_size must be given.")
        if filter_size is None:
            space = maker.sizes(slice(2, None) if data_format[1] == "C" else slice(1, -1))
            layout = Layout(rank, data_format[1] != "C")
            # "SAME" needs the kernel's size, so it cannot have a part in choosing that.
            pairs = to_padding(0 if is_named(padding, "SAME") else padding, layout, (), (), ())
            window = (_per_axis(x, rank) for x in (output_size, stride, dilation))
            filter_size = [
                (wanted - (size - 1) * step + sum(pair) - 1) // gap + 1
                for size, pair, wanted, step, gap in zip(space, pairs, *window, strict=True)
            ]
        shape = [channels, num_filters // max(groups, 1), *_per_axis(filter_size, rank)]
        operands = input, maker.weight(shape, param_attr), maker.bias([num_filters], bias_attr)
        options = {"groups": groups, "dilation": dilation, "output_size": output_size}
        result = getattr(F, kind)(*operands, stride, padding, **options, data_format=data_format)
        return _activated(result, act)

    conv.__name__ = conv.__qualname__ = f"conv{rank}d_transpose"
    return conv


conv2d, conv3d = _conv(2, "NCHW"), _conv(3, "NCDHW")
conv2d_transpose, conv3d_transpose = _conv_transpose(2, "NCHW"), _conv_transpose(3, "NCDHW")


def batch_norm(
    input: Tensor,
    act: str | None = None,
    is_test: bool = False,
    momentum: float = 0.9,
    epsilon: float = 1e-05,
    param_attr: ParamAttrLike = None,
    bias_attr: ParamAttrLike = None,
    data_layout: str = "NCHW",
    in_place: bool = False,
    name: str | None = None,
    moving_mean_name: str | None = None,
    moving_variance_name: str | None = None,
    do_model_average_for_mean_and_var: bool = True,
    use_global_stats: bool = False,
) -> Tensor:
    """Batch normalisation, with new weights and running statistics."""
    maker = _Maker("batch_norm", name, input)
    size = maker.channels(data_layout)
    affine = maker.affine(size, param_attr, bias_attr)
    mean, variance = [
        maker.weight([size], ParamAttr(given, Constant(start), trainable=False))
        for given, start in ((moving_mean_name, 0.0), (moving_variance_name, 1.0))
    ]
    training = not (is_test or use_global_stats)
    result = F.batch_norm(input, mean, variance, *affine, training, momentum, epsilon, data_layout)
    return _activated(result, act)


def layer_norm(
    input: Tensor,
    scale: bool = True,
    shift: bool = True,
    begin_norm_axis: int = 1,
    epsilon: float = 1e-05,
    param_attr: ParamAttrLike = None,
    bias_attr: ParamAttrLike = None,
    act: str | None = None,
    name: str | None = None,
) -> Tensor:
    """Layer normalisation over the axes from `begin_norm_axis` on."""
    maker = _Maker("layer_norm", name, input)
    shape = maker.sizes(slice(begin_norm_axis, None))
    affine = maker.affine(math.prod(shape), scale and param_attr, shift and bias_attr)
    return _activated(F.layer_norm(input, shape, *affine, epsilon), act)


def group_norm(
    input: Tensor,
    groups: int,
    epsilon: float = 1e-05,
    param_attr: ParamAttrLike = None,
    bias_attr: ParamAttrLike = None,
    act: str | None = None,
    data_layout: str = "NCHW",
    name: str | None = None,
) -> Tensor:
    """Normalisation of each group of channels of each sample."""
    maker = _Maker("group_norm", name, input)
    affine = maker.affine(maker.channels(data_layout), param_attr, bias_attr)
    return _activated(F.group_norm(input, groups, epsilon, *affine, data_layout), act)


def instance_norm(
    input: Tensor,
    epsilon: float = 1e-05,
    param_attr: ParamAttrLike = None,
    bias_attr: ParamAttrLike = None,
    name: str | None = None,
) -> Tensor:
    """Normalisation of each channel of each sample."""
    maker = _Maker("instance_norm", name, input)
    weight, bias = maker.affine(maker.channels("NCHW"), param_attr, bias_attr)
    return F.instance_norm(input, weight=weight, bias=bias, eps=epsilon)


def prelu(
    x: Tensor,
    mode: str,
    param_attr: ParamAttrLike = None,
    data_format: str = "NCHW",
    name: str | None = None,
) -> Tensor:
    """A leaky ReLU with one learned slope for "all", or one for each "channel" or "element"."""
    maker = _Maker("prelu", name, x)
    if mode not in ("all", "channel", "element"):
        raise ValueError(f"prelu: mode must be all, channel or element, but is {mode!r}.")
    if mode == "element":
        shape = [1, *maker.sizes(slice(1, None))]
    else:
        shape = [maker.channels(data_format) if mode == "channel" else 1]
    inputs = {"X": [x], "Alpha": [maker.weight(shape, param_attr, Constant(0.25))]}
    return lookup("prelu").call(inputs, {"mode": mode, "data_format": data_format})["Out"][0]


def bilinear_tensor_product(
    x: Tensor,
    y: Tensor,
    size: int,
    act: str | None = None,
    name: str | None = None,
    param_attr: ParamAttrLike = None,
    bias_attr: ParamAttrLike = None,
) -> Tensor:
    """`size` bilinear forms of each row of `x` with the same row of `y`."""
    maker = _Maker("bilinear_tensor_product", name, x)
    shape = [size, *maker.sizes(slice(1, None)), *maker.sizes(slice(1, None), y)]
    weight = maker.weight(shape, param_attr)
    return _activated(F.bilinear(x, y, weight, maker.bias([1, size], bias_attr)), act)


def spectral_norm(
    weight: Tensor, dim: int = 0, power_iters: int = 1, eps: float = 1e-12, name: str | None = None
) -> Tensor:
    """`weight` over an estimate of its greatest singular value, with the axis `dim` as its rows."""
    shape = _Maker("spectral_norm", name, weight).sizes(slice(None))
    return SpectralNorm(shape, dim, power_iters, eps, weight.dtype)(weight)


def deform_conv2d(
    x: Tensor,
    offset: Tensor,
    mask: Tensor | None,
    num_filters: int,
    filter_size: ShapeLike,
    stride: ShapeLike = 1,
    padding: ShapeLike = 0,
    dilation: ShapeLike = 1,
    groups: int = 1,
    deformable_groups: int = 1,
    im2col_step: int = 1,
    weight_attr: ParamAttrLike = None,
    bias_attr: ParamAttrLike = None,
    name: str | None = None,
) -> Tensor:
    """A convolution whose taps `offset` moves and `mask` weighs."""
    channels = _Maker("deform_conv2d", name, x).channels("NCHW")
    window = stride, padding, dilation, deformable_groups, groups
    layer = DeformConv2D(channels, num_filters, filter_size, *window, weight_attr, bias_attr)
    return layer.astype(x.dtype)(x, offset, mask)
