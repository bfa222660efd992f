"""AlexNet, for images of 224 by 224."""

from __future__ import annotations

from typing import Any

from paddle import nn
from paddle.nn import functional as F
from paddle.tensor.tensor import Tensor
from paddle.vision.models._pretrained import IMAGENET, built
from paddle.vision.models._sizes import uniform

model_urls = {
    "alexnet": (f"{IMAGENET}/AlexNet_pretrained.pdparams", "7f0f9f737132e02732d75a1459d98a43"),
}


def _convolution(entering: int, leaving: int, kernel: int, stride: int, padding: int) -> nn.Conv2D:
    fan_in = entering * kernel**2
    attributes: dict[str, Any] = {"weight_attr": uniform(fan_in), "bias_attr": uniform(fan_in)}
    return nn.Conv2D(entering, leaving, kernel, stride, padding, **attributes)


def _linear(entering: int, leaving: int) -> nn.Linear:
    return nn.Linear(entering, leaving, uniform(9216), uniform(9216))


class _Pooled(nn.Layer):
    def __init__(self, convolution: nn.Conv2D) -> None:
        super().__init__()
        self.relu, self._conv, self._pool = nn.ReLU(), convolution, nn.MaxPool2D(3, 2)

    def forward(self, x: Tensor) -> Tensor:
        return self._pool(self.relu(self._conv(x)))


class AlexNet(nn.Layer):
    """Five convolutions and, if `num_classes` is positive, three linear layers."""

    def __init__(self, num_classes: int = 1000) -> None:
        super().__init__()
        self.num_classes = num_classes
        self._conv1 = _Pooled(_convolution(3, 64, 11, 4, 2))
        self._conv2 = _Pooled(_convolution(64, 192, 5, 1, 2))
        self._conv3 = _convolution(192, 384, 3, 1, 1)
        self._conv4 = _convolution(384, 256, 3, 1, 1)
        self._conv5 = _Pooled(_convolution(256, 256, 3, 1, 1))
        if num_classes > 0:
            self._drop1, self._fc6 = nn.Dropout(mode="downscale_in_infer"), _linear(9216, 4096)
            self._drop2, self._fc7 = nn.Dropout(mode="downscale_in_infer"), _linear(4096, 4096)
            self._fc8 = _linear(4096, num_classes)

    def forward(self, inputs: Tensor) -> Tensor:
        x = F.relu(self._conv3(self._conv2(self._conv1(inputs))))
        x = self._conv5(F.relu(self._conv4(x)))
        if self.num_classes <= 0:
            return x
        x = F.relu(self._fc6(self._drop1(x.flatten(1))))
        return self._fc8(F.relu(self._fc7(self._drop2(x))))


def alexnet(pretrained: bool = False, **kwargs: Any) -> AlexNet:
    """`AlexNet`, with weights from ImageNet if `pretrained`."""
    return built(lambda: AlexNet(**kwargs), pretrained, "alexnet", model_urls)
