"""The default capture: graph breaks, and what is compiled again."""

import numpy as np
import pytest

import paddle
from oarlock.execute import segments
from paddle.jit import explain, to_static


def leaf(values):
    return paddle.to_tensor(values, "float64", stop_gradient=False)


def compiles(function):
    return function._graphs.history.compile_count


def test_python_runs_on_every_call_and_follows_values():
    seen = []

    @to_static
    def function(x):
        y = x * 2
        seen.append(y.item())
        return y * y if y > 0 else -y

    for value, result, slope in [(1, 4, 8), (-1, 2, -2), (2, 16, 16), (-3, 6, -2)] * 2:
        y = function(x := leaf(float(value)))
        assert (seen[-1], y.item(), paddle.grad(y, x)[0].item()) == (2 * value, result, slope)
    assert compiles(function) <= 4


def test_tensors_that_are_kept_get_their_values():
    kept = []
    function = to_static(lambda x: kept.append(x * 2))
    for value in range(4):
        function(paddle.full([1], value))
    assert [tensor.item() for tensor in kept] == [0, 2, 4, 6]


def test_writes_before_an_exception_happen():
    @to_static
    def function(x):
        x.scale_(2.0)
        raise KeyError

    x = paddle.ones([1])
    with pytest.raises(KeyError):
        function(x)
    assert x.item() == 2


def test_an_error_in_an_op_can_be_caught_inside():
    @to_static
    def function(x):
        y = x * 2
        try:
            return y + paddle.ones([3])
        except ValueError:
            return y + 1

    assert [function(paddle.ones([2])).tolist() for _ in range(3)] == [[3, 3]] * 3


@pytest.mark.parametrize("start", [0.5, 2])
@pytest.mark.parametrize("dtype", ["float32", "int32"])
def test_a_number_that_changes_becomes_an_input(start, dtype):
    function, x = to_static(lambda x, n: x * n + 1), paddle.full([], 2, dtype)
    for step in range(8):
        assert function(x, start + step).item() == 2 * (start + step) + 1
    assert compiles(function) == 2


def test_segments_are_bounded(monkeypatch):
    monkeypatch.setattr(segments, "MAX_SEGMENTS", 4)
    function = to_static(lambda x: x.sum(), backend=None)
    for rank in [*range(1, 12), 1]:
        assert function(paddle.ones([2] * rank)).item() == 2**rank
    assert (len(function._graphs._compiled), compiles(function)) == (4, 12)


def test_a_gradient_across_a_break():
    @to_static
    def function(x):
        y = x * x
        y.item()
        return paddle.grad(y, x, retain_graph=True)[0], paddle.grad(y * x, [x, y])

    for _ in range(3):
        first, (second, third) = function(leaf(3.0))
        assert (first.item(), second.item(), third.item()) == (6, 27, 3)


@pytest.mark.parametrize("clears_first", [False, True])
def test_a_training_step_with_backward_and_clear_grad(clears_first):
    w, expected = leaf([1.0, 2.0]), np.array([1.0, 2.0])

    @to_static
    def step():
        if clears_first:
            w.clear_grad()
        (w * w).sum().backward()
        with paddle.no_grad():
            w.subtract_(w.grad * 0.125)
        if not clears_first:
            w.clear_grad()

    for _ in range(4):
        step()
        expected *= 0.75
        assert w.tolist() == expected.tolist()


def test_a_held_gradient_is_up_to_date_after_backward():
    w = leaf([1.0])
    (w * 2).backward()
    held = w.grad

    @to_static
    def function():
        (w * 3).backward()
        return held * 1

    assert [function().item() for _ in range(3)] == [5, 8, 11]


def test_hooks_inside_and_on_inputs():
    seen = []

    @to_static
    def function(x):
        y = x * 2
        y.register_hook(lambda grad: grad * 10)
        return y * 3

    x = leaf(1.0)
    x.register_hook(lambda grad: seen.append(grad.item()))
    function(x).backward()
    to_static(lambda x: paddle.grad(x * 7, x))(x)
    assert seen == [60, 7]


def test_a_size_that_depends_on_values():
    function = to_static(lambda x: [item.item() for item in x[x > 0] * 2])
    assert function(paddle.to_tensor([1, -1, 2])) == [2, 4]
    assert function(paddle.to_tensor([-1, -1, 3])) == [6]


def test_a_write_to_a_tensor_with_views_outside():
    x = paddle.zeros([2])
    view = x[:1]
    function = to_static(lambda: (view + 0, x.add_(x + 1), view + 0))
    before, _, after = function()
    assert (before.item(), after.item()) == (0, 1)
    assert "has views outside" in explain(function).breaks[0]
