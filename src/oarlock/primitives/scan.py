"""Primitives whose element at each position along an axis combines all up to that position."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from oarlock.base import dtypes
from oarlock.base.dtypes import Array, DType
from oarlock.base.errors import ArgumentError
from oarlock.core.primitive import Primitive, bind
from oarlock.core.tensor import Tensor
from oarlock.ir.graph import TensorType
from oarlock.primitives.conversion import cast
from oarlock.primitives.elementwise import require_dtype
from oarlock.primitives.logic import bit_not, equal, is_chosen, select
from oarlock.primitives.movement import concat, narrow, replaced
from oarlock.primitives.sources import full
from oarlock.primitives.transcendental import exp


def _accumulator(dtype: DType) -> DType:
    """A running result gathers one rounding error for each element, so it is kept in double."""
    if dtype in dtypes.INEXACT:
        return dtypes.complex128 if dtype in dtypes.COMPLEX else dtypes.float64
    return dtype


def _directed(x: Array, axis: int, reverse: bool) -> Array:
    return np.flip(x, axis) if reverse else x


class Scan(Primitive):
    """Combines by a NumPy ufunc, from the start of the axis, or from its end if `reverse`."""

    def __init__(
        self,
        name: str,
        accepts: frozenset[DType],
        combine: np.ufunc,
        gradient: Callable[..., Tensor],
    ) -> None:
        super().__init__(name, self._type, self._numpy, {"x": gradient})
        self._accepts, self._combine = accepts, combine

    def __call__(self, x: Tensor, axis: int, reverse: bool = False) -> Tensor:  # type: ignore[override]
        return bind(self, (x,), {"axis": axis, "reverse": reverse})

    def _type(self, x: TensorType, *, axis: int, reverse: bool) -> TensorType:
        require_dtype(x.dtype, self._accepts)
        return TensorType(x.shape, x.dtype)

    def _numpy(self, x: Array, *, axis: int, reverse: bool) -> Array:
        wide = _directed(x, axis, reverse).astype(_accumulator(x.dtype), order="C")
        self._combine.accumulate(wide, axis, wide.dtype, out=wide)
        return dtypes.convert(_directed(wide, axis, reverse), x.dtype)


def _previous(x: Tensor, first: float, axis: int, reverse: bool) -> Tensor:
    """At each position, the element that a scan meets before it, or `first`."""
    edge = full(replaced(x.shape, axis, 1), first, x.dtype)
    joined = concat([x, edge] if reverse else [edge, x], axis)
    return narrow(joined, axis, int(reverse), x.shape[axis])


def _recurrence_type(factors: TensorType, terms: TensorType, **direction: Any) -> TensorType:
    if factors.shape != terms.shape:
        raise ArgumentError("the factors and the terms of a recurrence must have one shape.")
    return TensorType(terms.shape, terms.dtype)


def _recurrence_numpy(factors: Array, terms: Array, *, axis: int, reverse: bool) -> Array:
    carried, result = (
        np.moveaxis(_directed(x, axis, reverse), axis, 0).astype(_accumulator(x.dtype), order="C")
        for x in (factors, terms)
    )
    # Each pass doubles the number of steps that every position has taken in.
    reach = 1
    while reach < len(result):
        result[reach:] += carried[reach:] * result[:-reach]
        carried[reach:] = carried[reach:] * carried[:-reach]
        reach *= 2
    return dtypes.convert(_directed(np.moveaxis(result, 0, axis), axis, reverse), terms.dtype)


def _flow_back(grad: Tensor, factors: Tensor, axis: int, reverse: bool) -> Tensor:
    """The whole gradient of each result, if each is `factors` times the one before, plus more."""
    following = _previous(factors, 0, axis, not reverse)
    return recurrence_p(following, grad, axis=axis, reverse=not reverse)


#: `out[i] = factors[i] * out[i - 1] + terms[i]`. The gradient of every scan is such a recurrence.
recurrence_p: Primitive = Primitive(
    "recurrence",
    infer=_recurrence_type,
    numpy=_recurrence_numpy,
    gradients={
        "factors": lambda grad, factors, out, axis, reverse: (
            _flow_back(grad, factors, axis, reverse) * _previous(out, 0, axis, reverse)
        ),
        "terms": _flow_back,
    },
)

running_sum: Scan = Scan(
    "cumsum",
    dtypes.NUMBERS,
    np.add,
    lambda grad, axis, reverse: running_sum(grad, axis, not reverse),
)


def _product_gradient(grad: Tensor, x: Tensor, out: Tensor, axis: int, reverse: bool) -> Tensor:
    return _flow_back(grad, x, axis, reverse) * _previous(out, 1, axis, reverse)


running_product = Scan("cumprod", dtypes.NUMBERS, np.multiply, _product_gradient)


def _logsumexp_gradient(grad: Tensor, x: Tensor, out: Tensor, axis: int, reverse: bool) -> Tensor:
    """No exponent here is positive, so nothing overflows."""
    level = select(equal(out, -math.inf), 0, out)
    kept = exp(_previous(out, -math.inf, axis, reverse) - level)
    return _flow_back(grad, kept, axis, reverse) * exp(x - level)


running_logsumexp = Scan("logcumsumexp", dtypes.FLOATS, np.logaddexp, _logsumexp_gradient)


def takes_the_lead(x: Tensor, extremes: Tensor) -> Tensor:
    """Where a running extreme comes from its own position. Of equals the latest leads, as NaN."""
    return is_chosen(x, extremes)


def _extreme_gradient(grad: Tensor, x: Tensor, out: Tensor, axis: int, reverse: bool) -> Tensor:
    leads = takes_the_lead(x, out)
    return select(leads, _flow_back(grad, cast(bit_not(leads), x.dtype), axis, reverse), 0)


running_max = Scan("cummax", dtypes.ORDERED, np.maximum, _extreme_gradient)
running_min = Scan("cummin", dtypes.ORDERED, np.minimum, _extreme_gradient)
