"""Classifies an image with a pretrained ResNet. It also runs in PaddlePaddle.

    pip install '.[examples]' && python examples/resnet.py photo.jpg

The network is from "Deep Residual Learning for Image Recognition", by He, Zhang, Ren and Sun. The
weights are timm's, from "ResNet strikes back", by Wightman, Touvron and Jégou (Apache 2.0).
"""

import argparse
from pathlib import Path
from typing import Any

import numpy as np
import pretrained
from PIL import Image, ImageOps

import paddle
import paddle.nn.functional as F
from paddle import Tensor, nn

MODEL = "timm/resnet50.a1_in1k"
#: The blocks in each stage, and whether they are bottlenecks.
ARCHITECTURES = {"resnet18": ((2, 2, 2, 2), False), "resnet50": ((3, 4, 6, 3), True)}
STORED_NAMES = {
    r"^stem\.0": "conv1",
    r"^stem\.1": "bn1",
    r"^stages\.": "",
    r"body\.(\d)\.0": r"conv\1",
    r"body\.(\d)\.1": r"bn\1",
    r"\._mean": ".running_mean",
    r"\._variance": ".running_var",
}


def conv_norm(inputs: int, outputs: int, size: int, stride: int = 1) -> nn.Layer:
    conv = nn.Conv2D(inputs, outputs, size, stride, padding=size // 2, bias_attr=False)
    return nn.Sequential(conv, nn.BatchNorm2D(outputs))


class Block(nn.Layer):
    def __init__(self, inputs: int, outputs: int, stride: int, bottleneck: bool) -> None:
        super().__init__()
        if bottleneck:
            narrow = outputs // 4
            convs = (inputs, narrow, 1), (narrow, narrow, 3, stride), (narrow, outputs, 1)
        else:
            convs = (inputs, outputs, 3, stride), (outputs, outputs, 3)
        self.body = nn.LayerDict({str(n): conv_norm(*conv) for n, conv in enumerate(convs, 1)})
        keeps_shape = inputs == outputs and stride == 1
        self.downsample = nn.Identity() if keeps_shape else conv_norm(inputs, outputs, 1, stride)

    def forward(self, x: Tensor) -> Tensor:
        *inner, last = self.body.values()
        h = x
        for layer in inner:
            h = F.relu(layer(h))
        return F.relu(last(h) + self.downsample(x))


class ResNet(nn.Layer):
    def __init__(self, architecture: str, classes: int = 1000, width: int = 64) -> None:
        super().__init__()
        depths, bottleneck = ARCHITECTURES[architecture]
        self.stem, self.stages, inputs = conv_norm(3, width, 7, 2), nn.Sequential(), width
        for stage, depth in enumerate(depths):
            outputs = width * 2**stage * (4 if bottleneck else 1)
            first = Block(inputs, outputs, 2 if stage else 1, bottleneck)
            rest = (Block(outputs, outputs, 1, bottleneck) for _ in range(depth - 1))
            self.stages.add_sublayer(f"layer{stage + 1}", nn.Sequential(first, *rest))
            inputs = outputs
        self.fc = nn.Linear(inputs, classes)

    def forward(self, images: Tensor) -> Tensor:
        """The logits of [batch, 3, height, width] images."""
        x = F.max_pool2d(F.relu(self.stem(images)), 3, stride=2, padding=1)
        return self.fc(self.stages(x).mean(axis=[2, 3]))


def load(source: str) -> ResNet:
    config = pretrained.config(source, architecture=list(ARCHITECTURES))
    width = config["num_features"] // (32 if ARCHITECTURES[config["architecture"]][1] else 8)
    model = ResNet(config["architecture"], config["num_classes"], width)
    pretrained.load_weights(model, source, STORED_NAMES)
    return model


def read_image(path: Path, settings: dict[str, Any]) -> Tensor:
    """The middle of the image, at the size and in the units that the model was trained on."""
    with Image.open(path) as stored:
        image = ImageOps.exif_transpose(stored).convert("RGB")
    side = min(image.size) * settings["crop_pct"]
    left, top = (image.width - side) / 2, (image.height - side) / 2
    size, box = settings["input_size"][:0:-1], (left, top, left + side, top + side)
    pixels = np.asarray(image.resize(size, Image.Resampling.BICUBIC, box)) / 255
    pixels = (pixels - settings["mean"]) / settings["std"]
    return paddle.to_tensor(pixels.transpose(2, 0, 1).astype("float32", order="C"))


@paddle.no_grad()
def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description="Classifies an image with a pretrained ResNet.")
    parser.add_argument("image", type=Path)
    parser.add_argument("--model", default=MODEL, help="a name on the hub, or a folder")
    parser.add_argument("--labels", type=Path, help="a file with a class's name on each line")
    options = parser.parse_args(arguments)

    model = paddle.jit.to_static(load(options.model), full_graph=True)
    config = pretrained.config(options.model)
    labels = [f"class {number}" for number in range(config["num_classes"])]
    if options.labels:
        labels = options.labels.read_text(encoding="utf-8-sig").splitlines()
        if len(labels) != config["num_classes"]:
            parser.error(f"{config['num_classes']} labels are needed, but got {len(labels)}.")
    image = read_image(options.image, config["pretrained_cfg"])
    chances = F.softmax(model(image[None]))[0].numpy()
    for number in np.argsort(-chances)[:5]:
        print(f"{chances[number]:6.1%}  {labels[number]}")


if __name__ == "__main__":
    main()
