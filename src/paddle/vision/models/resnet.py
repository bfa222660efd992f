"""ResNet, ResNeXt and Wide ResNet."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from paddle import nn
from paddle.tensor.tensor import Tensor
from paddle.vision.models._pretrained import HAPI, built

model_urls = {
    "resnet18": (f"{HAPI}/resnet18.pdparams", "cf548f46534aa3560945be4b95cd11c4"),
    "resnet34": (f"{HAPI}/resnet34.pdparams", "8d2275cf8706028345f78ac0e1d31969"),
    "resnet50": (f"{HAPI}/resnet50.pdparams", "ca6f485ee1ab0492d38f323885b0ad80"),
    "resnet101": (f"{HAPI}/resnet101.pdparams", "02f35f034ca3858e1e54d4036443c92d"),
    "resnet152": (f"{HAPI}/resnet152.pdparams", "7ad16a2f1e7333859ff986138630fd7a"),
    "resnext50_32x4d": (f"{HAPI}/resnext50_32x4d.pdparams", "dc47483169be7d6f018fcbb7baf8775d"),
    "resnext50_64x4d": (f"{HAPI}/resnext50_64x4d.pdparams", "063d4b483e12b06388529450ad7576db"),
    "resnext101_32x4d": (f"{HAPI}/resnext101_32x4d.pdparams", "967b090039f9de2c8d06fe994fb9095f"),
    "resnext101_64x4d": (f"{HAPI}/resnext101_64x4d.pdparams", "98e04e7ca616a066699230d769d03008"),
    "resnext152_32x4d": (f"{HAPI}/resnext152_32x4d.pdparams", "18ff0beee21f2efc99c4b31786107121"),
    "resnext152_64x4d": (f"{HAPI}/resnext152_64x4d.pdparams", "77c4af00ca42c405fa7f841841959379"),
    "wide_resnet50_2": (f"{HAPI}/wide_resnet50_2.pdparams", "0282f804d73debdab289bd9fea3fa6dc"),
    "wide_resnet101_2": (f"{HAPI}/wide_resnet101_2.pdparams", "d4360a2d23657f059216f5d5a1a9ac93"),
}

#: The blocks in each of the four stages, by depth.
_STAGES = {
    18: (2, 2, 2, 2),
    34: (3, 4, 6, 3),
    50: (3, 4, 6, 3),
    101: (3, 4, 23, 3),
    152: (3, 8, 36, 3),
}


class BasicBlock(nn.Layer):
    """Two 3 by 3 convolutions beside a shortcut."""

    expansion = 1

    def __init__(
        self,
        inplanes: int,
        planes: int,
        stride: int = 1,
        downsample: nn.Layer | None = None,
        groups: int = 1,
        base_width: int = 64,
        dilation: int = 1,
        norm_layer: Callable[..., nn.Layer] | None = None,
    ) -> None:
        super().__init__()
        if dilation > 1:
            raise NotImplementedError(f"BasicBlock: dilation must be 1, but is {dilation}.")
        norm = norm_layer or nn.BatchNorm2D
        self.conv1 = nn.Conv2D(inplanes, planes, 3, stride, 1, bias_attr=False)
        self.bn1 = norm(planes)
        self.relu = nn.ReLU()
        self.conv2 = nn.Conv2D(planes, planes, 3, padding=1, bias_attr=False)
        self.bn2 = norm(planes)
        self.downsample, self.stride = downsample, stride

    def forward(self, x: Tensor) -> Tensor:
        branch = self.bn2(self.conv2(self.relu(self.bn1(self.conv1(x)))))
        return self.relu(branch + (x if self.downsample is None else self.downsample(x)))


class BottleneckBlock(nn.Layer):
    """A 3 by 3 convolution between two of 1 by 1, beside a shortcut."""

    expansion = 4

    def __init__(
        self,
        inplanes: int,
        planes: int,
        stride: int = 1,
        downsample: nn.Layer | None = None,
        groups: int = 1,
        base_width: int = 64,
        dilation: int = 1,
        norm_layer: Callable[..., nn.Layer] | None = None,
    ) -> None:
        super().__init__()
        norm, width = norm_layer or nn.BatchNorm2D, planes * base_width // 64 * groups
        self.conv1 = nn.Conv2D(inplanes, width, 1, bias_attr=False)
        self.bn1 = norm(width)
        self.conv2 = nn.Conv2D(width, width, 3, stride, dilation, dilation, groups, bias_attr=False)
        self.bn2 = norm(width)
        self.conv3 = nn.Conv2D(width, planes * self.expansion, 1, bias_attr=False)
        self.bn3 = norm(planes * self.expansion)
        self.relu = nn.ReLU()
        self.downsample, self.stride = downsample, stride

    def forward(self, x: Tensor) -> Tensor:
        branch = self.relu(self.bn1(self.conv1(x)))
        branch = self.bn3(self.conv3(self.relu(self.bn2(self.conv2(branch)))))
        return self.relu(branch + (x if self.downsample is None else self.downsample(x)))


class ResNet(nn.Layer):
    """A residual network of `block`s, whose inner convolutions have `groups` of `width` channels.

    Without `with_pool` it has no last pooling, and with `num_classes` of 0 or less no classifier.
    """

    def __init__(
        self,
        block: type[BasicBlock | BottleneckBlock],
        depth: int = 50,
        width: int = 64,
        num_classes: int = 1000,
        with_pool: bool = True,
        groups: int = 1,
    ) -> None:
        super().__init__()
        if depth not in _STAGES:
            raise KeyError(f"ResNet: depth must be one of {list(_STAGES)}, but is {depth!r}.")
        self.groups, self.base_width = groups, width
        self.num_classes, self.with_pool = num_classes, with_pool
        self._norm_layer, self.inplanes, self.dilation = nn.BatchNorm2D, 64, 1
        self.conv1 = nn.Conv2D(3, 64, 7, 2, 3, bias_attr=False)
        self.bn1 = self._norm_layer(64)
        self.relu = nn.ReLU()
        self.maxpool = nn.MaxPool2D(3, 2, 1)
        counts = _STAGES[depth]
        self.layer1 = self._make_layer(block, 64, counts[0])
        self.layer2 = self._make_layer(block, 128, counts[1], stride=2)
        self.layer3 = self._make_layer(block, 256, counts[2], stride=2)
        self.layer4 = self._make_layer(block, 512, counts[3], stride=2)
        if with_pool:
            self.avgpool = nn.AdaptiveAvgPool2D((1, 1))
        if num_classes > 0:
            self.fc = nn.Linear(512 * block.expansion, num_classes)

    def _make_layer(
        self, block: Any, planes: int, blocks: int, stride: int = 1, dilate: bool = False
    ) -> nn.Sequential:
        """One stage. Subclasses call this, and `dilate` trades its stride for dilation."""
        entering, self.inplanes = self.inplanes, planes * block.expansion
        norm, dilation, shortcut = self._norm_layer, self.dilation, None
        if dilate:
            self.dilation, stride = dilation * stride, 1
        if stride != 1 or entering != self.inplanes:
            projection = nn.Conv2D(entering, self.inplanes, 1, stride, bias_attr=False)
            shortcut = nn.Sequential(projection, norm(self.inplanes))
        groups, width = self.groups, self.base_width
        first = block(entering, planes, stride, shortcut, groups, width, dilation, norm)
        others = [
            block(self.inplanes, planes, groups=groups, base_width=width, norm_layer=norm)
            for _ in range(blocks - 1)
        ]
        return nn.Sequential(first, *others)

    def forward(self, x: Tensor) -> Tensor:
        x = self.maxpool(self.relu(self.bn1(self.conv1(x))))
        x = self.layer4(self.layer3(self.layer2(self.layer1(x))))
        if self.with_pool:
            x = self.avgpool(x)
        return self.fc(x.flatten(1)) if self.num_classes > 0 else x


def _resnet(name: str, depth: int, pretrained: bool, options: dict[str, Any]) -> ResNet:
    block = BasicBlock if depth < 50 else BottleneckBlock
    return built(lambda: ResNet(block, depth, **options), pretrained, name, model_urls)


def resnet18(pretrained: bool = False, **kwargs: Any) -> ResNet:
    """ResNet with 18 layers."""
    return _resnet("resnet18", 18, pretrained, kwargs)


def resnet34(pretrained: bool = False, **kwargs: Any) -> ResNet:
    """ResNet with 34 layers."""
    return _resnet("resnet34", 34, pretrained, kwargs)


def resnet50(pretrained: bool = False, **kwargs: Any) -> ResNet:
    """ResNet with 50 layers."""
    return _resnet("resnet50", 50, pretrained, kwargs)


def resnet101(pretrained: bool = False, **kwargs: Any) -> ResNet:
    """ResNet with 101 layers."""
    return _resnet("resnet101", 101, pretrained, kwargs)


def resnet152(pretrained: bool = False, **kwargs: Any) -> ResNet:
    """ResNet with 152 layers."""
    return _resnet("resnet152", 152, pretrained, kwargs)


def resnext50_32x4d(pretrained: bool = False, **kwargs: Any) -> ResNet:
    """ResNeXt with 50 layers, and 32 groups of 4 channels."""
    return _resnet("resnext50_32x4d", 50, pretrained, kwargs | {"groups": 32, "width": 4})


def resnext50_64x4d(pretrained: bool = False, **kwargs: Any) -> ResNet:
    """ResNeXt with 50 layers, and 64 groups of 4 channels."""
    return _resnet("resnext50_64x4d", 50, pretrained, kwargs | {"groups": 64, "width": 4})


def resnext101_32x4d(pretrained: bool = False, **kwargs: Any) -> ResNet:
    """ResNeXt with 101 layers, and 32 groups of 4 channels."""
    return _resnet("resnext101_32x4d", 101, pretrained, kwargs | {"groups": 32, "width": 4})


def resnext101_64x4d(pretrained: bool = False, **kwargs: Any) -> ResNet:
    """ResNeXt with 101 layers, and 64 groups of 4 channels."""
    return _resnet("resnext101_64x4d", 101, pretrained, kwargs | {"groups": 64, "width": 4})


def resnext152_32x4d(pretrained: bool = False, **kwargs: Any) -> ResNet:
    """ResNeXt with 152 layers, and 32 groups of 4 channels."""
    return _resnet("resnext152_32x4d", 152, pretrained, kwargs | {"groups": 32, "width": 4})


def resnext152_64x4d(pretrained: bool = False, **kwargs: Any) -> ResNet:
    """ResNeXt with 152 layers, and 64 groups of 4 channels."""
    return _resnet("resnext152_64x4d", 152, pretrained, kwargs | {"groups": 64, "width": 4})


def wide_resnet50_2(pretrained: bool = False, **kwargs: Any) -> ResNet:
    """ResNet with 50 layers, and bottlenecks twice as wide."""
    return _resnet("wide_resnet50_2", 50, pretrained, kwargs | {"width": 128})


def wide_resnet101_2(pretrained: bool = False, **kwargs: Any) -> ResNet:
    """ResNet with 101 layers, and bottlenecks twice as wide."""
    return _resnet("wide_resnet101_2", 101, pretrained, kwargs | {"width": 128})
