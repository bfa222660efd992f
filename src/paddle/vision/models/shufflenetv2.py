"""ShuffleNet v2."""

from __future__ import annotations

import functools
from typing import Any

from paddle import nn, tensor as T
from paddle.tensor.tensor import Tensor
from paddle.vision._blocks import ConvNormActivation, MakesLayer
from paddle.vision.models._pretrained import HAPI, built

model_urls = {
    "shufflenet_v2_x0_25": (
        f"{HAPI}/shufflenet_v2_x0_25.pdparams",
        "1e509b4c140eeb096bb16e214796d03b",
    ),
    "shufflenet_v2_x0_33": (
        f"{HAPI}/shufflenet_v2_x0_33.pdparams",
        "3d7b3ab0eaa5c0927ff1026d31b729bd",
    ),
    "shufflenet_v2_x0_5": (
        f"{HAPI}/shufflenet_v2_x0_5.pdparams",
        "5e5cee182a7793c4e4c73949b1a71bd4",
    ),
    "shufflenet_v2_x1_0": (
        f"{HAPI}/shufflenet_v2_x1_0.pdparams",
        "122d42478b9e81eb49f8a9ede327b1a4",
    ),
    "shufflenet_v2_x1_5": (
        f"{HAPI}/shufflenet_v2_x1_5.pdparams",
        "faced5827380d73531d0ee027c67826d",
    ),
    "shufflenet_v2_x2_0": (
        f"{HAPI}/shufflenet_v2_x2_0.pdparams",
        "cd3dddcd8305e7bcd8ad14d1c69a5784",
    ),
    "shufflenet_v2_swish": (
        f"{HAPI}/shufflenet_v2_swish.pdparams",
        "adde0aa3b023e5b0c94a68be1c394b84",
    ),
}

#: By scale: the channels of the three stages, and of the last convolution.
_WIDTHS = {
    0.25: (24, 48, 96, 512),
    0.33: (32, 64, 128, 512),
    0.5: (48, 96, 192, 1024),
    1.0: (116, 232, 464, 1024),
    1.5: (176, 352, 704, 1024),
    2.0: (224, 488, 976, 2048),
}
_ACTIVATIONS: dict[str | None, MakesLayer | None] = {"relu": nn.ReLU, "swish": nn.Swish, None: None}


def _depthwise(channels: int, stride: int) -> ConvNormActivation:
    return ConvNormActivation(channels, channels, 3, stride, groups=channels, activation_layer=None)


def _interleaved(first: Tensor, second: Tensor) -> Tensor:
    return T.stack([first, second], 2).flatten(1, 2)


class _Unit(nn.Layer):
    def __init__(self, half: int, pointwise: MakesLayer) -> None:
        super().__init__()
        self._conv_pw, self._conv_dw = pointwise(half, half), _depthwise(half, 1)
        self._conv_linear = pointwise(half, half)

    def forward(self, x: Tensor) -> Tensor:
        kept, changed = x.split(2, 1)
        return _interleaved(kept, self._conv_linear(self._conv_dw(self._conv_pw(changed))))


class _HalvingUnit(nn.Layer):
    def __init__(self, entering: int, half: int, pointwise: MakesLayer) -> None:
        super().__init__()
        self._conv_dw_1, self._conv_linear_1 = _depthwise(entering, 2), pointwise(entering, half)
        self._conv_pw_2, self._conv_dw_2 = pointwise(entering, half), _depthwise(half, 2)
        self._conv_linear_2 = pointwise(half, half)

    def forward(self, x: Tensor) -> Tensor:
        first = self._conv_linear_1(self._conv_dw_1(x))
        return _interleaved(first, self._conv_linear_2(self._conv_dw_2(self._conv_pw_2(x))))


