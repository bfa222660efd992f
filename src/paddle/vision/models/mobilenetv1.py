"""MobileNet v1."""

from __future__ import annotations

from typing import Any

from paddle import nn
from paddle.tensor.tensor import Tensor
from paddle.vision._blocks import ConvNormActivation
from paddle.vision.models._pretrained import HAPI, built

model_urls = {
    "mobilenetv1_1.0": (f"{HAPI}/mobilenetv1_1.0.pdparams", "3033ab1975b1670bef51545feb65fc45"),
}

#: The channels and the stride of each block.
_BLOCKS = {
    **{"conv2_1": (64, 1), "conv2_2": (128, 2), "conv3_1": (128, 1), "conv3_2": (256, 2)},
    **{"conv4_1": (256, 1), "conv4_2": (512, 2)},
    **{f"conv5_{at}": (512, 1) for at in range(1, 6)},
    **{"conv5_6": (1024, 2), "conv6": (1024, 1)},
}


class MobileNetV1(nn.Layer):
    """Depthwise separable convolutions, with `scale` times the usual channels.

    Without `with_pool` it has no last pooling, and with `num_classes` of 0 or less no classifier.
    """

    def __init__(self, scale: float = 1.0, num_classes: int = 1000, with_pool: bool = True) -> None:
        super().__init__()
        self.scale, self.num_classes, self.with_pool = scale, num_classes, with_pool
        channels = int(32 * scale)
        self.conv1 = ConvNormActivation(3, channels, stride=2)
        for name, (width, stride) in _BLOCKS.items():
            depthwise = ConvNormActivation(channels, channels, stride=stride, groups=channels)
            pointwise = ConvNormActivation(channels, int(width * scale), 1)
            block = nn.Sequential(("_depthwise_conv", depthwise), ("_pointwise_conv", pointwise))
            self.add_sublayer(name, block)
            channels = int(width * scale)
        if with_pool:
            self.pool2d_avg = nn.AdaptiveAvgPool2D(1)
        if num_classes > 0:
            self.fc = nn.Linear(channels, num_classes)

    def forward(self, x: Tensor) -> Tensor:
        x = self.conv1(x)
        for name in _BLOCKS:
            x = getattr(self, name)(x)
        if self.with_pool:
            x = self.pool2d_avg(x)
        return self.fc(x.flatten(1)) if self.num_classes > 0 else x


def mobilenet_v1(pretrained: bool = False, scale: float = 1.0, **kwargs: Any) -> MobileNetV1:
    """`MobileNetV1`, with weights from ImageNet if `pretrained`."""
    name = f"mobilenetv1_{float(scale)}"
    return built(lambda: MobileNetV1(scale, **kwargs), pretrained, name, model_urls)
