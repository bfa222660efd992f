"""Sums, means and matrix products of eager floats, in one step each.

Every small model is made of these and of elementwise ops, and its time goes to Python. A shortcut
gives the bits that the primitives would, or None to leave the case to them.
"""

import math
from collections.abc import Callable, Sequence

import numpy as np

from oarlock.base import dtypes
from oarlock.base.dims import Shape
from oarlock.base.dtypes import Array
from oarlock.base.state import state
from oarlock.core.native import native
from oarlock.core.primitive import QUIET, PrimitiveNode
from oarlock.core.tape import Gradients, TapeNode, attach
from oarlock.core.tensor import Tensor, current
from oarlock.primitives.linear import matmul, matmul_work
from oarlock.primitives.movement import broadcast, reshape
from oarlock.primitives.reduction import sum_of_array

_PLAIN_FLOATS = frozenset({dtypes.float32, dtypes.float64})


def _small_floats(x: Tensor) -> Array | None:
    array = (x if x.storage is None else x.refresh()).value
    is_small = type(array) is np.ndarray and 0 < array.size < native.primitive_size
    return array if is_small and array.dtype in _PLAIN_FLOATS else None


def summed(x: Tensor, axes: tuple[int, ...], keeps_axes: bool, is_mean: bool) -> Tensor | None:
    if state.trace is not None or (array := _small_floats(x)) is None:
        return None
    quietly: Callable[..., Array] = QUIET.copy().run
    sums = np.asarray(quietly(sum_of_array, array, axes), array.dtype, order="C")
    count = array.size // sums.size if is_mean else 1
    found = sums if count == 1 else quietly(np.divide, sums, count)
    out = Tensor(np.asarray(found if keeps_axes else found.squeeze(axes)))
    if x.requires_grad and state.grad_enabled:
        attach(out, _SumNode(x, sums.shape, count))
    return out


class _SumNode(TapeNode):
    __slots__ = ("count", "kept_shape", "shape")

    name = "sum"

    def __init__(self, x: Tensor, kept_shape: tuple[int, ...], count: int) -> None:
        TapeNode.__init__(self, [(x.node, x.index)])
        self.shape, self.kept_shape, self.count = x.value.shape, kept_shape, count

    def backward(self, grads: Gradients, needed: Sequence[bool]) -> Gradients:
        (grad,) = grads
        assert grad is not None
        if state.grad_enabled or state.trace is not None:
            share = grad if self.count == 1 else grad / self.count
            return [broadcast(reshape(share, self.kept_shape), self.shape)]
        given = current(grad).value.reshape(self.kept_shape)
        spread = np.empty(self.shape, given.dtype)
        spread[...] = QUIET.copy().run(np.divide, given, self.count)
        return [Tensor(spread)]


def product(x: Tensor, y: Tensor) -> Tensor | None:
    """Of two stacks of matrices with one batch shape, or of such a stack and a matrix."""
    if state.trace is not None:
        return None
    a, b = _small_floats(x), _small_floats(y)
    if a is None or b is None or a.dtype != b.dtype:
        return None
    if a.ndim < 2 or b.ndim < 2 or a.shape[-1] != b.shape[-2]:
        return None
    is_stacked = a.ndim > b.ndim == 2
    if (
        not (is_stacked or a.shape[:-2] == b.shape[:-2])
        or matmul_work(a, b) >= native.primitive_size
    ):
        return None
    found = matmul.compute([a.reshape(-1, a.shape[-1]) if is_stacked else a, b], {})
    out = Tensor(found.reshape(*a.shape[:-1], -1) if is_stacked else found)
    if (x.requires_grad or y.requires_grad) and state.grad_enabled:
        attach(out, (_StackedProductNode if is_stacked else _ProductNode)(matmul, (x, y), {}, out))
    return out


class _ProductNode(PrimitiveNode):
    __slots__ = ()

    def backward(self, grads: Gradients, needed: Sequence[bool]) -> Gradients:
        (grad,) = grads
        if grad is None or state.grad_enabled or state.trace is not None:
            return super().backward(grads, needed)
        given = current(grad).value
        found: list[Tensor | None] = [None, None]
        if needed[0]:
            found[0] = Tensor(matmul.compute([given, self.restore("y").refresh().value.mT], {}))
        if needed[1]:
            found[1] = Tensor(matmul.compute([self.restore("x").refresh().value.mT, given], {}))
        return found


class _StackedProductNode(_ProductNode):
    """For a stack whose rows have been multiplied as one matrix."""

    __slots__ = ()

    def restore(self, key: object) -> Tensor:
        return _as_matrix(super().restore(key))

    def backward(self, grads: Gradients, needed: Sequence[bool]) -> Gradients:
        (grad,) = grads
        assert grad is not None
        of_rows, of_y = super().backward([_as_matrix(grad)], needed)
        return [of_rows and _reshaped(of_rows, (*grad.shape[:-1], of_rows.shape[-1])), of_y]


def _as_matrix(x: Tensor) -> Tensor:
    return x if x.ndim == 2 else _reshaped(x, (math.prod(x.shape[:-1]), x.shape[-1]))


def _reshaped(x: Tensor, shape: Shape) -> Tensor:
    """For a backward pass. Unless that is taped or traced, nothing needs to know of the view."""
    if state.grad_enabled or state.trace is not None:
        return reshape(x, shape)
    return Tensor(x.refresh().value.reshape(shape))
