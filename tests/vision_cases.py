"""Calls of `paddle.vision` that run both here and in real Paddle.

Run by a Python that has real Paddle and OpenCV, this records their results for the tests.
"""

import functools
import hashlib
import random
import zlib
from pathlib import Path

import numpy as np
from PIL import Image

import paddle
from paddle.vision import models, transforms as T
from paddle.vision.transforms import functional as F

RECORD = Path(__file__).parent / "paddle" / "vision" / "recorded.npz"

_CORNERS = [[0, 0], [13, 0], [13, 10], [0, 10]]
_MOVED = [[1.3, 0.6], [12.1, 1.7], [12.6, 9.2], [0.4, 8.9]]
_ALL = "picture array tensor"
_STATISTICS = [0.4, 0.5, 0.6], [0.2, 0.3, 0.4]


def _call(function, *arguments, **options):
    return lambda image: function(image, *arguments, **options)


def _resizes():
    kinds = {"nearest": _ALL, "bilinear": _ALL, "bicubic": _ALL, "area": "array tensor"}
    kinds |= {"lanczos": "picture array", "box": "picture", "hamming": "picture"}
    for method, kind in kinds.items():
        for size in (4, (17, 5), (13, 19)):
            yield f"resize {method} {size}", (kind, _call(F.resize, size, method))


def _warps():
    for method in ("nearest", "bilinear"):
        fill = {"interpolation": method, "fill": (1, 0, 1)}
        yield f"rotate {method}", (_ALL, _call(F.rotate, 33, **fill))
        yield f"rotate {method} expand", (_ALL, _call(F.rotate, -70, method, expand=True))
        yield f"rotate {method} center", (_ALL, _call(F.rotate, 20, method, center=(4, 7)))
        affine = 25, (2, -1), 1.2, (10, -7)
        yield f"affine {method}", ("tensor", _call(F.affine, *affine, **fill))
        yield f"affine {method} center", ("picture", _call(F.affine, *affine, method, 0, (5, 4)))
        perspective = _call(F.perspective, _CORNERS, _MOVED, **fill)
        yield f"perspective {method}", ("array tensor", perspective)
    yield "rotate bicubic", ("picture array", _call(F.rotate, 33, "bicubic"))


#: Each transform, and the kinds of image on which Paddle is right about it.
_TRANSFORMS = {
    **dict(_resizes()),
    **dict(_warps()),
    "to_tensor": (_ALL, T.ToTensor()),
    "to_tensor HWC": (_ALL, T.ToTensor("HWC")),
    "normalize": ("tensor", T.Normalize(*_STATISTICS)),
    "normalize HWC": ("picture array", T.Normalize(*_STATISTICS, "HWC", to_rgb=True)),
    "transpose": (_ALL, T.Transpose()),
    "pad": (_ALL, T.Pad((1, 2))),
    "pad colour": ("picture array", T.Pad((1, 0, 2, 3), (9, 8, 7))),
    "pad edge": (_ALL, T.Pad((1, 0, 2, 3), padding_mode="edge")),
    "pad reflect": (_ALL, T.Pad(2, padding_mode="reflect")),
    "pad symmetric": ("picture array", T.Pad(2, padding_mode="symmetric")),
    "crop": (_ALL, _call(F.crop, 1, 2, 3, 4)),
    "center_crop": (_ALL, T.CenterCrop((6, 7))),
    "center_crop larger": ("picture", T.CenterCrop((14, 17))),
    "flips": (_ALL, T.Compose([T.RandomHorizontalFlip(), T.RandomVerticalFlip()] * 3)),
    "grey": (_ALL, T.Grayscale()),
    "grey thrice": (_ALL, T.Grayscale(3)),
    "brightness": (_ALL, T.BrightnessTransform(0.6)),
    "contrast": (_ALL, T.ContrastTransform(0.6)),
    "saturation": ("picture tensor", T.SaturationTransform(0.6)),
    "hue": (_ALL, T.HueTransform((0.1, 0.5))),
    "hue back": (_ALL, _call(F.adjust_hue, -0.3)),
    "jitter": ("picture tensor", T.ColorJitter(0.4, 0.4, (0.2, 1.5), 0.2)),
    "jitter of tones": ("array", T.ColorJitter(0.4, 0.4)),
    "resized crop": (_ALL, T.RandomResizedCrop(6)),
    "resized crop too wide": (_ALL, T.RandomResizedCrop(6, (0.9, 1), (3, 4))),
    "resized crop too tall": (_ALL, T.RandomResizedCrop(6, (0.9, 1), (0.2, 0.3))),
    "random crop": (_ALL, T.RandomCrop(7, padding=2)),
    "random crop larger": (_ALL, T.RandomCrop((13, 15), pad_if_needed=True)),
    "random rotation": (_ALL, T.RandomRotation(60)),
    "random affine": ("picture tensor", T.RandomAffine(30, (0.3, 0.2), (0.8, 1.3), (1, 9, 2, 8))),
    "random shear": ("picture tensor", T.RandomAffine(0, shear=20)),
    "random perspective": (_ALL, T.RandomPerspective(1, interpolation="bilinear")),
    "random erasing": (_ALL, T.RandomErasing(1, value=(1, 0, 1))),
    "random noise": ("picture array", T.RandomErasing(1, value="random")),
}
TRANSFORMS = {
    f"{name}: {kind}": (kind, transform)
    for name, (kinds, transform) in _TRANSFORMS.items()
    for kind in kinds.split()
}


