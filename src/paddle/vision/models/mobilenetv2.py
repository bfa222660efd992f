"""MobileNet v2."""

from __future__ import annotations

import functools
from typing import Any

from paddle import nn
from paddle.tensor.tensor import Tensor
from paddle.vision._blocks import ConvNormActivation, MakesLayer
from paddle.vision.models._pretrained import HAPI, built
from paddle.vision.models._sizes import multiple_of_eight

model_urls = {
    "mobilenetv2_1.0": (f"{HAPI}/mobilenet_v2_x1.0.pdparams", "0340af0a901346c8d46f4529882fb63d"),
}

#: The expansion, the channels, the number of blocks and the first stride of each stage.
_STAGES = (
    *((1, 16, 1, 1), (6, 24, 2, 2), (6, 32, 3, 2), (6, 64, 4, 2)),
    *((6, 96, 3, 1), (6, 160, 3, 2), (6, 320, 1, 1)),
)


class InvertedResidual(nn.Layer):
    """Widens by `expand_ratio`, filters each channel, and narrows again."""

    def __init__(
        self,
        inp: int,
        oup: int,
        stride: int,
        expand_ratio: float,
        norm_layer: MakesLayer = nn.BatchNorm2D,
    ) -> None:
        super().__init__()
        self.stride, self.use_res_connect = stride, stride == 1 and inp == oup
        wide = round(inp * expand_ratio)
        block = functools.partial(
            ConvNormActivation, norm_layer=norm_layer, activation_layer=nn.ReLU6
        )
        self.conv = nn.Sequential(
            *([] if expand_ratio == 1 else [block(inp, wide, 1)]),
            block(wide, wide, stride=stride, groups=wide),
            nn.Conv2D(wide, oup, 1, bias_attr=False),
            norm_layer(oup),
        )

    def forward(self, x: Tensor) -> Tensor:
        return x + self.conv(x) if self.use_res_connect else self.conv(x)


class MobileNetV2(nn.Layer):
    """Inverted residual blocks, with `scale` times the usual channels.

    Without `with_pool` it has no last pooling, and with `num_classes` of 0 or less no classifier.
    """

    def __init__(self, scale: float = 1.0, num_classes: int = 1000, with_pool: bool = True) -> None:
        super().__init__()
        self.num_classes, self.with_pool = num_classes, with_pool
        self.last_channel = multiple_of_eight(1280 * max(1, scale))
        channels = multiple_of_eight(32 * scale)
        layers: list[nn.Layer] = [ConvNormActivation(3, channels, 3, 2, activation_layer=nn.ReLU6)]
        for expansion, width, count, first_stride in _STAGES:
            for stride in [first_stride] + [1] * (count - 1):
                entering, channels = channels, multiple_of_eight(width * scale)
                layers.append(InvertedResidual(entering, channels, stride, expansion))
        last = ConvNormActivation(channels, self.last_channel, 1, activation_layer=nn.ReLU6)
        self.features = nn.Sequential(*layers, last)
        if with_pool:
            self.pool2d_avg = nn.AdaptiveAvgPool2D(1)
        if num_classes > 0:
            self.classifier = nn.Sequential(
                nn.Dropout(0.2), nn.Linear(self.last_channel, num_classes)
            )

    def forward(self, x: Tensor) -> Tensor:
        x = self.pool2d_avg(self.features(x)) if self.with_pool else self.features(x)
        return self.classifier(x.flatten(1)) if self.num_classes > 0 else x


def mobilenet_v2(pretrained: bool = False, scale: float = 1.0, **kwargs: Any) -> MobileNetV2:
    """`MobileNetV2`, with weights from ImageNet if `pretrained`."""
    name = f"mobilenetv2_{float(scale)}"
    return built(lambda: MobileNetV2(scale, **kwargs), pretrained, name, model_urls)
