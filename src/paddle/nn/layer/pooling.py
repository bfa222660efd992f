"""Pooling as layers."""

from __future__ import annotations

from typing import Any

from paddle._core.aliases import aliased, input_alias
from paddle._ops.arguments import ShapeLike
from paddle._ops.images import PaddingLike
from paddle.nn import functional as F
from paddle.nn.layer._configured import Configured
from paddle.tensor.tensor import Tensor

__all__ = [
    "AdaptiveAvgPool1D",
    "AdaptiveAvgPool1d",
    "AdaptiveAvgPool2D",
    "AdaptiveAvgPool2d",
    "AdaptiveAvgPool3D",
    "AdaptiveAvgPool3d",
    "AdaptiveMaxPool1D",
    "AdaptiveMaxPool1d",
    "AdaptiveMaxPool2D",
    "AdaptiveMaxPool2d",
    "AdaptiveMaxPool3D",
    "AdaptiveMaxPool3d",
    "AvgPool1D",
    "AvgPool2D",
    "AvgPool3D",
    "FractionalMaxPool2D",
    "FractionalMaxPool3D",
    "LPPool1D",
    "LPPool1d",
    "LPPool2D",
    "LPPool2d",
    "MaxPool1D",
    "MaxPool2D",
    "MaxPool3D",
    "MaxUnPool1D",
    "MaxUnPool2D",
    "MaxUnPool3D",
    "MaxUnpool1d",
    "MaxUnpool2d",
    "MaxUnpool3d",
]


class MaxPool1D(Configured):
    """`paddle.nn.functional.max_pool1d` as a layer."""

    _shown = ("kernel_size", "stride", "padding")

    def __init__(
        self,
        kernel_size: ShapeLike,
        stride: ShapeLike = None,
        padding: PaddingLike = 0,
        return_mask: bool = False,
        ceil_mode: bool = False,
        name: str | None = None,
    ) -> None:
        super().__init__(name)
        self.kernel_size, self.stride = kernel_size, stride
        self.padding, self.return_mask = padding, return_mask
        self.ceil_mode = ceil_mode

    @input_alias
    def forward(self, x: Tensor) -> Any:
        return F.max_pool1d(
            x, self.kernel_size, self.stride, self.padding, self.return_mask, self.ceil_mode
        )


class AvgPool1D(Configured):
    """`paddle.nn.functional.avg_pool1d` as a layer."""

    _shown = ("kernel_size", "stride", "padding")

    def __init__(
        self,
        kernel_size: ShapeLike,
        stride: ShapeLike = None,
        padding: PaddingLike = 0,
        exclusive: bool = True,
        ceil_mode: bool = False,
        name: str | None = None,
    ) -> None:
        super().__init__(name)
        self.kernel_size, self.stride = kernel_size, stride
        self.padding, self.exclusive = padding, exclusive
        self.ceil_mode = ceil_mode

    @input_alias
    def forward(self, x: Tensor) -> Tensor:
        return F.avg_pool1d(
            x, self.kernel_size, self.stride, self.padding, self.exclusive, self.ceil_mode
        )


class AdaptiveAvgPool1D(Configured):
    """`paddle.nn.functional.adaptive_avg_pool1d` as a layer."""

    def __init__(self, output_size: ShapeLike, name: str | None = None) -> None:
        super().__init__(name)
        self.output_size = output_size

    @input_alias
    def forward(self, x: Tensor) -> Tensor:
        return F.adaptive_avg_pool1d(x, self.output_size)


class AdaptiveMaxPool1D(Configured):
    """`paddle.nn.functional.adaptive_max_pool1d` as a layer."""

    @aliased(return_indices="return_mask")
    def __init__(
        self, output_size: ShapeLike, return_mask: bool = False, name: str | None = None
    ) -> None:
        super().__init__(name)
        self.output_size, self.return_mask = output_size, return_mask

    @input_alias
    def forward(self, x: Tensor) -> Any:
        return F.adaptive_max_pool1d(x, self.output_size, self.return_mask)


