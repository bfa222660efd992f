"""With `full_graph=True`, Python's control flow on tensors gives what it gives in eager code."""

import dataclasses
import functools
import importlib.util
import traceback

import numpy as np
import pytest

import paddle
from paddle.jit import to_static

#: Between them, these take every path of every function in `CASES`.
STARTS = [[0.5, 1.0], [-1.0, -2.0], [3.0, 4.0], [0.125, -0.0625], [-8.0, 0.5], [30.0, 1.0]]
CASES = []


def case(function):
    CASES.append(function)
    return function


def leaf(values):
    return paddle.to_tensor(values, "float64", stop_gradient=False)


def whole(function, **options):
    return to_static(function, full_graph=True, **options)


def value_and_gradient(function, start):
    x = leaf(start)
    y = function(x)
    return y.numpy(), paddle.grad(y * y, x)[0].numpy()


def assert_like_eager(function, compiled):
    for start in STARTS:
        found, expected = (value_and_gradient(f, start) for f in (compiled, function))
        for a, b in zip(found, expected, strict=True):
            np.testing.assert_allclose(a, b, rtol=1e-12, strict=True, err_msg=str(start))


@case
def if_elif_else(x):
    if x.sum() > 5:
        y = x * 2
    elif x.sum() > 0:
        y = x.exp()
    else:
        y = -x
    return y + 1


@case
def if_alone(x):
    if x[0] > 0:
        x = x * x
    return x


@case
def a_variable_of_one_side_only(x):
    if x[0] > 0:
        scratch = x.sin()
        x = scratch * 2
    return x


@case
def conditional_expression(x):
    return (x * 3 if x.max() > 2 else x.cos()) * (2 if x[1] > 0 else 0.5)


@case
def early_return(x):
    if x.sum() < 0:
        return x * x
    y = x + 1
    if y[0] > 2:
        if y[1] > 3:
            return y.log()
        y = y * 2
    return y * x


@case
def and_or_not(x):
    if x[0] > 0 and x[1] > 0:
        x = x * 2
    if x[0] > 5 or not x[1] > 0:
        x = x * x
    if not (x[0] < 1 and (x.ndim == 1 or x[5] > 0)):
        x = x + 3
    return x


@case
def and_or_as_values(x):
    return ((x[0] - 3) and x[1]) + ((x[0] - 0.5) or x[1] * 7)


@case
def chained_comparison(x):
    return x * 2 if 0 < x[0] < x[1] <= 1 else x * 3


