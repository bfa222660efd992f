"""Compiled layers follow their modes, parameters and hooks."""

import copy

import numpy as np
import pytest

import paddle
from paddle import nn
from paddle.jit import to_static

pytestmark = pytest.mark.parametrize("full_graph", [True, False], ids=["whole", "segments"])


class Gate(nn.Layer):
    def forward(self, x):
        return x * 2 if x.sum() > 0 else x.tanh()


class Center(nn.Layer):
    def __init__(self):
        super().__init__()
        self.register_buffer("mean", paddle.zeros([4]))

    def forward(self, x):
        if self.training:
            self.mean.add_(x.detach().mean(0) - self.mean / 2)
        return x - self.mean


def model():
    return nn.Sequential(nn.Linear(3, 4), Center(), nn.Dropout(), nn.Linear(4, 2), Gate())


def assert_alike(first, second, x):
    results = []
    for function in (first, second):
        paddle.seed(1)
        results.append(function(x).numpy())
    np.testing.assert_allclose(*results, rtol=1e-4, atol=1e-5, strict=True)


def test_a_layer_is_compiled_in_place_and_trains_as_it_does_eagerly(full_graph):
    eager, x = model(), paddle.randn([8, 3])
    compiled = copy.deepcopy(eager)
    assert to_static(compiled, full_graph=full_graph) is compiled
    for step, is_training in enumerate((True, True, False, True)):
        for layer in (eager, compiled):
            paddle.seed(step)
            layer.train(is_training)(x).square().mean().backward()
    found, expected = (
        [*layer.state_dict().values(), *(p.grad for p in layer.parameters() if p.trainable)]
        for layer in (compiled, eager)
    )
    for a, b in zip(found, expected, strict=True):
        np.testing.assert_allclose(a.numpy(), b.numpy(), rtol=1e-3, atol=1e-4)
    assert paddle.jit.explain(compiled, x).kernels


def test_a_function_notices_changes_to_a_layer_that_it_reaches(full_graph):
    layer, x = model(), paddle.randn([8, 3])
    layer[1].eval()
    # With no source to rewrite, the layer is still found.
    function = to_static(
        eval("lambda x: layer[:4](x)", {"layer": layer}), backend=None, full_graph=full_graph
    )
    changes = [
        lambda: None,
        layer[2].eval,
        lambda: setattr(layer[0], "weight", paddle.create_parameter([3, 4], "float32")),
        lambda: layer.__setitem__(3, nn.Linear(4, 5)),
        lambda: layer[3].register_forward_post_hook(lambda layer, inputs, y: y + 1),
    ]
    for change in changes:
        change()
        assert_alike(function, layer[:4], x)


def test_a_layer_changes_its_dtype(full_graph):
    layer = nn.Linear(3, 2)
    function = to_static(lambda x: layer(x.astype(layer.weight.dtype)), full_graph=full_graph)
    x = paddle.randn([4, 3])
    function(x)
    layer.to(dtype="float64")
    assert_alike(function, lambda x: layer(x.astype("float64")), x)


def test_a_copy_of_a_compiled_layer_has_its_own_parameters(full_graph):
    layer, x = to_static(nn.Linear(1, 1), full_graph=full_graph), paddle.ones([1])
    before = layer(x).item()
    other = copy.deepcopy(layer)
    other.weight.set_value(paddle.full([1, 1], 7.0))
    assert (other(x).item(), layer(x).item()) == (7, before)


def test_explain_leaves_a_layer_as_it_was(full_graph):
    layer, x = nn.Linear(2, 2), paddle.ones([1, 2])
    assert paddle.jit.explain(layer, x).kernels
    assert "forward" not in vars(layer)
    assert not paddle.jit.explain(to_static(layer, backend=None, full_graph=full_graph), x).kernels
