"""`Operator`, and the helpers of oneDNN's tests."""

import types

import numpy as np
import pytest

import paddle
from paddle.testing import onednn_op_test
from paddle.testing.op import Operator

CPU = paddle.CPUPlace()
X, SEED = np.random.default_rng(0).uniform(-1, 1, (2, 2, 3, 4, 5)).astype("float32")


def test_an_operator_reads_and_writes_a_scope():
    scope = paddle.static.Scope()
    scope.var("a").get_tensor().set(X, CPU)
    scope.var("b").get_tensor().set(SEED, CPU)
    Operator("concat", X=["a", "b"], Out="c", axis=1).run(scope, CPU)
    Operator("scale", X="c", Out="c", scale=2.0).run(scope, CPU)
    np.testing.assert_array_equal(scope.var("c").get_tensor(), np.concatenate([X, SEED], 1) * 2)
    with pytest.raises(ValueError, match="no variable 'd'"):
        Operator("scale", X="d", Out="c").run(scope, CPU)


def test_a_backward_pass_is_set_against_given_arrays():
    check = onednn_op_test.check_if_mkldnn_primitives_exist_in_bwd
    check(None, "relu", X, X.clip(0), SEED, SEED * (X > 0))
    with pytest.raises(AssertionError, match="gradient of relu for X differs"):
        check(None, "relu", X, X.clip(0), SEED, SEED)


def test_batch_norms_backward_pass():
    axes, ones = (0, 2, 3), np.ones(3, "float32")
    deviation = np.sqrt(X.var(axes, keepdims=True) + 1e-5)
    y = (X - X.mean(axes, keepdims=True)) / deviation
    centred = SEED - SEED.mean(axes, keepdims=True) - y * (SEED * y).mean(axes, keepdims=True)
    arrays = {"x": X, "scale": ones * 2, "bias": ones, "mean": ones * 0, "variance": ones}
    arrays |= {"y@GRAD": SEED, "x@GRAD": 2 * centred / deviation}
    arrays |= {"scale@GRAD": (SEED * y).sum(axes), "bias@GRAD": SEED.sum(axes)}
    case = types.SimpleNamespace(momentum=0.9, epsilon=1e-5, use_global_stats=False)
    check = onednn_op_test.check_if_onednn_batchnorm_primitives_exist_in_bwd
    check(case, arrays, CPU, X.shape, "NCHW")
    with pytest.raises(AssertionError, match="for Bias differs"):
        check(case, arrays | {"bias@GRAD": ones}, CPU, X.shape, "NCHW")


def test_format_reorder():
    assert onednn_op_test.format_reorder(X, X.shape)[1, 2, 3, 0] == X[1, 0, 2, 3]
