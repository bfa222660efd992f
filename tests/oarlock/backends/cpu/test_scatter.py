"""Adding wide slices at given positions."""

import numpy as np
import pytest

from guarded_kernels import Kernels, small_integers
from native_graphs import TARGETS
from oarlock.base import dtypes
from oarlock.primitives.indexing import scatter_add_p


def scatter(x, positions, new):
    return scatter_add_p(x, positions, new, axis=1)


def operands(slices, count, dtype=dtypes.float32):
    random = np.random.default_rng(0)
    x, new = (small_integers(random, (2, size, 3, 37), dtype) for size in (slices, count))
    return x, random.integers(-slices, slices, count), new


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("dtype", [dtypes.float32, dtypes.float64, dtypes.bfloat16], ids=str)
def test_repeated_and_negative_positions(target, dtype):
    unknown = {(0, 1): "slices", (1, 0): "count", (2, 1): "count"}
    kernels = Kernels(scatter, operands(5, 9, dtype), TARGETS[target], unknown)
    for sizes in [(1, 7), (7, 0), (13, 101), (1031, 997)]:
        x, positions, new = operands(*sizes, dtype)
        wanted = x.astype(np.float64)
        np.add.at(wanted, (slice(None), positions), new.astype(np.float64))
        np.testing.assert_array_equal(kernels(x, positions, new)[0], wanted.astype(dtype))


@pytest.mark.parametrize("position", [5, -6, 2**62, -(2**63)])
def test_a_position_out_of_range_is_an_error(position):
    x, positions, new = operands(5, 9)
    positions[4] = position
    with pytest.raises(IndexError):
        Kernels(scatter, [x, positions, new])(x, positions, new)