class ShuffleNetV2(nn.Layer):
    """Units that change half of their channels, then shuffle them. `act` is "relu" or "swish".

    Without `with_pool` it has no last pooling, and with `num_classes` of 0 or less no classifier.
    """

    def __init__(
        self,
        scale: float = 1.0,
        act: str | None = "relu",
        num_classes: int = 1000,
        with_pool: bool = True,
    ) -> None:
        super().__init__()
        if scale not in _WIDTHS:
            raise NotImplementedError(f"scale must be one of {list(_WIDTHS)}, but is {scale!r}.")
        if act not in _ACTIVATIONS:
            raise RuntimeError(f"act must be one of {list(_ACTIVATIONS)}, but is {act!r}.")
        self.scale, self.num_classes, self.with_pool = scale, num_classes, with_pool
        activation, (*widths, last), channels = _ACTIVATIONS[act], _WIDTHS[scale], 24
        pointwise = functools.partial(
            ConvNormActivation, kernel_size=1, activation_layer=activation
        )
        self._conv1 = ConvNormActivation(3, channels, 3, 2, activation_layer=activation)
        self._max_pool = nn.MaxPool2D(3, 2, 1)
        units: dict[str, nn.Layer] = {}
        for stage, count, width in zip((2, 3, 4), (4, 8, 4), widths, strict=True):
            units[f"{stage}_1"] = _HalvingUnit(channels, width // 2, pointwise)
            units |= {f"{stage}_{at + 1}": _Unit(width // 2, pointwise) for at in range(1, count)}
            channels = width
        for name, unit in units.items():
            self.add_sublayer(name, unit)
        self._units = tuple(units)
        self._last_conv = pointwise(channels, last)
        if with_pool:
            self._pool2d_avg = nn.AdaptiveAvgPool2D(1)
        if num_classes > 0:
            self._fc = nn.Linear(last, num_classes)

    def forward(self, inputs: Tensor) -> Tensor:
        x = self._max_pool(self._conv1(inputs))
        for name in self._units:
            x = getattr(self, name)(x)
        x = self._pool2d_avg(self._last_conv(x)) if self.with_pool else self._last_conv(x)
        return self._fc(x.flatten(1)) if self.num_classes > 0 else x


def _shufflenet(name: str, scale: float, pretrained: bool, options: dict[str, Any]) -> ShuffleNetV2:
    name = f"shufflenet_v2_{name}"
    return built(lambda: ShuffleNetV2(scale, **options), pretrained, name, model_urls)


def shufflenet_v2_x0_25(pretrained: bool = False, **kwargs: Any) -> ShuffleNetV2:
    """ShuffleNet v2 at the scale 0.25."""
    return _shufflenet("x0_25", 0.25, pretrained, kwargs)


def shufflenet_v2_x0_33(pretrained: bool = False, **kwargs: Any) -> ShuffleNetV2:
    """ShuffleNet v2 at the scale 0.33."""
    return _shufflenet("x0_33", 0.33, pretrained, kwargs)


def shufflenet_v2_x0_5(pretrained: bool = False, **kwargs: Any) -> ShuffleNetV2:
    """ShuffleNet v2 at the scale 0.5."""
    return _shufflenet("x0_5", 0.5, pretrained, kwargs)


def shufflenet_v2_x1_0(pretrained: bool = False, **kwargs: Any) -> ShuffleNetV2:
    """ShuffleNet v2 at the scale 1.0."""
    return _shufflenet("x1_0", 1.0, pretrained, kwargs)


def shufflenet_v2_x1_5(pretrained: bool = False, **kwargs: Any) -> ShuffleNetV2:
    """ShuffleNet v2 at the scale 1.5."""
    return _shufflenet("x1_5", 1.5, pretrained, kwargs)


def shufflenet_v2_x2_0(pretrained: bool = False, **kwargs: Any) -> ShuffleNetV2:
    """ShuffleNet v2 at the scale 2.0."""
    return _shufflenet("x2_0", 2.0, pretrained, kwargs)


def shufflenet_v2_swish(pretrained: bool = False, **kwargs: Any) -> ShuffleNetV2:
    """ShuffleNet v2 at the scale 1.0, with swish."""
    return _shufflenet("swish", 1.0, pretrained, kwargs | {"act": "swish"})
