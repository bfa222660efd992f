"""Derivatives of functions, averaging optimizers, and minimisers."""

import numpy as np
import pytest
import scipy.optimize

import paddle
from paddle import incubate
from paddle.incubate import autograd
from paddle.incubate.optimizer.functional import minimize_bfgs, minimize_lbfgs

T = paddle.to_tensor

# Recorded from real Paddle: a parameter of 1 with a gradient of 1, and its average.
LOOKING_AHEAD = [0.9, 0.8, 0.8, 0.7, 0.6, 0.65, 0.55, 0.45, 0.5, 0.4, 0.3, 0.35, 0.25, 0.15]
AVERAGES = [9000, 8500, 8333, 7500, 7000, 6875, 6000, 5625, 5500, 5250, 4125, 4000, 3750, 3429]


def rosenbrock(x):
    return (100 * (x[1:] - x[:-1] ** 2) ** 2 + (1 - x[:-1]) ** 2).sum()


def one(dtype="float32"):
    start = paddle.nn.initializer.Constant(1.0)
    return paddle.create_parameter([1], dtype, default_initializer=start)


def test_products_with_a_jacobian():
    x, y = T([1.0, 2.0]), T([3.0, 5.0])
    _, by_each = autograd.vjp(lambda a, b, c: a * b * b, [x, x, y], y)
    assert [one.tolist() for one in by_each] == [[3, 20], [6, 40], [0, 0]]
    with paddle.no_grad():
        _, slopes = autograd.jvp(lambda a, b: (a * b, y), (x, y), (y, x))
    assert [one.tolist() for one in slopes] == [[10, 29], [0, 0]]
    assert autograd.jvp(lambda a: autograd.jvp(lambda b: b**3, a)[1], x)[1].tolist() == [6, 12]
    assert x.stop_gradient
    with pytest.raises(RuntimeError, match="shapes"):
        autograd.vjp(paddle.sin, x, y[:1])


def test_jacobians_and_hessians():
    x = np.array([0.5, -1.0, 2.0])
    found = autograd.Hessian(
        lambda a, b: rosenbrock(paddle.concat([a, b[None]])), [T(x[:2]), T(x[2])]
    )
    np.testing.assert_allclose(found[:].numpy(), scipy.optimize.rosen_hess(x))
    found = autograd.Jacobian(lambda a: (a * a, a.sum(1)), T([[1.0, 2], [3, 4]]), is_batched=True)
    assert (found.shape, found[1].tolist()) == ((2, 3, 2), [[6, 0], [0, 8], [1, 1]])
    with pytest.raises(RuntimeError, match="one number"):
        autograd.Hessian(paddle.sin, T(x))


@pytest.fixture
def program():
    paddle.enable_static()
    with paddle.static.program_guard(main := paddle.static.Program(), paddle.static.Program()):
        yield main
    paddle.disable_static()


def test_both_modes_in_a_program(program):
    x = paddle.static.data("x", [-1])
    x.stop_gradient = False
    y = x.cumsum(0) ** 2
    wanted = [autograd.grad(y, x), autograd.forward_grad(y, x)]
    found = paddle.static.Executor().run(program, {"x": np.array([1, 2], "float32")}, wanted)
    assert [one.tolist() for one in found] == [[8, 6], [2, 12]]


@pytest.mark.parametrize("is_compiled", [False, True])
def test_averaging_optimizers_follow_real_paddle(is_compiled):
    param = one()
    ahead = incubate.LookAhead(paddle.optimizer.SGD(0.1, [param]), 0.5, 3)
    average = incubate.ModelAverage(0.5, [param], 2, 4)

    def step():
        param.sum().backward()
        ahead.step()
        average.step()
        ahead.clear_grad()

    step = paddle.jit.to_static(step, full_graph=True) if is_compiled else step
    for value, mean in zip(LOOKING_AHEAD, AVERAGES, strict=True):
        step()
        with average.apply():
            assert param.item() == pytest.approx(mean / 1e4, abs=1e-4)
        assert param.item() == pytest.approx(value, abs=1e-6)
    with average.apply(need_restore=False):
        pass
    assert param.item() == pytest.approx(0.3429, abs=1e-4)
    average.restore()
    assert param.item() == pytest.approx(0.15, abs=1e-6)


def test_looking_ahead_resumes_and_moves_master_weights():
    param = one("float16")
    inner = paddle.optimizer.SGD(0.1, [param], multi_precision=True)
    saved = incubate.LookAhead(inner, 0.5, 3).state_dict()
    for value in LOOKING_AHEAD[:7]:
        ahead = incubate.LookAhead(inner, 0.5, 3)
        ahead.set_state_dict(saved)
        param.sum().backward()
        ahead.minimize(param.sum())
        ahead.clear_grad()
        saved = ahead.state_dict()
        assert param.item() == pytest.approx(value, abs=1e-3)


def test_looking_ahead_in_a_program(program):
    loss, executor = one().sum(), paddle.static.Executor()
    incubate.LookAhead(paddle.optimizer.SGD(0.1), 0.5, 3).minimize(loss)
    executor.run(paddle.static.default_startup_program())
    found = [executor.run(program, {}, [loss])[0] for _ in range(8)]
    np.testing.assert_allclose(found[1:], LOOKING_AHEAD[:7], atol=1e-6)


@pytest.mark.parametrize("minimize", [minimize_bfgs, minimize_lbfgs])
def test_minimisers(minimize):
    calls, start = [], T([-1.2, 1.0, 0.5], "float64")
    found = minimize(
        lambda x: calls.append(1) or rosenbrock(x), start, max_iters=100, dtype="float64"
    )
    assert (found[0].tolist(), found[1].tolist()) == ([True], [len(calls)])
    np.testing.assert_allclose(found[2], 1, atol=1e-6)
    assert not minimize(rosenbrock, start, max_iters=2)[0]
    assert minimize(rosenbrock, start, max_iters=1, max_line_search_iters=1)[1] == 2
    with pytest.raises(ValueError, match="positive definite"):
        minimize(rosenbrock, start, initial_inverse_hessian_estimate=-paddle.eye(3))


def test_the_inverse_hessian_is_that_of_real_paddle():
    found = minimize_bfgs(lambda x: (x * x).sum(), T([1.0, 2.0]))[5]
    np.testing.assert_allclose(found, [[0.9, -0.2], [-0.2, 0.6]], atol=1e-6)
