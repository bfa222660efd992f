"""Elementwise work on operands that are read across their rows."""

import numpy as np
import pytest

from guarded_kernels import Kernels
from native_graphs import TARGETS
from oarlock.base import dtypes
from oarlock.loops.printer import show_routine
from oarlock.primitives.logic import select
from oarlock.primitives.movement import concat, transpose


def turns(kernels):
    (segment,) = kernels.plan.calls
    return any("zip_low" in show_routine(launch.routine) for launch in segment._launches)


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize(
    "dtype", [dtypes.float32, dtypes.float64, dtypes.uint8, dtypes.bool_], ids=str
)
def test_every_edge(target, dtype):
    random = np.random.default_rng(0)

    def make(rows, columns):
        return random.integers(0, 2 if dtype == dtypes.bool_ else 100, (3, rows, columns)).astype(
            dtype
        )

    kernels = Kernels(
        lambda x: transpose(x, (0, 2, 1)),
        [make(70, 90)],
        TARGETS[target],
        {(0, 1): "m", (0, 2): "n"},
    )
    assert turns(kernels)
    for shape in [(0, 5), (5, 0), (1, 1), (3, 131), (257, 2), (128, 64), (131, 67)]:
        x = make(*shape)
        np.testing.assert_array_equal(kernels(x)[0], x.swapaxes(1, 2))


def test_with_other_operands_and_guarded_reads():
    random = np.random.default_rng(0)
    arrays = [random.normal(size=shape).astype("f") for shape in [(67, 50), (67, 33), (83, 67)]]

    def function(x, y, z):
        joined = transpose(concat([x, y], 1), (1, 0))
        return select(z > 0, joined, z), joined * z

    kernels, (x, y, z) = Kernels(function, arrays), arrays
    assert turns(kernels)
    joined = np.concatenate([x, y], 1).T
    np.testing.assert_array_equal(kernels(*arrays), [np.where(z > 0, joined, z), joined * z])
