"""A quick run of the fuzzer, and that it finds planted faults. `--matrix` runs 20 times as many."""

import itertools
import os
import re
import runpy
import time
from dataclasses import replace

import numpy as np
import pytest

from fuzzer import checking, rounding
from fuzzer.drawing import draw_program
from fuzzer.programs import Input, Program
from fuzzer.workers import Worker, outcome_of, smallest
from oarlock.base import dtypes
from oarlock.compiler import training
from oarlock.ir.graph import Graph
from oarlock.loops.expressions import apply, compare, constant, select
from oarlock.primitives import arithmetic, transcendental

SMALL, LARGE = 120, 10


def pytest_generate_tests(metafunc):
    if "seed" in metafunc.fixturenames:
        scale = 20 if metafunc.config.getoption("matrix") else 1
        cases = [(seed, False) for seed in range(SMALL * scale)]
        cases += [(seed, True) for seed in range(LARGE * scale)]
        metafunc.parametrize(("seed", "large"), cases)


def test_kernels_give_what_the_numpy_rules_give(seed, large):
    program = draw_program(seed, large)
    failure, details, _ = outcome_of(program)
    assert failure is None, f"{details}\n{smallest(program, failure).script()}"


def drawn(pattern, fits=lambda program: True):
    """Whole graphs, whose kernels do not outlive them, with `pattern` in their source."""
    programs = (draw_program(seed) for seed in itertools.count())
    return (x for x in programs if x.mode == "whole" and re.search(pattern, x.source) and fits(x))


def is_straight(program):
    return ":\n        " not in program.source


def plant(monkeypatch, primitive, rule):
    """Kernels follow `rule` for floats."""
    right = primitive._loop_rule or (lambda *elements: apply(primitive.name, *elements))

    def wrong(*elements):
        return rule(right, *elements) if elements[0].dtype in dtypes.FLOATS else right(*elements)

    monkeypatch.setattr(primitive, "_loop_rule", wrong)


def first_failure(programs, within):
    for program in itertools.islice(programs, within):
        if failure := outcome_of(program).failure:
            return program, failure
    raise AssertionError("The fault was not found.")


def scaled(factor):
    return lambda right, x, *rest: apply("mul", right(x, *rest), constant(factor, x.dtype))


def test_a_function_that_is_wrong_in_its_sixth_digit_is_found_and_shrunk(monkeypatch, tmp_path):
    with monkeypatch.context() as patch:
        plant(patch, transcendental.exp, scaled(1 + 5e-6))
        program, failure = first_failure(drawn(r"paddle\.exp\(", is_straight), within=4)
        small = smallest(program, failure)
        assert len(small.source.splitlines()) <= 4 < len(program.source.splitlines())
        script = tmp_path / "failure.py"
        script.write_text(small.script())
        with pytest.raises(checking.MismatchError, match="is wrong in"):
            runpy.run_path(script)
    runpy.run_path(script)


@pytest.mark.parametrize(
    ("primitive", "rule", "text"),
    [
        (arithmetic.add, scaled(1 + 2**-23), "x + y"),
        (arithmetic.negate, lambda _, x: constant(0, x.dtype) - x, "-x"),
        (arithmetic.maximum, lambda _, x, y: select(compare("lt", x, y), y, x), "x.maximum(y)"),
        (arithmetic.multiply, scaled(1 + 1e-4), "(x.sin() * y.cos()).sum(1)"),
    ],
    ids=["one unit in the last place", "the sign of zero", "NaN", "behind a sum"],
)
def test_wrong_arithmetic_is_found(monkeypatch, primitive, rule, text):
    inputs = dict.fromkeys("xy", Input("float32", (2, 4), "special"))
    program = Program(f"def program(x, y):\n    return [{text}]\n", inputs, [{}] * 10)
    assert outcome_of(program).failure is None
    plant(monkeypatch, primitive, rule)
    assert outcome_of(program).failure == "result"


def test_a_wrong_backward_graph_is_found(monkeypatch):
    split = training.split

    def doubled(*given):
        forward, right = split(*given)
        wrong = Graph(right.inputs, list(right.nodes))
        wrong.outputs = [wrong.add(arithmetic.add, [x, x], {}, "").result for x in right.outputs]
        return forward, wrong

    monkeypatch.setattr(training, "split", doubled)
    assert first_failure(drawn("", lambda x: x.order == 1), within=3)[1] == "derivative"


def test_rounding_leaves_no_room_for_an_error_of_a_thousandth():
    """If it did, in results or in derivatives, the programs could not fail."""
    caught = {"result": [], "derivative": []}
    for program in map(draw_program, range(80)):
        if all(entry.dtype != "float32" for entry in program.inputs.values()):
            continue
        inputs = {
            k: x._replace(wants_gradient=x.dtype == "float32") for k, x in program.inputs.items()
        }
        given = replace(program, inputs=inputs), program.function(), 0, 1, True
        with rounding.plain():
            wanted = checking.observe(*given)
        runs = []
        for number in range(4):
            with rounding.shaken(number):
                runs.append(checking.observe(*given))
        for name, array in wanted.items():
            is_float32 = array.dtype == np.float32 and name.split()[0] in caught
            if is_float32 and ((np.abs(array) > 1e-2) & (np.abs(array) < 1e9)).any():
                with np.errstate(all="ignore"):
                    off, others = array * np.float32(1.001), [run.get(name) for run in runs]
                    text = checking.difference(name, np.asarray(off), array, others)
                caught[name.split()[0]].append(text is not None)
    for found in caught.values():
        assert len(found) > 10 and np.mean(found) > 0.95


def test_the_fuzzer_outlives_a_crash_and_a_hang():
    with Worker(seconds=60) as worker:
        assert worker.call(os._exit, 3).failure == "crash"
        assert worker.call(abs, -1) == 1
        worker.seconds = 0.01
        assert worker.call(time.sleep, 600).failure == "hang"
