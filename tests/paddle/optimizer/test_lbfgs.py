"""L-BFGS and its line search."""

import json

import numpy as np
import pytest
from numpy.testing import assert_allclose

import paddle
from paddle.optimizer import LBFGS
from training_runs import RECORDED, SEARCHES, flat, parameter, rosenbrock_closure, run_search

FIGURES = json.loads(RECORDED.read_text())


def minimise(optimizer, objective):
    def closure():
        optimizer.clear_grad()
        loss = objective()
        loss.backward()
        return loss

    return optimizer.step(closure)


@pytest.mark.parametrize("name", SEARCHES)
def test_steps_are_paddles(name):
    assert_allclose(run_search(name), FIGURES[name], rtol=1e-4)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_it_finds_the_minimum(dtype):
    x = parameter("x", [-1.2, 1.0, 0.5], dtype)
    optimizer = LBFGS(max_iter=100, line_search_fn="strong_wolfe", parameters=[x])
    optimizer.step(rosenbrock_closure(optimizer, x))
    assert_allclose(flat([x]), 1, atol=1e-3)


def test_it_goes_on_from_its_state():
    x = parameter("x", [-1.2, 1.0, 0.5])
    first, second = (LBFGS(parameters=[x], **SEARCHES["lbfgs"]) for _ in range(2))
    first.step(rosenbrock_closure(first, x))
    second.set_state_dict(first.state_dict())
    second.step(rosenbrock_closure(second, x))
    assert_allclose(flat([x]), FIGURES["lbfgs"][1][1:4], rtol=1e-4)


def test_weight_decay_and_parameters_without_gradients():
    x, frozen = parameter("x", [[0.0], [5.0]]), parameter("frozen", 3.0, trainable=False)
    optimizer = LBFGS(line_search_fn="strong_wolfe", parameters=[frozen, x], weight_decay=1.0)
    minimise(optimizer, lambda: ((x - frozen) ** 2).sum())
    assert_allclose(flat([x, frozen]), [2, 2, 3], atol=1e-5)


def test_the_search_backs_away_from_nan():
    x = parameter("x", [0.5])
    optimizer = LBFGS(50.0, max_eval=100, line_search_fn="strong_wolfe", parameters=[x])
    minimise(optimizer, lambda: (10 * x - paddle.log(x)).sum())
    assert_allclose(flat([x]), 0.1, atol=1e-4)


def test_what_it_refuses():
    x = parameter("x", np.ones(2))
    with pytest.raises(RuntimeError, match="strong_wolfe"):
        minimise(LBFGS(line_search_fn="armijo", parameters=[x]), x.sum)
    with pytest.raises(NotImplementedError, match="closure"):
        LBFGS(parameters=[x]).minimize(x.sum())
