"""The block that many classifiers are made of."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from paddle import nn

MakesLayer = Callable[..., nn.Layer]


class ConvNormActivation(nn.Sequential):
    """A convolution, a normalization and an activation, of which the last two may be None.

    By default the padding keeps the size, and there is a bias only if there is no normalization.
    """

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: int | Sequence[int] = 3,
        stride: int | Sequence[int] = 1,
        padding: Any = None,
        groups: int = 1,
        norm_layer: MakesLayer | None = nn.BatchNorm2D,
        activation_layer: MakesLayer | None = nn.ReLU,
        dilation: int = 1,
        bias: bool | None = None,
    ) -> None:
        if padding is None:
            sides = [kernel_size] * 2 if isinstance(kernel_size, int) else kernel_size
            padding = [(side - 1) // 2 * dilation for side in sides]
        has_bias = norm_layer is None if bias is None else bias
        geometry = kernel_size, stride, padding, dilation, groups
        layers: list[nn.Layer] = [
            nn.Conv2D(in_channels, out_channels, *geometry, bias_attr=None if has_bias else False)
        ]
        if norm_layer is not None:
            layers.append(norm_layer(out_channels))
        if activation_layer is not None:
            layers.append(activation_layer())
        super().__init__(*layers)
