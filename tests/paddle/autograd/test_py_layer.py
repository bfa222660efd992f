"""PyLayer, eagerly and inside compiled functions."""

import gc
import weakref

import numpy as np
import pytest
from numpy.testing import assert_allclose

import paddle
from paddle.autograd import PyLayer

MODES = {
    "eager": lambda function: function,
    "segments": paddle.jit.to_static,
    "whole": lambda function: paddle.jit.to_static(function, full_graph=True),
}
every_mode = pytest.mark.parametrize("mode", MODES.values(), ids=MODES)


def layer(forward, backward):
    methods = {"forward": staticmethod(forward), "backward": staticmethod(backward)}
    return type("Mine", (PyLayer,), methods).apply


def leaf(*values):
    return paddle.to_tensor(values or [1.0, 2.0], stop_gradient=False)


class Cube(PyLayer):
    @staticmethod
    def forward(ctx, x):
        ctx.save_for_backward(x)
        return x * x * x

    @staticmethod
    def backward(ctx, grad):
        (x,) = ctx.saved_tensor()
        return 3 * x * x * grad


class Exp(PyLayer):
    """Keeps its result, as an attribute."""

    @staticmethod
    def forward(ctx, x):
        ctx.y = paddle.exp(x)
        return ctx.y

    @staticmethod
    def backward(ctx, grad):
        return ctx.y * grad


@every_mode
def test_the_users_backward_is_the_gradient(mode):
    def forward(ctx, x, *, factor):
        ctx.factor = factor
        ctx.save_for_backward(x + 1, None)
        return paddle.round(x)

    straight_through = layer(forward, lambda ctx, grad: grad * ctx.saved_tensor()[0] * ctx.factor)

    @mode
    def function(x):
        return straight_through(x * 2, factor=10) * 3

    for values in ([0.3, 1.1], [2.1, -0.9], [0.1, 0.2, 0.4], [1.0]):
        x = leaf(*values)
        y = function(x)
        y.sum().backward()
        assert_allclose(y.numpy(), np.round(x.numpy() * 2) * 3)
        assert_allclose(x.grad.numpy(), 60 * (x.numpy() * 2 + 1), rtol=1e-6)


@every_mode
@pytest.mark.parametrize(("op", "curvature"), [(Cube, [6, 12]), (Exp, np.exp([1, 2]))])
def test_second_derivatives(mode, op, curvature):
    def function(x):
        return op.apply(x)

    x = leaf()
    (slope,) = paddle.grad(mode(function)(x), x, create_graph=True)
    assert_allclose(paddle.grad(slope, x)[0].numpy(), curvature, rtol=1e-6)


@every_mode
def test_a_gradient_inside_the_function(mode):
    @mode
    def slope(x):
        return paddle.grad(Cube.apply(x * 2), x)[0]

    assert slope(leaf()).tolist() == [24, 96]


def test_one_graph_refuses_a_tensor_that_was_not_saved():
    outside = paddle.ones([2])
    op = layer(lambda ctx, x: x * 1, lambda ctx, grad: grad * outside)

    def function(x):
        return op(x)

    with pytest.raises(RuntimeError, match="left in ctx"):
        MODES["whole"](function)(leaf()).sum().backward()


@every_mode
@pytest.mark.parametrize("materializes", [True, False])
def test_several_arguments_and_results(mode, materializes):
    seen = []

    def forward(ctx, x, text, others, y):
        ctx.set_materialize_grads(materializes)
        constant = x * 5
        ctx.mark_non_differentiable(constant)
        return text, x + y, [others[0] * 1, others[1] * 1], constant, x.astype("int32")

    def backward(ctx, grad, grads, constant, whole):
        seen[:] = [x is None for x in (grad, *grads, constant, whole)]
        return grad, [None, grads[1] * 7], grad * 2

    op = layer(forward, backward)

    def function(x, a, b, y):
        return op(x, "text", (a, b), y=y)

    x, a, b, y = (leaf() for _ in range(4))
    text, total, (_, second), constant, whole = mode(function)(x, a, b, y)
    assert (text, constant.stop_gradient, whole.stop_gradient) == ("text", True, True)
    (total + second).sum().backward()
    assert [t.grad.tolist() for t in (x, b, y)] == [[1, 1], [7, 7], [2, 2]]
    assert a.grad is None
    assert seen[3:] == [not materializes] * 2 and not seen[0]


