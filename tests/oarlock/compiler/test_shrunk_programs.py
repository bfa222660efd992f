"""Programs that the fuzzer has found to be compiled wrongly, cut down to their fault."""

import textwrap
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import paddle
from fuzzer.checking import check
from fuzzer.programs import Input, Program
from oarlock.execute.executable import Executable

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
    "a view that is contiguous only while it is empty or one row": program(
        "y = x[1:].T.flatten(); y[...] = 5.0; return [y + y]",
        calls=[{"a": 1}, {"a": 2}, {"a": 3}],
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
    "a later write to what a tensor has picked": program(
        "row = x[count]; x.scale_(2.0); return [row * row, row, x[count, count % 3]]",
        order=1,
        x=TAPED,
        count=COUNT,
    ),
    "a picked row that a loop carries while it writes others": program(
        """
        row = x[count * 0]
        for i in range(count):
            x[i + 1] = row * 2
            row = x[i + 1]
        return [row * x]
        """,
        x=TAPED,
        count=COUNT,
    ),
    "gradients towards views that the graph has read": program(
        "a = x[1:]; b = y * 2; c = b.T; d = c[1:]; return [a, b, c, d, a * a, c * c]",
        order=1,
        x=TAPED,
        y=TAPED,
    ),
    "gradients towards what the graph has changed": program(
        """
        x.scale_(2.0)
        y = x + 1
        z = y.T
        sums = y + z.T
        with paddle.no_grad(): y.add_(x)
        return [x * x, y, z, sums]
        """,
        order=1,
        x=TAPED,
    ),
    "a contiguous view of a strided argument": program(
        "y = x[:1, 0].reshape([1]); y[0] = 5.0; return [y]",
        x=Input("float32", (4, 3), is_strided=True),
    ),
    "a strided view that a branch reshapes": program(
        "y = x.T\nif count < 9:\n    y.flatten().zero_()\nreturn [x + x]",
        x=Input("float32", (4, 3)),
        count=COUNT,
    ),
    "a size of 1 that data decides": program(
        "y = x - paddle.unique(count); return [paddle.stack([x, y])]",
        x=Input("int64", (3,)),
        count=COUNT,
    ),
    "a broadcast that must keep the size that data decides": program(
        "y = x[x < 99]; return [paddle.stack([y + x, y])]", x=Input("int64", (3,))
    ),
    "a size that data decides, divided": program(
        "y = x[x < 99]; z = y.reshape([-1, 2]); z[:, 0] = 1.0; return [y * y, z.T.flatten()]",
        order=1,
        x=TAPED,
    ),
    "a size of 1 that data decides, squeezed": program(
        "return [paddle.unique(count).squeeze(0), x[x < 99].squeeze()]", x=TAPED, count=COUNT
    ),
    "gradients between what a branch gives": program(
        """
        y = z = x + x
        if count < 9:
            x.scale_(2.0)
            y = x * 3
            z = y * y
        return paddle.grad(z, [x, y])
        """,
        x=TAPED,
        count=COUNT,
    ),
    "a second derivative in float16": program(
        "y = F.gelu(x); return [y, *paddle.grad(y.sum(), x, create_graph=True)]",
        calls=[{}],
        order=1,
        x=Input("float16", (8, 8), wants_gradient=True),
    ),
    "halves of the lesser of two sizes": program(
        "return paddle.chunk(x.diagonal(), 2)",
        calls=[{"a": 2}, {"a": 4}, {"a": 5}],
        declares=True,
        x=Input("float32", ("a", 4)),
    ),
    "a complex product of one infinite factor": program(
        "return [paddle.complex(x / 0.0, x).prod(1)]", x=Input("float32", (3, 1))
    ),
    "gradients between views that a write has parted": program(
        "y = x.T; z = y[1:]; y[0] = 2.0; return [y, z]", order=1, x=TAPED
    ),
    "a second derivative through a size of 0 that data decides": program(
        "return [paddle.logsumexp(x[x > 99], 0), x * x]", order=2, x=TAPED
    ),
    "an infinite result that a gradient is made of": program(
        """
        y = (x * 1e3).exp()
        return [y, paddle.grad(y[y > 1].sum(), x, create_graph=True)[0]]
        """,
        order=1,
        x=TAPED,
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


def test_a_call_whose_size_of_one_the_graph_cannot_broadcast_runs_eagerly():
    @paddle.jit.to_static(full_graph=True)
    def sums(x, total):
        total.add_(paddle.ones_like(total))
        return x[x > 2] + x[x < 3]

    total = paddle.zeros([], "int64")
    assert sums(paddle.to_tensor([1, 2, 3, 4]), total).tolist() == [4, 6]
    with pytest.warns(UserWarning, match="is 1 this time"):
        assert sums(paddle.to_tensor([0, 1, 2, 3]), total).tolist() == [3, 4, 5]
    assert int(total) == 2


@pytest.mark.parametrize(
    ("function", "reference"),
    [
        (paddle.linalg.cov, np.cov),
        (paddle.linalg.corrcoef, np.corrcoef),
        (lambda x: paddle.linalg.cov(x.T, rowvar=False), np.cov),
        (lambda x: paddle.inner(x[:, 0], x[:, 1]).flatten(), lambda x: x[:, 0] @ x[:, 1:2]),
    ],
)
def test_an_op_that_treats_a_size_of_one_apart_does_so_when_data_decides_it(function, reference):
    compiled = paddle.jit.to_static(lambda x, mask: function(x[mask]), full_graph=True)
    x = np.random.default_rng(0).normal(size=(4, 3))
    found = compiled(paddle.to_tensor(x), paddle.arange(4) < 3)
    np.testing.assert_allclose(found.numpy(), reference(x[:3]), strict=True)
    with pytest.warns(UserWarning, match="is 1 this time"):
        found = compiled(paddle.to_tensor(x), paddle.arange(4) < 1)
    np.testing.assert_allclose(found.numpy(), reference(x[:1]), strict=True)


def test_a_size_that_data_decides_must_be_divisible_when_the_graph_runs():
    pairs = paddle.jit.to_static(lambda x: x[x > 0].reshape([-1, 2]), full_graph=True)
    assert pairs(paddle.to_tensor([1, 0, 2, 0])).tolist() == [[1, 2]]
    with pytest.raises(ValueError, match="number of elements must not change"):
        pairs(paddle.to_tensor([1, 0, 2, 3]))


def test_other_strides_that_change_what_a_reshape_gives_are_compiled_for():
    fill = paddle.jit.to_static(lambda x: x.T.flatten().fill_(1), full_graph=True)
    turned, spaced = paddle.zeros([3, 2]).T, paddle.zeros([2, 6])[:, ::2]
    fill(turned), fill(spaced)
    assert (int(turned.sum()), int(spaced.sum())) == (6, 0)


def test_a_large_op_keeps_what_its_gradient_needs():
    made = program(
        "z = paddle.lerp(x, y, 0.3) + F.mse_loss(x, y); y.zero_(); return [z]",
        calls=[{}],
        order=1,
        x=TAPED,
        y=TAPED,
    )
    assert check(made("eager"))["compared"]


@pytest.mark.parametrize("full_graph", [False, True])
def test_threads_draw_other_numbers_than_a_compiled_call_that_is_under_way(full_graph, monkeypatch):
    draw = paddle.jit.to_static(lambda: paddle.randint(0, 1 << 60, [1]), full_graph=full_graph)
    drawn, run = [int(draw())], Executable.__call__

    def interleaved(*given):
        monkeypatch.undo()
        results = run(*given)
        with ThreadPoolExecutor(1) as pool:
            for other in (draw, draw, draw.dygraph_function):
                drawn.append(int(pool.submit(other).result()))
        return results

    monkeypatch.setattr(Executable, "__call__", interleaved)
    drawn += [int(draw()) for _ in range(4)]
    assert len(set(drawn)) == len(drawn) == 8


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


@pytest.mark.parametrize(("narrow", "wide"), [("float16", "float16"), ("float32", "float64")])
def test_a_widened_negative_zero_keeps_its_sign(narrow, wide):
    elu = paddle.jit.to_static(lambda x: paddle.nn.functional.elu(x.astype(wide)), full_graph=True)
    assert np.signbit(elu(paddle.full([17], -0.0, narrow)).numpy()).all()


@pytest.mark.parametrize("full_graph", [False, True])
def test_a_view_that_the_graph_has_read_gives_its_whole_gradient_to_a_hook(full_graph):
    @paddle.jit.to_static(full_graph=full_graph)
    def tail_and_squares(x):
        tail = x[1:]
        return tail, tail * tail

    x = paddle.to_tensor([1.0, 2.0, 3.0], stop_gradient=False)
    tail, squares = tail_and_squares(x)
    tail.register_hook(lambda grad: grad * 10)
    (tail + squares).sum().backward()
    assert x.grad.tolist() == [0, 50, 70]


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("count", [3, 5, 9, 17])
def test_lanes_past_the_end_add_no_quotient_of_zeros(count, dtype):
    total = paddle.jit.to_static(lambda x, y: (x / y).sum(), full_graph=True)
    assert total(paddle.ones([count], dtype), paddle.full([count], 2, dtype)).item() == count / 2


def test_a_loop_finds_its_sizes_anew_when_it_is_replayed():
    @paddle.jit.to_static(full_graph=True)
    def scaled(x, marks):
        while (marks > 0).any():
            x = x * paddle.nonzero(marks > 0).sum().astype("float32")
            marks = marks - 1
        return x * x

    x = paddle.to_tensor(1.0, stop_gradient=False)
    (slope,) = paddle.grad(scaled(x, paddle.to_tensor([0, 1, 2])), x, create_graph=True)
    assert paddle.grad(slope, x)[0].item() == 2 * (3 * 2) ** 2


def test_a_size_that_data_decides_is_not_silently_kept_from_a_view():
    def fill(x):
        paddle.assign(x[x > 0] * 2, x.reshape([-1]))

    with pytest.raises(RuntimeError, match="full_graph=False"):
        paddle.jit.to_static(fill, full_graph=True)(paddle.ones([2, 2]))
    paddle.jit.to_static(fill)(x := paddle.ones([2, 2]))
    assert x.tolist() == [[2, 2], [2, 2]]


OF_A_SELECTION = [
    *("y[1:]", "y[:2]", "y[-2:]", "y[:-1]", "y[::-2]", "y[1:-1].sum()", "y.diff()", "y.var()"),
    *("y.median()", "y.nanmedian()", "y.quantile(0.25)", "y.norm(np.inf)", "y.norm(-np.inf)"),
    *("y.norm(-1)", "y.logsumexp()", "(y > 0).all()", "paddle.is_empty(y)", "paddle.fft.fft(y)"),
]


@pytest.mark.parametrize("backend", ["CINN", None])
@pytest.mark.parametrize("text", OF_A_SELECTION)
def test_a_size_that_data_decides_may_be_small(text, backend):
    function = eval(f"lambda x, least: (lambda y: {text})(x[x > least])")
    compiled = paddle.jit.to_static(function, full_graph=True, backend=backend)
    x = paddle.to_tensor([3.0, 1.0, 4.0, 2.0])
    for least in paddle.arange(5.0):
        wanted = function(x, least).numpy()
        np.testing.assert_allclose(compiled(x, least).numpy(), wanted, 1e-6, strict=True)


@pytest.mark.parametrize("name", ["max", "min", "amax", "amin", "argmax", "argmin"])
def test_nothing_that_data_has_selected_has_no_extreme(name):
    extreme = paddle.jit.to_static(lambda x: getattr(x[x > 0], name)(), full_graph=True)
    assert extreme(paddle.to_tensor([-1.0, 2.0])).item() == (0 if "arg" in name else 2)
    with pytest.raises(ValueError, match="must not be empty"):
        extreme(paddle.to_tensor([-1.0, -2.0]))


@pytest.mark.parametrize("full_graph", [False, True])
@pytest.mark.parametrize("towards_input", [False, True])
def test_a_second_derivative_reaches_a_result_of_the_call(full_graph, towards_input):
    @paddle.jit.to_static(full_graph=full_graph)
    def both(x):
        inner = x.exp()
        return inner, inner**3

    x = paddle.to_tensor(0.5, "float64", stop_gradient=False)
    inner, cube = both(x)
    (slope,) = paddle.grad(cube, x if towards_input else inner, create_graph=True)
    (bend,) = paddle.grad(slope, inner)
    # The slope is 3 * inner**3, or 3 * inner**2.
    assert bend.item() == pytest.approx(9 * np.exp(1) if towards_input else 6 * np.exp(0.5))


def test_a_gradient_outlives_the_call_that_it_was_taken_through():
    x = paddle.to_tensor(0.5, "float64", stop_gradient=False)
    y = paddle.jit.to_static(lambda x: x.exp(), full_graph=True)(x)
    (slope,) = paddle.grad(y, x, create_graph=True, retain_graph=False)
    assert paddle.grad(slope, x)[0].item() == pytest.approx(np.exp(0.5))


@pytest.mark.parametrize("is_inside", [False, True])
def test_a_gradient_towards_a_loops_variable_counts_the_last_turn(is_inside):
    def doubled(x, turns):
        h, square = x * 1, x * x
        for _ in range(turns):
            h = h * 2
            square = h * h
        total = square + h
        return paddle.grad(total, h) if is_inside else (total, h)

    compiled = paddle.jit.to_static(doubled, full_graph=True)
    for turns, wanted in (0, 1), (1, 13), (3, 49):
        found = compiled(paddle.to_tensor(3.0, stop_gradient=False), paddle.to_tensor(turns))
        assert (found if is_inside else paddle.grad(*found))[0].item() == wanted


def test_a_gradient_towards_what_a_branch_gives_counts_its_other_results():
    @paddle.jit.to_static(full_graph=True)
    def pair(x):
        if x > 0:
            a = x * 2
            b = a * a
        else:
            a, b = x * 3, x * x
        return a, b

    for value, wanted in (2.0, 9), (-2.0, 1):
        a, b = pair(paddle.to_tensor(value, stop_gradient=False))
        assert paddle.grad(a + b, a)[0].item() == wanted


@pytest.mark.parametrize("spoiled", [np.inf, np.nan])
def test_a_lone_zero_in_a_product_hides_no_nan(spoiled):
    zero, row = paddle.zeros([1, 1]), paddle.to_tensor([[1.0, spoiled]])
    np.testing.assert_array_equal((zero @ row).numpy(), [[0, np.nan]])
    np.testing.assert_array_equal((row.T @ zero).numpy(), [[0], [np.nan]])


def squared_exponentials(x):
    a, b = x * 1, x * 1
    while b.sum() < 3:
        a = b.exp()
        b = a * a
    return a, b


def with_a_hook(x, a, b):
    (slope,) = paddle.grad(b, x, create_graph=True)
    a.register_hook(lambda grad: grad * 2)
    slope.sum().backward()
    return x.grad


def slope_of(b, x):
    return paddle.grad(b, x, create_graph=True)[0]


LATER_PASSES = {
    "first": lambda x, a, b: slope_of(b, a),
    "second": lambda x, a, b: paddle.grad(slope_of(b, x) ** 2, a)[0],
    "third": lambda x, a, b: paddle.grad(slope_of(slope_of(b, x), x), a)[0],
    "barrier": lambda x, a, b: paddle.grad(slope_of(b * x, x), x, no_grad_vars=[a])[0],
    "hook": with_a_hook,
}


@pytest.mark.parametrize("name", LATER_PASSES)
def test_later_passes_meet_the_results_of_a_loop(name):
    found = []
    for function in (
        paddle.jit.to_static(squared_exponentials, full_graph=True),
        squared_exponentials,
    ):
        x = paddle.to_tensor([0.1, 0.2], "float64", stop_gradient=False)
        found.append(LATER_PASSES[name](x, *function(x)).numpy())
    np.testing.assert_allclose(*found, 1e-12)


def test_a_gradient_reaches_a_result_whose_call_has_been_released():
    x = paddle.to_tensor([0.1, 0.2], stop_gradient=False)
    y = paddle.jit.to_static(paddle.exp, full_graph=True)(x)
    slope = slope_of(y, x)
    y.sum().backward()
    assert paddle.grad(slope, y)[0].tolist() == [1, 1]
