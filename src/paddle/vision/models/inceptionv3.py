"""Inception v3, for images of 299 by 299."""

from __future__ import annotations

from typing import Any

from paddle import nn, tensor as T
from paddle.tensor.tensor import Tensor
from paddle.vision._blocks import ConvNormActivation
from paddle.vision.models._pretrained import HAPI, built
from paddle.vision.models._sizes import uniform

model_urls = {
    "inception_v3": (f"{HAPI}/inception_v3.pdparams", "649a4547c3243e8b59c656f41fe330b8"),
}

_ROW, _COLUMN = (1, 7), (7, 1)


def _unpadded(entering: int, leaving: int, stride: int = 1) -> ConvNormActivation:
    return ConvNormActivation(entering, leaving, 3, stride, padding=0)


class _Stem(nn.Layer):
    def __init__(self) -> None:
        super().__init__()
        self.conv_1a_3x3, self.conv_2a_3x3 = _unpadded(3, 32, 2), _unpadded(32, 32)
        self.conv_2b_3x3, self.max_pool = ConvNormActivation(32, 64), nn.MaxPool2D(3, 2)
        self.conv_3b_1x1, self.conv_4a_3x3 = ConvNormActivation(64, 80, 1), _unpadded(80, 192)

    def forward(self, x: Tensor) -> Tensor:
        x = self.max_pool(self.conv_2b_3x3(self.conv_2a_3x3(self.conv_1a_3x3(x))))
        return self.max_pool(self.conv_4a_3x3(self.conv_3b_1x1(x)))


class _Branches(nn.Layer):
    """Chains of named layers over one input, whose results are joined.

    The last step of a chain may have several layers, which take the same tensor.
    """

    def __init__(self, *chains: list[dict[str, nn.Layer]]) -> None:
        super().__init__()
        self._chains = tuple(tuple(tuple(step) for step in chain) for chain in chains)
        for chain in chains:
            for step in chain:
                for name, layer in step.items():
                    self.add_sublayer(name, layer)

    def forward(self, x: Tensor) -> Tensor:
        results = []
        for *steps, last in self._chains:
            branch = x
            for (name,) in steps:
                branch = getattr(self, name)(branch)
            results += [getattr(self, name)(branch) for name in last]
        return T.concat(results, 1)


def _chain(name: str, entering: int, *steps: tuple[int, Any]) -> list[dict[str, nn.Layer]]:
    """A convolution for each (channels, kernel). The kernel None halves the image."""
    chain: list[dict[str, nn.Layer]] = []
    for at, (leaving, kernel) in enumerate(steps, 1):
        layer = (
            ConvNormActivation(entering, leaving, kernel)
            if kernel
            else _unpadded(entering, leaving, 2)
        )
        chain.append({f"{name}_{at}": layer})
        entering = leaving
    return chain


def _single(entering: int, leaving: int) -> list[dict[str, nn.Layer]]:
    return [{"branch1x1": ConvNormActivation(entering, leaving, 1)}]


def _averaged(entering: int, leaving: int) -> list[dict[str, nn.Layer]]:
    pool = nn.AvgPool2D(3, 1, 1, exclusive=False)
    return [{"branch_pool": pool}, {"branch_pool_conv": ConvNormActivation(entering, leaving, 1)}]


def _fork(name: str) -> dict[str, nn.Layer]:
    return {
        f"{name}a": ConvNormActivation(384, 384, (1, 3)),
        f"{name}b": ConvNormActivation(384, 384, (3, 1)),
    }


def _fine(entering: int, pooled: int) -> _Branches:
    return _Branches(
        _single(entering, 64),
        _chain("branch5x5", entering, (48, 1), (64, 5)),
        _chain("branch3x3dbl", entering, (64, 1), (96, 3), (96, 3)),
        _averaged(entering, pooled),
    )


def _first_halving() -> _Branches:
    return _Branches(
        [{"branch3x3": _unpadded(288, 384, 2)}],
        _chain("branch3x3dbl", 288, (64, 1), (96, 3), (96, None)),
        [{"branch_pool": nn.MaxPool2D(3, 2)}],
    )


def _medium(width: int) -> _Branches:
    twice = (width, _COLUMN), (width, _ROW), (width, _COLUMN), (192, _ROW)
    return _Branches(
        _single(768, 192),
        _chain("branch7x7", 768, (width, 1), (width, _ROW), (192, _COLUMN)),
        _chain("branch7x7dbl", 768, (width, 1), *twice),
        _averaged(768, 192),
    )


def _second_halving() -> _Branches:
    return _Branches(
        _chain("branch3x3", 768, (192, 1), (320, None)),
        _chain("branch7x7x3", 768, (192, 1), (192, _ROW), (192, _COLUMN), (192, None)),
        [{"branch_pool": nn.MaxPool2D(3, 2)}],
    )


def _coarse(entering: int) -> _Branches:
    return _Branches(
        _single(entering, 320),
        [*_chain("branch3x3", entering, (384, 1)), _fork("branch3x3_2")],
        [*_chain("branch3x3dbl", entering, (448, 1), (384, 3)), _fork("branch3x3dbl_3")],
        _averaged(entering, 192),
    )


class InceptionV3(nn.Layer):
    """Inception with factored convolutions.

    Without `with_pool` it has no last pooling, and with `num_classes` of 0 or less no classifier.
    """

    def __init__(self, num_classes: int = 1000, with_pool: bool = True) -> None:
        super().__init__()
        self.num_classes, self.with_pool = num_classes, with_pool
        self.inception_stem = _Stem()
        self.inception_block_list = nn.LayerList(
            [
                *(_fine(192, 32), _fine(256, 64), _fine(288, 64), _first_halving()),
                *map(_medium, (128, 160, 160, 192)),
                *(_second_halving(), _coarse(1280), _coarse(2048)),
            ]
        )
        if with_pool:
            self.avg_pool = nn.AdaptiveAvgPool2D(1)
        if num_classes > 0:
            self.dropout = nn.Dropout(0.2, mode="downscale_in_infer")
            self.fc = nn.Linear(2048, num_classes, uniform(2048))

    def forward(self, x: Tensor) -> Tensor:
        x = self.inception_stem(x)
        for block in self.inception_block_list:
            x = block(x)
        if self.with_pool:
            x = self.avg_pool(x)
        return self.fc(self.dropout(x.flatten(1))) if self.num_classes > 0 else x


def inception_v3(pretrained: bool = False, **kwargs: Any) -> InceptionV3:
    """`InceptionV3`, with weights from ImageNet if `pretrained`."""
    return built(lambda: InceptionV3(**kwargs), pretrained, "inception_v3", model_urls)
