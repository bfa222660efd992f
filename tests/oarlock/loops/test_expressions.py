"""Loop expressions, and the text of a routine, which keys the kernel cache."""

from dataclasses import replace

from oarlock.base import dims, dtypes
from oarlock.loops import expressions
from oarlock.loops.expressions import ALWAYS, constant, load, within
from oarlock.loops.printer import show_routine
from oarlock.loops.statements import BEGIN, END, Buffer, For, Routine, Store

X, OUT = Buffer("x", dtypes.float32), Buffer("out", dtypes.float32)
INDEX = dims.symbol("i", 8)


def text(value, streaming=False, **changes):
    loop = replace(For("i", BEGIN, END, [Store(OUT, INDEX, value, streaming)], 4), **changes)
    return show_routine(Routine([X, OUT], [], [], 8, [loop]))


def test_equal_expressions_are_one_object():
    assert load(X, INDEX) * 2 is load(X, INDEX) * 2.0
    assert constant(0.0, X.dtype) is not constant(-0.0, X.dtype)


def test_only_what_is_not_provable_is_tested():
    assert within(INDEX, 8) is ALWAYS
    assert within(INDEX + 1, 8) is (expressions.index(INDEX + 1) < expressions.index(8))
    assert within(INDEX - 1, 8) is (expressions.index(INDEX - 1) >= 0)


def test_the_text_of_a_routine():
    x = load(X, INDEX + 1)
    assert text(x * x + 0.5).splitlines() == [
        "routine(x: float32[], out: float32[]), 8 items:",
        "  for i from begin to end, 4 lanes:",
        "    v0: float32 = x[i + 1]",
        "    v1: float32 = mul(v0, v0)",
        "    v2: float32 = add(v1, float32(0.5))",
        "    out[i] = v2",
    ]


def test_routines_that_differ_have_different_texts():
    x = load(X, INDEX)
    values = [x, x + 0.0, x + -0.0, x + 1, x + (1 + 2**-23), 1 - x, x - 1, load(X, INDEX + 1)]
    values += [load(X, INDEX, within(INDEX, 4)), load(X, INDEX, shift=expressions.index(2))]
    texts = [*map(text, values), text(x, streaming=True), text(x, lanes=8), text(x, phase=0)]
    assert len(set(texts)) == len(texts)


def test_a_deep_expression_needs_no_deep_stack():
    value = load(X, INDEX)
    for _ in range(3000):
        value = value + 1
    moved = expressions.reindex(value, {"i": 3})
    assert next(x for x in expressions.walk([moved]) if x.op == "load") is load(X, 3)
    assert text(moved).count("add(") == 3000
