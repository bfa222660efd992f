"""Hooks on the tensors that the tape saves, and drawings of the tape."""

import weakref

import numpy as np
import pytest
from numpy.testing import assert_allclose

import paddle
from paddle.autograd import PyLayer, saved_tensors_hooks


class Square(PyLayer):
    @staticmethod
    def forward(ctx, x):
        ctx.save_for_backward(x)
        return x * x

    @staticmethod
    def backward(ctx, grad):
        return 2 * ctx.saved_tensor()[0] * grad


def leaf():
    return paddle.to_tensor([1.0, 2.0], stop_gradient=False)


@pytest.mark.parametrize(
    ("function", "slope", "curvature"),
    [(paddle.exp, np.exp([1, 2]), np.exp([1, 2])), (Square.apply, [2, 4], [2, 2])],
)
def test_the_packed_form_replaces_the_tensor(function, slope, curvature):
    store, x = [], leaf()

    def pack(tensor):
        store.append(tensor.tolist())
        return len(store) - 1

    with saved_tensors_hooks(pack, lambda number: paddle.to_tensor(store[number])):
        inner = x + 0
        result = function(inner)
    arrays = [weakref.ref(tensor._impl.value) for tensor in (inner, result)]
    total = result.sum()
    del inner, result
    assert len(store) == 1 and not any(array() is not None for array in arrays)
    (found,) = paddle.grad(total, x, create_graph=True)
    assert_allclose(found.numpy(), slope, rtol=1e-6)
    assert_allclose(paddle.grad(found, x)[0].numpy(), curvature, rtol=1e-6)
    assert len(store) == 1


def test_the_innermost_hooks_apply():
    x = leaf()
    with saved_tensors_hooks(lambda t: t * 10, lambda t: t):
        with saved_tensors_hooks(lambda t: t * 100, lambda t: t):
            inner = Square.apply(x)
        outer = Square.apply(x)
    (inner + outer + Square.apply(x)).sum().backward()
    assert x.grad.tolist() == [222, 444]


def test_a_compiled_function_keeps_its_own_tensors():
    x = leaf()
    with saved_tensors_hooks(lambda t: t.numpy(), paddle.to_tensor):
        y = paddle.jit.to_static(lambda x: x * x)(x)
    y.sum().backward()
    assert x.grad.tolist() == [2, 4]


def test_a_wrong_tensor_is_refused():
    with saved_tensors_hooks(lambda t: t, lambda t: t[:1]):
        y = paddle.exp(leaf())
    with pytest.raises(ValueError, match="unpack_hook must return"):
        y.backward()


def test_drawing_a_pass(tmp_path):
    x = leaf()
    y = Square.apply(x) + x
    paddle.grad(y, x, retain_graph=True, dump_backward_graph_path=str(tmp_path / "new"))
    paddle.autograd.backward(y, dump_backward_graph_path=str(tmp_path / "new"))
    first, second = (path.read_text() for path in tmp_path.glob("new/*.dot"))
    assert first == second
    assert (first.count("label="), first.count("->"), first.count('"Square"')) == (3, 3, 1)
