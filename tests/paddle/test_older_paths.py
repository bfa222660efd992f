"""Names outside the public API that Paddle's operator tests use."""

import numpy as np
import pytest
from paddle.base.dygraph.base import guard, switch_to_static_graph

import paddle
from paddle import base
from paddle.nn import functional as F
from paddle.static.amp.fp16_utils import _keep_layer_norm_scale_bias_to_fp32

CPU = paddle.CPUPlace()


def test_switching_modes():
    @switch_to_static_graph
    def modes():
        with guard():
            inner = paddle.in_dynamic_mode()
        return paddle.in_dynamic_mode(), inner

    assert modes() == modes() == (False, True)
    assert paddle.in_dynamic_mode()


def test_create_lod_tensor():
    tensor = base.create_lod_tensor([[1, 2], [3]], [[2, 1]], CPU)
    assert (np.array(tensor).tolist(), tensor.lod()) == ([[1], [2], [3]], [[0, 2, 3]])
    assert base.create_lod_tensor(tensor, [[2], [1, 2]], CPU).lod() == [[0, 2], [0, 1, 3]]


@pytest.mark.parametrize(
    ("data", "lengths", "error"),
    [
        ([[1, 2], [3]], [[1, 2]], AssertionError),
        (np.ones((3, 2)), [[1, 1]], ValueError),
        (np.ones((3, 2)), [[3], [1, 2]], ValueError),
        (3, [[1]], TypeError),
    ],
)
def test_create_lod_tensor_refuses(data, lengths, error):
    with pytest.raises(error, match="create_lod_tensor"):
        base.create_lod_tensor(data, lengths, CPU)


@pytest.mark.parametrize(("padding", "algorithm"), [([1, 1], "EXPLICIT"), ([0, 0], "SAME")])
def test_conv_nd(padding, algorithm):
    x, weight = paddle.ones([1, 2, 2, 1])._use_gpudnn(False), paddle.ones([2, 1, 3, 3])
    window = [1, 1], padding, algorithm, [1, 1], 1
    bias = paddle.to_tensor([0.0, 1.0])
    out = F.conv._conv_nd(x, weight, bias, *window, "NHWC", 3, "conv2d", True)
    assert out.tolist() == [[[[4, 5]] * 2] * 2]
    with pytest.raises(ValueError, match="not axis 1"):
        F.conv._conv_nd(x, weight, bias, *window, "NHWC", 1)


@pytest.mark.parametrize(
    ("name", "code"),
    [
        ("int32", 7),
        ("int64", 9),
        ("float32", 10),
        ("float64", 11),
        ("float16", 15),
        ("bfloat16", 16),
    ],
)
def test_an_attribute_takes_the_number_of_a_dtype(name, code):
    dtype = getattr(paddle, name)
    assert int(dtype) == code
    assert paddle._legacy_C_ops.cast(paddle.ones([1]), "out_dtype", code).dtype == dtype


def test_a_number_that_is_no_dtype_is_refused():
    with pytest.raises(ValueError, match="out_dtype must be a dtype, but is 14"):
        paddle._legacy_C_ops.cast(paddle.ones([1]), "out_dtype", 14)


@pytest.mark.parametrize("error", [TypeError, ValueError])
def test_concat_of_two_dtypes_raises_the_error_of_each_mode(error):
    with pytest.raises(error, match="dtypes must match"):
        paddle.concat([paddle.ones([1]), paddle.ones([1], "float64")])


def test_layer_norm_may_follow_the_other_layers_into_16_bits():
    def decorated():
        return paddle.amp.decorate(paddle.nn.LayerNorm(3), level="O2").weight.dtype

    assert _keep_layer_norm_scale_bias_to_fp32(False) is True
    try:
        assert (_keep_layer_norm_scale_bias_to_fp32(), decorated()) == (False, paddle.float16)
    finally:
        _keep_layer_norm_scale_bias_to_fp32(True)
    assert decorated() == paddle.float32
