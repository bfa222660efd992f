"""GoogLeNet, for images of 224 by 224."""

from __future__ import annotations

from typing import Any

from paddle import nn, tensor as T
from paddle.nn import functional as F
from paddle.tensor.tensor import Tensor
from paddle.vision.models._pretrained import IMAGENET, built
from paddle.vision.models._sizes import uniform

model_urls = {
    "googlenet": (f"{IMAGENET}/GoogLeNet_pretrained.pdparams", "80c06f038e905c53ab32c40eca6e26ae"),
}


def _convolution(entering: int, leaving: int, kernel: int, stride: int = 1) -> nn.Sequential:
    layer = nn.Conv2D(entering, leaving, kernel, stride, kernel // 2, bias_attr=False)
    return nn.Sequential(("_conv", layer))


class _Inception(nn.Layer):
    def __init__(
        self, entering: int, one: int, three: tuple[int, int], five: tuple[int, int], pooled: int
    ) -> None:
        super().__init__()
        self._conv1 = _convolution(entering, one, 1)
        self._conv3r, self._conv3 = _convolution(entering, three[0], 1), _convolution(*three, 3)
        self._conv5r, self._conv5 = _convolution(entering, five[0], 1), _convolution(*five, 5)
        self._pool, self._convprj = nn.MaxPool2D(3, 1, 1), _convolution(entering, pooled, 1)

    def forward(self, x: Tensor) -> Tensor:
        three, five = self._conv3(self._conv3r(x)), self._conv5(self._conv5r(x))
        return F.relu(T.concat([self._conv1(x), three, five, self._convprj(self._pool(x))], 1))


class GoogLeNet(nn.Layer):
    """The first Inception network. It gives three results: its own, and two from its middle.

    Without `with_pool` it has no last pooling, and with `num_classes` of 0 or less no classifiers.
    """

    def __init__(self, num_classes: int = 1000, with_pool: bool = True) -> None:
        super().__init__()
        self.num_classes, self.with_pool = num_classes, with_pool
        self._conv, self._pool = _convolution(3, 64, 7, 2), nn.MaxPool2D(3, 2)
        self._conv_1, self._conv_2 = _convolution(64, 64, 1), _convolution(64, 192, 3)
        self._ince3a = _Inception(192, 64, (96, 128), (16, 32), 32)
        self._ince3b = _Inception(256, 128, (128, 192), (32, 96), 64)
        self._ince4a = _Inception(480, 192, (96, 208), (16, 48), 64)
        self._ince4b = _Inception(512, 160, (112, 224), (24, 64), 64)
        self._ince4c = _Inception(512, 128, (128, 256), (24, 64), 64)
        self._ince4d = _Inception(512, 112, (144, 288), (32, 64), 64)
        self._ince4e = _Inception(528, 256, (160, 320), (32, 128), 128)
        self._ince5a = _Inception(832, 256, (160, 320), (32, 128), 128)
        self._ince5b = _Inception(832, 384, (192, 384), (48, 128), 128)
        if with_pool:
            self._pool_5 = nn.AdaptiveAvgPool2D(1)
            self._pool_o1, self._pool_o2 = nn.AvgPool2D(5, 3), nn.AvgPool2D(5, 3)
        if num_classes > 0:
            self._drop = nn.Dropout(0.4, mode="downscale_in_infer")
            self._fc_out = nn.Linear(1024, num_classes, uniform(1024, 3))
            self._conv_o1 = _convolution(512, 128, 1)
            self._fc_o1 = nn.Linear(1152, 1024, uniform(2048, 3))
            self._drop_o1 = nn.Dropout(0.7, mode="downscale_in_infer")
            self._out1 = nn.Linear(1024, num_classes, uniform(1024, 3))
            self._conv_o2 = _convolution(528, 128, 1)
            self._fc_o2 = nn.Linear(1152, 1024, uniform(2048, 3))
            self._drop_o2 = nn.Dropout(0.7, mode="downscale_in_infer")
            self._out2 = nn.Linear(1024, num_classes, uniform(1024, 3))

    def forward(self, inputs: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        x = self._pool(self._conv_2(self._conv_1(self._pool(self._conv(inputs)))))
        early = self._ince4a(self._pool(self._ince3b(self._ince3a(x))))
        late = self._ince4d(self._ince4c(self._ince4b(early)))
        x = self._ince5b(self._ince5a(self._pool(self._ince4e(late))))
        if self.with_pool:
            x, early, late = self._pool_5(x), self._pool_o1(early), self._pool_o2(late)
        if self.num_classes > 0:
            x = self._fc_out(self._drop(x).flatten(1))
            early = self._out1(self._drop_o1(F.relu(self._fc_o1(self._conv_o1(early).flatten(1)))))
            # Paddle's weights were trained with no activation here.
            late = self._out2(self._drop_o2(self._fc_o2(self._conv_o2(late).flatten(1))))
        return x, early, late


def googlenet(pretrained: bool = False, **kwargs: Any) -> GoogLeNet:
    """`GoogLeNet`, with weights from ImageNet if `pretrained`."""
    return built(lambda: GoogLeNet(**kwargs), pretrained, "googlenet", model_urls)