def image_of(kind, height=11, width=14):
    pixels = np.random.RandomState(0).randint(0, 256, (height, width, 3)).astype(np.uint8)
    if kind == "tensor":
        return paddle.to_tensor(pixels.transpose(2, 0, 1) / np.float32(255))
    return Image.fromarray(pixels) if kind == "picture" else pixels


def transformed(name, seed=None, **size):
    kind, transform = TRANSFORMS[name]
    image, seed = image_of(kind, **size), zlib.crc32(name.encode()) if seed is None else seed
    random.seed(seed)
    np.random.seed(seed)
    return np.array(transform(image))


_SIDES = {"LeNet": 28, "alexnet": 224, "googlenet": 224, "inception_v3": 107}
_BARE = {"num_classes": 0, "with_pool": False}
_FUNCTIONS = [name for name in models.__all__ if name == "LeNet" or name.islower()]
#: Each model's function and options.
MODELS = {
    **{name: (name, {"num_classes": 12}) for name in sorted(_FUNCTIONS)},
    **{f"{name} bare": (name, {"num_classes": 0}) for name in ("LeNet", "alexnet", "densenet121")},
    **{
        f"{name} bare": (name, _BARE)
        for name in (
            *("resnet18", "googlenet", "inception_v3", "mobilenet_v1"),
            *("mobilenet_v2", "mobilenet_v3_small", "shufflenet_v2_x0_25", "squeezenet1_1"),
        )
    },
    **{
        f"{name} narrow": (name, {"scale": 0.35, "num_classes": 12})
        for name in ("mobilenet_v1", "mobilenet_v2", "mobilenet_v3_small", "mobilenet_v3_large")
    },
    "vgg11 bare": ("vgg11", {"batch_norm": True, **_BARE}),
}


@functools.cache
def _noise():
    return np.random.RandomState(0).uniform(-1, 1, 100_003).astype(np.float32)


def _weight(key, shape):
    """Values that depend only on the key, and keep activations near 1."""
    values = np.resize(np.roll(_noise(), zlib.crc32(key.encode()) % 100_003), shape)
    if len(shape) > 1:
        return values * np.float32(4 / (shape[0] if len(shape) == 2 else values[0].size)) ** 0.5
    return 1 + values / 4 if key.endswith(("_variance", "weight")) else values / 8


def described(name):
    """A hash of the model's keys and shapes, in order, and of its results' shapes; and a sample."""
    function, options = MODELS[name]
    model = getattr(models, function)(**options)
    model.eval()
    # With no classes, Paddle's SqueezeNet still has a classifier, whose weights are empty.
    shapes = {key: list(x.shape) for key, x in model.state_dict().items() if 0 not in x.shape}
    model.set_state_dict({key: _weight(key, shape) for key, shape in shapes.items()})
    side = _SIDES.get(function, 64)
    image = np.resize(_noise(), (1, 1 if function == "LeNet" else 3, side, side))
    with paddle.no_grad():
        results = model(paddle.to_tensor(image))
    results = [x.numpy() for x in (results if isinstance(results, list | tuple) else [results])]
    layout = hashlib.sha256(repr((shapes, [x.shape for x in results])).encode()).hexdigest()
    return layout[:16], np.concatenate([x.ravel()[:: x.size // 12][:12] for x in results])


if __name__ == "__main__":
    record = {name: transformed(name) for name in TRANSFORMS}
    for name in MODELS:
        record[f"{name}: layout"], record[name] = described(name)
    np.savez_compressed(RECORD, **record)
