"""SqueezeNet."""

from __future__ import annotations

from typing import Any

from paddle import nn, tensor as T
from paddle.nn import functional as F
from paddle.tensor.tensor import Tensor
from paddle.vision.models._pretrained import IMAGENET, built

model_urls = {
    "squeezenet1_0": (
        f"{IMAGENET}/SqueezeNet1_0_pretrained.pdparams",
        "30b95af60a2178f03cf9b66cd77e1db1",
    ),
    "squeezenet1_1": (
        f"{IMAGENET}/SqueezeNet1_1_pretrained.pdparams",
        "a11250d3a1f91d7131fd095ebbf09eee",
    ),
}

#: By version: the channels, kernel, stride and padding of the stem, and the fires before a pool.
_VERSIONS = {"1.0": ((96, 7, 2, 0), (3, 7)), "1.1": ((64, 3, 2, 1), (2, 4))}
#: The inner channels of each fire. It gives eight times as many.
_FIRES = (16, 16, 32, 32, 48, 48, 64, 64)


def _activated(entering: int, leaving: int, kernel: int) -> nn.Sequential:
    convolution = nn.Conv2D(entering, leaving, kernel, padding=kernel // 2)
    return nn.Sequential(("_conv", convolution), ("_relu", nn.ReLU()))


class _Fire(nn.Layer):
    def __init__(self, entering: int, narrow: int) -> None:
        super().__init__()
        self._conv = _activated(entering, narrow, 1)
        self._conv_path1 = _activated(narrow, 4 * narrow, 1)
        self._conv_path2 = _activated(narrow, 4 * narrow, 3)

    def forward(self, x: Tensor) -> Tensor:
        x = self._conv(x)
        return T.concat([self._conv_path1(x), self._conv_path2(x)], 1)


class SqueezeNet(nn.Layer):
    """Eight fire modules, as `version` "1.0" or "1.1" has them.

    Without `with_pool` it has no last pooling, and with `num_classes` of 0 or less no classifier.
    """

    def __init__(self, version: str, num_classes: int = 1000, with_pool: bool = True) -> None:
        super().__init__()
        if version not in _VERSIONS:
            raise AssertionError(f"version must be one of {list(_VERSIONS)}, but is {version!r}.")
        self.version, self.num_classes, self.with_pool = version, num_classes, with_pool
        stem, self._pooled_after = _VERSIONS[version]
        self._conv, self._pool, channels = nn.Conv2D(3, *stem), nn.MaxPool2D(3, 2), stem[0]
        for at, narrow in enumerate(_FIRES, 1):
            self.add_sublayer(f"_conv{at}", _Fire(channels, narrow))
            channels = 8 * narrow
        if num_classes > 0:
            self._drop = nn.Dropout(mode="downscale_in_infer")
            self._conv9 = nn.Conv2D(channels, num_classes, 1)
        if with_pool:
            self._avg_pool = nn.AdaptiveAvgPool2D(1)

    def forward(self, inputs: Tensor) -> Tensor:
        x = self._pool(F.relu(self._conv(inputs)))
        for at in range(1, len(_FIRES) + 1):
            x = getattr(self, f"_conv{at}")(x)
            if at in self._pooled_after:
                x = self._pool(x)
        if self.num_classes > 0:
            x = self._conv9(self._drop(x))
        return self._avg_pool(F.relu(x)).flatten(1) if self.with_pool else x


def squeezenet1_0(pretrained: bool = False, **kwargs: Any) -> SqueezeNet:
    """SqueezeNet 1.0."""
    return built(lambda: SqueezeNet("1.0", **kwargs), pretrained, "squeezenet1_0", model_urls)


def squeezenet1_1(pretrained: bool = False, **kwargs: Any) -> SqueezeNet:
    """SqueezeNet 1.1."""
    return built(lambda: SqueezeNet("1.1", **kwargs), pretrained, "squeezenet1_1", model_urls)
