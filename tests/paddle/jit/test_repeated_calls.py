"""A call like an earlier one takes a shorter way, which must notice whatever has changed."""

import gc
import weakref

import numpy as np
import pytest
from numpy.testing import assert_allclose

import paddle
from paddle import nn
from paddle.jit._static_function import StaticFunction


def warmed(function, *args, **kwargs):
    compiled = paddle.jit.to_static(function, full_graph=True)
    for _ in range(3):
        compiled(*args, **kwargs)
    return compiled


def leaf(values):
    return paddle.to_tensor(values, stop_gradient=False)


def test_a_repeat_does_not_search(monkeypatch):
    x = paddle.ones([2])
    compiled = warmed(lambda x, n, mode: {mode: x * n, "size": x.shape[0]}, x, 2, mode="a")
    monkeypatch.delattr(StaticFunction, "_call")
    found = compiled(x + 1, 2, mode="a")
    assert (found["a"].tolist(), found["size"]) == ([4, 4], 2)


def test_constants_are_told_apart():
    x = paddle.ones([2])
    compiled = warmed(lambda x, a=0, b=0: (x * 1, repr((a, b))), x, a=1)
    for _ in range(2):
        for args, kwargs, shown in [
            ((), {"a": True}, "(True, 0)"),
            ((), {"b": 1}, "(0, 1)"),
            (("a",), {}, "('a', 0)"),
            ((None, 1), {}, "(None, 1)"),
        ]:
            assert compiled(x, *args, **kwargs)[1] == shown


def test_tensors_are_told_apart():
    square = np.arange(4, dtype="float32").reshape(2, 2)
    x = paddle.to_tensor(square)
    compiled = warmed(lambda x, y: x.reshape([-1]) * 2 + y.sum(), x, x + 0)
    for _ in range(2):
        for given, array in (x.T, square.T), (x[:1], square[:1]), (x.astype("float64"), square):
            for other in given, given + 0:
                found = compiled(given, other)
                assert found.dtype == given.dtype
                assert_allclose(found, array.ravel() * 2 + array.sum())


def test_a_view_shows_a_write_to_its_base():
    base = paddle.zeros([2, 2])
    row = base[0]
    compiled = warmed(lambda x: x + 1, row)
    paddle.assign(paddle.ones([2, 2]), base)
    assert compiled(row).tolist() == [2, 2]


def test_modes_are_followed():
    x = leaf([[1.0]])
    compiled = warmed(lambda x: (x @ x, paddle.ones([1])), x)
    with paddle.no_grad():
        assert compiled(x)[0].stop_gradient
    with paddle.amp.auto_cast(dtype="bfloat16"):
        assert compiled(x)[0].dtype == paddle.bfloat16
    paddle.set_default_dtype("float64")
    try:
        assert compiled(x)[1].dtype == paddle.float64
    finally:
        paddle.set_default_dtype("float32")
    assert not compiled(x)[0].stop_gradient


def test_a_layer_is_followed():
    layer, x = nn.Sequential(nn.Linear(2, 1, bias_attr=False), nn.Dropout(1.0)), paddle.ones([1, 2])
    compiled = warmed(lambda x: layer(x), x)
    assert compiled(x).item() == 0
    layer.eval()
    for value in 1, 2, 3:
        layer[0].weight.set_value(paddle.full([2, 1], value))
        assert compiled(x).item() == 2 * value


def test_an_argument_comes_back_as_itself_and_is_not_kept():
    x = paddle.ones([2])
    same, written = warmed(lambda x: x, x), warmed(lambda x: x.add_(x), paddle.ones([2]))
    assert same(x) is x and written(x) is x and x.tolist() == [2, 2]
    gone = weakref.ref(x._impl)
    del x
    gc.collect()
    assert gone() is None


def test_explain_and_errors_see_a_repeat():
    x, good = paddle.ones([3]), paddle.to_tensor([1])
    compiled = warmed(lambda x, index: paddle.gather(x, index) * 2, x, good)
    assert "forward: 1 kernel" in str(paddle.jit.explain(compiled, x, good))
    with pytest.raises(IndexError, match="gather"):
        compiled(x, paddle.to_tensor([7]))


def test_gradients_in_one_step_are_separate_and_spend_the_node():
    x, y, unused = leaf([1.0, 2.0]), leaf([3.0, 4.0]), leaf([0.0])
    compiled = warmed(lambda x, y: ((x + y) ** 2).sum(), x, y)
    loss = compiled(x, y)
    for_x, for_y, nothing = paddle.grad(loss, [x, y, unused], allow_unused=True)
    for_x.zero_()
    assert (for_y.tolist(), nothing, x.grad) == ([8, 12], None, None)
    with pytest.raises(SystemError, match="retain_graph"):
        paddle.grad(loss, x)
    x.register_hook(lambda grad: grad * 10)
    assert paddle.grad(compiled(x, y), x)[0].tolist() == [80, 120]


def test_the_default_seed_can_be_written():
    x = leaf(2.0)
    paddle.grad(x + 0, x)[0].fill_(5)
    assert paddle.grad(x + 0, x)[0].item() == 1
