"""Builds graphs of primitives, and runs them as native code for a chosen processor."""

import numpy as np

from oarlock.backends.cpu import jit
from oarlock.backends.cpu.target import Target
from oarlock.base import dtypes
from oarlock.compiler.fusion import HostStep, Kernel
from oarlock.compiler.options import Options
from oarlock.compiler.patterns import Hints
from oarlock.core.tensor import Tensor
from oarlock.execute.plan import Plan
from oarlock.ir.graph import TensorType
from oarlock.trace.recorder import Recorder

HOST = jit.host_target()
_X86_LEVELS = {
    "sse2": ("x86-64", ["sse2"]),
    "avx2": ("x86-64-v3", ["avx", "avx2", "fma", "f16c"]),
}
#: This processor, and the older ones whose code it can run.
TARGETS = {"host": HOST} | {
    name: Target(HOST.triple, cpu, ",".join(f"+{feature}" for feature in features))
    for name, (cpu, features) in _X86_LEVELS.items()
    if all(map(HOST.has, features))
}


def _listed(results):
    return list(results) if isinstance(results, list | tuple) else [results]


def graph_of(function, *examples):
    """The graph of a function of engine tensors. An example has a shape and a dtype."""
    types = [TensorType(example.shape, example.dtype) for example in examples]
    return Recorder().region(lambda *inputs: _listed(function(*inputs)), types)


def run_eagerly(function, *arrays):
    return [result.value for result in _listed(function(*map(Tensor, arrays)))]


def run_compiled(graph, *arrays):
    return Plan(graph, Options(), Hints({}))(arrays, {})


def run_natively(function, *arrays, target=HOST):
    """The results, from kernels alone."""
    plan = Plan(graph_of(function, *arrays), Options(), Hints({}), target)
    steps = plan.program.steps
    assert any(isinstance(step, Kernel) for step in steps)
    assert not [step.reason for step in steps if isinstance(step, HostStep) and step.reason]
    return plan(arrays, {})


def converted(values, dtype):
    with np.errstate(all="ignore"):
        return dtypes.convert(np.asarray(values), np.dtype(dtype))


def edge_values(dtype):
    """The values of `dtype` at which rules most often go wrong."""
    if dtype == dtypes.bool_:
        return np.array([False, True])
    if dtype in dtypes.INTEGERS:
        least, most = dtypes.extremes(dtype)
        numbers = [0, 1, -1, 2, -2, 3, -3, 7, 100, least, least + 1, most - 1, most]
        return np.array([dtypes.scalar(number, dtype) for number in numbers])
    sizes = [0, 1e-310, 1e-40, 1e-7, 0.3, 0.5, 1, 1.5, 2, 2.5, 3, 300, 65504, 2**31, 2**63, 3e38]
    sizes = np.array([*sizes, np.inf])
    return converted([*sizes, *-sizes, np.nan], dtype)


def assert_identical(found, wanted):
    """Equal in dtype, in shape and bit for bit, but that one NaN is as good as another."""
    assert (found.dtype, found.shape) == (wanted.dtype, wanted.shape)
    if wanted.dtype in dtypes.FLOATS:
        found, wanted = (converted(x, np.float64) for x in (found, wanted))
        signs = [np.signbit(x) & ~np.isnan(x) for x in (found, wanted)]
        np.testing.assert_array_equal(found, wanted)
        assert (signs[0] == signs[1]).all(), "A zero has the wrong sign."
    else:
        np.testing.assert_array_equal(found, wanted)
