import numpy as np
import pytest

import paddle
from paddle.testing import gradient_checker as checker
from static_programs import fresh_programs
from wrong_rules import wrong_gradient, wrong_kernel

X = np.random.default_rng(0).uniform(-1, 1, (2, 3))
STATIC = [checker.grad_check, checker.double_grad_check, checker.triple_grad_check]
EAGER = [checker.double_grad_check_for_dygraph, checker.triple_grad_check_for_dygraph]


def model(inputs):
    return paddle.tanh(inputs[0]) * inputs[1]


def checked(check, dtype="float64", **options):
    with fresh_programs() as (main, _):
        inputs = [paddle.static.data("x", [2, 3], dtype), paddle.static.data("y", [3], dtype)]
        inputs[0].persistable = True
        arguments = inputs, model(inputs)
        passes = check(*(model,) * (check in EAGER), *arguments, x_init=[X, X[0]], **options)
        assert len(main.global_block().ops) == 2
        return passes


@pytest.mark.parametrize("check", STATIC + EAGER)
def test_right_derivatives_pass(check):
    assert checked(check)


def test_float32_passes_with_a_longer_step():
    assert checked(checker.double_grad_check, "float32", eps=0.005, atol=1e-4)


def test_a_wrong_first_derivative_fails():
    with wrong_gradient(), pytest.raises(RuntimeError, match="finite differences"):
        checked(checker.grad_check)


@pytest.mark.parametrize("check", STATIC[1:] + EAGER)
def test_a_wrong_second_derivative_fails(check):
    with wrong_gradient(order=2):
        assert checked(checker.grad_check)
        assert not checked(check, raise_exception=False)


@pytest.mark.parametrize("check", [checker.grad_check, *EAGER])
def test_a_wrong_kernel_fails(check):
    with wrong_kernel(), pytest.raises(RuntimeError, match="differs"):
        checked(check)


def test_parameters_come_from_the_startup_program():
    with fresh_programs():
        x = paddle.create_parameter([2, 3], "float64")
        assert checker.double_grad_check(x, paddle.static.nn.fc(x, 2, activation="tanh"))
