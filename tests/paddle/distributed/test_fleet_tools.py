"""What one process can show of pipelines, and of the tools of `fleet.utils`."""

import random

import numpy as np
import pytest

import paddle
from paddle import nn
from paddle.distributed.fleet.base import topology
from paddle.distributed.fleet.meta_parallel import LayerDesc, PipelineLayer, SharedLayerDesc
from paddle.distributed.fleet.meta_parallel.parallel_layers.pp_layers import _bounds
from paddle.distributed.fleet.recompute.recompute import switch_rng_state_tracker
from paddle.distributed.fleet.utils import mix_precision_utils, timer_helper


@pytest.fixture(autouse=True)
def no_grid(monkeypatch):
    monkeypatch.setattr(topology, "_HYBRID_PARALLEL_GROUP", None)


def test_stages_begin_where_they_do_in_paddle():
    relu, linear = LayerDesc(nn.ReLU), LayerDesc(nn.Linear, 1, 1)
    assert _bounds([relu] * 7, 3, "uniform") == [0, 2, 4, 7]
    assert _bounds([relu] * 10, 4, "uniform") == [0, 2, 4, 7, 10]
    layers = [relu, *[linear, nn.ReLU()] * 4, relu]
    assert _bounds(layers, 2, "layer:linear|Other") == [0, 4, 10]
    assert _bounds(layers, 2, [0, 3]) == [0, 3, 10]
    with pytest.raises(AssertionError, match="3 stages cannot share the 4 layers"):
        _bounds(layers, 3, "layer:Linear")


def test_a_pipeline_has_the_names_of_paddle():
    shared = SharedLayerDesc("e", nn.Linear, None, "weight", 2, 2)
    layers = [shared, paddle.tanh, nn.Linear(2, 2), LayerDesc(nn.Linear, 2, 2, None, False), shared]
    model = PipelineLayer(layers, 1)
    weights = {key: x.numpy() for key, x in model.state_dict().items()}
    names = ["shared_layers.e.weight", "shared_layers.e.bias", "2.weight", "2.bias", "3.weight"]
    assert list(weights) == names
    wanted = np.tanh(weights[names[0]]) @ weights["2.weight"] @ weights["3.weight"]
    np.testing.assert_allclose(model(paddle.eye(2)), wanted @ weights[names[0]], 1e-5, 1e-6)


def test_layers_of_two_classes_share_a_weight_on_one_stage():
    class Head(nn.Embedding):
        def forward(self, x):
            return x @ self.weight.T

    layers = [SharedLayerDesc("e", kind, None, "weight", 3, 2) for kind in (nn.Embedding, Head)]
    model = PipelineLayer(layers, 1)
    (weight,) = model.parameters()
    np.testing.assert_allclose(model(paddle.arange(3)), weight.numpy() @ weight.numpy().T, 1e-5)


def test_main_grad_adds_up_in_float32():
    layer = nn.Linear(1, 1, nn.initializer.Constant(0), False).astype("bfloat16")
    mix_precision_utils.MixPrecisionLayer(layer, "bfloat16")
    optimizer = paddle.optimizer.SGD(1.0, layer.parameters(), multi_precision=True)
    optimizer = mix_precision_utils.MixPrecisionOptimizer(optimizer)
    scaler = mix_precision_utils.MixPrecisionScaler(paddle.amp.GradScaler(init_loss_scaling=4))
    assert layer.weight.main_grad is None
    for value in (256, 1):
        scaler.scale(layer(paddle.full([1, 1], value, "bfloat16"))).backward()
    assert (layer.weight.grad, layer.weight.main_grad.item()) == (None, 4 * 257)
    layer.weight.main_grad.scale_(0.5)
    scaler.step(optimizer)
    assert [x.item() for x in optimizer.state_dict()["master_weights"].values()] == [-128.5]
    optimizer.clear_grad(False)
    assert layer.weight.main_grad is None


def test_earlier_random_states_can_be_visited():
    def draws():
        return paddle.rand([]).item(), np.random.random(), random.random()

    states = paddle.get_rng_state(), {}, np.random.get_state(), random.getstate()
    first, _ = draws(), draws()
    present = paddle.get_rng_state(), {}, np.random.get_state(), random.getstate()
    with switch_rng_state_tracker(*states):
        assert draws() == first
    third = draws()
    with switch_rng_state_tracker(*present):
        assert draws() == third


def test_a_timer_adds_up_its_runs(monkeypatch):
    clock = iter([1, 3, 10, 15, 20])
    monkeypatch.setattr(timer_helper, "time", type("Clock", (), {"perf_counter": clock.__next__}))
    timers = timer_helper.Timers()
    timers("step").start()
    timers("step").stop()
    timers("step").start()
    assert timers("step").elapsed() == 7
    with pytest.raises(AssertionError, match="running already"):
        timers("step").start()
