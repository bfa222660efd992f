"""The error of a sum does not grow with its length."""

import numpy as np
import pytest

from native_graphs import converted, run_natively
from oarlock.base import dtypes
from oarlock.primitives.linear import matmul
from oarlock.primitives.movement import reshape, transpose
from oarlock.primitives.reduction import total

LAYOUTS = {
    "everything": ((3_000_017,), (0,)),
    "few rows": ((3, 1_000_003), (1,)),
    "many rows": ((16, 200_003), (1,)),
    "narrow columns": ((1_000_003, 3), (0,)),
    "wide columns": ((50_021, 70), (0,)),
    "outer axes": ((20_011, 9, 17), (0, 2)),
    "middle axis": ((2, 100_003, 17), (1,)),
}


@pytest.mark.parametrize("name", LAYOUTS)
def test_float32(name):
    """Equal terms round the same way each time. That is the worst case for one running total."""
    shape, axes = LAYOUTS[name]
    x = np.full(shape, 0.1, np.float32)
    (found,) = run_natively(lambda x: total(x, axes), x)
    np.testing.assert_allclose(found, x.sum(axes, np.float64, keepdims=True), 4e-6)


@pytest.mark.parametrize("dtype", [dtypes.float16, dtypes.bfloat16], ids=str)
@pytest.mark.parametrize("axis", [0, 1])
def test_16_bit_floats_are_rounded_only_at_the_end(dtype, axis):
    shape = (16_384, 9) if axis == 0 else (9, 16_384)
    (found,) = run_natively(lambda x: total(x, [axis]), np.ones(shape, dtype))
    assert (converted(found, np.float32) == 16_384).all()


@pytest.mark.parametrize("dtype", [dtypes.float16, dtypes.bfloat16], ids=str)
def test_so_are_their_matrix_products(dtype):
    (found,) = run_natively(matmul, np.ones((8, 16_384), dtype), np.ones((16_384, 8), dtype))
    assert (converted(found, np.float32) == 16_384).all()


def test_a_deep_float32_matrix_product():
    x, y = np.full((8, 200_003), 0.1, np.float32), np.ones((200_003, 8), np.float32)
    (found,) = run_natively(matmul, x, y)
    np.testing.assert_allclose(found, x.astype(np.float64) @ y, 2e-5)


@pytest.mark.parametrize(("outer", "inner"), [(1, 512), (1, 513), (3, 700), (700, 3), (30, 40)])
def test_a_matrix_product_in_parts_takes_each_term_once(outer, inner):
    """The transpose makes two loops of the axis that is summed."""
    random = np.random.default_rng(0)
    x, y = (
        random.integers(-9, 9, shape).astype(np.float32)
        for shape in [(outer, 13, inner), (outer * inner, 70)]
    )
    (found,) = run_natively(
        lambda x, y: matmul(reshape(transpose(x, (1, 0, 2)), (13, outer * inner)), y), x, y
    )
    np.testing.assert_array_equal(found, x.transpose(1, 0, 2).reshape(13, -1) @ y)
