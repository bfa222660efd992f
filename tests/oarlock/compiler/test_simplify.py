"""Simplifying a graph removes what it should, and changes no bit of any result."""

import itertools

import numpy as np
import pytest

from native_graphs import assert_identical, edge_values, graph_of, run_compiled, run_eagerly
from oarlock.autodiff.replay import interpret
from oarlock.base import dtypes
from oarlock.base.errors import IntegerDivisionError
from oarlock.compiler.algebra import constant_of
from oarlock.compiler.simplify import simplify
from oarlock.ir.graph import TensorType
from oarlock.ir.verifier import verify
from oarlock.primitives.arithmetic import absolute, floor_divide, negate
from oarlock.primitives.conversion import cast, copy
from oarlock.primitives.logic import equal, select
from oarlock.primitives.movement import broadcast, concat, narrow, reshape, transpose, update_p
from oarlock.primitives.reduction import product, total
from oarlock.primitives.sources import full
from oarlock.primitives.transcendental import exp, power

MATRIX = TensorType((4, 6), dtypes.float32)
CORNER = {"starts": (0, 0), "steps": (1, 1)}


def filled(like, number):
    return full(like.shape, number, like.dtype)


def simplified(function, *examples):
    graph = simplify(graph_of(function, *examples))
    verify(graph)
    return graph


def names(graph):
    """The ops of `graph`, but for constants."""
    return " ".join(node.op.name for node in graph.nodes if node.op.name != "full")


#: A function of a float32 vector, and the ops that must be left of it.
ARITHMETIC = {
    "x + -0.0": (lambda x: x + -0.0, ""),
    "x + 0.0": (lambda x: x + 0.0, "add"),
    "x - 0.0": (lambda x: x - 0.0, ""),
    "x - -0.0": (lambda x: x - -0.0, "sub"),
    "0.0 - x": (lambda x: filled(x, 0.0) - x, "sub"),
    "x - x": (lambda x: x - x, "sub"),
    "x / x": (lambda x: x / x, "div"),
    "x == x": (lambda x: equal(x, x), "equal"),
    "x * 0": (lambda x: x * 0, "mul"),
    "1 * x": (lambda x: filled(x, 1) * x, ""),
    "x * -1": (lambda x: x * -1, "neg"),
    "--x": (lambda x: negate(negate(x)), ""),
    "x / 1": (lambda x: x / 1, ""),
    "x / -8": (lambda x: x / -8, "mul"),
    "x / 3": (lambda x: x / 3, "div"),
    "x / 0": (lambda x: x / 0, "div"),
    "x / 2^-140": (lambda x: x / 2.0**-140, "div"),
    "(x + 1000) - 1000": (lambda x: x + 1000 - 1000, "add sub"),
    "(x * 4) / 4": (lambda x: x * 4 / 4, "mul mul"),
    "abs(x + 0.0)": (lambda x: absolute(x + 0.0), "abs"),
    "exp(x + 0.0)": (lambda x: exp(x + 0.0), "exp"),
    "x ** 1": (lambda x: power(x, 1), ""),
    "x ** 0.5": (lambda x: power(x, 0.5), "pow"),
    "through float64": (lambda x: cast(cast(x, dtypes.float64), x.dtype), ""),
    "through int64": (lambda x: cast(cast(x, dtypes.int64), x.dtype), "cast cast"),
    "through bfloat16": (lambda x: cast(cast(x, dtypes.bfloat16), x.dtype), "cast cast"),
    "equal choices": (lambda x: select(x < 0, x, copy(x)), ""),
    "known choice": (lambda x: select(filled(x, 1) < 0, x, -x), "neg"),
    "both zeros": (lambda x: [x * 0.0, x * -0.0], "mul mul"),
}


def assert_same_results(function, *arrays):
    graph = simplified(function, *arrays)
    found = run_eagerly(lambda *inputs: interpret(graph, inputs), *arrays)
    for pair in zip(found, run_eagerly(function, *arrays), strict=True):
        assert_identical(*pair)


@pytest.mark.parametrize("name", ARITHMETIC)
def test_arithmetic_keeps_nan_infinity_signed_zero_and_rounding(name):
    function, left = ARITHMETIC[name]
    assert names(simplified(function, edge_values(dtypes.float32))) == left
    for dtype in dtypes.FLOATS:
        assert_same_results(function, edge_values(dtype))


