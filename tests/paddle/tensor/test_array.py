"""Tensor arrays, eager and in a program."""

import numpy as np
import pytest

import paddle
from paddle.static._builder import in_mode
from paddle.tensor import array_length, array_read, array_write, create_array
from paddle.tensor.manipulation import tensor_array_to_tensor
from paddle.testing.helpers import prog_scope

PARTS = np.arange(18, dtype="float32").reshape(3, 2, 3)


@pytest.fixture(params=["eager", "static"])
def values(request):
    """A function that gives the values of tensors, in each mode."""
    with in_mode(static=request.param == "static"), prog_scope():
        if request.param == "static":
            yield lambda *xs: paddle.static.Executor().run(fetch_list=list(xs))
        else:
            yield lambda *xs: list(map(np.asarray, xs))


def index(i):
    return paddle.full([1], i, "int64")


def test_a_write_appends_or_replaces(values):
    a, b, c = map(paddle.assign, PARTS)
    array = array_write(a, index(0))
    array_write(b, index(1), array)
    array_write(c, index(0), array)
    first, second, length = values(
        *(array_read(array, index(i)) for i in (0, 1)), array_length(array)
    )
    np.testing.assert_array_equal([first, second], PARTS[[2, 1]])
    assert length.tolist() == (2 if paddle.in_dynamic_mode() else [2])


@pytest.mark.parametrize("start", [0, 3, 20])
def test_an_array_grows_from_any_length(values, start):
    array = create_array("int64", [index(i) for i in range(start)])
    for i in range(start, start + 8):
        array_write(index(i), index(i), array)
    length, joined = values(array_length(array), tensor_array_to_tensor(array, 0)[0])
    assert (length.item(), joined.tolist()) == (start + 8, list(range(start + 8)))


@pytest.mark.parametrize("axis", [0, 1, -1])
@pytest.mark.parametrize("use_stack", [False, True])
def test_joining(values, axis, use_stack):
    array = create_array("float32", [paddle.assign(x) for x in PARTS])
    joined, sizes = values(*tensor_array_to_tensor(array, axis, use_stack))
    np.testing.assert_array_equal(joined, (np.stack if use_stack else np.concatenate)(PARTS, axis))
    assert sizes.tolist() == [PARTS[0].shape[axis]] * 3


def test_a_position_past_the_end_is_refused(values):
    x = paddle.ones([2])
    with pytest.raises(AssertionError, match="from 0 to 1, not 2"):
        values(array_read(array_write(x, index(2), create_array("float32", [x])), index(0)))


def test_a_read_past_the_end_is_refused(values):
    with pytest.raises(IndexError):
        values(array_read(create_array("float32", [paddle.ones([2])]), index(1)))


def test_a_program_refuses_a_tensor_of_another_rank():
    with in_mode(static=True), prog_scope(), pytest.raises(ValueError, match="one shape"):
        array = array_write(paddle.ones([2]), index(0))
        array_write(paddle.ones([2, 2]), index(1), array)
        paddle.static.Executor().run(fetch_list=[array])


def test_a_loop_fills_an_array(values):
    def body(i, array):
        return i + 1, array_write(array_read(array, i - 1) * 2, i, array)

    array = array_write(paddle.ones([2]), index(0))
    _, array = paddle.static.nn.while_loop(lambda i, array: i < 4, body, [index(1), array])
    (joined,) = values(tensor_array_to_tensor(array, 0)[0])
    assert joined.tolist() == [1, 1, 2, 2, 4, 4, 8, 8]
