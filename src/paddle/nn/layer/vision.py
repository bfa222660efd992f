"""Layers that move the pixels of images, or resize them."""

from __future__ import annotations

from typing import Any

from paddle._core.aliases import aliased, input_alias, only_in_compat
from paddle._ops.arguments import ShapeLike
from paddle.nn import functional as F
from paddle.nn.functional.vision import WINDOW_ALIASES
from paddle.nn.layer._configured import Configured
from paddle.tensor.tensor import Tensor

__all__ = [
    "ChannelShuffle",
    "Fold",
    "PixelShuffle",
    "PixelUnshuffle",
    "Unfold",
    "Upsample",
    "UpsamplingBilinear2D",
    "UpsamplingBilinear2d",
    "UpsamplingNearest2D",
    "UpsamplingNearest2d",
]


class PixelShuffle(Configured):
    """`paddle.nn.functional.pixel_shuffle` as a layer."""

    _shown = ("upscale_factor",)

    def __init__(
        self, upscale_factor: int, data_format: str = "NCHW", name: str | None = None
    ) -> None:
        super().__init__(name)
        self._upscale_factor, self._data_format = upscale_factor, data_format

    @input_alias
    def forward(self, x: Tensor) -> Tensor:
        return F.pixel_shuffle(x, self._upscale_factor, self._data_format)


class PixelUnshuffle(Configured):
    """`paddle.nn.functional.pixel_unshuffle` as a layer."""

    _shown = ("downscale_factor",)

    def __init__(
        self, downscale_factor: int, data_format: str = "NCHW", name: str | None = None
    ) -> None:
        super().__init__(name)
        self._downscale_factor, self._data_format = downscale_factor, data_format

    @input_alias
    def forward(self, x: Tensor) -> Tensor:
        return F.pixel_unshuffle(x, self._downscale_factor, self._data_format)


class ChannelShuffle(Configured):
    """`paddle.nn.functional.channel_shuffle` as a layer."""

    _shown = ("groups",)

    def __init__(self, groups: int, data_format: str = "NCHW", name: str | None = None) -> None:
        super().__init__(name)
        self._groups, self._data_format = groups, data_format

    @input_alias
    def forward(self, x: Tensor) -> Tensor:
        return F.channel_shuffle(x, self._groups, self._data_format)


class Unfold(Configured):
    """`paddle.nn.functional.unfold` as a layer."""

    @only_in_compat(*WINDOW_ALIASES)
    def __init__(
        self,
        kernel_sizes: ShapeLike,
        dilations: ShapeLike = 1,
        paddings: ShapeLike = 0,
        strides: ShapeLike = 1,
        name: str | None = None,
    ) -> None:
        super().__init__(name)
        self.kernel_sizes, self.dilations = kernel_sizes, dilations
        self.paddings, self.strides = paddings, strides

    def forward(self, input: Tensor) -> Tensor:
        return F.unfold(input, self.kernel_sizes, self.strides, self.paddings, self.dilations)


class Fold(Configured):
    """`paddle.nn.functional.fold` as a layer."""

    @aliased(output_size="output_sizes", **WINDOW_ALIASES)
    def __init__(
        self,
        output_sizes: ShapeLike,
        kernel_sizes: ShapeLike,
        dilations: ShapeLike = 1,
        paddings: ShapeLike = 0,
        strides: ShapeLike = 1,
        name: str | None = None,
    ) -> None:
        super().__init__(name)
        self.output_sizes, self.kernel_sizes = output_sizes, kernel_sizes
        self.dilations, self.paddings = dilations, paddings
        self.strides = strides

    def forward(self, input: Tensor) -> Tensor:
        return F.fold(
            input, self.output_sizes, self.kernel_sizes, self.strides, self.paddings, self.dilations
        )


class Upsample(Configured):
    """`paddle.nn.functional.interpolate` as a layer."""

    def __init__(
        self,
        size: ShapeLike = None,
        scale_factor: Any = None,
        mode: str = "nearest",
        align_corners: bool = False,
        align_mode: int = 0,
        data_format: str | None = None,
        recompute_scale_factor: bool | None = None,
        name: str | None = None,
    ) -> None:
        super().__init__(name)
        self.size, self.scale_factor = size, scale_factor
        self.mode, self.align_corners = mode, align_corners
        self.align_mode, self.data_format = align_mode, data_format
        self.recompute_scale_factor = recompute_scale_factor

    @input_alias
    def forward(self, x: Tensor) -> Tensor:
        return F.interpolate(
            x,
            self.size,
            self.scale_factor,
            self.mode,
            self.align_corners,
            self.align_mode,
            self.data_format,
            self.recompute_scale_factor,
        )


class _Upsampling2D(Configured):
    def __init__(
        self,
        size: ShapeLike = None,
        scale_factor: Any = None,
        data_format: str = "NCHW",
        name: str | None = None,
    ) -> None:
        super().__init__(name)
        self.size, self.scale_factor, self.data_format = size, scale_factor, data_format


class UpsamplingNearest2D(_Upsampling2D):
    """`Upsample` of images by their nearest pixels."""

    @input_alias
    def forward(self, x: Tensor) -> Tensor:
        return F.interpolate(x, self.size, self.scale_factor, data_format=self.data_format)


class UpsamplingBilinear2D(_Upsampling2D):
    """Bilinear `Upsample` of images, with their corners lined up."""

    @input_alias
    def forward(self, x: Tensor) -> Tensor:
        return F.interpolate(x, self.size, self.scale_factor, "bilinear", True, 0, self.data_format)


UpsamplingNearest2d = UpsamplingNearest2D
UpsamplingBilinear2d = UpsamplingBilinear2D
