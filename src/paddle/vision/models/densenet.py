"""DenseNet."""

from __future__ import annotations

from typing import Any

from paddle import nn, tensor as T
from paddle.tensor.tensor import Tensor
from paddle.vision.models._pretrained import IMAGENET, built
from paddle.vision.models._sizes import uniform

model_urls = {
    "densenet121": (
        f"{IMAGENET}/DenseNet121_pretrained.pdparams",
        "db1b239ed80a905290fd8b01d3af08e4",
    ),
    "densenet161": (
        f"{IMAGENET}/DenseNet161_pretrained.pdparams",
        "62158869cb315098bd25ddbfd308a853",
    ),
    "densenet169": (
        f"{IMAGENET}/DenseNet169_pretrained.pdparams",
        "82cc7c635c3f19098c748850efb2d796",
    ),
    "densenet201": (
        f"{IMAGENET}/DenseNet201_pretrained.pdparams",
        "16ca29565a7712329cf9e36e02caaf58",
    ),
    "densenet264": (
        f"{IMAGENET}/DenseNet264_pretrained.pdparams",
        "3270ce516b85370bba88cfdd9f60bff4",
    ),
}

#: By depth: the first channels, those that each layer adds, and the layers of each block.
_SIZES = {
    121: (64, 32, (6, 12, 24, 16)),
    161: (96, 48, (6, 12, 36, 24)),
    169: (64, 32, (6, 12, 32, 32)),
    201: (64, 32, (6, 12, 48, 32)),
    264: (64, 32, (6, 12, 64, 48)),
}


def _preactivated(entering: int, leaving: int, kernel: int) -> nn.Sequential:
    return nn.Sequential(
        ("_batch_norm", nn.BatchNorm(entering, act="relu")),
        ("_conv", nn.Conv2D(entering, leaving, kernel, padding=kernel // 2, bias_attr=False)),
    )


class _DenseLayer(nn.Layer):
    def __init__(self, entering: int, growth: int, bn_size: int, dropout: float) -> None:
        super().__init__()
        self.bn_ac_func1 = _preactivated(entering, bn_size * growth, 1)
        self.bn_ac_func2 = _preactivated(bn_size * growth, growth, 3)
        self.dropout_func = nn.Dropout(dropout, mode="downscale_in_infer") if dropout else None

    def forward(self, x: Tensor) -> Tensor:
        new = self.bn_ac_func2(self.bn_ac_func1(x))
        return T.concat([x, new if self.dropout_func is None else self.dropout_func(new)], 1)


class DenseNet(nn.Layer):
    """Blocks in which each layer sees all before it, through `bn_size` times its own channels.

    Without `with_pool` it has no last pooling, and with `num_classes` of 0 or less no classifier.
    """

    def __init__(
        self,
        layers: int = 121,
        bn_size: int = 4,
        dropout: float = 0.0,
        num_classes: int = 1000,
        with_pool: bool = True,
    ) -> None:
        super().__init__()
        if layers not in _SIZES:
            raise AssertionError(f"DenseNet: layers must be one of {list(_SIZES)}, not {layers!r}.")
        self.num_classes, self.with_pool = num_classes, with_pool
        channels, growth, counts = _SIZES[layers]
        self.conv1_func = nn.Sequential(
            ("_conv", nn.Conv2D(3, channels, 7, 2, 3, bias_attr=False)),
            ("_batch_norm", nn.BatchNorm(channels, act="relu")),
        )
        self.pool2d_max = nn.MaxPool2D(3, 2, 1)
        stages: dict[str, nn.Layer] = {}
        for stage, count in enumerate(counts, 2):
            block = stages[f"db_conv_{stage}"] = nn.Sequential()
            for at in range(1, count + 1):
                block.add_sublayer(
                    f"conv{stage}_{at}", _DenseLayer(channels, growth, bn_size, dropout)
                )
                channels += growth
            if stage < 5:
                stages[f"tr_conv{stage}_blk"] = nn.Sequential(
                    ("conv_ac_func", _preactivated(channels, channels // 2, 1)),
                    ("pool2d_avg", nn.AvgPool2D(2, 2)),
                )
                channels //= 2
        for name, layer in stages.items():
            self.add_sublayer(name, layer)
        self._stages = tuple(stages)
        self.batch_norm = nn.BatchNorm(channels, act="relu")
        if with_pool:
            self.pool2d_avg = nn.AdaptiveAvgPool2D(1)
        if num_classes > 0:
            self.out = nn.Linear(channels, num_classes, uniform(channels))

    def forward(self, input: Tensor) -> Tensor:
        x = self.pool2d_max(self.conv1_func(input))
        for name in self._stages:
            x = getattr(self, name)(x)
        x = self.pool2d_avg(self.batch_norm(x)) if self.with_pool else self.batch_norm(x)
        return self.out(x.flatten(1)) if self.num_classes > 0 else x


def densenet121(pretrained: bool = False, **kwargs: Any) -> DenseNet:
    """DenseNet with 121 layers."""
    return built(lambda: DenseNet(121, **kwargs), pretrained, "densenet121", model_urls)


def densenet161(pretrained: bool = False, **kwargs: Any) -> DenseNet:
    """DenseNet with 161 layers."""
    return built(lambda: DenseNet(161, **kwargs), pretrained, "densenet161", model_urls)


def densenet169(pretrained: bool = False, **kwargs: Any) -> DenseNet:
    """DenseNet with 169 layers."""
    return built(lambda: DenseNet(169, **kwargs), pretrained, "densenet169", model_urls)


def densenet201(pretrained: bool = False, **kwargs: Any) -> DenseNet:
    """DenseNet with 201 layers."""
    return built(lambda: DenseNet(201, **kwargs), pretrained, "densenet201", model_urls)


def densenet264(pretrained: bool = False, **kwargs: Any) -> DenseNet:
    """DenseNet with 264 layers."""
    return built(lambda: DenseNet(264, **kwargs), pretrained, "densenet264", model_urls)
