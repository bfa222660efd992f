"""Views and in-place writes, in eager code."""

import numpy as np
import pytest

import paddle


def leaf(values):
    return paddle.to_tensor(values, "float64", stop_gradient=False)


def test_a_write_through_a_chain_of_views_reaches_all_of_them():
    expected = np.arange(24.0).reshape(2, 3, 4)
    x = paddle.to_tensor(expected)
    flat, turned = x.reshape([-1]), x.T
    x.transpose([2, 0, 1])[::-1][1:3, 1].scale_(-2.0)
    expected.transpose(2, 0, 1)[::-1][1:3, 1] *= -2
    assert x.tolist() == expected.tolist()
    assert flat.tolist() == expected.ravel().tolist()
    assert turned.tolist() == expected.T.tolist()


def test_a_write_through_a_view_changes_the_gradient_of_the_base_and_of_other_views():
    x = leaf([1.0, 2.0, 3.0])
    y = x * 1
    earlier = y[:2]
    y[:1].scale_(3.0)
    assert paddle.grad(earlier, x, retain_graph=True)[0].tolist() == [3, 1, 0]
    assert paddle.grad(y, x)[0].tolist() == [3, 1, 1]


def test_a_tensor_that_needs_no_gradient_gains_a_history_from_what_is_written():
    x, y = leaf([2.0, 3.0]), paddle.zeros([2, 2], "float64")
    column = y[:, 1]
    y[0] = x * x
    assert paddle.grad(column, x)[0].tolist() == [0, 6]


def test_overlapping_source_and_target():
    x = paddle.arange(5)
    x[1:] = x[:-1]
    assert x.tolist() == [0, 0, 1, 2, 3]


@pytest.mark.parametrize("through", [lambda y: y, lambda y: y[1:], paddle.Tensor.detach])
def test_changing_a_saved_tensor_is_an_error_at_backward(through):
    y = leaf([1.0, 2.0]) * 1
    z = y.sin()
    through(y).zero_()
    with pytest.raises(RuntimeError, match=r"gradient of sin.*changed in place"):
        z.backward()


def test_changing_a_tensor_that_was_not_saved_is_harmless():
    x = leaf([1.0, 2.0])
    y = x * 2
    z = y + 1
    y.zero_()
    assert paddle.grad(z, x)[0].tolist() == [2, 2]


def test_set_value_goes_unnoticed():
    x = leaf([1.0])
    y = x * x
    x.set_value(np.array([5.0]))
    assert paddle.grad(y, x)[0].tolist() == [10]


@pytest.mark.parametrize("through", [lambda x: x, lambda x: x[:1], lambda x: x.T[None]])
def test_a_leaf_changes_only_without_the_tape(through):
    x = leaf([1.0, 2.0])
    with pytest.raises(ValueError, match="leaf"):
        through(x).fill_(7)
    assert x.tolist() == [1, 2]
    with paddle.no_grad():
        through(x).fill_(7)
    assert (x[0].item(), x.is_leaf, x.stop_gradient) == (7, True, False)


def test_a_retained_gradient_follows_the_tensor_through_a_write():
    y = leaf([1.0, 2.0]) * 1
    y.retain_grads()
    y.scale_(5.0)
    (y * 3).backward()
    assert y.grad.tolist() == [3, 3]