@case
def a_branch_that_would_fail_is_not_run(x):
    count = (x > 0).astype("int64").sum()
    return x * (10 // count) if count > 0 else x


@case
def the_other_side_adds_no_nan_to_the_gradient(x):
    return x.sqrt() if x.min() > 0 else x


@case
def containers(x):
    if x[0] > 0:  # noqa: SIM108
        parts = {"a": x, "b": [x * 2, None]}
    else:
        parts = {"a": x.tanh(), "b": [x * x, None]}
    return parts["a"] * parts["b"][0]


@case
def write_in_a_branch(x):
    y = x * 1
    if x[0] > 0:
        y[0] = y[1] * 4
    else:
        y[1] += x[0] * x[1]
    return y


@case
def while_loop(x):
    while x.abs().sum() < 20:
        x = x * 1.5 + x.tanh()
    return x


@case
def while_with_a_python_counter(x):
    steps, total = 0, 0
    while x.abs().max() < 10:
        x, steps = x * 2, steps + 1
        total += 1 / steps
    return x * total + steps


@case
def break_and_continue(x):
    steps = 0
    while True:
        steps += 1
        x = x * 1.5
        if x.abs().sum() > 12:
            break
        if steps % 2 == 0:
            continue
        x = x + x.sin() / 4
    return x * steps


@case
def return_from_nested_loops(x):
    while x.abs().sum() < 30:
        for _ in range(2):
            x = x * 2
            if x[0] < -5:
                return x.sin()
    return x


@case
def loop_else(x):
    for bound in (1, 2, 4):
        if x[0] < bound:
            break
        x = x * 0.9
    else:
        x = x * x
    return x


@case
def for_over_range_of_a_tensor(x):
    total = x * 0
    for i in range(x[0].astype("int64")):
        total = total + x * i
    return total


@case
def range_with_three_bounds(x):
    for i in range(7, x[0].astype("int32"), -3):
        x = x + x.cos() * i
    return x


@case
def the_counter_indexes_and_writes(x):
    y = paddle.zeros([3], "float64")
    for i in range((x > 0).astype("int64").sum()):
        y[i + 1] = x[i] * x[i] + y[i]
    return y + x.sum()


@case
def for_over_a_tensor(x):
    total = x * 1
    for element in x:
        if element < 0:
            continue
        total = total * element
    return total


@case
def a_long_range_that_a_tensor_ends(x):
    for step in range(10**9):  # noqa: B007
        if x.abs().sum() > 25:
            break
        x = x * 2
    return x + step


@case
def a_short_range_keeps_its_counter_an_int(x):
    factors = [2.0, 3.0, 0.5]
    for i in range(3):
        x = x * factors[i]
        if x[0] > 2:
            break
    return x


@case
def nested_while(x):
    rounds = 0
    while rounds < 2 or x.abs().sum() < 9:
        y = x
        while y.abs().sum() > 1:
            y = y / 2
        x, rounds = x * 2 + y, rounds + 1
    return x


def clipped(x, /, *others, bound=2.0, **named):
    for other in (*others, *named.values()):
        x = x + other
    if x.max() > bound:
        return x / x.max()
    return x


@case
def helpers_with_every_kind_of_argument(x):
    return clipped(x) + clipped(x, *[x, 1], **{"z": x}) + functools.partial(clipped, bound=0)(x)


@case
def closures(x):
    total = x * 0

    def add(y):
        nonlocal total
        if y[0] > 0:
            total = total + y

    add(x)
    if x[1] > 0:
        add(x * x)
    return total + x


@case
def lambdas_and_comprehensions(x):
    first, second = (lambda y: y if y[0] > 0 else -y), (lambda y: y * y if y[1] > 0 else y)
    return sum(f(x) for f in (first, second)) + paddle.stack([e if e > 0 else e * e for e in x])


@case
def walrus(x):
    if (total := x.sum()) > 0 and (total := total * 2) > 5:
        x = x * 2
    return x * total


@case
def with_and_try(x):
    try:
        with paddle.no_grad():
            scale = x.max() if x[0] > 0 else x.min()
        if scale > 2:
            return x / scale
    finally:
        x = x + 1
    return x * scale


class Base:
    def __call__(self, x):
        return x * 2 if x[0] > 0 else x


class Derived(Base):
    __scale = 3

    def __call__(self, x):
        if x[1] > 0:
            return super().__call__(x) * self.__scale
        return self.plain(x)

    @staticmethod
    @paddle.enable_grad()
    def plain(x):
        return x.sin() if x[0] < 0 else x


@case
def methods_and_decorators(x):
    return Derived()(x)


@case
def recursion(x, depth=3):
    return x if depth == 0 or x[0] > 2 else recursion(x * 2, depth - 1)


compiled_helper = to_static(clipped)


@case
def a_compiled_helper(x):
    return compiled_helper(x * 2)


@case
def conversions_to_python_numbers(x):
    if bool(x[0] > 0) and x.sum().item() < 5:
        x = x * int(x[1] * 2.5)
    return x * float(x[0]) + (x > 0).sum().item() // 2


@case
def powers_of_a_counter(x):
    count = 0
    while x.abs().sum() < 9 and count < 4:
        count += 1
        x = x * count**-1 + 2**count // 3 + count**2 + 2.0**-count
    return x


@case
def a_gradient_inside_a_branch(x):
    if x[0] > 0:
        x = paddle.grad(x**3, x, create_graph=True)[0]
    return x


@pytest.mark.parametrize("function", CASES, ids=lambda function: function.__name__)
def test_one_trace_serves_every_path(function):
    traces = []
    assert_like_eager(function, whole(lambda x: traces.append(1) or function(x), backend=None))
    assert len(traces) == 1


@pytest.mark.parametrize(
    "function", [early_return, break_and_continue, the_counter_indexes_and_writes, nested_while]
)
def test_regions_as_native_kernels(function):
    assert_like_eager(function, whole(function))


def test_second_derivatives_through_a_loop_and_a_branch():
    @whole
    def power(x):
        y = x
        while y < 20:
            y = y * x
        return y if y > 30 else -y

    for start, sign, exponent in ((2.0, 1, 5), (3.0, -1, 3)):
        x = leaf(start)
        (slope,) = paddle.grad(power(x), x, create_graph=True)
        assert slope.item() == sign * exponent * start ** (exponent - 1)
        curvature = sign * exponent * (exponent - 1) * start ** (exponent - 2)
        assert paddle.grad(slope, x)[0].item() == curvature


def test_a_loop_reaches_captured_tensors():
    weight, count = leaf(2.0), paddle.zeros([], "int64")

    @whole
    def function(x):
        while x < 10:
            x = x * weight
            count.add_(paddle.ones_like(count))
        return x

    function(paddle.ones([], "float64")).backward()
    assert (weight.grad.item(), count.item()) == (4 * 2**3, 4)


def test_structures_and_numbers_as_results():
    @dataclasses.dataclass
    class Result:
        value: paddle.Tensor
        sign: int
        label: str

    function = whole(lambda x: Result(x, 1, "a") if x > 0 else Result(-x, -1, "a"))
    for start in (2.0, -3.0):
        found = function(paddle.to_tensor(start))
        assert (found.value.item() * int(found.sign), found.label) == (start, "a")


def test_control_flow_on_python_values_is_plain_python():
    def function(x, words):
        seen = []
        for word in words:
            match word.split():
                case ["skip"]:
                    continue
                case ["stop", *rest]:
                    seen += rest
                    break
            try:
                x = x * int(word)
            except ValueError as error:
                seen.append(type(error).__name__)
            else:
                seen.append(word and (None or 0 < len(word) < 2))
        return x.sum(), seen

    arguments = paddle.ones([2]), ["3", "skip", "x", "10", "stop now", "5"]
    total, seen = whole(function)(*arguments)
    assert (total.item(), seen) == (60, [True, "ValueError", False, "now"])


def test_python_can_read_what_constants_and_sizes_decide():
    def function(x):
        rows, parts, count = paddle.shape(x)[0], [], paddle.to_tensor(0)
        assert rows > 0
        for i in range(rows):
            parts.append(x[i] * i)
        while count < rows - 1:
            parts.append(x[count])
            count += 1
        if x[0, 0] > 0:
            x = x.reshape([2, rows]).T
        return paddle.concat([*parts, *[x[0]] * int(rows)])

    compiled = whole(function, input_spec=[paddle.static.InputSpec([None, 2])], backend=None)
    for rows, sign in ((2, 1), (3, 1), (3, -1), (1, 1)):
        x = paddle.rand([rows, 2]) * sign
        assert compiled(x).tolist() == function(x).tolist()


def test_a_captured_or_random_tensor_is_no_constant():
    size = paddle.to_tensor(2)
    for function in (lambda: (size + 0).tolist(), lambda: paddle.rand([]).tolist()):
        with pytest.raises(RuntimeError, match="cannot be one graph"):
            whole(function)()


# What a graph cannot express

counter = 0
REFUSED = []


def refused(message):
    return lambda function: REFUSED.append(pytest.param(function, message, id=function.__name__))


@refused(r"'y' is a float32\[1\] tensor on one path and a float32\[2\] tensor on another")
def shapes_differ(x):
    y = x
    if x[0] > 0:
        y = x[:1]
    return y


@refused("'y' is .* on one path and not assigned on another")
def assigned_on_one_side(x):
    if x[0] > 0:
        y = x
    return y


@refused("The return value is .* on one path and None on another")
def returns_on_one_side(x):
    if x[0] > 0:
        return x


@refused("'x' is .* on one path")
def grows_in_a_loop(x):
    while x.sum() < 10:
        x = paddle.concat([x, x])
    return x


@refused("A list reached through 'items' is changed")
def appends_in_a_loop(x):
    items = []
    while x.sum() < 10:
        items.append(x := x * 2)
    return items


@refused("A Base reached through 'holder' is changed")
def sets_an_attribute(x):
    holder = Base()
    if x[0] > 0:
        holder.value = x


@refused("The global 'counter' is assigned")
def assigns_a_global(x):
    global counter
    if x[0] > 0:
        counter += 1


@refused(r"ValueError\('negative'\) was raised in a branch")
def raises(x):
    if x[0] < 0:
        raise ValueError("negative")


@refused("was raised in a branch")
def raises_and_catches(x):
    try:
        if x[0] < 0:
            raise ValueError
    except Exception:
        return -x
    return x


@refused("may share memory")
def writes_to_a_possible_alias(x):
    y = x if x[0] > 0 else x * 2
    y[0] = 5
    return x + y


@refused("backward.. is called under a condition")
def backward_in_a_branch(x):
    x.stop_gradient = False
    if x[0] > 0:
        (x * x).backward()


@refused("uses a tensor as a number")
def repeats_a_list(x):
    return [x] * int(x[0])


@refused("reads a tensor that a branch or a loop changes")
def reads_a_constant_that_the_loop_changes(x):
    step = paddle.to_tensor(0)
    while x[0] < 5:
        x = x + [1, 2, 3][step]
        step.add_(paddle.ones_like(step))


@refused("at most 256 items")
def ends_an_endless_iterable(x):
    for _ in iter(int, 1):
        if x[0] > 0:
            break


@refused("not rewritten, because it is a generator")
def branches_in_a_generator(x):
    def items():
        yield x if x[0] > 0 else -x

    return next(items())


@pytest.mark.parametrize(("function", "message"), REFUSED)
def test_what_a_graph_cannot_express_is_refused(function, message):
    x = paddle.ones([2])
    with pytest.raises(RuntimeError, match=message):
        whole(function)(x)
    assert (x.tolist(), counter) == ([1, 1], 0)


def test_a_condition_needs_one_element_and_a_range_an_integer():
    with pytest.raises(AssertionError, match="one element"):
        whole(lambda x: x if x > 0 else -x)(paddle.ones([2]))

    def count(n):
        for _ in range(n):
            pass

    with pytest.raises(TypeError, match="one integer"):
        whole(count)(paddle.ones([]))


def test_a_traceback_points_at_the_users_line():
    def function(x):
        if x[0] > 0:
            x = x.reshape([5])
        return x

    with pytest.raises(ValueError, match=r"(?s)^reshape: .*Every path is traced") as caught:
        whole(function)(paddle.ones([2]))
    frames = traceback.extract_tb(caught.tb)
    own = [(frame.name, frame.line) for frame in frames if frame.filename == __file__]
    assert own[-1] == ("function", "x = x.reshape([5])")


def test_a_function_without_source_is_traced_as_it_is():
    space = {"clipped": clipped}
    exec("def plain(x, n): return clipped(x * 2) if n > 0 else x + 1", space)
    exec("def branching(x): return x if x[0] > 0 else -x", space)
    x = paddle.ones([2])
    assert whole(space["plain"])(x, 0).tolist() == [2, 2]
    with pytest.raises(RuntimeError, match="branching was not rewritten, because its source is"):
        whole(space["branching"])(x)
    assert to_static(space["branching"])(-x).tolist() == [1, 1]


def test_source_that_has_changed_since_import_is_not_used(tmp_path):
    path = tmp_path / "edited.py"
    path.write_text("def function(x):\n    return x + 1\n")
    spec = importlib.util.spec_from_file_location("edited", path)
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    path.write_text("def function(x):\n    return x + 2\n")
    assert whole(module.function)(paddle.zeros([])).item() == 1


@pytest.mark.parametrize("backend", ["CINN", None])
def test_a_negative_power_of_an_int_is_not_rounded_to_zero(backend):
    def add_powers(x, sign):
        for count in range(x.astype("int64")):
            x = x + 2 ** (sign * count)
        return x

    assert whole(add_powers, backend=backend)(leaf(3.0), 1).item() == 3 + 1 + 2 + 4
    with pytest.raises(ValueError, match="Make the base a float"):
        whole(add_powers, backend=backend)(leaf(3.0), -1)
