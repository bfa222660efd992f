"""MobileNet v3."""

from __future__ import annotations

import functools
from typing import Any

from paddle import nn
from paddle.tensor.tensor import Tensor
from paddle.vision._blocks import ConvNormActivation, MakesLayer
from paddle.vision.models._pretrained import HAPI, built
from paddle.vision.models._sizes import multiple_of_eight

model_urls = {
    "mobilenet_v3_small_x1.0": (
        f"{HAPI}/mobilenet_v3_small_x1.0.pdparams",
        "34fe0e7c1f8b00b2b056ad6788d0590c",
    ),
    "mobilenet_v3_large_x1.0": (
        f"{HAPI}/mobilenet_v3_large_x1.0.pdparams",
        "118db5792b4e183b925d8e8e334db3df",
    ),
}

#: A block's kernel, inner and last channels, whether it has a gate, its activation and its stride.
_Block = tuple[int, int, int, bool, MakesLayer, int]
_SMALL: list[_Block] = [
    (3, 16, 16, True, nn.ReLU, 2),
    (3, 72, 24, False, nn.ReLU, 2),
    (3, 88, 24, False, nn.ReLU, 1),
    (5, 96, 40, True, nn.Hardswish, 2),
    *[(5, 240, 40, True, nn.Hardswish, 1)] * 2,
    (5, 120, 48, True, nn.Hardswish, 1),
    (5, 144, 48, True, nn.Hardswish, 1),
    (5, 288, 96, True, nn.Hardswish, 2),
    *[(5, 576, 96, True, nn.Hardswish, 1)] * 2,
]
_LARGE: list[_Block] = [
    (3, 16, 16, False, nn.ReLU, 1),
    (3, 64, 24, False, nn.ReLU, 2),
    (3, 72, 24, False, nn.ReLU, 1),
    (5, 72, 40, True, nn.ReLU, 2),
    *[(5, 120, 40, True, nn.ReLU, 1)] * 2,
    (3, 240, 80, False, nn.Hardswish, 2),
    (3, 200, 80, False, nn.Hardswish, 1),
    *[(3, 184, 80, False, nn.Hardswish, 1)] * 2,
    (3, 480, 112, True, nn.Hardswish, 1),
    (3, 672, 112, True, nn.Hardswish, 1),
    (5, 672, 160, True, nn.Hardswish, 2),
    *[(5, 960, 160, True, nn.Hardswish, 1)] * 2,
]

_convolution = functools.partial(
    ConvNormActivation, norm_layer=functools.partial(nn.BatchNorm2D, epsilon=0.001, momentum=0.99)
)


class _Gate(nn.Layer):
    """Squeeze and excitation."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        narrow = multiple_of_eight(channels // 4)
        self.avgpool = nn.AdaptiveAvgPool2D(1)
        self.fc1, self.fc2 = nn.Conv2D(channels, narrow, 1), nn.Conv2D(narrow, channels, 1)
        self.activation, self.scale_activation = nn.ReLU(), nn.Hardsigmoid()

    def forward(self, x: Tensor) -> Tensor:
        return x * self.scale_activation(self.fc2(self.activation(self.fc1(self.avgpool(x)))))


class _InvertedResidual(nn.Layer):
    def __init__(self, entering: int, block: _Block, scale: float) -> None:
        super().__init__()
        kernel, wide, leaving, has_gate, activation, stride = block
        wide, leaving = multiple_of_eight(wide * scale), multiple_of_eight(leaving * scale)
        self.use_res_connect = stride == 1 and entering == leaving
        if wide != entering:
            self.expand_conv = _convolution(entering, wide, 1, activation_layer=activation)
        self.bottleneck_conv = _convolution(
            wide, wide, kernel, stride, groups=wide, activation_layer=activation
        )
        if has_gate:
            self.mid_se = _Gate(wide)
        self.linear_conv = _convolution(wide, leaving, 1, activation_layer=None)

    def forward(self, x: Tensor) -> Tensor:
        branch = x
        for layer in self.children():
            branch = layer(branch)
        return x + branch if self.use_res_connect else branch


class _MobileNetV3(nn.Layer):
    def __init__(
        self, blocks: list[_Block], hidden: int, scale: float, num_classes: int, with_pool: bool
    ) -> None:
        super().__init__()
        self.scale, self.num_classes, self.with_pool = scale, num_classes, with_pool
        channels = multiple_of_eight(16 * scale)
        self.conv = _convolution(3, channels, 3, 2, activation_layer=nn.Hardswish)
        self.blocks = nn.Sequential()
        for block in blocks:
            self.blocks.append(_InvertedResidual(channels, block, scale))
            channels = multiple_of_eight(block[2] * scale)
        self.lastconv_out_channels = 6 * channels
        self.last_channel = multiple_of_eight(hidden * scale)
        self.lastconv = _convolution(channels, 6 * channels, 1, activation_layer=nn.Hardswish)
        if with_pool:
            self.avgpool = nn.AdaptiveAvgPool2D(1)
        if num_classes > 0:
            self.classifier = nn.Sequential(
                *(nn.Linear(6 * channels, self.last_channel), nn.Hardswish(), nn.Dropout(0.2)),
                nn.Linear(self.last_channel, num_classes),
            )

    def forward(self, x: Tensor) -> Tensor:
        x = self.lastconv(self.blocks(self.conv(x)))
        if self.with_pool:
            x = self.avgpool(x)
        return self.classifier(x.flatten(1)) if self.num_classes > 0 else x


class MobileNetV3Small(_MobileNetV3):
    """Eleven blocks, with `scale` times the usual channels.

    Without `with_pool` it has no last pooling, and with `num_classes` of 0 or less no classifier.
    """

    def __init__(self, scale: float = 1.0, num_classes: int = 1000, with_pool: bool = True) -> None:
        super().__init__(_SMALL, 1024, scale, num_classes, with_pool)


class MobileNetV3Large(_MobileNetV3):
    """Fifteen blocks, with the options of `MobileNetV3Small`."""

    def __init__(self, scale: float = 1.0, num_classes: int = 1000, with_pool: bool = True) -> None:
        super().__init__(_LARGE, 1280, scale, num_classes, with_pool)


def mobilenet_v3_small(
    pretrained: bool = False, scale: float = 1.0, **kwargs: Any
) -> MobileNetV3Small:
    """`MobileNetV3Small`, with weights from ImageNet if `pretrained`."""
    name = f"mobilenet_v3_small_x{float(scale)}"
    return built(lambda: MobileNetV3Small(scale, **kwargs), pretrained, name, model_urls)


def mobilenet_v3_large(
    pretrained: bool = False, scale: float = 1.0, **kwargs: Any
) -> MobileNetV3Large:
    """`MobileNetV3Large`, with weights from ImageNet if `pretrained`."""
    name = f"mobilenet_v3_large_x{float(scale)}"
    return built(lambda: MobileNetV3Large(scale, **kwargs), pretrained, name, model_urls)
