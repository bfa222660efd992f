"""Images keep their channels last between convolutions, and results do not show it."""

import numpy as np
import pytest

import paddle
import paddle.nn.functional as F
from paddle import nn

#: What stands between two convolutions of 16 channels, and whether it keeps the layout.
BETWEEN = {
    "batch norm": (lambda: nn.BatchNorm2D(16), True),
    "instance norm": (lambda: nn.InstanceNorm2D(16), True),
    "max pool": (lambda: nn.MaxPool2D(3, 2, 1), True),
    "average pool": (lambda: nn.AvgPool2D(2), True),
    "nearest": (lambda: nn.Upsample(scale_factor=2), True),
    "bilinear": (lambda: nn.Upsample(size=(17, 23), mode="bilinear"), True),
    "prelu": (lambda: nn.PReLU(16), True),
    "depthwise": (lambda: nn.Conv2D(16, 16, 3, 2, 1, groups=16), True),
    "transposed": (lambda: nn.Conv2DTranspose(16, 16, 4, 2, 1), True),
    "gate": (lambda: lambda x: x * F.sigmoid(x.mean([2, 3], keepdim=True)), True),
    "softmax": (lambda: nn.Softmax(1), True),
    "split and join": (lambda: lambda x: paddle.concat([x[:, 5:], x[:, :5].tanh()], 1), True),
    "pad and crop": (lambda: lambda x: F.pad(x, [1, 2, 0, 3])[:, :, 1:, ::2], True),
    "group norm": (lambda: nn.GroupNorm(4, 16), False),
    "channel shuffle": (lambda: nn.ChannelShuffle(4), False),
    "cumulative sum": (lambda: lambda x: x.cumsum(1), False),
    "few channels": (lambda: nn.Sequential(nn.Conv2D(16, 3, 1), nn.Conv2D(3, 16, 1)), False),
}


def reorders(report):
    """How many kernels of the forward pass read an operand across its rows."""
    routines = report.forward[0].stage("loops").split("routine(")
    return sum("zip_low" in routine for routine in routines)


@pytest.mark.parametrize("name", BETWEEN)
def test_results_and_gradients_are_those_of_numpy(name, monkeypatch):
    make, keeps_layout = BETWEEN[name]
    first, middle, last = nn.Conv2D(16, 16, 1), make(), nn.Conv2D(16, 16, 1)
    x = paddle.randn([3, 16, 12, 14]).requires_grad_()
    wanted = [
        x,
        *(
            p
            for layer in (first, middle)
            for p in getattr(layer, "parameters", list)()
            if p.trainable
        ),
    ]

    def network(x):
        return last(middle(first(x)))

    def run(function):
        result = function(x)
        return [result, *paddle.grad(result.sin().sum(), wanted)]

    compiled = paddle.jit.to_static(network, full_graph=True)
    found = run(compiled)
    if keeps_layout:
        with paddle.no_grad():
            assert reorders(paddle.jit.explain(compiled, x)) <= 2
    monkeypatch.setenv("OARLOCK_DEBUG", "numpy")
    for result, reference in zip(
        found, run(paddle.jit.to_static(network, full_graph=True)), strict=True
    ):
        np.testing.assert_allclose(result.numpy(), reference.numpy(), 1e-3, 1e-3)


def test_a_network_whose_channels_are_last_reorders_nothing():
    layers = [nn.Conv2D(16, 16, 3, data_format="NHWC"), nn.BatchNorm2D(16, data_format="NHWC")]
    net = nn.Sequential(*layers, nn.MaxPool2D(2, data_format="NHWC"), layers[0])
    with paddle.no_grad():
        report = paddle.jit.explain(
            paddle.jit.to_static(net, full_graph=True), paddle.randn([3, 20, 20, 16])
        )
    assert reorders(report) == 0
