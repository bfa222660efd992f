"""One small program through every layer, with an unknown size, against eager code and NumPy."""

import numpy as np
import pytest

import paddle
from paddle.static import InputSpec


def program(x, bias):
    y = x.exp() + bias
    y[:, 1:3] = y.sum(1, keepdim=True)
    y = paddle.nn.functional.dropout(y, 0.5)
    while y.mean() > 0.25:
        y = y * 0.5
    return y


def run(function, rows):
    """The inputs, the result, the gradients of its sum, and the next random number."""
    random = np.random.default_rng(rows)
    arrays = random.normal(size=(rows, 4)), random.uniform(size=4)
    inputs = [paddle.to_tensor(array, stop_gradient=False) for array in arrays]
    paddle.seed(rows)
    y = function(*inputs)
    y.sum().backward()
    return [t.numpy() for t in (*inputs, y, *(x.grad for x in inputs), paddle.rand([1]))]


@pytest.mark.parametrize("full_graph", [True, False], ids=["whole", "segments"])
def test_compiled_code_gives_what_eager_code_gives(full_graph):
    calls = []
    compiled = paddle.jit.to_static(
        lambda x, bias: calls.append(1) or program(x, bias),
        [InputSpec([None, 4], "float64")],
        full_graph=full_graph,
    )
    for rows in (3, 50, 7):
        for found, expected in zip(run(compiled, rows), run(program, rows), strict=True):
            np.testing.assert_allclose(found, expected, rtol=1e-12, strict=True)
    assert len(calls) == (1 if full_graph else 3)


def test_eager_code_gives_what_numpy_gives():
    x, bias, y, x_grad, bias_grad, _ = run(program, 50)
    written, kept = np.exp(x) + bias, y != 0
    written[:, 1:3] = written.sum(1, keepdims=True)
    factors = kept * 2.0
    while (written * factors).mean() > 0.25:
        factors /= 2
    slopes = factors * [1, 0, 0, 1] + factors[:, 1:3].sum(1, keepdims=True)
    assert 0.3 < kept.mean() < 0.7
    np.testing.assert_allclose(y, written * factors, rtol=1e-12)
    np.testing.assert_allclose(x_grad, slopes * np.exp(x), rtol=1e-12)
    np.testing.assert_allclose(bias_grad, slopes.sum(0), rtol=1e-12)
