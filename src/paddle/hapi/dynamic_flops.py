"""`paddle.flops`."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from paddle import nn
from paddle.hapi._eager import eagerly
from paddle.hapi._tables import shapes_of, table, watch_call
from paddle.tensor.creation import zeros
from paddle.tensor.tensor import Tensor
from paddle.utils import flatten

__all__ = ["flops"]

#: From a layer, its input and its output.
_Rule = Callable[[Any, Tensor, Tensor], int]


def _is_channels_last(layer: Any) -> bool:
    layout = getattr(layer, "_data_format", None) or getattr(layer, "data_format", "NCL")
    return bool(layout.endswith("C"))


def _convolution(layer: Any, x: Tensor, y: Tensor) -> int:
    channels = x.shape[-1 if _is_channels_last(layer) else 1] // layer._groups
    return y.size * (channels * math.prod(layer.weight.shape[2:]) + (layer.bias is not None))


def _adaptive_mean(layer: Any, x: Tensor, y: Tensor) -> int:
    window = math.prod(a // b for a, b in zip(x.shape[1:], y.shape[1:], strict=True))
    return y.size * (window + 1)


_RULES: dict[type, _Rule] = {
    **dict.fromkeys((nn.Conv1D, nn.Conv2D, nn.Conv3D), _convolution),
    **dict.fromkeys((nn.Conv1DTranspose, nn.Conv2DTranspose, nn.Conv3DTranspose), _convolution),
    **dict.fromkeys((nn.BatchNorm, nn.BatchNorm2D), lambda layer, x, y: 2 * x.size),
    **dict.fromkeys((nn.ReLU, nn.ReLU6, nn.Dropout), lambda layer, x, y: 0),
    **dict.fromkeys((nn.AvgPool1D, nn.AvgPool2D, nn.AvgPool3D), lambda layer, x, y: y.size),
    **dict.fromkeys(
        (nn.AdaptiveAvgPool1D, nn.AdaptiveAvgPool2D, nn.AdaptiveAvgPool3D), _adaptive_mean
    ),
    nn.LeakyReLU: lambda layer, x, y: x.size,
    nn.Linear: lambda layer, x, y: layer.weight.shape[0] * y.size,
}


@eagerly
def flops(
    net: nn.Layer,
    input_size: Sequence[int],
    custom_ops: Mapping[type, Callable[..., Any]] | None = None,
    print_detail: bool = False,
) -> int:
    """The multiply-adds of the innermost layers, for one input of `input_size`.

    Convolutions, linear layers, 2-D batch norms, average pools and `LeakyReLU` count. For any
    class, `custom_ops` may give a `count(layer, inputs, output)` that adds to `layer.total_ops`.
    """
    if not isinstance(net, nn.Layer):
        raise TypeError(f"flops: net must be a Layer, but is {type(net).__name__}.")
    custom = custom_ops or {}
    leaves = [x for x in net.sublayers(include_self=True) if not x.sublayers()]
    totals: dict[nn.Layer, int] = {}
    shapes: dict[nn.Layer, list[Any]] = {}

    def count(layer: Any, inputs: Any, output: Any) -> None:
        found = 0
        if type(layer) in custom:
            found = _by_custom(custom[type(layer)], layer, inputs, output)
        elif type(layer) in _RULES:
            found = int(_RULES[type(layer)](layer, inputs[0], output))
        totals[layer] = totals.get(layer, 0) + found
        shapes[layer] = [shapes_of(next(iter(flatten(x)), None)) for x in (inputs, output)]

    watch_call(net, leaves, count, lambda: net(zeros(input_size)))
    sizes = {x: sum(int(each.size) for each in x.parameters()) for x in leaves if x in totals}
    uncounted = {type(x).__name__: None for x in leaves if type(x) not in {*custom, *_RULES}}
    if uncounted:
        print(f"These count as zero, as custom_ops has no rule for them: {', '.join(uncounted)}.")
    if print_detail:
        rows = [[x.full_name(), *shapes[x], size, totals[x]] for x, size in sizes.items()]
        print(table(["Layer Name", "Input Shape", "Output Shape", "Params", "Flops"], rows))
    total = sum(totals.values())
    print(f"Total Flops: {total}     Total Params: {sum(sizes.values())}")
    return total


def _by_custom(rule: Callable[..., Any], layer: Any, inputs: Any, output: Any) -> int:
    layer.total_ops = zeros([1], "int64")
    try:
        rule(layer, inputs, output)
        return int(layer.total_ops)
    finally:
        del layer.total_ops
