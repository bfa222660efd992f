"""The ResNet example, against the same network in NumPy."""

import numpy as np
import pytest
import resnet
from numpy.lib.stride_tricks import sliding_window_view
from PIL import Image
from scipy.special import softmax

import paddle

SETTINGS = {"input_size": [3, 32, 32], "crop_pct": 0.5, "mean": [0.5, 0.4, 0.3], "std": [0.25] * 3}
#: The blocks of each stage, each block's kernel sizes, and how much wider its result is.
LAYOUTS = {"resnet18": ([2, 2, 2, 2], [3, 3], 1), "resnet50": ([3, 4, 6, 3], [1, 3, 1], 4)}


def saved(save_model, architecture):
    def add(conv, norm, inputs, outputs, size):
        shapes[f"{conv}.weight"] = outputs, inputs, size, size
        for part in ("weight", "bias", "running_mean", "running_var"):
            shapes[f"{norm}.{part}"] = (outputs,)

    (depths, sizes, growth), shapes, channels = LAYOUTS[architecture], {}, 2
    add("conv1", "bn1", 3, channels, 7)
    for stage, depth in enumerate(depths, 1):
        for block in (f"layer{stage}.{number}" for number in range(depth)):
            widths = [channels, *[2**stage] * (len(sizes) - 1), 2**stage * growth]
            for n, size in enumerate(sizes, 1):
                add(f"{block}.conv{n}", f"{block}.bn{n}", widths[n - 1], widths[n], size)
            if channels != widths[-1]:
                add(f"{block}.downsample.0", f"{block}.downsample.1", channels, widths[-1], 1)
            channels = widths[-1]
    config = {"architecture": architecture, "num_classes": 7, "num_features": channels}
    shapes |= {"fc.weight": (7, channels), "fc.bias": (7,)}
    return save_model(config | {"pretrained_cfg": SETTINGS}, shapes)


def reference(weights, architecture, x):
    def windows(x, size, stride):
        padded = np.pad(x, [(0, 0)] * 2 + [(size // 2, size // 2)] * 2)
        return sliding_window_view(padded, (size, size), (2, 3))[:, :, ::stride, ::stride]

    def layer(x, conv, norm, stride):
        kernel = weights[f"{conv}.weight"]
        y = np.einsum("nchwij,ocij->nhwo", windows(x, kernel.shape[-1], stride), kernel)
        y = (y - weights[f"{norm}.running_mean"]) / np.sqrt(weights[f"{norm}.running_var"] + 1e-5)
        return (y * weights[f"{norm}.weight"] + weights[f"{norm}.bias"]).transpose(0, 3, 1, 2)

    depths, sizes, _ = LAYOUTS[architecture]
    x = windows(layer(x, "conv1", "bn1", 2).clip(0), 3, 2).max((-2, -1))
    for stage, depth in enumerate(depths, 1):
        for number in range(depth):
            block, stride, h = f"layer{stage}.{number}", 2 if stage > 1 and number == 0 else 1, x
            for n in range(1, len(sizes) + 1):
                step = stride if n == sizes.index(3) + 1 else 1
                h = layer(h.clip(0), f"{block}.conv{n}", f"{block}.bn{n}", step)
            if f"{block}.downsample.0.weight" in weights:
                x = layer(x, f"{block}.downsample.0", f"{block}.downsample.1", stride)
            x = (x + h).clip(0)
    return x.mean((2, 3)) @ weights["fc.weight"].T + weights["fc.bias"]


@pytest.mark.parametrize("architecture", LAYOUTS)
@paddle.no_grad()
def test_the_logits_are_numpys(save_model, architecture):
    folder, weights = saved(save_model, architecture)
    images = paddle.randn([2, 3, 37, 41])
    expected = reference(weights, architecture, images.numpy())
    compiled = paddle.jit.to_static(resnet.load(folder), full_graph=True)
    for model in (resnet.load(folder), compiled):
        np.testing.assert_allclose(model(images), expected, atol=1e-5 * np.abs(expected).max())


def test_it_names_the_classes_of_an_images_middle(save_model, tmp_path, capsys):
    folder, weights = saved(save_model, "resnet18")
    pixels = np.random.default_rng(0).integers(0, 256, (64, 80, 3), np.uint8)
    Image.fromarray(pixels).save(tmp_path / "image.png")
    (tmp_path / "labels").write_text("\n".join("abcdefg"))
    resnet.main([f"{tmp_path}/image.png", "--model", folder, "--labels", f"{tmp_path}/labels"])

    middle = (pixels[16:48, 24:56] / 255 - SETTINGS["mean"]) / SETTINGS["std"]
    expected = 100 * softmax(reference(weights, "resnet18", middle.transpose(2, 0, 1)[None])[0])
    rows = [line.split("%  ") for line in capsys.readouterr().out.splitlines()]
    best = np.argsort(-expected)[:5]
    assert [label for _, label in rows] == ["abcdefg"[number] for number in best]
    np.testing.assert_allclose([float(share) for share, _ in rows], expected[best], atol=0.06)


@pytest.mark.parametrize(
    ("architecture", "shapes", "message"),
    [
        ("vgg16", {}, "architecture must be in .* but is 'vgg16'"),
        ("resnet18", {}, "no weight named conv1.weight"),
        ("resnet18", {"conv1.weight": (2, 3, 3, 3)}, r"conv1.weight must be \[2, 3, 7, 7\]"),
    ],
)
def test_another_model_is_refused(save_model, architecture, shapes, message):
    config = {"architecture": architecture, "num_classes": 7, "num_features": 16}
    with pytest.raises(ValueError, match=message):
        resnet.load(save_model(config, shapes)[0])


def test_what_is_missing_is_named(tmp_path):
    with pytest.raises(FileNotFoundError, match=r"has no config\.json"):
        resnet.load(str(tmp_path))
    with pytest.raises(FileNotFoundError, match=r"no folder .*absent"):
        resnet.load(str(tmp_path / "absent"))
