"""Branches and loops in programs."""

import numpy as np
import pytest

import paddle
from paddle import static
from paddle.static.nn import case, cond, switch_case, while_loop
from static_programs import run, start

pytestmark = pytest.mark.usefixtures("main")


def scalar(name, dtype="float32"):
    x = static.data(name, [], dtype)
    x.stop_gradient = dtype != "float32"
    return x


def is_one_graph(main):
    return all(prepared._capture._whole is not None for prepared in main.prepared.values())


def test_cond_and_its_gradient(main):
    x = scalar("x")
    y, named = cond(x > 0, lambda: (x * x, {"n": 1}), lambda: [-x, {"n": 2}])
    fetches = [y, named["n"], *static.gradients(y, x)]
    assert run(fetches, x=3) == [9, 1, 6]
    assert run(fetches, x=-3) == [3, 2, -1]
    assert is_one_graph(main)


def test_branches_of_different_shapes():
    y = cond(scalar("x") > 0, lambda: paddle.ones([2, 1]), lambda: paddle.zeros([3, 1]))
    assert y.shape == [-1, 1]
    assert run([y.sum(1)], x=1) + run([y.sum(1)], x=-1) == [[1, 1], [0, 0, 0]]


def test_a_branch_that_is_not_taken_does_nothing():
    x, index = static.data("x", [-1]), scalar("index", "int64")
    count = static.create_global_var([1], 0, "int64", persistable=True)

    def read():
        paddle.increment(count)
        return x[index]

    y = cond(index < paddle.shape(x)[0], read, lambda: x.sum() * 0)
    start()
    assert [run([y, count], x=[4, 5], index=n) for n in (1, 7, 0)] == [[5, [1]], [0, [1]], [4, [2]]]


def test_a_parameter_in_a_branch_trains_only_when_that_is_taken():
    x = scalar("x")
    loss = cond(
        x > 0, lambda: static.nn.fc(x.reshape([1, 1]), 1, bias_attr="b").sum(), lambda: x * 1
    )
    paddle.optimizer.SGD(1.0).minimize(loss)
    start()
    assert [run(["b"], x=value) for value in (1, -1, 1)] == [[[-1]], [[-1]], [[-2]]]


def test_stop_gradient_inside_a_branch():
    x = scalar("x")

    def stopped():
        factor = x * 2
        factor.stop_gradient = True
        return factor * x

    assert run(static.gradients(cond(x > 0, stopped, lambda: x), x), x=3) == [6]


def test_a_loop_and_its_derivatives(main):
    x, steps = scalar("x"), scalar("steps", "int64")
    _, y = while_loop(lambda i, y: i < steps, lambda i, y: (i + 1, y * x), [0, paddle.ones([])])
    (slope,) = static.gradients(y, x)
    assert [run([y, slope], x=2, steps=n) for n in (0, 3)] == [[1, 0], [8, 12]]
    assert is_one_graph(main)
    assert run(static.gradients(slope, x), x=2, steps=3) == [12]


def test_a_loop_that_works_in_place(main):
    total, limit = paddle.zeros([1]), paddle.full([1], 4, "int64")

    def body(i):
        paddle.assign(total + i.astype("float32"), total)
        return paddle.increment(i)

    (i,) = while_loop(lambda i: i < limit, body, [paddle.zeros([1], "int64")])
    assert run([i, total]) == run([i, total]) == [[4], [6]]
    assert is_one_graph(main)


def test_a_loop_that_grows_a_tensor():
    (y,) = while_loop(lambda y: y.sum() < 5, lambda y: paddle.concat([y, y]), [paddle.ones([1])])
    assert (y.shape, run([y])) == ([-1], [[1] * 8])


