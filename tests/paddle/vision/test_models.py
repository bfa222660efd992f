"""The model zoo, against what real Paddle gives from the same weights."""

import io

import numpy as np
import pytest

import paddle
import vision_cases
from oarlock.core.native import native
from paddle.utils import download
from paddle.vision import models
from served_files import serving

#: Without --matrix: the cheapest of each family.
SAMPLE = [
    *("LeNet", "alexnet bare", "densenet121 bare", "googlenet bare", "inception_v3 bare"),
    *("mobilenet_v1 narrow", "mobilenet_v2 narrow", "mobilenet_v3_small narrow", "resnet18"),
    *("shufflenet_v2_x0_25", "squeezenet1_1", "vgg11 bare"),
]


def pytest_generate_tests(metafunc):
    if "case" in metafunc.fixturenames:
        everything = metafunc.config.getoption("matrix")
        metafunc.parametrize("case", vision_cases.MODELS if everything else SAMPLE)


def test_keys_shapes_and_results_are_paddles(case, pytestconfig, monkeypatch):
    if not pytestconfig.getoption("matrix"):
        # NumPy runs one image sooner than kernels for all these sizes are compiled.
        monkeypatch.setattr(native, "primitive_size", float("inf"))
        monkeypatch.setattr(native, "composite_size", float("inf"))
    layout, values = vision_cases.described(case)
    with np.load(vision_cases.RECORD) as record:
        assert layout == record[f"{case}: layout"]
        np.testing.assert_allclose(values, record[case], 0, 3e-5 * np.abs(record[case]).max())


def test_pretrained_weights_are_downloaded_and_loaded(tmp_path, monkeypatch):
    trained = models.squeezenet1_1().state_dict()
    paddle.save(trained, file := io.BytesIO())
    monkeypatch.setattr(download, "WEIGHTS_HOME", str(tmp_path))
    with serving() as server:
        published = {"squeezenet1_1": server.offer("squeeze.pdparams", file.getvalue())}
        monkeypatch.setattr(models.squeezenet, "model_urls", published)
        loaded = models.squeezenet1_1(pretrained=True).state_dict()
        with pytest.warns(UserWarning, match="Skip loading for _conv9"):
            tuned = models.squeezenet1_1(pretrained=True, num_classes=3).state_dict()
        with pytest.raises(AssertionError, match="No weights are published for squeezenet1_0"):
            models.squeezenet1_0(pretrained=True)
    assert server.requests == ["squeeze.pdparams"]
    assert all(paddle.equal_all(loaded[key], value) for key, value in trained.items())
    assert paddle.equal_all(tuned["_conv.weight"], trained["_conv.weight"])


def test_every_weight_gets_a_gradient():
    model = models.shufflenet_v2_x0_25(num_classes=2)
    model(paddle.randn([2, 3, 32, 32])).square().sum().backward()
    assert all(x.grad is not None for x in model.parameters() if not x.stop_gradient)


def test_the_package_has_the_names_of_its_parts():
    assert paddle.vision.resnet18 is models.resnet18
    assert paddle.vision.Compose is paddle.vision.transforms.Compose
    assert {"MNIST", "LeNet", "hflip", "image_load", "ops"} <= set(dir(paddle.vision))
    assert not hasattr(paddle.vision, "resnet19")
