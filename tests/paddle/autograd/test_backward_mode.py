"""`backward`, `paddle.grad`, hooks and retained gradients."""

import math

import pytest

import paddle


def leaf(values):
    return paddle.to_tensor(values, "float64", stop_gradient=False)


def test_backward_adds_to_leaves_alone():
    x = leaf([1.0, 2.0])
    for expected in ([2, 4], [4, 8]):
        y = x * x
        y.backward()
        assert (x.grad.tolist(), y.grad) == (expected, None)


def test_clear_grad_zeroes_a_held_gradient():
    x = leaf([1.0])
    (x * 3).backward()
    held = x.grad
    x.clear_grad()
    assert held.tolist() == [0]
    (x * 2).backward()
    assert held.tolist() == [2]


def test_gradients_do_not_share_memory_with_each_other_or_the_seed():
    a, b, seed = leaf([1.0]), leaf([1.0]), paddle.to_tensor([5.0], "float64")
    (a + b).backward(seed)
    a.grad.zero_()
    assert (b.grad.item(), seed.item()) == (5, 5)
    seed.zero_()
    assert b.grad.item() == 5


def test_several_outputs_with_seeds():
    x = leaf([1.0, 2.0])
    paddle.autograd.backward([x * 2, x * x], [None, paddle.to_tensor([10.0, 100.0], "float64")])
    assert x.grad.tolist() == [22, 402]


def test_a_second_backward_needs_retain_graph():
    x = leaf(1.0)
    y = x + x
    y.backward(retain_graph=True)
    y.backward()
    assert x.grad.item() == 4
    with pytest.raises(SystemError, match="retain_graph=True"):
        y.backward()


def test_backward_of_a_constant_does_nothing():
    x = paddle.ones([2])
    (x * 2).backward()
    assert x.grad is None


def test_three_derivatives():
    x, at = leaf(0.7), 0.7
    y = x.sin() * x
    sine, cosine = math.sin(at), math.cos(at)
    for expected in (sine + at * cosine, 2 * cosine - at * sine, -3 * sine - at * cosine):
        (y,) = paddle.grad(y, x, create_graph=True)
        assert y.item() == pytest.approx(expected, rel=1e-12)
    assert x.grad is None


def test_grad_for_an_intermediate_and_for_what_it_comes_from():
    x = leaf(3.0)
    y = x * 2
    grads = paddle.grad(y * y + x, [x, y])
    assert [(grad.item(), grad.stop_gradient) for grad in grads] == [(25, True), (12, True)]


def test_nothing_flows_past_no_grad_vars():
    x = leaf(3.0)
    y = x * 2
    assert paddle.grad(y * x, x, no_grad_vars=[y])[0].item() == 6


def test_unused_inputs():
    x, unused, constant = leaf(1.0), leaf(1.0), paddle.ones([])
    assert paddle.grad(x * 2, [unused, constant], allow_unused=True) == [None, None]
    with pytest.raises(ValueError, match="input 1 has no gradient, as no output depends"):
        paddle.grad(x * 2, [x, unused])
    with pytest.raises(ValueError, match="stop_gradient is True"):
        paddle.grad(x * 2, constant)


def test_bad_arguments():
    x = leaf([1.0, 2.0])
    with pytest.raises(RuntimeError, match="repeated"):
        paddle.grad(x * 2, [x, x])
    with pytest.raises(ValueError, match="2 outputs need as many gradients"):
        paddle.grad([x * 2, x * 3], x, [None])
    with pytest.raises(ValueError, match=r"must be float64\[2\]"):
        (x * 2).backward(paddle.ones([3], "float64"))


def test_hooks_run_in_order_on_the_whole_gradient_until_removed():
    x, seen = leaf(1.0), []
    y = x * 1
    first = y.register_hook(lambda grad: grad * 10)
    y.register_hook(lambda grad: seen.append(grad.item()))
    z = y * 2 + y * 3
    z.backward(retain_graph=True)
    assert (first.remove(), first.remove()) == (True, False)
    z.backward()
    assert (seen, x.grad.item()) == ([50, 5], 55)


def test_a_hook_may_write_to_its_gradient():
    a, b = leaf([1.0]), leaf([1.0])
    a.register_hook(lambda grad: grad.scale_(4.0))
    (a + b).backward()
    assert (a.grad.item(), b.grad.item()) == (4, 1)


def test_a_hook_needs_a_gradient():
    with pytest.raises(RuntimeError, match="stop_gradient=False"):
        paddle.ones([1]).register_hook(print)


def test_retain_grads():
    y = leaf(3.0) * 2
    y.retain_grads()
    (y * y).backward()
    assert y.grad.item() == 12
