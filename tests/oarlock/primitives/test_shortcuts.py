"""A shortcut gives the bits of the primitives that it stands for, and so do its gradients."""

import numpy as np
import pytest

from oarlock.autodiff.backward import fresh_leaf, gradients
from oarlock.core.tensor import Tensor
from oarlock.primitives import linear, reduction, shortcuts
from oarlock.primitives.logic import select
from oarlock.primitives.movement import reshape


def leaf(*shape, dtype=np.float32):
    return fresh_leaf(Tensor(np.random.default_rng(0).normal(size=shape).astype(dtype)))


def assert_alike(quick, plain, inputs, create_graph):
    seed = leaf(*plain.shape, dtype=plain.dtype)
    found, expected = (
        [out, *gradients([out], [seed], inputs, create_graph=create_graph)]
        for out in (quick, plain)
    )
    for ours, theirs in zip(found, expected, strict=True):
        np.testing.assert_array_equal(ours.value, theirs.value, strict=True)
        assert ours.requires_grad == theirs.requires_grad


@pytest.mark.parametrize("create_graph", [False, True])
@pytest.mark.parametrize("is_mean", [False, True])
@pytest.mark.parametrize("keeps_axes", [False, True])
@pytest.mark.parametrize("axes", [(), (0,), (2,), (0, 2), (0, 1, 2)])
def test_sums(axes, keeps_axes, is_mean, create_graph):
    x = leaf(3, 5, 7)
    plain = (reduction.mean if is_mean else reduction.total)(x, axes)
    if not keeps_axes:
        plain = reshape(plain, [size for axis, size in enumerate(x.shape) if axis not in axes])
    assert_alike(shortcuts.summed(x, axes, keeps_axes, is_mean), plain, [x], create_graph)


@pytest.mark.parametrize("create_graph", [False, True])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_products(dtype, create_graph):
    x, y = leaf(3, 5, dtype=dtype), leaf(5, 7, dtype=dtype)
    assert_alike(shortcuts.product(x, y), linear.matmul(x, y), [x, y], create_graph)


@pytest.mark.parametrize("create_graph", [False, True])
@pytest.mark.parametrize("is_turned", [False, True])
def test_products_of_stacks(is_turned, create_graph):
    leaves = x, y = leaf(2, 2, 3, 3), leaf(2, 2, 3, 7)
    x = linear.swap_last_axes(x) if is_turned else x
    assert_alike(shortcuts.product(x, y), linear.matmul(x, y), leaves, create_graph)


@pytest.mark.parametrize("create_graph", [False, True])
@pytest.mark.parametrize("is_turned", [False, True])
def test_a_stack_times_a_matrix(is_turned, create_graph):
    leaves = x, y = leaf(2, 3, 3), leaf(3, 7)
    x = linear.swap_last_axes(x) if is_turned else x
    plain = reshape(linear.matmul(reshape(x, (6, 3)), y), (2, 3, 7))
    assert_alike(shortcuts.product(x, y), plain, leaves, create_graph)


@pytest.mark.parametrize("number", [0, -0.0, 300, float("nan")])
@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64, np.complex64])
def test_a_choice_between_a_tensor_and_a_number(dtype, number):
    x, mask = leaf(3, 5, dtype=dtype).value.T, leaf(5, 3).value > 0
    other = np.full(x.shape, number, dtype)
    for given, arrays in ((Tensor(x), number), (x, other)), ((number, Tensor(x)), (other, x)):
        found = select(Tensor(mask), *given).value
        assert found.flags.c_contiguous and found.dtype == dtype
        assert found.tobytes() == np.where(mask, *arrays).tobytes()


def test_other_cases_are_left_to_the_primitives():
    assert shortcuts.summed(leaf(0, 3), (0,), False, True) is None
    assert shortcuts.summed(leaf(3, dtype=np.float16), (0,), False, True) is None
    assert shortcuts.product(leaf(3, 5), leaf(4, 7)) is None
    assert shortcuts.product(leaf(3, 5), leaf(5, 7, dtype=np.float64)) is None
    assert shortcuts.product(leaf(1, 3, 5), leaf(2, 5, 7)) is None
    assert shortcuts.product(leaf(3, 5), leaf(2, 5, 7)) is None
