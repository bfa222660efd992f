"""Paddle's rules for the dtype of an op on two operands."""

from typing import Any

from oarlock.base import dtypes
from oarlock.base.dims import Symbolic
from oarlock.base.dtypes import DType
from oarlock.base.errors import PromotionError
from oarlock.core.tensor import Tensor
from oarlock.primitives.conversion import cast
from paddle._core import flags


def _rank(dtype: DType) -> int:
    """0 for bool, then integers, floats and complex numbers."""
    return (dtype != dtypes.bool_) + (dtype in dtypes.INEXACT) + (dtype in dtypes.COMPLEX)


def _common_dtype(x: Tensor, y: Tensor) -> DType:
    a, b = x.dtype, y.dtype
    if (x.ndim == 0) != (y.ndim == 0):
        # A 0-d tensor counts only if it is of a higher kind than the other.
        weak, strong = (a, b) if x.ndim == 0 else (b, a)
        if _rank(weak) <= _rank(strong):
            return strong
    if dtypes.COMPLEX & {a, b}:
        is_double = {a, b} & {dtypes.float64, dtypes.complex128}
        return dtypes.complex128 if is_double else dtypes.complex64
    if {a, b} <= dtypes.FLOATS:
        return dtypes.float64 if dtypes.float64 in (a, b) else dtypes.float32
    if x.ndim == 0 or y.ndim == 0:
        return max(a, b, key=lambda dtype: (_rank(dtype), dtype.itemsize))
    if flags.is_set("FLAGS_as_in_paddle_2"):
        return a
    raise PromotionError(
        "two dtypes are promoted only if both are floats or one is complex, "
        f"but x is {a} and y is {b}. Cast one of them, or set FLAGS_as_in_paddle_2=1 for "
        "code that was written for Paddle 2."
    )


def _with_number(dtype: DType, number: Any) -> DType:
    if isinstance(number, complex):
        is_double = dtype in (dtypes.float64, dtypes.complex128)
        return dtypes.complex128 if is_double else dtypes.complex64
    if isinstance(number, float):
        return dtype if dtype in dtypes.INEXACT else dtypes.float32
    if not isinstance(number, int | Symbolic):
        raise PromotionError(f"a Tensor or a number is needed, but got {type(number).__name__}.")
    return dtypes.int64 if dtype == dtypes.bool_ and not isinstance(number, bool) else dtype


def promote(x: Any, y: Any) -> tuple[Any, Any]:
    """`x` and `y`, with the tensors among them cast to the result's dtype. One may be a number."""
    if type(x) is not Tensor:
        return x, cast(y, _with_number(y.dtype, x))
    if type(y) is not Tensor:
        return cast(x, _with_number(x.dtype, y)), y
    if x.value.dtype == y.value.dtype:
        return x, y
    dtype = _common_dtype(x, y)
    return cast(x, dtype), cast(y, dtype)


def to_inexact(x: Any) -> Any:
    """An integer or bool tensor as float32, and anything else as it is."""
    return cast(x, dtypes.float32) if type(x) is Tensor and x.dtype in dtypes.BITS else x
