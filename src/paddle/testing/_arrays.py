"""The arrays of a test: bfloat16 as bits, and comparisons that say where they fail."""

from __future__ import annotations

from typing import Any

import ml_dtypes
import numpy as np

from oarlock.base import dtypes
from oarlock.base.dtypes import Array


def convert_float_to_uint16(float_list: Any, data_format: str = "NCHW") -> Array:
    """The bits of bfloat16 values, made by dropping the low half of each float32."""
    return np.asarray(np.asarray(float_list, np.float32).view(np.uint32) >> 16).astype(np.uint16)


def convert_uint16_to_float(in_list: Any) -> Array:
    """The float32 values of bfloat16 bits."""
    return np.asarray(np.asarray(in_list).astype(np.uint32) << 16).view(np.float32)


def as_values(given: Any) -> Array:
    """An array in which uint16, Paddle's carrier for bfloat16, has become that."""
    array = np.asarray(given)
    return array.view(dtypes.bfloat16) if array.dtype == dtypes.uint16 else array


def widened(array: Array) -> Array:
    """Floats in double precision, and anything else as it is."""
    if array.dtype in dtypes.INEXACT:
        return array.astype(np.complex128 if array.dtype in dtypes.COMPLEX else np.float64)
    return array


def epsilon(array: Array) -> float:
    """The relative spacing of the array's dtype. Zero for exact ones."""
    return float(ml_dtypes.finfo(array.dtype).eps) if array.dtype in dtypes.INEXACT else 0.0


def magnitude(array: Array) -> float:
    """The largest finite size of an element."""
    sizes = np.abs(widened(array) * 1.0)
    return float(sizes.max(initial=0, where=np.isfinite(sizes)))


def require(subject: str, found: Array, wanted: Array, agrees: Any) -> None:
    """Fail unless `agrees` is true everywhere."""
    if not np.all(agrees):
        wrong = np.argwhere(~np.asarray(agrees))
        place = tuple(wrong[0].tolist())
        raise AssertionError(
            f"{subject} differs in {len(wrong)} of {found.size} elements. "
            f"At {list(place)} it is {found[place]}, but should be {wanted[place]}."
        )


def require_shape(subject: str, found: Array, wanted: Array) -> None:
    if found.shape != wanted.shape:
        raise AssertionError(
            f"{subject} has the shape {list(found.shape)}, but should have {list(wanted.shape)}."
        )


def require_close(
    subject: str, found: Array, wanted: Array, rtol: float, atol: Any, equal_nan: bool = True
) -> None:
    """Integers and bools must be equal. `atol` is one number, or one for each element."""
    require_shape(subject, found, wanted)
    if {found.dtype, wanted.dtype}.isdisjoint(dtypes.INEXACT):
        return require(subject, found, wanted, found == wanted)
    with np.errstate(all="ignore"):
        agrees = np.isclose(widened(found), widened(wanted), rtol, atol, equal_nan)
    return require(subject, found, wanted, agrees)
