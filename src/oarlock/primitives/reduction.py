"""Primitives that combine the elements along some axes, which stay with size one."""

import functools
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np

from oarlock.base import dims, dtypes
from oarlock.base.dims import Dim
from oarlock.base.dtypes import Array, DType
from oarlock.base.errors import ArgumentError
from oarlock.core.primitive import Kind, Primitive, bind
from oarlock.core.tensor import Tensor
from oarlock.ir.graph import TensorType
from oarlock.loops.statements import identity
from oarlock.primitives.conversion import cast
from oarlock.primitives.elementwise import require_dtype
from oarlock.primitives.logic import bit_not, equal, is_chosen, select
from oarlock.primitives.movement import broadcast
from oarlock.primitives.sources import full, ones


class Reduction(Primitive):
    def __init__(
        self,
        name: str,
        reducer: str,
        accepts: frozenset[DType],
        numpy: Callable[[Array, tuple[int, ...]], Array],
        gradient: Callable[..., Tensor],
    ) -> None:
        super().__init__(
            name, self._type, self._numpy, {"x": gradient}, Kind.REDUCTION, reducer=reducer
        )
        self._accepts, self._numpy_rule = accepts, numpy

    def __call__(self, x: Tensor, axes: Iterable[int]) -> Tensor:  # type: ignore[override]
        return bind(self, (x,), {"axes": tuple(sorted(axes))})

    def replay(self, operands: list[Tensor], params: dict[str, Any]) -> Sequence[Tensor]:
        (x,), axes = operands, params["axes"]
        if self.reducer in ("max", "min") and any(dims.same(x.shape[n], 0) for n in axes):
            # A size that data decides has come to 0, for which the graph's kernel gave this.
            shape = tuple(1 if axis in axes else size for axis, size in enumerate(x.shape))
            return [full(shape, identity(self.reducer, x.dtype), x.dtype)]
        return super().replay(operands, params)

    def _type(self, x: TensorType, *, axes: tuple[int, ...]) -> TensorType:
        require_dtype(x.dtype, self._accepts)
        if self.reducer in ("max", "min") and any(x.shape[axis] == 0 for axis in axes):
            raise ArgumentError(
                f"a reduced axis must not be empty, but x is {dims.show(x.shape)} "
                f"and the axes are {list(axes)}."
            )
        shape = [1 if axis in axes else size for axis, size in enumerate(x.shape)]
        return TensorType(tuple(shape), x.dtype)

    def _numpy(self, x: Array, *, axes: tuple[int, ...]) -> Any:
        wide = x.astype(np.float32) if x.dtype in dtypes.HALVES else x
        return np.asarray(self._numpy_rule(wide, axes), x.dtype)


def sum_of_array(x: Array, axes: tuple[int, ...]) -> Array:
    # NumPy sums pairwise only along contiguous trailing axes. Elsewhere float64 keeps it accurate.
    pairwise = x.flags.c_contiguous and axes == tuple(range(x.ndim - len(axes), x.ndim))
    wide = np.float64 if x.dtype == dtypes.float32 and not pairwise else x.dtype
    return np.add.reduce(x, axes, wide, keepdims=True)


total = Reduction(
    "sum", "add", dtypes.NUMBERS, sum_of_array, lambda grad, like: broadcast(grad, like.shape)
)


def _extreme_of_array(ufunc: np.ufunc, worst: int, x: Array, axes: tuple[int, ...]) -> Any:
    """Like a kernel, it has a result for a size that data decides and that is 0."""
    return ufunc.reduce(
        x, axes, keepdims=True, initial=None if x.size else dtypes.extremes(x.dtype)[worst]
    )


def _extreme_gradient(grad: Tensor, x: Tensor, out: Tensor, axes: tuple[int, ...]) -> Tensor:
    """Shared evenly by the elements that equal the result, or that made it NaN."""
    chosen = is_chosen(x, out)
    count = total(cast(chosen, dtypes.computed_in(x.dtype)), axes)
    return select(chosen, cast(cast(grad, count.dtype) / count, x.dtype), 0)


greatest = Reduction(
    "reduce_max",
    "max",
    dtypes.ORDERED,
    functools.partial(_extreme_of_array, np.maximum, 0),
    _extreme_gradient,
)

least = Reduction(
    "reduce_min",
    "min",
    dtypes.ORDERED,
    functools.partial(_extreme_of_array, np.minimum, 1),
    _extreme_gradient,
)


def _product_gradient(grad: Tensor, x: Tensor, axes: tuple[int, ...]) -> Tensor:
    """The product of the other factors, found without dividing by a zero."""

    def over_others(terms: Tensor) -> Tensor:
        return total(terms, axes) - terms

    is_zero = equal(x, 0)
    nonzero, zero = select(is_zero, 1, x), select(is_zero, x, 0)
    # The product of the other zeros is zero, but is written so that its derivatives are right.
    count = over_others(cast(is_zero, dtypes.int64))
    singles, squares = over_others(zero), over_others(zero * zero)
    pairs = select(equal(count, 2), (singles * singles - squares) * 0.5, 0)
    zero_part = select(bit_not(count > 0), ones(x), select(equal(count, 1), singles, pairs))
    return grad * product(nonzero, axes) / nonzero * zero_part


product = Reduction(
    "prod",
    "mul",
    dtypes.NUMBERS,
    lambda x, axes: np.multiply.reduce(x, axes, x.dtype, keepdims=True),
    _product_gradient,
)


def count_along(x: Tensor, axes: Iterable[int]) -> Dim:
    """How many elements of `x` go into each result of a reduction."""
    return dims.product(x.shape[axis] for axis in axes)


def mean(x: Tensor, axes: tuple[int, ...]) -> Tensor:
    return total(x, axes) / count_along(x, axes)
