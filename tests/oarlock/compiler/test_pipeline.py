"""The work of compiling grows in step with the graph. It is counted in calls, and not timed."""

import cProfile

import pytest

from native_graphs import graph_of
from oarlock.base import dtypes
from oarlock.compiler.options import Options
from oarlock.compiler.patterns import Hints
from oarlock.execute.plan import Plan
from oarlock.ir.graph import TensorType
from oarlock.primitives.linear import matmul
from oarlock.primitives.movement import reshape, transpose
from oarlock.primitives.reduction import total

MATRIX = TensorType((6, 10), dtypes.float32)

STEPS = {
    "elementwise": lambda x, y: x * y + x,
    "reductions": lambda x, y: x - total(x, [0]) * total(x, [1]),
    "matrix products": lambda x, y: matmul(matmul(x, transpose(y, (1, 0))), y) + x,
    "shuffles": lambda x, y: reshape(transpose(x, (1, 0)), x.shape),
}


def calls_to_compile(function):
    graph = graph_of(function, MATRIX, MATRIX)
    # The first plan leaves its machine code loaded, so the second counts only the passes.
    plans = [Plan(graph, Options(), Hints({}))]
    with cProfile.Profile() as profile:
        plans.append(Plan(graph, Options(), Hints({})))
    return sum(entry.callcount for entry in profile.getstats())


@pytest.mark.parametrize("name", STEPS)
def test_a_chain(name):
    def chain(length):
        def function(x, y):
            for _ in range(length):
                x = STEPS[name](x, y)
            return x

        return calls_to_compile(function)

    assert chain(120) < 5 * chain(30)


def test_a_wide_graph():
    def wide(count):
        return calls_to_compile(lambda x, y: [x * (n + 2) + y for n in range(count)])

    assert wide(256) < 5 * wide(64)
