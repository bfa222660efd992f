"""VGG."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from paddle import nn
from paddle.tensor.tensor import Tensor
from paddle.vision.models._pretrained import HAPI, built

model_urls = {
    "vgg16": (f"{HAPI}/vgg16.pdparams", "89bbffc0f87d260be9b8cdc169c991c4"),
    "vgg19": (f"{HAPI}/vgg19.pdparams", "23b18bb13d8894f60f54e642be79a0dd"),
}

#: The channels of each stage's convolutions, and how many it has at each depth.
_WIDTHS = (64, 128, 256, 512, 512)
_COUNTS = {11: (1, 1, 2, 2, 2), 13: (2, 2, 2, 2, 2), 16: (2, 2, 3, 3, 3), 19: (2, 2, 4, 4, 4)}


class VGG(nn.Layer):
    """`features`, pooling to 7 by 7 and, if `num_classes` is positive, three linear layers."""

    def __init__(self, features: nn.Layer, num_classes: int = 1000, with_pool: bool = True) -> None:
        super().__init__()
        self.features, self.num_classes, self.with_pool = features, num_classes, with_pool
        if with_pool:
            self.avgpool = nn.AdaptiveAvgPool2D((7, 7))
        if num_classes > 0:
            self.classifier = nn.Sequential(
                *(nn.Linear(512 * 7 * 7, 4096), nn.ReLU(), nn.Dropout()),
                *(nn.Linear(4096, 4096), nn.ReLU(), nn.Dropout()),
                nn.Linear(4096, num_classes),
            )

    def forward(self, x: Tensor) -> Tensor:
        x = self.avgpool(self.features(x)) if self.with_pool else self.features(x)
        return self.classifier(x.flatten(1)) if self.num_classes > 0 else x


def make_layers(cfg: Sequence[int | str], batch_norm: bool = False) -> nn.Sequential:
    """The features of a `VGG`: a convolution for each number of channels, and a pool for "M"."""
    layers: list[nn.Layer] = []
    entering = 3
    for step in cfg:
        if isinstance(step, str):
            layers.append(nn.MaxPool2D(2, 2))
            continue
        layers.append(nn.Conv2D(entering, step, 3, padding=1))
        layers += [nn.BatchNorm2D(step), nn.ReLU()] if batch_norm else [nn.ReLU()]
        entering = step
    return nn.Sequential(*layers)


def _vgg(depth: int, batch_norm: bool, pretrained: bool, options: dict[str, Any]) -> VGG:
    steps: list[int | str] = []
    for width, count in zip(_WIDTHS, _COUNTS[depth], strict=True):
        steps += [*[width] * count, "M"]
    name = f"vgg{depth} with batch_norm" if batch_norm else f"vgg{depth}"
    return built(
        lambda: VGG(make_layers(steps, batch_norm), **options), pretrained, name, model_urls
    )


def vgg11(pretrained: bool = False, batch_norm: bool = False, **kwargs: Any) -> VGG:
    """VGG with 11 layers."""
    return _vgg(11, batch_norm, pretrained, kwargs)


def vgg13(pretrained: bool = False, batch_norm: bool = False, **kwargs: Any) -> VGG:
    """VGG with 13 layers."""
    return _vgg(13, batch_norm, pretrained, kwargs)


def vgg16(pretrained: bool = False, batch_norm: bool = False, **kwargs: Any) -> VGG:
    """VGG with 16 layers."""
    return _vgg(16, batch_norm, pretrained, kwargs)


def vgg19(pretrained: bool = False, batch_norm: bool = False, **kwargs: Any) -> VGG:
    """VGG with 19 layers."""
    return _vgg(19, batch_norm, pretrained, kwargs)
