"""A repeat of known ops is not traced, and anything new is noticed."""

import random

import pytest

import paddle
from oarlock.ir.graph import Graph
from paddle.jit import to_static


def agree(function, calls):
    """Assert that each call, made three times over, gives what eager code gives."""
    compiled = to_static(function, backend=None)
    for arguments in [arguments for arguments in calls for _ in range(3)] + calls:
        found, expected = compiled(*arguments), function(*arguments)
        assert [str(x) for x in found] == [str(x) for x in expected]


def test_a_repeat_builds_no_graph(monkeypatch):
    @to_static
    def function(x):
        a, b = (x.exp() / x.sum(-1, keepdim=True)).T[::-1].split(2)
        return paddle.concat([a * 2.0, b - 1]).reshape([-1])

    x = paddle.rand([3, 4], requires_grad=True)
    first, _ = function(x), function(x)
    monkeypatch.delattr(Graph, "add")
    again = function(x)
    assert (again.tolist(), again.stop_gradient) == (first.tolist(), False)


def test_every_fact_about_an_operand_counts():
    square, taped = paddle.arange(4.0).reshape([2, 2]), paddle.ones([2, 2], requires_grad=True)
    others = [square, square.T, taped, square.astype("float64"), square[:1], square + 1]
    agree(lambda a, b: [a.reshape([-1]), a * b], [(square, b) for b in others])
    agree(lambda a, b: [a.reshape([-1]), a * b], [(a, square) for a in others])


def test_every_fact_about_a_number_counts():
    numbers = [1, 1.0, True, 0.0, -0.0, 0, 2**60, 2**60 + 1, float("nan"), 1j]
    agree(lambda x, n: [x * n], [(paddle.ones([1], "int64"), n) for n in numbers])


def test_an_op_that_reads_its_operand():
    x = paddle.arange(6)
    shapes = [paddle.to_tensor(shape) for shape in ([2, 3], [3, 2])]
    agree(lambda x, shape: [(x + 1).reshape(shape) * 2], [(x, shape) for shape in shapes])


def test_modes_that_change_between_ops():
    def function(x, is_taped, dtype, ending):
        with paddle.set_grad_enabled(is_taped):
            y = x * 2
        paddle.set_default_dtype(dtype)
        z = paddle.where(x > 0, 1.0, 2.0)
        paddle.set_default_dtype("float32")
        return [y, ending(z)]

    x = paddle.ones([1], requires_grad=True)
    modes = [(True, "float32"), (False, "float32"), (False, "float64")]
    agree(function, [(x, *mode, ending) for mode in modes for ending in (paddle.exp, paddle.neg)])


@pytest.mark.parametrize("seed", range(4))
def test_random_turns_off_known_trails(seed):
    def write(y):
        y[0] = 5.0
        return y

    steps = [
        lambda y: y * 2,
        lambda y: y.T,
        lambda y: y[::-1],
        lambda y: y.detach(),
        lambda y: y + y.sum().item(),
        lambda y: y + paddle.to_tensor(1.0),
        lambda y: y * float(y.stop_gradient + 2 * y.is_contiguous()),
        write,
    ]

    def function(x, turns, kept):
        tensors = [x * 1]
        for turn in turns:
            tensors.append(steps[turn](tensors[-1]))
        return [tensors[number] for number in kept]

    draw, x = random.Random(seed), paddle.rand([2, 2], requires_grad=True)
    turns, calls = [0, 1, 2, 0], []
    for _ in range(25):
        place = draw.randrange(4)
        turns = [*turns[:place], draw.choice([0, 1, 2, *range(len(steps))]), *turns[place + 1 :]]
        calls += [(x, turns, draw.sample(range(5), 2)) for _ in range(2)]
    agree(function, calls)