class MaxUnPool1D(Configured):
    """`paddle.nn.functional.max_unpool1d` as a layer."""

    _shown = ("output_size",)

    def __init__(
        self,
        kernel_size: ShapeLike,
        stride: ShapeLike = None,
        padding: PaddingLike = 0,
        data_format: str = "NCL",
        output_size: ShapeLike = None,
        name: str | None = None,
    ) -> None:
        super().__init__(name)
        self.ksize, self.stride = kernel_size, stride
        self.padding, self.data_format = padding, data_format
        self.output_size = output_size

    @input_alias
    def forward(self, x: Tensor, indices: Tensor) -> Tensor:
        return F.max_unpool1d(
            x, indices, self.ksize, self.stride, self.padding, self.data_format, self.output_size
        )


class MaxPool2D(Configured):
    """`paddle.nn.functional.max_pool2d` as a layer."""

    _shown = ("kernel_size", "stride", "padding")

    def __init__(
        self,
        kernel_size: ShapeLike,
        stride: ShapeLike = None,
        padding: PaddingLike = 0,
        return_mask: bool = False,
        ceil_mode: bool = False,
        data_format: str = "NCHW",
        name: str | None = None,
    ) -> None:
        super().__init__(name)
        self.ksize, self.stride = kernel_size, stride
        self.padding, self.return_mask = padding, return_mask
        self.ceil_mode, self.data_format = ceil_mode, data_format

    @input_alias
    def forward(self, x: Tensor) -> Any:
        return F.max_pool2d(
            x,
            self.ksize,
            self.stride,
            self.padding,
            self.return_mask,
            self.ceil_mode,
            self.data_format,
        )


class AvgPool2D(Configured):
    """`paddle.nn.functional.avg_pool2d` as a layer."""

    _shown = ("kernel_size", "stride", "padding")

    def __init__(
        self,
        kernel_size: ShapeLike,
        stride: ShapeLike = None,
        padding: PaddingLike = 0,
        ceil_mode: bool = False,
        exclusive: bool = True,
        divisor_override: float | None = None,
        data_format: str = "NCHW",
        name: str | None = None,
    ) -> None:
        super().__init__(name)
        self.ksize, self.stride = kernel_size, stride
        self.padding, self.ceil_mode = padding, ceil_mode
        self.exclusive, self.divisor = exclusive, divisor_override
        self.data_format = data_format

    @input_alias
    def forward(self, x: Tensor) -> Tensor:
        return F.avg_pool2d(
            x,
            self.ksize,
            self.stride,
            self.padding,
            self.ceil_mode,
            self.exclusive,
            self.divisor,
            self.data_format,
        )


class AdaptiveAvgPool2D(Configured):
    """`paddle.nn.functional.adaptive_avg_pool2d` as a layer."""

    _shown = ("output_size",)

    def __init__(
        self, output_size: ShapeLike, data_format: str = "NCHW", name: str | None = None
    ) -> None:
        super().__init__(name)
        self._output_size, self._data_format = output_size, data_format

    @input_alias
    def forward(self, x: Tensor) -> Tensor:
        return F.adaptive_avg_pool2d(x, self._output_size, self._data_format)


class _AdaptiveMaxPool(Configured):
    @aliased(return_indices="return_mask")
    def __init__(
        self, output_size: ShapeLike, return_mask: bool = False, name: str | None = None
    ) -> None:
        super().__init__(name)
        self._output_size, self._return_mask = output_size, return_mask


class AdaptiveMaxPool2D(_AdaptiveMaxPool):
    """`paddle.nn.functional.adaptive_max_pool2d` as a layer."""

    @input_alias
    def forward(self, x: Tensor) -> Any:
        return F.adaptive_max_pool2d(x, self._output_size, self._return_mask)


