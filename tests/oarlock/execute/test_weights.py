"""Weights are packed once, and again when they change."""

import gc
import weakref

import numpy as np
import pytest

import paddle
from oarlock.execute.plan import Plan


def network():
    net = paddle.nn.Sequential(
        paddle.nn.Conv2D(8, 16, 3),
        paddle.nn.BatchNorm2D(16),
        paddle.nn.Flatten(),
        paddle.nn.Linear(256, 40),
    )
    net.eval()
    return net


def compiled(net, full_graph=True):
    return paddle.no_grad()(paddle.jit.to_static(lambda x: net(x), full_graph=full_graph))


def packed(weight):
    return [array for _, array in weight._impl.derived.values()]


@pytest.fixture
def runs(monkeypatch):
    """The plans that have run."""
    seen, run = [], Plan.__call__
    monkeypatch.setattr(
        Plan, "__call__", lambda plan, *given: seen.append(plan) or run(plan, *given)
    )
    return seen


@pytest.mark.parametrize("full_graph", [True, False])
def test_a_second_call_runs_only_the_graph_itself(full_graph, runs):
    net, x = network(), paddle.randn([5, 8, 6, 6])
    function = compiled(net, full_graph)
    function(x)
    assert len(runs) > 3 and packed(net[0].weight) and packed(net[3].weight)
    runs.clear()
    function(x)
    assert len(runs) == 1


def _step(net):
    net(paddle.randn([5, 8, 6, 6])).sum().backward()
    paddle.optimizer.SGD(0.1, net.parameters()).step()


def _update_statistics(net):
    net.train()
    net(paddle.randn([5, 8, 6, 6]) * 9)
    net.eval()


def _assign_data(net):
    net[3].weight.data = paddle.randn([256, 40])


CHANGES = {
    "set_value": lambda net: net[0].weight.set_value(paddle.randn([16, 8, 3, 3])),
    "an element": lambda net: net[3].weight.detach().__setitem__((3, 4), 50.0),
    "through a view": lambda net: net[3].weight.detach()[10:20].zero_(),
    "the second of two sources": lambda net: net[1]._variance.set_value(paddle.full([16], 7.0)),
    "a state dict": lambda net: net.set_state_dict(network().state_dict()),
    "data": _assign_data,
    "an optimizer": _step,
    "running statistics": _update_statistics,
    "a compiled function": lambda net: compiled(lambda x: net[3].weight.scale_(x))(3.0),
}


@pytest.mark.parametrize("full_graph", [True, False])
@pytest.mark.parametrize("change", CHANGES)
def test_every_kind_of_change_is_seen(change, full_graph):
    net, x = network(), paddle.randn([5, 8, 6, 6])
    function = compiled(net, full_graph)
    before = function(x).numpy()
    CHANGES[change](net)
    after = function(x).numpy()
    assert not np.allclose(before, after, 1e-2)
    np.testing.assert_allclose(after, net(x).numpy(), 1e-4, 1e-3)


def test_an_argument_that_was_a_weight_may_be_any_tensor_next():
    product = paddle.no_grad()(paddle.jit.to_static(paddle.matmul, full_graph=True))
    x, weight = paddle.randn([9, 30]), paddle.nn.Parameter(paddle.randn([30, 70]), False)
    plain = paddle.randn([30, 70])
    for y in (weight, plain, plain, weight):
        np.testing.assert_allclose(product(x, y).numpy(), x.numpy() @ y.numpy(), 1e-4, 1e-4)
        plain[0] = paddle.randn([70])


def test_graphs_share_one_packed_copy_and_a_write_frees_it():
    net = network()
    for batch in (5, 7, 30):
        compiled(net)(paddle.randn([batch, 8, 6, 6]))
    (kept,) = map(weakref.ref, packed(net[3].weight))
    net[3].weight.set_value(paddle.zeros([256, 40]))
    gc.collect()
    assert kept() is None


def test_weights_that_are_being_trained_are_not_kept_packed():
    net = network()
    paddle.jit.to_static(net, full_graph=True)(paddle.randn([5, 8, 6, 6])).sum().backward()
    assert not any(map(packed, net.parameters()))


def test_a_result_made_of_weights_alone_may_be_written():
    weight = paddle.nn.Parameter(paddle.ones([4]), False)
    function = paddle.jit.to_static(lambda x: (weight * 2, x + weight * 2), full_graph=True)
    function(paddle.ones([4]))[0].zero_()
    assert [x.tolist() for x in function(paddle.ones([4]))] == [[2] * 4, [3] * 4]


def test_so_may_a_view_of_one_that_numpy_takes():
    weight = paddle.nn.Parameter(paddle.ones([4, 2]), False)
    function = paddle.jit.to_static(lambda: paddle.as_complex(weight * 2), full_graph=True)
    function().zero_()
    assert function().tolist() == [2 + 2j] * 4
