"""A `Model`'s compiled steps give what a hand-written eager loop gives, whatever changes."""

import numpy as np
import pytest

import paddle
from models_to_fit import X, Y, linear, prepared
from oarlock.execute.whole_graph import WholeGraph
from paddle import nn

OPTIMIZERS = "SGD Momentum Adam AdamW Adamax Adagrad Adadelta RMSProp Lamb NAdam RAdam ASGD Rprop"


def pytest_generate_tests(metafunc):
    is_all = metafunc.config.getoption("matrix")
    if "change" in metafunc.fixturenames:
        metafunc.parametrize("change", list(CHANGES)[:: 1 if is_all else 2])
    if "name" in metafunc.fixturenames:
        metafunc.parametrize("name", OPTIMIZERS.split() if is_all else ["AdamW"])


class Moody(nn.Layer):
    """It counts its calls, branches on values, and keeps a tensor."""

    def __init__(self):
        super().__init__()
        self.inner, self.calls = linear(), 0

    def forward(self, x):
        self.calls += 1
        self.kept = y = self.inner(x)
        y = y * 2 if y.mean() > 0 else y - float(y.numpy().max())
        return y / self.calls


def plain():
    return nn.Sequential(linear(), nn.Dropout(0.2), nn.Linear(3, 3))


def by_hand(model, x, y):
    model.network.train()
    loss = model._loss(model.network(paddle.to_tensor(x)), paddle.to_tensor(y))
    loss.backward()
    model._optimizer.step()
    model._optimizer.clear_grad()
    return loss.item()


def compare(make, change=lambda model: None, sizes=(10, 10, 10, 10), **options):
    """`change` comes before the last two steps."""
    runs = []
    for step in (lambda model, x, y: model.train_batch(x, y)[0], by_hand):
        paddle.seed(1)
        model, losses = prepared(network=make(), **options), []
        for number, size in enumerate(sizes):
            if number == len(sizes) - 2:
                change(model)
            losses.append(step(model, X[:size], Y[:size]))
        runs.append(np.concatenate([losses, *(x.numpy().ravel() for x in model.parameters())]))
    np.testing.assert_allclose(*runs, atol=1e-5)


@pytest.fixture
def graphs(monkeypatch):
    """The names of the functions that are traced as one graph."""
    names, compile_ = [], WholeGraph._compile

    def noting(self, *arguments):
        names.append(self.history.name)
        return compile_(self, *arguments)

    monkeypatch.setattr(WholeGraph, "_compile", noting)
    return names


def test_paddles_own_parts_are_one_graph_that_is_kept(name, graphs):
    compare(linear, sizes=[10] * 6, optimizer=getattr(paddle.optimizer, name))
    assert 1 <= graphs.count("train") <= 2


def test_a_network_may_declare_that_it_is_one_graph(graphs):
    class Own(nn.Linear):
        pass

    compare(lambda: Own(4, 3))
    assert "train" not in graphs
    compare(lambda: paddle.jit.to_static(Own(4, 3), full_graph=True))
    assert "train" in graphs


def test_python_runs_on_every_step():
    compare(Moody, sizes=(10, 10, 3, 10))


def test_a_users_part_among_paddles_runs_on_every_step():
    calls = []

    class Counting(nn.ClipGradByValue):
        def _dygraph_clip(self, pairs):
            calls.append(1)
            return pairs

    compare(lambda: nn.Sequential(Moody()))
    compare(linear, lambda model: setattr(model._optimizer, "_grad_clip", Counting(1.0)))
    assert len(calls) == 4


def test_smaller_batches_and_an_evaluation_between_steps():
    def make():
        return nn.Sequential(linear(), nn.BatchNorm1D(3))

    compare(make, lambda model: model.eval_batch(X, Y), sizes=(4, 2, 4))


def noisy(*given):
    return given[-1] * float(paddle.rand([]))


CHANGES = {
    "rate": lambda model: model._optimizer.set_lr(0.5),
    "schedule": lambda model: model._optimizer.set_lr_scheduler(
        paddle.optimizer.lr.StepDecay(0.3, 1)
    ),
    "decay": lambda model: setattr(
        model._optimizer, "regularization", paddle.regularizer.L2Decay(0.5)
    ),
    "optimizer": lambda model: setattr(
        model, "_optimizer", paddle.optimizer.SGD(0.3, model.parameters())
    ),
    "dropout": lambda model: setattr(model.network[1], "p", 0.6),
    "reduction": lambda model: setattr(model._loss, "reduction", "sum"),
    "frozen": lambda model: model.network[0].requires_grad_(False),
    "loaded": lambda model: model.network[0].set_state_dict(linear().state_dict()),
    "replaced": lambda model: model.network.add_sublayer("1", nn.Tanh()),
    "layer's hook": lambda model: model.network[0].register_forward_post_hook(noisy),
    "weight's hook": lambda model: model.network[0].weight.register_hook(noisy),
}


def test_a_change_between_steps_is_followed(change):
    compare(plain, CHANGES[change])


def test_a_layer_that_is_thawed_learns():
    def make():
        (network := plain())[0].requires_grad_(False)
        return network

    compare(make, lambda model: model.network.requires_grad_(True))


def test_a_setting_that_keeps_changing_stops_compiling(graphs):
    model = prepared(network=nn.Sequential(linear(), nn.LeakyReLU()))
    for step in range(8):
        model.network[1]._negative_slope = slope = step / 8
        y = X @ linear().weight.numpy()
        np.testing.assert_allclose(model.predict_batch(X)[0], np.maximum(y, y * slope), atol=1e-6)
    assert graphs.count("forward") == 4


def test_a_bad_batch_changes_nothing():
    def change(model):
        with pytest.raises((ValueError, IndexError), match=r"label|index"):
            model.train_batch(X, Y + 5)

    compare(linear, change)
