"""What Paddle's model libraries rely on beyond its public functions."""

import hashlib

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import paddle
from paddle import nn
from paddle.base.framework import _dygraph_tracer
from paddle.testing.helpers import flags_guard
from paddle.utils import cpp_extension


def test_a_name_for_imports_alone_says_so_when_used():
    class Built(cpp_extension.CppExtension):
        pass

    assert not isinstance(1, Built)
    for name in cpp_extension.load, cpp_extension.CppExtension, Built:
        with pytest.raises(NotImplementedError, match="Oarlock does not have"):
            name(sources=["op.cc"])


@pytest.mark.parametrize("full_graph", [None, False, True])
def test_patches_take_effect(monkeypatch, full_graph):
    reshape, call = paddle.Tensor.reshape, nn.Layer.__call__
    monkeypatch.setattr(paddle.Tensor, "reshape", lambda x, shape: reshape(x, shape) * 2)
    monkeypatch.setattr(paddle.Tensor, "halved", lambda x: x / 2, raising=False)
    monkeypatch.setattr(paddle.Tensor, "__neg__", lambda x: x + 10)
    monkeypatch.setattr(nn.Layer, "__call__", lambda layer, x: call(layer, x) + 100)
    relu = nn.ReLU()

    def function(x):
        return relu(-x.reshape([2])).halved()

    if full_graph is not None:
        function = paddle.jit.to_static(function, full_graph=full_graph)
    assert function(paddle.to_tensor([[1.0, -8.0]])).tolist() == [56, 50]


def test_the_tracer_switches_gradients():
    x = paddle.to_tensor(1.0, stop_gradient=False)
    with paddle.no_grad():
        assert not _dygraph_tracer()._has_grad
        _dygraph_tracer()._has_grad = True
        assert not (x * 2).stop_gradient


def test_a_cleared_tensor_keeps_its_history_and_its_views():
    x = paddle.to_tensor([1.0, 2.0], stop_gradient=False)
    y = x.exp()
    view, loss = y.detach(), y.sum()
    y._clear_data()
    assert not y._is_initialized() and y.shape == [2] and y.isnan().all()
    loss.backward()
    np.testing.assert_allclose([x.grad, view], [np.exp([1, 2])] * 2, rtol=1e-6)


def test_parameters_share_a_flat_buffer():
    buffer, weight = paddle.zeros([8]), paddle.ones([2, 2])
    buffer._slice(2, 6)._share_buffer_to(weight)
    weight.fill_(3)
    assert buffer.tolist() == [0, 0, 3, 3, 3, 3, 0, 0]
    assert weight._numel() == 4
    with pytest.raises(ValueError, match="exceeds"):
        buffer._slice(0, 3)._share_buffer_to(weight)
    with pytest.raises(IndexError, match="rows 4 to 9"):
        buffer._slice(4, 9)


def test_a_parameter_is_converted_in_place_with_its_gradient():
    layer = nn.Linear(2, 1, bias_attr=False)
    layer(paddle.ones([1, 2])).sum().backward()
    assert layer.weight._to(dtype="float64") is layer.weight
    layer(paddle.ones([1, 2], "float64")).sum().backward()
    assert_array_equal(layer.weight.grad.numpy(), np.full((2, 1), 2.0), strict=True)


def test_a_checksum_is_that_of_the_elements():
    elements = np.arange(6, dtype="float32").reshape(2, 3)
    assert paddle.to_tensor(elements).T._md5sum() == hashlib.md5(elements.T.tobytes()).hexdigest()


def test_a_member_may_be_called_full():
    layer = nn.Layer()
    layer.full = linear = nn.Linear(2, 2)
    assert layer.full is linear
    assert list(layer.state_dict()) == ["full.weight", "full.bias"]


def test_a_flag_casts_the_right_operand_where_paddle_refuses():
    floats, integers = paddle.to_tensor([1.5, 2.5]), paddle.to_tensor([2, 3])
    with pytest.raises(TypeError, match="FLAGS_as_in_paddle_2"):
        floats * integers
    with flags_guard(FLAGS_as_in_paddle_2=True):
        assert_array_equal((floats * integers).numpy(), np.float32([3, 7.5]), strict=True)
        assert_array_equal((integers * floats).numpy(), np.int64([2, 6]), strict=True)
        assert (floats * floats.astype("float64")).dtype == paddle.float64


def test_the_same_flag_gives_a_0d_tensor_an_axis():
    x = paddle.to_tensor(2.0)
    assert x.numpy().shape == ()
    with flags_guard(FLAGS_as_in_paddle_2=True):
        assert (x.numpy()[0], x.shape, np.asarray(x).shape) == (2, [], ())
        assert paddle.concat([x, x]).tolist() == [2, 2]
