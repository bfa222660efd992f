"""The layers for sparse tensors. Those with channels take COO tensors with one dense axis."""

from __future__ import annotations

import math
from typing import Any

from paddle import nn
from paddle._ops.images import to_steps
from paddle.framework.param_attr import ParamAttrLike
from paddle.nn.initializer import Normal
from paddle.sparse.nn import functional as F
from paddle.sparse.nn._windows import convolved, with_channels
from paddle.tensor.tensor import Tensor


class ReLU(nn.Layer):
    """See `functional.relu`."""

    def __init__(self, name: str | None = None) -> None:
        super().__init__()

    def forward(self, x: Tensor) -> Tensor:
        return F.relu(x)


class ReLU6(nn.Layer):
    """See `functional.relu6`."""

    def __init__(self, name: str | None = None) -> None:
        super().__init__()

    def forward(self, x: Tensor) -> Tensor:
        return F.relu6(x)


class LeakyReLU(nn.Layer):
    """See `functional.leaky_relu`."""

    def __init__(self, negative_slope: float = 0.01, name: str | None = None) -> None:
        super().__init__()
        self._negative_slope = negative_slope

    def forward(self, x: Tensor) -> Tensor:
        return F.leaky_relu(x, self._negative_slope)


class Softmax(nn.Layer):
    """See `functional.softmax`."""

    def __init__(self, axis: int = -1, name: str | None = None) -> None:
        super().__init__()
        self._axis = axis

    def forward(self, x: Tensor) -> Tensor:
        return F.softmax(x, self._axis)


class BatchNorm(nn.BatchNorm1D):
    """Normalises each channel over the entries."""

    def __init__(
        self,
        num_features: int,
        momentum: float = 0.9,
        epsilon: float = 1e-05,
        weight_attr: ParamAttrLike = None,
        bias_attr: ParamAttrLike = None,
        data_format: str = "NDHWC",
        use_global_stats: bool | None = None,
        name: str | None = None,
    ) -> None:
        if data_format not in ("NDHWC", "NHWC"):
            raise ValueError(f"BatchNorm: the channels must be last, not as in {data_format!r}.")
        super().__init__(
            num_features, momentum, epsilon, weight_attr, bias_attr, "NC", use_global_stats, name
        )

    def forward(self, input: Tensor) -> Tensor:
        x = with_channels(input, "BatchNorm")
        return x._with(super().forward(x._values))


class SyncBatchNorm(nn.SyncBatchNorm):
    """`BatchNorm` over the entries of all ranks."""

    def forward(self, x: Tensor) -> Tensor:
        x = with_channels(x, "SyncBatchNorm")
        return x._with(super().forward(x._values))

    @classmethod
    def convert_sync_batchnorm(cls, layer: nn.Layer) -> nn.Layer:
        """`layer`, with each sparse batch norm replaced by one of these that has its parameters."""
        if isinstance(layer, BatchNorm):
            return super().convert_sync_batchnorm(layer)
        for name, sublayer in list(layer.named_children()):
            layer.add_sublayer(name, cls.convert_sync_batchnorm(sublayer))
        return layer


class MaxPool3D(nn.Layer):
    """See `functional.max_pool3d`."""

    def __init__(
        self,
        kernel_size: Any,
        stride: Any = None,
        padding: Any = 0,
        return_mask: bool = False,
        ceil_mode: bool = False,
        data_format: str = "NDHWC",
        name: str | None = None,
    ) -> None:
        super().__init__()
        if return_mask:
            raise NotImplementedError("A sparse MaxPool3D gives no mask.")
        self._settings = kernel_size, stride, padding, ceil_mode, data_format

    def forward(self, x: Tensor) -> Tensor:
        return F.max_pool3d(x, *self._settings)


class _Conv(nn.Layer):
    _settings: tuple[Any, Any, Any, int, str, bool]

    def __init__(
        self,
        shape: list[int],
        padding_mode: str,
        weight_attr: ParamAttrLike,
        bias_attr: ParamAttrLike,
    ) -> None:
        super().__init__()
        if padding_mode != "zeros":
            raise AssertionError(f"padding_mode must be zeros, but is {padding_mode!r}.")
        start = Normal(0.0, math.sqrt(2 / max(math.prod(shape[:-1]), 1)))
        self.weight = self.create_parameter(shape, weight_attr, default_initializer=start)
        self.bias = self.create_parameter(shape[-1:], bias_attr, is_bias=True)

    def forward(self, x: Tensor) -> Tensor:
        return convolved(self.weight.ndim - 2, x, self.weight, self.bias, *self._settings)


class Conv2D(_Conv):
    """See `functional.conv2d`."""

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: Any,
        stride: Any = 1,
        padding: Any = 0,
        dilation: Any = 1,
        groups: int = 1,
        padding_mode: str = "zeros",
        weight_attr: ParamAttrLike = None,
        bias_attr: ParamAttrLike = None,
        data_format: str = "NHWC",
    ) -> None:
        shape = [*to_steps("kernel_size", kernel_size, 2), in_channels, out_channels]
        super().__init__(shape, padding_mode, weight_attr, bias_attr)
        self._settings = stride, padding, dilation, groups, data_format, False


class Conv3D(_Conv):
    """See `functional.conv3d`."""

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: Any,
        stride: Any = 1,
        padding: Any = 0,
        dilation: Any = 1,
        groups: int = 1,
        padding_mode: str = "zeros",
        weight_attr: ParamAttrLike = None,
        bias_attr: ParamAttrLike = None,
        data_format: str = "NDHWC",
    ) -> None:
        shape = [*to_steps("kernel_size", kernel_size, 3), in_channels, out_channels]
        super().__init__(shape, padding_mode, weight_attr, bias_attr)
        self._settings = stride, padding, dilation, groups, data_format, False


class SubmConv2D(_Conv):
    """See `functional.subm_conv2d`."""

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: Any,
        stride: Any = 1,
        padding: Any = 0,
        dilation: Any = 1,
        groups: int = 1,
        padding_mode: str = "zeros",
        key: str | None = None,
        weight_attr: ParamAttrLike = None,
        bias_attr: ParamAttrLike = None,
        data_format: str = "NHWC",
        backend: str | None = None,
    ) -> None:
        shape = [*to_steps("kernel_size", kernel_size, 2), in_channels, out_channels]
        super().__init__(shape, padding_mode, weight_attr, bias_attr)
        self._settings = stride, padding, dilation, groups, data_format, True


class SubmConv3D(_Conv):
    """See `functional.subm_conv3d`."""

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: Any,
        stride: Any = 1,
        padding: Any = 0,
        dilation: Any = 1,
        groups: int = 1,
        padding_mode: str = "zeros",
        key: str | None = None,
        weight_attr: ParamAttrLike = None,
        bias_attr: ParamAttrLike = None,
        data_format: str = "NDHWC",
        backend: str | None = None,
    ) -> None:
        shape = [*to_steps("kernel_size", kernel_size, 3), in_channels, out_channels]
        super().__init__(shape, padding_mode, weight_attr, bias_attr)
        self._settings = stride, padding, dilation, groups, data_format, True
