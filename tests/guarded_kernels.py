"""Runs kernels with every buffer against a page that may not be touched, and full of NaN.

A stray access then kills the process, and a result that rests on unwritten memory is NaN.
"""

import ctypes
import math
import mmap
from unittest import mock

import numpy as np

from native_graphs import HOST, graph_of
from oarlock.backends.cpu.segment import Segment
from oarlock.base import dims
from oarlock.base.guards import SizeGuards
from oarlock.base.state import state
from oarlock.compiler.fusion import HostStep
from oarlock.compiler.options import Options
from oarlock.compiler.patterns import Hints
from oarlock.execute.plan import Plan
from oarlock.ir.graph import TensorType

_RUN = ctypes.CFUNCTYPE(ctypes.c_int64, ctypes.c_void_p, *[ctypes.c_int64] * 3)
_protect = ctypes.CDLL(None).mprotect
_protect.argtypes = ctypes.c_void_p, ctypes.c_size_t, ctypes.c_int


def guarded(shape, dtype, at_end):
    """An array that ends where a forbidden page begins, or that begins where one ends."""
    size, page = math.prod(shape) * dtype.itemsize, mmap.PAGESIZE
    inner = -(-size // page) * page
    memory = np.frombuffer(mmap.mmap(-1, inner + 2 * page), np.uint8)
    memory[:] = 0xFF
    for start in (0, page + inner):
        assert _protect(memory.ctypes.data + start, page, 0) == 0
    return np.ndarray(shape, dtype, memory, page + (inner - size) * at_end)


def _call_guarded(segment, arrays, sizes, at_end):
    held = {}

    def array_of(value):
        if value not in held:
            shape = [dims.evaluate(size, sizes) for size in value.shape]
            held[value] = guarded(shape, value.dtype, at_end)
        return held[value]

    for value, array in zip(segment.inputs, arrays, strict=True):
        array_of(value)[...] = array
    for launch, library in zip(segment._launches, segment._libraries, strict=True):
        routine = launch.routine
        own = [guarded([dims.evaluate(n, sizes)], b.dtype, at_end) for b, n in routine.scratch]
        addresses = [array.ctypes.data for array in (*map(array_of, launch.arguments), *own)]
        arguments = np.array([*addresses, *(sizes[name] for name in routine.sizes)], np.int64)
        items = dims.evaluate(routine.items, sizes)
        assert _RUN(library["run"])(arguments.ctypes.data, 0, items, 0) == 0
    return [array_of(value).copy() for value in segment.outputs]


class Kernels:
    """A function of engine tensors, compiled for arguments like `examples`.

    `unknown` gives a name to some (argument, axis) places. Their sizes may then differ in a call.
    """

    def __init__(self, function, examples, target=HOST, unknown=None):
        guards, symbols, self._unknown = SizeGuards(), {}, unknown or {}
        for (number, axis), name in self._unknown.items():
            if name not in symbols:
                symbols[name] = guards.new_size(examples[number].shape[axis])
        self._unknown = {place: symbols[name] for place, name in self._unknown.items()}
        types = [
            TensorType(
                tuple(self._unknown.get((n, a), size) for a, size in enumerate(x.shape)), x.dtype
            )
            for n, x in enumerate(examples)
        ]
        with state.using(guards=guards):
            graph = graph_of(function, *types)
        self._guards = list(guards.guards)
        self.plan = Plan(graph, Options(), Hints(guards.examples), target)
        steps = self.plan.program.steps
        assert not [step.reason for step in steps if isinstance(step, HostStep) and step.reason]
        #: The names of the ops that the graph was lowered to.
        self.ops = [node.op.name for node in self.plan.program.graph.nodes]

    def __call__(self, *arrays):
        """The results from the thread pool, which guarded runs on one thread must repeat."""
        sizes = {str(dim): arrays[n].shape[axis] for (n, axis), dim in self._unknown.items()}
        assert all(guard.holds(sizes) for guard in self._guards)
        results = self.plan(arrays, dict(sizes))
        for at_end in (False, True):

            def call(*arguments, at_end=at_end):
                return _call_guarded(*arguments, at_end)

            with mock.patch.object(Segment, "__call__", call):
                again = self.plan(arrays, dict(sizes))
            assert [x.tobytes() for x in again] == [x.tobytes() for x in results]
        return results


def cases(metafunc, usual):
    """Parametrize a test's `seed`: `usual` many, and four times as many under `--matrix`."""
    if "seed" in metafunc.fixturenames:
        metafunc.parametrize(
            "seed", range(usual * (4 if metafunc.config.getoption("matrix") else 1))
        )


def small_integers(random, shape, dtype):
    """Sums of their products are exact in any order."""
    return random.integers(-3, 4, shape).astype(dtype)
