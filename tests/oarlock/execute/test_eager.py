"""Large eager tensors: kernels run, read views where they lie, and keep eager code's meaning."""

import numpy as np
import pytest
import scipy.special

import paddle
import paddle.nn.functional as F
from oarlock.backends.cpu import jit
from oarlock.backends.cpu.segment import Segment
from oarlock.core.primitive import Primitive

SHAPE = (515, 259)


def draw(*shape, seed=0):
    return np.random.default_rng(seed).uniform(-2, 2, shape).astype(np.float32)


@pytest.fixture
def native_calls(monkeypatch):
    calls, original = [], Segment.__call__
    monkeypatch.setattr(Segment, "__call__", lambda *args: calls.append(1) or original(*args))
    return calls


VIEWS = {
    "plain": lambda x: x,
    "transposed": lambda x: x.T,
    "stepped": lambda x: x[::2],
    "reversed": lambda x: x[::-1, ::-1],
    "offset": lambda x: x[3:, 1:],
}


@pytest.mark.parametrize("view", VIEWS.values(), ids=VIEWS)
def test_views_and_broadcast_operands(view, native_calls):
    array = draw(1031, 259)
    row = draw(view(array).shape[1], seed=1)
    x = view(paddle.to_tensor(array))
    np.testing.assert_array_equal((x * paddle.to_tensor(row)).numpy(), view(array) * row)
    np.testing.assert_array_equal((2.5 - x).numpy(), 2.5 - view(array))
    np.testing.assert_allclose(x.sum(0).numpy(), view(array).astype(float).sum(0), atol=1e-4)
    assert len(native_calls) == 3


def test_a_small_tensor_needs_no_kernel(native_calls):
    F.softmax(paddle.ones([8, 8]) * 2).sum()
    assert not native_calls


def test_a_composite_is_one_call_each_way(native_calls):
    array, seed = draw(*SHAPE), draw(*SHAPE, seed=1)
    x = paddle.to_tensor(array, stop_gradient=False)
    y = F.softmax(x)
    (grad,) = paddle.grad(y, x, paddle.to_tensor(seed))
    assert len(native_calls) == 2
    out = scipy.special.softmax(array.astype(float), -1)
    np.testing.assert_allclose(y.numpy(), out, rtol=1e-5)
    expected = out * (seed - (seed * out).sum(-1, keepdims=True))
    np.testing.assert_allclose(grad.numpy(), expected, atol=1e-7)


@pytest.fixture
def large_numpy_ops(monkeypatch):
    """The names of the primitives that NumPy has run over many elements."""
    names, original = [], Primitive.compute

    def compute(self, arrays, params):
        if not self.is_view and any(array.size > 100_000 for array in arrays):
            names.append(self.name)
        return original(self, arrays, params)

    monkeypatch.setattr(Primitive, "compute", compute)
    return names


LAYERS = {
    "batch_norm": lambda: paddle.nn.BatchNorm2D(16),
    "layer_norm": lambda: paddle.nn.LayerNorm(48),
    "group_norm": lambda: paddle.nn.GroupNorm(4, 16),
    "instance_norm": lambda: paddle.nn.InstanceNorm2D(16),
    "log_softmax": paddle.nn.LogSoftmax,
    "max_pool": lambda: paddle.nn.MaxPool2D(3, 2, 1),
    "avg_pool": lambda: paddle.nn.AvgPool2D(3, 2, 1),
    "adaptive_avg_pool": lambda: paddle.nn.AdaptiveAvgPool2D(7),
}


@pytest.mark.parametrize("layer", LAYERS.values(), ids=LAYERS)
def test_norms_and_pooling_run_in_kernels_both_ways(layer, native_calls, large_numpy_ops):
    x = paddle.to_tensor(draw(4, 16, 48, 48), stop_gradient=False)
    y = layer()(x)
    forward = len(native_calls)
    paddle.grad(y, x, y.detach())
    assert 0 < forward < len(native_calls)
    assert not large_numpy_ops


@pytest.mark.parametrize("name", ["SGD", "Momentum", "Adam", "AdamW", "RMSProp", "Lamb"])
def test_an_update_is_one_call(name, native_calls, large_numpy_ops):
    weight = paddle.create_parameter(SHAPE, "float32")
    optimizer = getattr(paddle.optimizer, name)(learning_rate=0.1, parameters=[weight])
    (weight * weight).sum().backward()
    optimizer.step()
    native_calls.clear(), large_numpy_ops.clear()
    optimizer.step()
    assert (len(native_calls), large_numpy_ops) == (1, [])


def test_second_derivative():
    array = draw(*SHAPE)
    x = paddle.to_tensor(array, stop_gradient=False)
    (slope,) = paddle.grad(F.silu(x), x, create_graph=True)
    s = scipy.special.expit(array.astype(float))
    expected = s * (1 - s) * (2 + array * (1 - 2 * s))
    np.testing.assert_allclose(paddle.grad(slope, x)[0].numpy(), expected, atol=1e-6)


def test_new_sizes_and_numbers_stop_compiling():
    def work(rows):
        F.gelu(paddle.rand([rows, 300]) * (rows / 7))

    for rows in (700, 701, 702):
        work(rows)
    before = jit.counters.total()
    for rows in range(703, 720):
        work(rows)
    assert jit.counters.total() == before


def test_a_result_that_is_its_operand_is_still_separate():
    x = paddle.ones(SHAPE)
    y = paddle.add_n([x])
    y[0] = 5
    x[1] = 7
    assert (x[0, 0].item(), y[1, 0].item()) == (1, 1)


def test_only_a_tensor_that_the_gradient_needs_must_stay_unchanged():
    x = paddle.to_tensor(draw(*SHAPE), stop_gradient=False)
    h = x * 1
    needs_input, needs_result = F.silu(h), F.relu(h)
    h.scale_(2.0)
    np.testing.assert_array_equal(paddle.grad(needs_result, x)[0].numpy(), x.numpy() > 0)
    with pytest.raises(RuntimeError, match="changed in place"):
        needs_input.backward()


def test_division_by_zero_raises():
    x = paddle.ones(SHAPE, "int32")
    with pytest.raises(ZeroDivisionError, match="divisor"):
        x // (x - 1)
