"""What `OpTest` allows for rounding must never cover a wrong value, large or small."""

import numpy as np
import pytest
import scipy.special

import paddle
from paddle.testing import OpTest, XPUOpTest
from paddle.testing.op_test import convert_float_to_uint16

CPU = paddle.CPUPlace()
DTYPES = ["float64", "float32", "float16", "bfloat16"]
each_dtype = pytest.mark.parametrize("dtype", DTYPES)


def narrowed(array, dtype):
    return convert_float_to_uint16(array) if dtype == "bfloat16" else array.astype(dtype)


def made(type, dtype, x, outputs=None, attrs=None, kind=OpTest, **members):
    test = kind()
    inputs = {"X": narrowed(x, dtype)}
    vars(test).update(op_type=type, inputs=inputs, outputs=outputs or {}, attrs=attrs, **members)
    return test


def uniform(low, high, *shape):
    return np.random.default_rng(0).uniform(low, high, shape)


def differs():
    return pytest.raises(AssertionError, match="differs")


@each_dtype
def test_a_large_element_does_not_excuse_a_small_one(dtype):
    x = np.linspace(0, 10 if "16" in dtype else 30, 100)
    wanted = np.exp(x)
    test = made("exp", dtype, x, {"Out": wanted})
    test.check_output()
    wanted[3] *= 1.2 if "16" in dtype else 1.0001
    with differs():
        test.check_output()


@pytest.mark.parametrize("kind", [OpTest, XPUOpTest])
@pytest.mark.parametrize("dtype", DTYPES[2:])
@pytest.mark.parametrize("factor", [0, 2])
def test_small_outputs_are_not_all_alike(kind, dtype, factor):
    x = uniform(0, 1, 2, 3000)
    wanted = scipy.special.softmax(x, -1)
    made("softmax", dtype, x, {"Out": wanted}, kind=kind).check_output_with_place(CPU)
    with differs():
        made("softmax", dtype, x, {"Out": wanted * factor}, kind=kind).check_output_with_place(CPU)


@pytest.mark.parametrize("dtype", DTYPES[1:])
def test_a_sum_whose_terms_cancel_may_be_off_by_their_rounding(dtype):
    x = uniform(-100, 100, 8, 50)
    x[0, -1] -= x[0].sum()
    wanted = x.sum(1)
    test = made("reduce_sum", dtype, x, {"Out": wanted}, {"dim": [1]})
    test.check_output_with_place(CPU)
    wanted[0] = 100
    with differs():
        test.check_output_with_place(CPU)


def test_float64_has_no_absolute_allowance():
    with differs():
        made("relu", "float64", np.array([-1, 1]), {"Out": np.array([1e-17, 1])}).check_output()


def test_an_output_that_the_op_lacks_is_refused():
    x = uniform(0, 1, 3, 4)
    test = made("relu", "float32", x, {"Out": x, "out": x})
    with pytest.raises(AssertionError, match="relu has no output 'out', only Out"):
        test.check_output()
    test.check_output(no_check_set=["out"])


@each_dtype
def test_the_gradient_of_a_large_mean_has_a_sign(dtype):
    x = uniform(0, 1, 30, 40)
    with pytest.raises(AssertionError, match="from python_api, differs"):
        made("mean", dtype, x, python_api=lambda x: -x.mean()).check_grad(["X"], "Out")


@each_dtype
@pytest.mark.parametrize("factor", [0, -1, 1.5])
@pytest.mark.parametrize("size", [120, 3000, 200_000])
def test_a_given_gradient_must_be_right_however_small(dtype, factor, size):
    x = uniform(0.1, 1, size)
    for type, slope in (("exp", np.exp(x)), ("mean", x * 0 + 1), ("relu", x * 0 + 1)):
        test = made(type, dtype, x)
        test.check_grad(["X"], "Out", user_defined_grads=[slope / size])
        with differs():
            test.check_grad(["X"], "Out", user_defined_grads=[factor * slope / size])


@each_dtype
@pytest.mark.parametrize(("type", "slot"), [("softmax", "Out"), ("layer_norm", "Y")])
def test_a_gradient_of_zero_may_be_off_by_rounding_alone(dtype, type, slot):
    x = uniform(0, 1, 3, 11)
    test = made(type, dtype, x)
    test.check_grad(["X"], slot)
    with differs():
        test.check_grad(["X"], slot, user_defined_grads=[x / x.size])


@pytest.mark.parametrize("dtype", DTYPES[:2])
def test_large_outputs_do_not_blur_small_gradients(dtype):
    x = np.linspace(0, 30, 20)
    made("exp", dtype, x).check_grad(["X"], "Out")
    with differs():
        made(
            "exp", dtype, x, python_api=lambda x: x.exp() * (1 + (x < 1).astype(x.dtype))
        ).check_grad(["X"], "Out")


def test_the_noise_of_differences_is_no_failure():
    made("scale", "float64", uniform(0, 1, 12), attrs={"bias": 1e6}).check_grad(["X"], "Out")


@pytest.mark.parametrize("out_dtype", [paddle.float16, paddle.bfloat16, 4])
def test_differences_are_not_rounded_to_the_output_dtype(out_dtype):
    test = made("cast", "float32", uniform(0.1, 1, 10), attrs={"out_dtype": out_dtype})
    test.check_grad(["X"], "Out")
    test.python_api = lambda x, dtype: (x * 1.2).astype(dtype)
    with differs():
        test.check_grad(["X"], "Out")
