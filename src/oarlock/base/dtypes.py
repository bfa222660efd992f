"""Element types. The engine's dtypes are NumPy's, with bfloat16 from ml_dtypes."""

from typing import Any, TypeAlias

import ml_dtypes
import numpy as np

DType: TypeAlias = np.dtype[Any]
Array: TypeAlias = np.ndarray[Any, Any]

bool_: DType = np.dtype(np.bool_)
uint8: DType = np.dtype(np.uint8)
uint16: DType = np.dtype(np.uint16)
uint32: DType = np.dtype(np.uint32)
uint64: DType = np.dtype(np.uint64)
int8: DType = np.dtype(np.int8)
int16: DType = np.dtype(np.int16)
int32: DType = np.dtype(np.int32)
int64: DType = np.dtype(np.int64)
float16: DType = np.dtype(np.float16)
bfloat16: DType = np.dtype(ml_dtypes.bfloat16)
float32: DType = np.dtype(np.float32)
float64: DType = np.dtype(np.float64)
complex64: DType = np.dtype(np.complex64)
complex128: DType = np.dtype(np.complex128)

BOOL = frozenset({bool_})
SIGNED = frozenset({int8, int16, int32, int64})
INTEGERS = SIGNED | {uint8, uint16, uint32, uint64}
HALVES = frozenset({float16, bfloat16})
FLOATS = HALVES | {float32, float64}
COMPLEX = frozenset({complex64, complex128})
INEXACT = FLOATS | COMPLEX
REALS = INTEGERS | FLOATS
NUMBERS = REALS | COMPLEX
ORDERED = REALS | BOOL
BITS = INTEGERS | BOOL
ALL = NUMBERS | BOOL


def computed_in(dtype: DType) -> DType:
    """The type that arithmetic on `dtype` is carried out in: 16-bit floats use float32."""
    return float32 if dtype in HALVES else dtype


def extremes(dtype: DType) -> tuple[Any, Any]:
    """The least and the greatest value of an ordered dtype, infinities included."""
    if dtype in FLOATS:
        return -np.inf, np.inf
    if dtype == bool_:
        return False, True
    limits = np.iinfo(dtype)
    return limits.min, limits.max


def convert(array: Array, dtype: DType) -> Array:
    """A converted copy of `array`, with the cases that C leaves open pinned down.

    A float that is NaN or out of range becomes the least int64 or int32, and narrower integers
    wrap from int32. Everything reaches a 16-bit float by way of float32.
    """
    if array.dtype in COMPLEX and dtype in REALS:
        array = array.real
    if array.dtype in HALVES or dtype in HALVES:
        array = array.astype(float32, copy=False)
    if array.dtype in FLOATS and dtype in INTEGERS:
        wide = int64 if dtype.itemsize == 8 else int32
        least = float(np.iinfo(wide).min)
        array = np.where(np.abs(array) < -least, array, least).astype(wide)
    return array.astype(dtype, order="C")


def widened(array: Array) -> Array:
    """`array` in the dtype that it is computed in, without a copy if it has that."""
    return array.astype(computed_in(array.dtype), copy=False)


def scalar(value: complex, dtype: DType) -> Array:
    """A Python number as a 0-d array of `dtype`. Integers that do not fit wrap around."""
    if dtype in INTEGERS and isinstance(value, int):
        return np.array(value % 2**64, uint64).astype(dtype)
    if dtype == float64 or (dtype == float32 and type(value) in (float, int) and abs(value) < 1e15):
        return np.array(value, dtype)
    with np.errstate(all="ignore"):
        return convert(np.array(float(value) if type(value) is int else value), dtype)
