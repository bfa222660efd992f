"""Means and variances that are found in one pass."""

import numpy as np
import pytest

import paddle


def statistics(x):
    mean = x.mean(0)
    return mean, ((x - mean) * (x - mean)).sum(0)


def compiled_statistics(x, rows):
    spec = paddle.static.InputSpec([rows, x.shape[1]])
    compiled = paddle.jit.to_static(statistics, input_spec=[spec], full_graph=True)
    assert len(paddle.jit.explain(compiled, paddle.to_tensor(x)).kernels) == 1
    return lambda array: [result.numpy() for result in compiled(paddle.to_tensor(array))]


@pytest.mark.parametrize("rows", [3000, None])
def test_no_digits_cancel_and_special_values_carry_through(rows):
    x = np.random.default_rng(0).normal(size=(3000, 20)).astype(np.float32)
    x[:, 0] += 1e4
    x[:, 1] = 0.1
    x[0, 2] = 1e6
    x[0, 3], x[7, 4], x[0, 5], x[7, 6] = np.inf, -np.inf, np.nan, np.nan
    mean, squares = compiled_statistics(x, rows)(x)
    with np.errstate(invalid="ignore"):
        np.testing.assert_allclose(mean, x.mean(0, np.float64), 3e-7)
        np.testing.assert_allclose(squares, ((x - mean.astype(np.float64)) ** 2).sum(0), 3e-7)


def test_an_unknown_axis_may_turn_out_empty():
    x = np.ones((3000, 20), np.float32)
    mean, squares = compiled_statistics(x, None)(x[:0])
    assert np.isnan(mean).all()
    assert squares.tolist() == [0] * 20
