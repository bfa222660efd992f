"""The inputs on which PaddlePaddle 3.3.1 crashes, hangs or reads stray memory."""

import numpy as np
import pytest

import paddle
import paddle.nn.functional as F
from paddle import nn, to_tensor

LEAST = -(2**31)


def write(index):
    to_tensor([1, 2, 3])[index] = 0


REFUSED = {
    "read": (IndexError, lambda: paddle.ones([3])[to_tensor([10**9])]),
    "read two axes": (IndexError, lambda: paddle.ones([3, 3])[to_tensor([0]), to_tensor([10**9])]),
    "read by list": (IndexError, lambda: to_tensor([1, 2, 3])[[5]]),
    "write": (IndexError, lambda: write(to_tensor([10**9]))),
    "write nearby": (IndexError, lambda: write([3])),
    "conv2d": (ValueError, lambda: F.conv2d(paddle.ones([1, 1, 2, 2]), paddle.ones([1, 1, 5, 5]))),
    "ctc_loss": (
        IndexError,
        lambda: F.ctc_loss(
            paddle.ones([4, 1, 3]), to_tensor([[10**9]], "int32"), to_tensor([4]), to_tensor([1])
        ),
    ),
    "as_strided": (IndexError, lambda: paddle.ones([3]).as_strided([10**6], [10**3])),
    "long sequence": (
        ValueError,
        lambda: nn.LSTM(2, 2)(paddle.ones([1, 3, 2]), None, to_tensor([99])),
    ),
}


@pytest.fixture(params=["eager", "compiled"])
def run(request):
    return paddle.jit.to_static if request.param == "compiled" else lambda function: function


@pytest.mark.parametrize("name", REFUSED)
def test_is_refused(name):
    exception, call = REFUSED[name]
    with pytest.raises(exception):
        call()


def test_the_least_integer_over_minus_one_wraps(run):
    function = run(lambda x, y: (x // y, x % y, x // -1))
    results = function(to_tensor([LEAST], "int32"), to_tensor([-1], "int32"))
    assert [x.item() for x in results] == [LEAST, 0, LEAST]


def test_a_negative_power_of_integers_truncates(run):
    assert run(lambda x: x**-1)(to_tensor([1, 2, 3])).tolist() == [1, 0, 0]


def test_a_sequence_of_no_steps_leaves_the_state():
    outputs, (hidden, _) = nn.LSTM(2, 3)(paddle.ones([4, 0, 2]))
    assert outputs.shape == [4, 0, 3] and hidden.tolist() == np.zeros([1, 4, 3]).tolist()


def test_eigenvalues_of_nan_are_nan():
    assert paddle.linalg.eig(paddle.full([3, 3], np.nan))[0].isnan().all()


def test_an_empty_batch_has_gradients():
    layer = nn.Linear(3, 2)
    layer(paddle.ones([0, 3])).sum().backward()
    assert layer.weight.grad.tolist() == [[0, 0]] * 3
