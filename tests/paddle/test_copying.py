"""`pickle`, `copy` and `deepcopy` of what a training run holds."""

import copy
import pickle

import numpy as np
import pytest
from sklearn.linear_model import LinearRegression
from sklearn.metrics import accuracy_score

import paddle
from paddle import nn
from paddle.optimizer import lr


def pickled(item):
    return pickle.loads(pickle.dumps(item))


deeply = pytest.mark.parametrize("copied", [pickled, copy.deepcopy])
anyhow = pytest.mark.parametrize("copied", [pickled, copy.deepcopy, copy.copy])


def doubling(layer, inputs, output):
    return output * 2


class Decorated(nn.Linear):
    @paddle.jit.to_static(full_graph=True)
    def forward(self, x):
        return super().forward(x) + 1


def hooked():
    layer = nn.Linear(3, 3)
    layer.register_forward_post_hook(doubling)
    return layer


@anyhow
@pytest.mark.parametrize("dtype", ["bool", "int64", "bfloat16", "float32", "complex64"])
@pytest.mark.parametrize("shape", [[], [0, 2], [2, 3]])
def test_tensors(copied, dtype, shape):
    x = paddle.ones(shape, dtype).t()
    y = copied(x)
    assert (y.dtype, y.shape, y.tolist()) == (x.dtype, x.shape, x.tolist())


@anyhow
def test_parameters(copied):
    attr = paddle.ParamAttr(learning_rate=0.5, regularizer=paddle.regularizer.L2Decay(0.1))
    weight = nn.Linear(2, 2, attr).weight
    other = copied(weight)
    assert (type(other), other.tolist(), other.trainable) == (type(weight), weight.tolist(), True)
    assert other.optimize_attr == {"learning_rate": 0.5}


@anyhow
def test_dtypes_places_and_specs(copied):
    x = paddle.ones([2])
    for item in (paddle.float32, paddle.bfloat16, x.place, paddle.CPUPlace(), x.device, x.shape):
        assert copied(item) == item
        assert type(copied(item)) is type(item)
    spec = paddle.static.InputSpec([None, 2], "int64", "x")
    assert copied(spec) == spec


@deeply
@pytest.mark.parametrize(
    "make",
    [
        hooked,
        lambda: Decorated(3, 3),
        lambda: paddle.jit.to_static(nn.Linear(3, 3)),
        lambda: paddle.jit.to_static(hooked(), full_graph=True),
        lambda: nn.utils.weight_norm(nn.Linear(3, 3)),
        lambda: nn.utils.spectral_norm(nn.Linear(3, 3)),
        lambda: nn.Sequential(nn.Linear(3, 3), nn.BatchNorm1D(2), nn.GELU()),
        lambda: nn.TransformerEncoderLayer(3, 1, 4),
        lambda: nn.LSTM(3, 3),
    ],
)
def test_a_layers_copy_computes_with_its_own_weights(copied, make):
    layer, x = make().eval(), paddle.randn([2, 2, 3])
    expected = layer(x)[0].numpy()
    other = copied(layer)
    for weight in layer.parameters():
        weight.set_value(weight * 0 + 1)
    np.testing.assert_allclose(other(x)[0].numpy(), expected, atol=1e-6)
    other(x)[0].sum().backward()
    assert all(weight.grad is None for weight in layer.parameters())
    assert any(weight.grad is not None for weight in other.parameters())


@deeply
@pytest.mark.parametrize("name", ["Momentum", "AdamW", "RMSProp", "Lamb"])
def test_a_copy_of_a_run_goes_on_as_the_run_does(copied, name):
    def step(net, optimizer, schedule):
        net(x).square().mean().backward()
        optimizer.step()
        optimizer.clear_grad()
        schedule.step()

    net, x = nn.Linear(3, 2), paddle.randn([4, 3])
    schedule = lr.LinearWarmup(lr.CosineAnnealingDecay(0.1, 5), 2, 0.01, 0.1)
    options = {"parameters": net.parameters(), "grad_clip": nn.ClipGradByGlobalNorm(1.0)}
    run = net, getattr(paddle.optimizer, name)(schedule, **options), schedule
    step(*run)
    other = copied(run)
    for each in (run, run, other, other):
        step(*each)
    np.testing.assert_array_equal(other[0].weight.numpy(), net.weight.numpy())
    assert any(key.startswith(f"{other[0].weight.name}_") for key in other[1].state_dict())


@deeply
def test_a_prepared_model(copied):
    model, x = paddle.Model(nn.Linear(3, 3)), paddle.randn([4, 3])
    model.prepare(paddle.optimizer.SGD(0.1, model.parameters()), nn.MSELoss())
    model.train_batch(x, x)
    other = copied(model)
    assert [model.train_batch(x, x) for _ in "12"] == [other.train_batch(x, x) for _ in "12"]


def test_scikit_learn_takes_tensors():
    x = paddle.randn([20, 2], "float64")
    found = LinearRegression().fit(x, x[:, 0] * 3 - x[:, 1])
    np.testing.assert_allclose(found.coef_, [3, -1])
    assert accuracy_score(paddle.arange(4), paddle.to_tensor([0, 1, 2, 0])) == 0.75
