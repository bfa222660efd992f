"""Arithmetic on two sparse tensors of one shape and layout."""

from __future__ import annotations

import numbers
import operator
from collections.abc import Callable

import numpy as np

from paddle._core.accidents import explained
from paddle._core.handle import require_tensors
from paddle.sparse._pattern import grouped
from paddle.sparse._tensor import SparseTensor, distinct, entries_of, pooled, sparse
from paddle.tensor.tensor import Tensor

_Function = Callable[[Tensor, Tensor], Tensor]


@explained
def is_same_shape(x: Tensor, y: Tensor) -> bool:
    """Either may be dense or sparse."""
    return x.shape == y.shape


def _combined(x: Tensor, y: Tensor, function: _Function, name: str) -> Tensor:
    own = sparse(x, name)._pattern
    if not isinstance(y, SparseTensor):
        require_tensors(name, y)
        x, rest = distinct(x, name), own.shape[own.rank :]
        if y.ndim > len(rest):
            raise ValueError(
                f"{name}: a dense operand applies to each entry, which is {list(rest)}, but it is "
                f"{list(y.shape)}."
            )
        return x._with(function(x._values, y.expand(rest) if rest else y))
    other = y._pattern
    if (own.shape, own.rank, own.is_csr) != (other.shape, other.rank, other.is_csr):
        raise ValueError(
            f"{name}: the operands need one shape, layout and sparse_dim, but are "
            + " and ".join(
                f"{'CSR' if z.is_csr else 'COO'} {list(z.shape)} ({z.rank})" for z in (own, other)
            )
            + "."
        )
    if name == "divide":
        coordinates = np.indices(own.shape[: own.rank]).reshape(own.rank, -1)
        values = function(x.to_dense(), y.to_dense()).flatten(0, own.rank - 1)
    else:
        coordinates, groups = grouped(np.concatenate([own.coordinates, other.coordinates], 1))
        pairs = zip((x, y), np.split(groups, [own.count]), strict=True)
        values = function(
            *(pooled(z.values(), places, coordinates.shape[1]) for z, places in pairs)
        )
    return SparseTensor(own.moved(coordinates, is_coalesced=True), values)


def add(x: Tensor, y: Tensor, name: str | None = None) -> Tensor:
    """It has the entries of both. A dense `y`, such as a bias, is added to each entry of `x`."""
    return _combined(x, y, operator.add, "add")


def subtract(x: Tensor, y: Tensor, name: str | None = None) -> Tensor:
    """It has the entries of both."""
    return _combined(x, y, operator.sub, "subtract")


def multiply(x: Tensor, y: Tensor | float, name: str | None = None) -> Tensor:
    """It has the entries of both. `y` may be a number."""
    if isinstance(y, numbers.Number):
        return sparse(x, "multiply")._with(x.values() * y)
    return _combined(x, y, operator.mul, "multiply")  # type: ignore[arg-type]


def divide(x: Tensor, y: Tensor | float, name: str | None = None) -> Tensor:
    """Unless `y` is a number, every element of the result is stored, as 0 / 0 is NaN."""
    if isinstance(y, numbers.Number):
        return sparse(x, "divide")._with(x.values() / y)
    return _combined(x, y, operator.truediv, "divide")  # type: ignore[arg-type]


def mask_as(x: Tensor, mask: Tensor, name: str | None = None) -> Tensor:
    """The elements of the dense `x` at the entries of the sparse `mask`."""
    require_tensors("mask_as", x)
    mask = distinct(mask, "mask_as")
    if x.shape != mask.shape:
        raise ValueError(f"mask_as: x is {list(x.shape)}, but the mask is {list(mask.shape)}.")
    return mask._with(entries_of(x, mask._pattern))