def test_machine_code_keeps_them_too():
    functions = [function for function, left in ARITHMETIC.values() if left not in ("exp", "pow")]

    def everything(x):
        results = [function(x) for function in functions]
        return [y for result in results for y in (result if type(result) is list else [result])]

    x = edge_values(dtypes.float32)
    found = run_compiled(graph_of(everything, x), x)
    for pair in zip(found, run_eagerly(everything, x), strict=True):
        assert_identical(*pair)


MOVEMENT = {
    "reshape and back": (lambda x: reshape(reshape(x, (24,)), (4, 6)), ""),
    "transpose and back": (lambda x: transpose(transpose(x, (1, 0)), (1, 0)), ""),
    "two transposes": (
        lambda x: transpose(transpose(reshape(x, (4, 2, 3)), (1, 0, 2)), (0, 2, 1)),
        "reshape transpose",
    ),
    "transpose of a unit axis": (lambda x: transpose(reshape(x, (1, 24)), (1, 0)), "reshape"),
    "whole slice": (lambda x: narrow(x, 0, 0, 4), ""),
    "whole slice, reversed": (lambda x: narrow(x, 0, 3, 4, -1), "slice"),
    "whole update": (lambda x: update_p(x, -x, **CORNER), "neg"),
    "read of a write": (
        lambda x: narrow(update_p(x, narrow(x, 0, 2, 2), **CORNER), 0, 0, 2),
        "slice",
    ),
    "read beside a write": (
        lambda x: narrow(update_p(x, narrow(x, 0, 2, 2), **CORNER), 0, 1, 2),
        "slice update slice",
    ),
    "empty part": (lambda x: concat([narrow(x, 0, 0, 0), x], 0), ""),
    "empty sum": (lambda x: total(narrow(x, 0, 0, 0), [0]), ""),
    "empty product": (lambda x: product(narrow(x, 0, 0, 0), [0]), ""),
    "sum of one": (lambda x: total(narrow(x, 0, 1, 1), [0]), "slice add"),
    "work before broadcasting": (
        lambda x: broadcast(x, (5, 4, 6)) * 3,
        "reshape mul broadcast",
    ),
}


@pytest.mark.parametrize("name", MOVEMENT)
def test_needless_movement_goes(name):
    function, left = MOVEMENT[name]
    assert names(simplified(function, MATRIX)) == left
    assert_same_results(function, np.arange(24, dtype=np.float32).reshape(4, 6))


@pytest.mark.parametrize(
    "dtype", sorted({dtypes.int8, dtypes.uint64} | dtypes.FLOATS, key=str), ids=str
)
def test_constants_fold_in_their_own_dtype(dtype):
    for a, b in itertools.combinations(edge_values(dtype)[::4].tolist(), 2):

        def function(a=a, b=b):
            x, y = full((3,), a, dtype), full((3,), b, dtype)
            return [x * y + x, y - x, x < y, cast(x, dtypes.int32)]

        assert all(constant_of(value) is not None for value in simplified(function).outputs)
        assert_same_results(function)


@pytest.mark.parametrize("count", [1, 3])
def test_a_sum_of_negative_zeros_is_positive(count):
    def function(x):
        return total(broadcast(x, (count, 2)), [0])

    assert_same_results(function, np.array([-0.0, 1.0], np.float32))


def test_an_error_in_constants_is_left_for_the_call():
    graph = simplified(lambda: floor_divide(full((3,), 1, dtypes.int32), 0))
    with pytest.raises(IntegerDivisionError):
        run_compiled(graph)


def test_equal_nodes_are_merged():
    graph = simplified(lambda x, y: [exp(x + y), exp(y + x), x - y, y - x], MATRIX, MATRIX)
    assert names(graph) == "add exp sub sub"
    assert graph.outputs[0] is graph.outputs[1]


def test_nodes_that_differ_in_a_parameter_are_not():
    assert names(simplified(lambda x: [total(x, [0]), total(x, [1])], MATRIX)) == "sum sum"


def test_dead_code_goes_and_inputs_stay():
    graph = graph_of(lambda x, y: [-x, exp(x * y)], MATRIX, MATRIX)
    del graph.outputs[1]
    graph = simplify(graph)
    assert (names(graph), len(graph.inputs)) == ("neg", 2)
