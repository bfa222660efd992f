"""Programs that the fuzzer has found to be compiled wrongly, cut down to their fault."""

import textwrap

import numpy as np
import pytest

import paddle
from fuzzer.checking import check
from fuzzer.programs import Input, Program

TAPED = Input("float32", (4, 3), wants_gradient=True)
COUNT = Input("int64", (), "count")


def program(body, calls=({}, {}), order=0, declares=False, **inputs):
    lines = textwrap.indent(textwrap.dedent(body).strip(), "    ")
    source = f"def program({', '.join(inputs)}):\n{lines}\n"
    return lambda mode: Program(source, inputs, list(calls), mode, declares, order)


CASES = {
    "a size that data decides and no gradient needs": program(
        "return [paddle.unique(x), y * y]", order=1, x=TAPED, y=TAPED
    ),
    "a write through a tensor's index": program(
        """
        row = x[count]
        x[:, 0] = 2.0
        row[1] = 3.0
        x[count][count % 2].scale_(2.0)
        return [x * x]
        """,
        order=2,
        x=TAPED,
        count=COUNT,
    ),
    "a write through a loop's index": program(
        """
        for i in range(count):
            x[i][1:] = x[i + 1][:2] * 2
        return [x * x]
        """,
        order=1,
        x=TAPED,
        count=COUNT,
    ),
    "a view that is contiguous only while a size is 1": program(
        "y = x.T.reshape([-1]); y[0] = 5.0; return [y + y]",
        calls=[{"a": 1}, {"a": 3}],
        declares=True,
        x=Input("float32", ("a", 2)),
    ),
    "a write that gives a history to the base of a view": program(
        "y = x.detach(); z = y.T; z[count % 3].add_(w[:, 0]); return [y]",
        order=1,
        x=Input("float32", (4, 3)),
        w=TAPED,
        count=COUNT,
    ),
    "an argument that gets another shape": program(
        "x.unsqueeze_(0); return [x, x * x]", order=1, x=TAPED
    ),
    "an argument that gets another dtype": program(
        "x.tanh_(); return [x + x]", x=Input("uint8", (3,))
    ),
}


@pytest.mark.parametrize("mode", ["whole", "segments"])
@pytest.mark.parametrize("name", CASES)
def test_compiled_code_gives_eager_results(name, mode):
    assert check(CASES[name](mode))["compared"]


def test_a_size_of_one_that_data_decides_is_refused_with_its_cause():
    made = program("return [x - paddle.unique(count)]", x=Input("int64", (3,)), count=COUNT)
    assert check(made("whole"))["refused"]
    assert check(made("segments"))["compared"]


@pytest.mark.parametrize("full_graph", [False, True])
def test_a_returned_view_of_a_returned_view_has_a_gradient_towards_it(full_graph):
    @paddle.jit.to_static(full_graph=full_graph)
    def views(x):
        column = (x * 2).reshape([2, 1])
        return column.T, column

    for _ in range(3):
        row, column = views(paddle.to_tensor([1.0, 2.0], stop_gradient=False))
        (grad,) = paddle.grad((row * row).sum() + column.sum(), column)
        np.testing.assert_array_equal(grad.numpy(), [[5.0], [9.0]])


@pytest.mark.parametrize(
    ("wide", "narrow"),
    [("float32", "uint8"), ("int32", "int16"), ("int64", "int32"), ("float32", "bfloat16")],
)
def test_a_narrowed_last_element_takes_only_its_own_bytes(wide, narrow):
    inputs = {"x": Input(wide, (3, 33)), "y": Input(wide, (33,))}
    made = program(f"return [(x + y).astype({narrow!r})]", calls=[{}], **inputs)
    assert check(made("whole"))["compared"]


#: `root` has an infinite derivative, and `count` is below 4.
UNUSED = {
    "a branch": "if count > 9:\n    y = y * root",
    "an inner branch": "if count < 9:\n    if count > 9:\n        y = y * root",
    "a loop with no turns": "for i in range(count - 9):\n    y = y * root",
    "a branch in a loop": "for i in range(count + 1):\n    if i > 9:\n        y = y * root",
    "a variable that a loop replaces": "y = root\nfor i in range(count + 1):\n    y = x * 3",
}


@pytest.mark.parametrize(
    ("name", "ending"),
    [(name, "return [y]") for name in UNUSED]
    + [("a branch", "return paddle.grad((y * y).sum(), x, create_graph=True)")],
)
def test_what_a_call_leaves_unused_spoils_no_gradient(name, ending):
    body = f"root, y = (x * 0).sqrt(), x * x\n{UNUSED[name]}\n{ending}"
    assert check(program(body, order=1, x=TAPED, count=COUNT)("whole"))["compared"]


@pytest.mark.parametrize("full_graph", [False, True])
@pytest.mark.parametrize("last", [paddle.floor, lambda x: x.clone().zero_(), paddle.sqrt])
def test_a_result_that_no_pass_starts_from_spoils_no_gradient(last, full_graph):
    @paddle.jit.to_static(full_graph=full_graph)
    def both(x, y):
        if y.sum() > 0:
            x, y = x * 2, last((x * 0).sqrt())
        return x, y, last((x * 0).sqrt())

    x = paddle.to_tensor([1.0, 2.0], stop_gradient=False)
    (grad,) = paddle.grad(both(x, paddle.ones([2]))[0], x)
    np.testing.assert_array_equal(grad.numpy(), [2.0, 2.0])


@pytest.mark.parametrize("full_graph", [False, True])
def test_a_gradient_of_zeros_is_told_from_none(full_graph):
    both = paddle.jit.to_static(lambda x, y: (x.sign(), x * y, y.floor()), full_graph=full_graph)
    x, y = (paddle.to_tensor([1.0, 2.0], stop_gradient=False) for _ in "xy")
    zeros, none = paddle.grad(both(x, y)[0], [x, y], allow_unused=True)
    assert zeros.tolist() == [0, 0] and none is None