class MaxUnPool2D(Configured):
    """`paddle.nn.functional.max_unpool2d` as a layer."""

    _shown = ("output_size",)

    def __init__(
        self,
        kernel_size: ShapeLike,
        stride: ShapeLike = None,
        padding: PaddingLike = 0,
        data_format: str = "NCHW",
        output_size: ShapeLike = None,
        name: str | None = None,
    ) -> None:
        super().__init__(name)
        self.ksize, self.stride = kernel_size, stride
        self.padding, self.data_format = padding, data_format
        self.output_size = output_size

    @input_alias
    def forward(self, x: Tensor, indices: Tensor) -> Tensor:
        return F.max_unpool2d(
            x, indices, self.ksize, self.stride, self.padding, self.data_format, self.output_size
        )


class MaxPool3D(Configured):
    """`paddle.nn.functional.max_pool3d` as a layer."""

    _shown = ("kernel_size", "stride", "padding")

    def __init__(
        self,
        kernel_size: ShapeLike,
        stride: ShapeLike = None,
        padding: PaddingLike = 0,
        return_mask: bool = False,
        ceil_mode: bool = False,
        data_format: str = "NCDHW",
        name: str | None = None,
    ) -> None:
        super().__init__(name)
        self.ksize, self.stride = kernel_size, stride
        self.padding, self.return_mask = padding, return_mask
        self.ceil_mode, self.data_format = ceil_mode, data_format

    @input_alias
    def forward(self, x: Tensor) -> Any:
        return F.max_pool3d(
            x,
            self.ksize,
            self.stride,
            self.padding,
            self.return_mask,
            self.ceil_mode,
            self.data_format,
        )


class AvgPool3D(Configured):
    """`paddle.nn.functional.avg_pool3d` as a layer."""

    _shown = ("kernel_size", "stride", "padding")

    def __init__(
        self,
        kernel_size: ShapeLike,
        stride: ShapeLike = None,
        padding: PaddingLike = 0,
        ceil_mode: bool = False,
        exclusive: bool = True,
        divisor_override: float | None = None,
        data_format: str = "NCDHW",
        name: str | None = None,
    ) -> None:
        super().__init__(name)
        self.ksize, self.stride = kernel_size, stride
        self.padding, self.ceil_mode = padding, ceil_mode
        self.exclusive, self.divisor = exclusive, divisor_override
        self.data_format = data_format

    @input_alias
    def forward(self, x: Tensor) -> Tensor:
        return F.avg_pool3d(
            x,
            self.ksize,
            self.stride,
            self.padding,
            self.ceil_mode,
            self.exclusive,
            self.divisor,
            self.data_format,
        )


class AdaptiveAvgPool3D(Configured):
    """`paddle.nn.functional.adaptive_avg_pool3d` as a layer."""

    _shown = ("output_size",)

    def __init__(
        self, output_size: ShapeLike, data_format: str = "NCDHW", name: str | None = None
    ) -> None:
        super().__init__(name)
        self._output_size, self._data_format = output_size, data_format

    @input_alias
    def forward(self, x: Tensor) -> Tensor:
        return F.adaptive_avg_pool3d(x, self._output_size, self._data_format)


class AdaptiveMaxPool3D(_AdaptiveMaxPool):
    """`paddle.nn.functional.adaptive_max_pool3d` as a layer."""

    @input_alias
    def forward(self, x: Tensor) -> Any:
        return F.adaptive_max_pool3d(x, self._output_size, self._return_mask)


class MaxUnPool3D(Configured):
    """`paddle.nn.functional.max_unpool3d` as a layer."""

    _shown = ("output_size",)

    def __init__(
        self,
        kernel_size: ShapeLike,
        stride: ShapeLike = None,
        padding: PaddingLike = 0,
        data_format: str = "NCDHW",
        output_size: ShapeLike = None,
        name: str | None = None,
    ) -> None:
        super().__init__(name)
        self.ksize, self.stride = kernel_size, stride
        self.padding, self.data_format = padding, data_format
        self.output_size = output_size

    @input_alias
    def forward(self, x: Tensor, indices: Tensor) -> Tensor:
        return F.max_unpool3d(
            x, indices, self.ksize, self.stride, self.padding, self.data_format, self.output_size
        )


