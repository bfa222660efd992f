"""Jacobians and Hessians, against derivatives worked out by hand."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import paddle
from paddle.autograd import hessian, jacobian

MATRIX = np.arange(12.0).reshape(3, 4) / 10
POINTS = np.array([[1.0, 2.0, 3.0], [-1.0, 0.5, 2.0]])
KEYS = [(), 1, -1, slice(None), slice(3, 0, -2), slice(1, 1), (slice(1, None), 2), (0, -1)]


def leaf(values):
    return paddle.to_tensor(values, "float64", stop_gradient=False)


def model(x):
    return (x * x) @ paddle.to_tensor(MATRIX)


@pytest.mark.parametrize("key", KEYS, ids=str)
@pytest.mark.parametrize("batch_axis", [None, 0])
def test_indexing(batch_axis, key):
    points = POINTS[0] if batch_axis is None else POINTS
    x, expected = leaf(points), 2 * points[..., None, :] * MATRIX.T
    found = jacobian(model(x), x, batch_axis)
    assert found.shape == list(expected.shape)
    assert_allclose(found[key].numpy(), expected[key], strict=True)


def test_rows_are_computed_once_and_on_demand():
    x, passes = leaf(POINTS[0]), []
    x.register_hook(passes.append)
    found = jacobian(model(x), x)
    for key, count in ((slice(0), 0), (1, 1), (slice(2), 2), ((1, 0), 2)):
        found[key].zero_()
        assert len(passes) == count
    assert_allclose(found.numpy(), 2 * POINTS[0] * MATRIX.T)
    assert ((found + found) == found * 2).all()


def test_numbers_tuples_and_unused_inputs():
    x, s = leaf(POINTS[0]), leaf(2.0)
    (by_x, by_s), (unused, number) = jacobian((x * s, s * s), [x, s])
    assert_allclose(by_x[:].numpy(), 2 * np.eye(3))
    assert (by_s[:].tolist(), unused[:].tolist(), number.item()) == ([1, 2, 3], [0, 0, 0], 4)


def test_a_batch_of_numbers():
    x = leaf(POINTS)
    found = jacobian((x * x).sum(1), x, 0)
    assert (found.shape, found[:].shape) == ([2, 3], [2, 1, 3])
    assert found[:, 2].tolist() == [6, 4]


def test_hessians():
    x, s = leaf(POINTS[0]), leaf([2.0])
    (xx, xs), (sx, ss) = hessian((x**3).sum() * s, (x, s))
    assert_allclose(xx[:].numpy(), np.diag(12 * POINTS[0]))
    assert_allclose(xs[:].numpy(), 3 * POINTS[:1].T ** 2)
    assert_allclose(sx[:].numpy(), 3 * POINTS[:1] ** 2)
    assert ss[:].tolist() == [[0]]


def test_a_loss_on_a_batch_of_hessians_can_be_differentiated():
    x = leaf(POINTS)
    found = hessian((x**4).sum(1, keepdim=True), x, 0)
    assert_allclose(found[:].numpy(), 12 * POINTS[:, None] ** 2 * np.eye(3))
    (found[:, 0, 0] + found[:, 1, 1]).sum().backward()
    assert_allclose(x.grad.numpy(), 24 * POINTS * [1, 1, 0])


@pytest.mark.parametrize("full_graph", [False, True])
def test_in_a_compiled_function(full_graph):
    @paddle.jit.to_static(full_graph=full_graph)
    def function(x):
        return jacobian(model(x), x, 0)[:, 1]

    assert_allclose(function(leaf(POINTS)).numpy(), 2 * POINTS * MATRIX[:, 1])


@pytest.mark.parametrize(
    ("call", "error"),
    [
        (lambda x: jacobian(x, x), ValueError),
        (lambda x: jacobian(x, x, 1), ValueError),
        (lambda x: jacobian(x[:1], x, 0), ValueError),
        (lambda x: hessian(x, x, 0), ValueError),
        (lambda x: jacobian(x, x, 0)[0, 3], IndexError),
        (lambda x: jacobian(x, x, 0)[0, 0, 3], IndexError),
        (lambda x: jacobian(x, x, 0)[0, 0, 0, 0], IndexError),
        (lambda x: jacobian(x, x, 0)[...], IndexError),
    ],
)
def test_bad_arguments(call, error):
    with pytest.raises(error):
        call(leaf(POINTS))