@every_mode
def test_an_argument_that_is_returned(mode):
    reverse = layer(lambda ctx, x: x, lambda ctx, grad: grad.scale_(-3.0))
    double = layer(lambda ctx, x: x.scale_(2.0), lambda ctx, grad: grad * 5)

    @mode
    def function(x):
        y = x * 1
        assert double(y) is y
        return reverse(x) + x + y

    x = leaf()
    y = function(x)
    y.sum().backward()
    assert (y.tolist(), x.grad.tolist()) == ([4, 8], [3, 3])


def test_a_leaf_cannot_be_changed_unless_it_is_marked():
    def forward(ctx, x, marks):
        ctx.mark_not_inplace(*[x] * marks)
        return x.scale_(2.0)

    op, x = layer(forward, lambda ctx, grad: grad), leaf()
    assert op(x, True) is not x and x.is_leaf
    with pytest.raises(ValueError, match="leaf"):
        op(x, False)


def test_modes_and_saved_objects():
    x, seen = leaf(), []

    def forward(ctx, given):
        ctx.save_for_backward(given)
        seen.append(paddle.is_grad_enabled())
        return given * 1

    def backward(ctx, grad):
        seen.extend([paddle.is_grad_enabled(), ctx.saved_tensor()[0] is x])
        return grad.astype("float64").reshape([2, 1])

    layer(forward, backward)(x).sum().backward()
    assert seen == [False, False, True]
    assert (x.grad.dtype, x.grad.shape) == (paddle.float32, [2])
    assert Cube.apply(x.detach()).stop_gradient
    with paddle.no_grad():
        assert Cube.apply(x).stop_gradient


def test_recomputation_runs_a_backward_pass_inside_another():
    weight = leaf(3.0)

    def forward(ctx, x):
        ctx.save_for_backward(x)
        return x * x * weight

    def backward(ctx, grad):
        x = ctx.saved_tensor()[0].detach()
        x.stop_gradient = False
        with paddle.enable_grad():
            paddle.autograd.backward([x * x * weight], [grad])
        return x.grad

    x = leaf()
    layer(forward, backward)(x * 1).sum().backward()
    assert (x.grad.tolist(), weight.grad.tolist()) == ([6, 12], [5])


def test_saved_tensors_are_checked_and_released():
    x = leaf() * 1
    y = Cube.apply(x)
    x.scale_(2.0)
    with pytest.raises(RuntimeError, match="Cube needs"):
        y.sum().backward()

    gc.disable()
    try:
        y, saved = Cube.apply(x), weakref.ref(x)
        del x
        y.sum().backward()
        result = weakref.ref(Exp.apply(leaf())._impl.value)
        assert saved() is None and result() is None
    finally:
        gc.enable()


@pytest.mark.parametrize(
    ("backward", "message"),
    [
        (lambda ctx, grad: (grad, None, None), "2 gradients, but returned 3"),
        (lambda ctx, grad: (), "2 gradients, but returned 0"),
        (lambda ctx, grad: (grad, grad), "stop_gradient is True"),
        (lambda ctx, grad: 1.0, "returned a float"),
        (lambda ctx, grad: grad.sum(), "for input 0"),
    ],
)
def test_wrong_gradients(backward, message):
    y = layer(lambda ctx, x, y: x + y, backward)(leaf(), paddle.ones([2]))
    with pytest.raises(ValueError, match=f"Mine.backward must.*{message}"):
        y.sum().backward()


def test_wrong_layers():
    with pytest.raises(ValueError, match="at least one Tensor"):
        layer(lambda ctx, x: 3, None)(leaf())
    with pytest.raises(NotImplementedError, match="forward"):
        PyLayer.apply(leaf())
    with pytest.raises(ValueError, match="list of 2 gradients"):
        layer(lambda ctx, xs: xs[0] + xs[1], lambda ctx, grad: grad)([leaf(), leaf()]).backward()