def test_branches_in_a_loop():
    def step(n, nest):
        after = cond(n % 2 == 0, lambda: n // 2, lambda: 3 * n + 1)
        return after, {"steps": nest["steps"] + 1}

    _, nest = while_loop(lambda n, nest: n > 1, step, [scalar("n", "int64"), {"steps": 0}])
    assert run([nest["steps"]], n=27) == [111]


def test_case_and_switch_case():
    x, index = scalar("x"), scalar("index", "int32")
    chosen = case([(x < 0, lambda: x * 0), (x < 5, lambda: x), (x < 9, lambda: x * 2)])
    numbered = switch_case(index, {1: lambda: x + 1, 5: lambda: x + 5, 3: lambda: x + 3})
    listed = switch_case(index, [lambda: x, lambda: -x], default=lambda: x * 100)
    found = [run([chosen, numbered, listed], x=a, index=b) for a, b in ((-1, 1), (2, 3), (10, 0))]
    assert found == [[0, 0, 1], [2, 5, 200], [20, 15, 10]]


def test_case_and_switch_case_in_eager_mode():
    with paddle.base.dygraph.guard():
        two = paddle.to_tensor(2)
        assert case([(two < 0, lambda: "a"), (two > 0, lambda: "b")], lambda: "c") == "b"
        assert switch_case(two, [(2, lambda: "a"), (4, lambda: "b")]) == "a"


def test_a_variable_does_not_leave_its_block():
    x, inner = scalar("x"), []
    cond(x > 0, lambda: inner.append(x * 2))
    with pytest.raises(ValueError, match="made in a branch"):
        inner[0] + 1
    with pytest.raises(ValueError, match="inside a branch"):
        run(inner, x=1)


@pytest.mark.parametrize(
    ("mistake", "error", "message"),
    [
        (lambda x: cond(x > 0, lambda: x, lambda: (x, x)), ValueError, "same structure"),
        (lambda x: cond(x > 0, lambda: x, lambda: x > 1), TypeError, "float32 on one path"),
        (lambda x: cond(x.tile([2]) > 0, lambda: x, lambda: x), TypeError, "one element"),
        (lambda x: while_loop(lambda y: y, lambda y: y, [x]), TypeError, "must be bool"),
        (lambda x: while_loop(lambda y: y > 0, lambda y: (y, y), [x]), ValueError, "1 values"),
        (lambda x: case([(1, lambda: x)]), TypeError, "must be a Tensor"),
        (lambda x: switch_case(x, [lambda: x]), TypeError, "integer Tensor"),
        (lambda x: switch_case(x.int(), [(1, int), (1, int)]), ValueError, "repeated"),
    ],
)
def test_mistakes(mistake, error, message):
    with pytest.raises(error, match=message):
        mistake(scalar("x"))
    assert run([paddle.ones([])], x=np.float32(0)) == [1]


def test_static_pylayer(main):
    x, weight = scalar("x"), scalar("weight")
    y = static.nn.static_pylayer(paddle.floor, [x], lambda grad: grad * weight)
    cut = static.nn.static_pylayer(paddle.exp, [x])
    assert static.gradients(cut, x) == [None]
    assert run([y, *static.gradients(y * 2, x)], x=2.5, weight=7) == [2, 14]
    assert is_one_graph(main)


def test_a_switch_with_many_branches():
    index, x = scalar("index", "int32"), scalar("x")
    y = switch_case(index, {2 * n: lambda n=n: x * n for n in range(100)}, lambda: -x)
    fetches = [y, *static.gradients(y, x)]
    for number, factor in [(0, 0), (14, 7), (98, 49), (100, 50), (198, 99), (15, -1), (200, -1)]:
        assert run(fetches, index=number, x=2.0) == [2 * factor, factor]


def test_the_first_of_many_cases_that_holds():
    x = scalar("x")
    y = case([(x < n, lambda n=n: n) for n in range(21)])
    assert [run([y], x=n - 0.5)[0] for n in range(23)] == [*range(21), 20, 20]


def test_a_clone_for_testing_keeps_the_gradient_that_a_branch_gives(main):
    x = scalar("x")
    y = cond(x > 0, lambda: static.gradients(x * x, x)[0], lambda: -x)
    tested = main.clone().clone(for_test=True)
    assert [run([y], tested, x=value) for value in (3, -3)] == [[6], [3]]
