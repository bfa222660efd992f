"""Functions of each entry. The elements that are not stored stay zero."""

from __future__ import annotations

import dataclasses

import numpy as np

from paddle._core.dtype import DTypeLike, to_engine
from paddle.sparse._tensor import SparseTensor, distinct, sparse
from paddle.tensor.tensor import Tensor


def sin(x: Tensor, name: str | None = None) -> Tensor:
    """The sine of each entry."""
    return _of_entries(x, "sin")


def tan(x: Tensor, name: str | None = None) -> Tensor:
    """The tangent of each entry."""
    return _of_entries(x, "tan")


def asin(x: Tensor, name: str | None = None) -> Tensor:
    """The inverse sine of each entry."""
    return _of_entries(x, "asin")


def atan(x: Tensor, name: str | None = None) -> Tensor:
    """The inverse tangent of each entry."""
    return _of_entries(x, "atan")


def sinh(x: Tensor, name: str | None = None) -> Tensor:
    """The hyperbolic sine of each entry."""
    return _of_entries(x, "sinh")


def tanh(x: Tensor, name: str | None = None) -> Tensor:
    """The hyperbolic tangent of each entry."""
    return _of_entries(x, "tanh")


def asinh(x: Tensor, name: str | None = None) -> Tensor:
    """The inverse hyperbolic sine of each entry."""
    return _of_entries(x, "asinh")


def atanh(x: Tensor, name: str | None = None) -> Tensor:
    """The inverse hyperbolic tangent of each entry."""
    return _of_entries(x, "atanh")


def sqrt(x: Tensor, name: str | None = None) -> Tensor:
    """The square root of each entry."""
    return _of_entries(x, "sqrt")


def square(x: Tensor, name: str | None = None) -> Tensor:
    """The square of each entry."""
    return _of_entries(x, "square")


def abs(x: Tensor, name: str | None = None) -> Tensor:
    """The absolute value of each entry."""
    return _of_entries(x, "abs")


def neg(x: Tensor, name: str | None = None) -> Tensor:
    """The negative of each entry."""
    return _of_entries(x, "neg")


def log1p(x: Tensor, name: str | None = None) -> Tensor:
    """`log(1 + x)` of each entry."""
    return _of_entries(x, "log1p")


def expm1(x: Tensor, name: str | None = None) -> Tensor:
    """`exp(x) - 1` of each entry."""
    return _of_entries(x, "expm1")


def deg2rad(x: Tensor, name: str | None = None) -> Tensor:
    """Each entry, from degrees to radians."""
    return _of_entries(x, "deg2rad")


def rad2deg(x: Tensor, name: str | None = None) -> Tensor:
    """Each entry, from radians to degrees."""
    return _of_entries(x, "rad2deg")


def isnan(x: Tensor, name: str | None = None) -> Tensor:
    """Whether each entry is NaN."""
    return _of_entries(x, "isnan")


def pow(x: Tensor, factor: float, name: str | None = None) -> Tensor:
    """Each entry to the power of `factor`."""
    return _of_entries(x, "pow", factor)


def cast(
    x: Tensor,
    index_dtype: DTypeLike | None = None,
    value_dtype: DTypeLike | None = None,
    name: str | None = None,
) -> Tensor:
    """`x` with other dtypes for its indices and its values. None keeps one."""
    x = sparse(x, "cast") if value_dtype is None else distinct(x, "cast")
    pattern, values = x._pattern, x._values
    if index_dtype is not None:
        dtype = to_engine(index_dtype)
        greatest = max(pattern.coordinates.max(initial=0), pattern.count * pattern.is_csr)
        if dtype.kind != "i" or greatest > np.iinfo(dtype).max:
            raise ValueError(f"cast: {dtype} cannot hold indices up to {greatest}.")
        pattern = dataclasses.replace(pattern, index_dtype=dtype)
    return SparseTensor(pattern, values.to(dtype=value_dtype, copy=True))


def _of_entries(x: Tensor, name: str, *arguments: float) -> Tensor:
    x = distinct(x, name)
    return x._with(getattr(x._values, name)(*arguments))
