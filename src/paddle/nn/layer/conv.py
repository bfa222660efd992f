"""Convolutions as layers."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

from paddle._core.aliases import input_alias
from paddle._core.dtype import DTypeLike, get_default_dtype
from paddle._core.place import PlaceLike, making_at
from paddle._ops.arguments import ShapeLike
from paddle._ops.images import PaddingLike, to_steps
from paddle.framework.param_attr import ParamAttrLike
from paddle.nn import functional as F
from paddle.nn._arguments import require_sizes
from paddle.nn.initializer import Normal
from paddle.nn.layer.layers import Layer
from paddle.tensor.tensor import Tensor

__all__ = [
    "Conv1D",
    "Conv1DTranspose",
    "Conv1d",
    "Conv2D",
    "Conv2DTranspose",
    "Conv2d",
    "Conv3D",
    "Conv3DTranspose",
    "Conv3d",
]


class _ConvNd(Layer):
    def __init__(
        self,
        rank: int,
        in_channels: int,
        out_channels: int,
        groups: int,
        data_format: str,
        dtype: DTypeLike | None,
        output_padding: ShapeLike = 0,
    ) -> None:
        super().__init__(dtype=dtype or get_default_dtype())
        require_sizes(self, in_channels=in_channels, out_channels=out_channels, groups=groups)
        if groups < 1 or in_channels % groups or out_channels % groups:
            raise ValueError(
                f"{type(self).__name__}: groups must divide {in_channels} and {out_channels}, "
                f"but is {groups}."
            )
        self._rank, self._groups, self._data_format = rank, groups, data_format
        self._in_channels, self._out_channels = in_channels, out_channels
        self.output_padding = output_padding

    def _set_window(
        self,
        kernel_size: Any,
        stride: Any,
        padding: Any,
        dilation: Any,
        padding_mode: str = "zeros",
    ) -> None:
        if padding_mode not in ("zeros", "reflect", "replicate", "circular"):
            raise ValueError(
                f"{type(self).__name__}: padding_mode must be zeros, reflect, replicate or "
                f"circular, but is {padding_mode!r}."
            )
        self._kernel_size = list(to_steps("kernel_size", kernel_size, self._rank))
        self._stride = list(to_steps("stride", stride, self._rank))
        self._dilation = list(to_steps("dilation", dilation, self._rank))
        self._padding, self._padding_mode = padding, padding_mode

    def _create_parameters(
        self, is_transposed: bool, weight_attr: ParamAttrLike, bias_attr: ParamAttrLike
    ) -> None:
        self._param_attr, self._bias_attr = weight_attr, bias_attr
        first, second = self._out_channels, self._in_channels
        initializer = Normal(0.0, math.sqrt(2 / max(second * math.prod(self._kernel_size), 1)))
        first, second = (second, first) if is_transposed else (first, second)
        self.weight = self.create_parameter(
            [first, second // self._groups, *self._kernel_size],
            weight_attr,
            self._dtype,
            default_initializer=None if is_transposed else initializer,
        )
        self.bias = self.create_parameter([self._out_channels], bias_attr, self._dtype, True)

    def _convolve(self, function: Callable[..., Tensor], x: Tensor) -> Tensor:
        padding = self._padding
        if self._padding_mode != "zeros":
            widths = to_steps("padding", padding, self._rank, least=0)
            pairs = [width for width in reversed(widths) for _ in range(2)]
            x, padding = F.pad(x, pairs, self._padding_mode, data_format=self._data_format), 0
        return function(
            x,
            self.weight,
            self.bias,
            self._stride,
            padding,
            self._dilation,
            self._groups,
            self._data_format,
        )

    def _spread(self, function: Callable[..., Tensor], x: Tensor, output_size: ShapeLike) -> Tensor:
        return function(
            *(x, self.weight, self.bias, self._stride, self._padding),
            output_padding=self.output_padding if output_size is None else 0,
            dilation=self._dilation,
            groups=self._groups,
            output_size=output_size,
            data_format=self._data_format,
        )

    def extra_repr(self) -> str:
        ones = [1] * self._rank
        settings = (
            ("kernel_size", self._kernel_size, None),
            ("stride", self._stride, ones),
            ("padding", self._padding, 0),
            ("padding_mode", self._padding_mode, "zeros"),
            ("output_padding", self.output_padding, 0),
            ("dilation", self._dilation, ones),
            ("groups", self._groups, 1),
            ("data_format", self._data_format, None),
        )
        unusual = (f"{name}={value}" for name, value, usual in settings if value != usual)
        return f"{self._in_channels}, {self._out_channels}, {', '.join(unusual)}"


class Conv1D(_ConvNd):
    """`paddle.nn.functional.conv1d` with its own weight and bias."""

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: ShapeLike,
        stride: ShapeLike = 1,
        padding: PaddingLike = 0,
        dilation: ShapeLike = 1,
        groups: int = 1,
        *,
        bias: bool = True,
        padding_mode: str = "zeros",
        device: PlaceLike | None = None,
        dtype: DTypeLike | None = None,
        weight_attr: ParamAttrLike = None,
        bias_attr: ParamAttrLike = None,
        data_format: str = "NCL",
    ) -> None:
        super().__init__(1, in_channels, out_channels, groups, data_format, dtype)
        self._set_window(kernel_size, stride, padding, dilation, padding_mode)
        with making_at(device):
            self._create_parameters(False, weight_attr, bias_attr if bias else False)

    @input_alias
    def forward(self, x: Tensor) -> Tensor:
        return self._convolve(F.conv1d, x)


class Conv1DTranspose(_ConvNd):
    """`paddle.nn.functional.conv1d_transpose` with its own weight and bias."""

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: ShapeLike,
        stride: ShapeLike = 1,
        padding: PaddingLike = 0,
        output_padding: ShapeLike = 0,
        groups: int = 1,
        dilation: ShapeLike = 1,
        weight_attr: ParamAttrLike = None,
        bias_attr: ParamAttrLike = None,
        data_format: str = "NCL",
    ) -> None:
        super().__init__(1, in_channels, out_channels, groups, data_format, None, output_padding)
        self._set_window(kernel_size, stride, padding, dilation)
        self._create_parameters(True, weight_attr, bias_attr)

    def forward(self, x: Tensor, output_size: ShapeLike = None) -> Tensor:
        return self._spread(F.conv1d_transpose, x, output_size)


class Conv2D(_ConvNd):
    """`paddle.nn.functional.conv2d` with its own weight and bias."""

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: ShapeLike,
        stride: ShapeLike = 1,
        padding: PaddingLike = 0,
        dilation: ShapeLike = 1,
        groups: int = 1,
        *,
        bias: bool = True,
        padding_mode: str = "zeros",
        device: PlaceLike | None = None,
        dtype: DTypeLike | None = None,
        weight_attr: ParamAttrLike = None,
        bias_attr: ParamAttrLike = None,
        data_format: str = "NCHW",
    ) -> None:
        super().__init__(2, in_channels, out_channels, groups, data_format, dtype)
        self._set_window(kernel_size, stride, padding, dilation, padding_mode)
        with making_at(device):
            self._create_parameters(False, weight_attr, bias_attr if bias else False)

    @input_alias
    def forward(self, x: Tensor) -> Tensor:
        return self._convolve(F.conv2d, x)


class Conv2DTranspose(_ConvNd):
    """`paddle.nn.functional.conv2d_transpose` with its own weight and bias."""

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: ShapeLike,
        stride: ShapeLike = 1,
        padding: PaddingLike = 0,
        output_padding: ShapeLike = 0,
        dilation: ShapeLike = 1,
        groups: int = 1,
        weight_attr: ParamAttrLike = None,
        bias_attr: ParamAttrLike = None,
        data_format: str = "NCHW",
    ) -> None:
        super().__init__(2, in_channels, out_channels, groups, data_format, None, output_padding)
        self._set_window(kernel_size, stride, padding, dilation)
        self._create_parameters(True, weight_attr, bias_attr)

    def forward(self, x: Tensor, output_size: ShapeLike = None) -> Tensor:
        return self._spread(F.conv2d_transpose, x, output_size)


class Conv3D(_ConvNd):
    """`paddle.nn.functional.conv3d` with its own weight and bias."""

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: ShapeLike,
        stride: ShapeLike = 1,
        padding: PaddingLike = 0,
        dilation: ShapeLike = 1,
        groups: int = 1,
        *,
        bias: bool = True,
        padding_mode: str = "zeros",
        device: PlaceLike | None = None,
        dtype: DTypeLike | None = None,
        weight_attr: ParamAttrLike = None,
        bias_attr: ParamAttrLike = None,
        data_format: str = "NCDHW",
    ) -> None:
        super().__init__(3, in_channels, out_channels, groups, data_format, dtype)
        self._set_window(kernel_size, stride, padding, dilation, padding_mode)
        with making_at(device):
            self._create_parameters(False, weight_attr, bias_attr if bias else False)

    @input_alias
    def forward(self, x: Tensor) -> Tensor:
        return self._convolve(F.conv3d, x)


class Conv3DTranspose(_ConvNd):
    """`paddle.nn.functional.conv3d_transpose` with its own weight and bias."""

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: ShapeLike,
        stride: ShapeLike = 1,
        padding: PaddingLike = 0,
        output_padding: ShapeLike = 0,
        dilation: ShapeLike = 1,
        groups: int = 1,
        weight_attr: ParamAttrLike = None,
        bias_attr: ParamAttrLike = None,
        data_format: str = "NCDHW",
    ) -> None:
        super().__init__(3, in_channels, out_channels, groups, data_format, None, output_padding)
        self._set_window(kernel_size, stride, padding, dilation)
        self._create_parameters(True, weight_attr, bias_attr)

    def forward(self, x: Tensor, output_size: ShapeLike = None) -> Tensor:
        return self._spread(F.conv3d_transpose, x, output_size)


Conv1d = Conv1D
Conv2d = Conv2D
Conv3d = Conv3D
