"""`cond` and `while_loop`, eagerly and in both modes of capture."""

import pytest

import paddle
from paddle.static.nn import cond, while_loop


@pytest.fixture(params=[None, True, False], ids=["eager", "whole", "segments"])
def mode(request):
    if request.param is None:
        return lambda function: function
    return paddle.jit.to_static(full_graph=request.param)


def test_cond_and_its_gradient(mode):
    function = mode(lambda x: cond(x > 0, lambda: (x**3, 1), lambda: (x * 5, 2)))
    for start, expected in ((2.0, (8, 1, 12)), (-1.0, (-5, 2, 5))):
        x = paddle.to_tensor(start, stop_gradient=False)
        y, side = function(x)
        assert (y.item(), int(side), paddle.grad(y, x)[0].item()) == expected


def test_cond_with_one_branch_that_writes(mode):
    function = mode(lambda x: cond(x.sum() > 0, lambda: x.scale_(2.0) is None or None))
    for start, expected in ((1.0, 2), (-1.0, -1)):
        x = paddle.to_tensor([start])
        assert (function(x), x.item()) == (None, expected)


def test_while_loop_and_its_gradient(mode):
    @mode
    def power(x, n):
        return while_loop(lambda i, y: i < n, lambda i, y: (i + 1, y * x), [0, paddle.ones([])])

    for n in (3, 1, 6):
        x = paddle.to_tensor(2.0, stop_gradient=False)
        count, y = power(x, paddle.to_tensor(n))
        assert (int(count), y.item(), paddle.grad(y, x)[0].item()) == (n, 2**n, n * 2 ** (n - 1))
    assert power(x, paddle.to_tensor(0))[1].item() == 1


@pytest.mark.parametrize(
    ("use", "error", "message"),
    [
        (lambda x: cond(x > 0, lambda: x, lambda: x), AssertionError, "one element"),
        (lambda x: cond(x[0] > 0, x, x), TypeError, "must be a function"),
        (lambda x: while_loop(bool, abs, x), TypeError, "must be a list"),
        (lambda x: while_loop(bool, abs, []), ValueError, "must not be empty"),
        (lambda x: while_loop(lambda y: y[0] > 0, lambda y: [y, y], [x]), ValueError, "gave 2"),
    ],
)
def test_bad_arguments(mode, use, error, message):
    with pytest.raises(error, match=message):
        mode(use)(paddle.ones([2]))


@pytest.mark.parametrize(
    "use",
    [
        lambda x: cond(x[0] > 0, lambda: x, lambda: x.astype("int32")),
        lambda x: cond(x[0] > 0, lambda: [x], lambda: [x, x]),
        lambda x: while_loop(lambda y: y.sum() < 9, lambda y: paddle.concat([y, y]), [x]),
    ],
)
def test_a_graph_needs_every_path_alike(use):
    with pytest.raises(RuntimeError, match=r"on one path and .* on another"):
        paddle.jit.to_static(use, full_graph=True)(paddle.ones([2]))