class LPPool1D(Configured):
    """`paddle.nn.functional.lp_pool1d` as a layer."""

    _shown = ("norm_type", "kernel_size", "stride", "padding")

    def __init__(
        self,
        norm_type: float,
        kernel_size: ShapeLike,
        stride: ShapeLike = None,
        padding: PaddingLike = 0,
        ceil_mode: bool = False,
        data_format: str = "NCL",
        name: str | None = None,
    ) -> None:
        super().__init__(name)
        if isinstance(padding, bool):  # PyTorch has ceil_mode here.
            padding, ceil_mode = 0, padding
        self.norm_type, self.kernel_size = norm_type, kernel_size
        self.stride, self.padding = stride, padding
        self.ceil_mode, self.data_format = ceil_mode, data_format

    @input_alias
    def forward(self, x: Tensor) -> Tensor:
        return F.lp_pool1d(
            x,
            self.norm_type,
            self.kernel_size,
            self.stride,
            self.padding,
            self.ceil_mode,
            self.data_format,
        )


class LPPool2D(Configured):
    """`paddle.nn.functional.lp_pool2d` as a layer."""

    _shown = ("norm_type", "kernel_size", "stride", "padding")

    def __init__(
        self,
        norm_type: float,
        kernel_size: ShapeLike,
        stride: ShapeLike = None,
        padding: PaddingLike = 0,
        ceil_mode: bool = False,
        data_format: str = "NCHW",
        name: str | None = None,
    ) -> None:
        super().__init__(name)
        if isinstance(padding, bool):  # PyTorch has ceil_mode here.
            padding, ceil_mode = 0, padding
        self.norm_type, self.kernel_size = norm_type, kernel_size
        self.stride, self.padding = stride, padding
        self.ceil_mode, self.data_format = ceil_mode, data_format

    @input_alias
    def forward(self, x: Tensor) -> Tensor:
        return F.lp_pool2d(
            x,
            self.norm_type,
            self.kernel_size,
            self.stride,
            self.padding,
            self.ceil_mode,
            self.data_format,
        )


class _FractionalMaxPool(Configured):
    _shown = ("output_size", "return_mask")

    def __init__(
        self,
        output_size: ShapeLike,
        kernel_size: ShapeLike = None,
        random_u: float | None = None,
        return_mask: bool = False,
        name: str | None = None,
    ) -> None:
        super().__init__(name)
        self._output_size, self._kernel_size = output_size, kernel_size
        self._random_u, self._return_mask = random_u, return_mask


class FractionalMaxPool2D(_FractionalMaxPool):
    """`paddle.nn.functional.fractional_max_pool2d` as a layer."""

    @input_alias
    def forward(self, x: Tensor) -> Any:
        return F.fractional_max_pool2d(
            x, self._output_size, self._kernel_size, self._random_u, self._return_mask
        )


class FractionalMaxPool3D(_FractionalMaxPool):
    """`paddle.nn.functional.fractional_max_pool3d` as a layer."""

    @input_alias
    def forward(self, x: Tensor) -> Any:
        return F.fractional_max_pool3d(
            x, self._output_size, self._kernel_size, self._random_u, self._return_mask
        )


AdaptiveAvgPool1d = AdaptiveAvgPool1D
AdaptiveAvgPool2d = AdaptiveAvgPool2D
AdaptiveAvgPool3d = AdaptiveAvgPool3D
AdaptiveMaxPool1d = AdaptiveMaxPool1D
AdaptiveMaxPool2d = AdaptiveMaxPool2D
AdaptiveMaxPool3d = AdaptiveMaxPool3D
LPPool1d = LPPool1D
LPPool2d = LPPool2D
MaxUnpool1d = MaxUnPool1D
MaxUnpool2d = MaxUnPool2D
MaxUnpool3d = MaxUnPool3D
