"""The ranges of dtypes, and mathematical constants."""

from __future__ import annotations

import math
from dataclasses import dataclass, fields

import ml_dtypes
import numpy as np

from oarlock.base.dtypes import DType
from paddle._core.aliases import aliased
from paddle._core.dtype import DataType, DTypeLike, VarType, to_engine

__all__ = ["e", "finfo", "iinfo", "inf", "nan", "newaxis", "pi"]

e, pi, inf, nan = math.e, math.pi, math.inf, math.nan
newaxis = None


@dataclass(frozen=True, repr=False)
class IntegerInfo:
    min: int
    max: int
    bits: int
    dtype: str

    def __repr__(self) -> str:
        return f"paddle.iinfo(min={self.min}, max={self.max}, bits={self.bits}, dtype={self.dtype})"


@dataclass(frozen=True, repr=False)
class FloatInfo:
    min: float
    max: float
    eps: float
    resolution: float
    smallest_normal: float
    tiny: float
    bits: int
    dtype: str

    def __repr__(self) -> str:
        numbers = (f"{field.name}={getattr(self, field.name):g}" for field in fields(self)[:-1])
        return f"paddle.finfo({', '.join(numbers)}, dtype={self.dtype})"


def _numpy_dtype(dtype: DTypeLike) -> DType:
    if isinstance(dtype, VarType):
        return to_engine(dtype)
    return np.dtype(
        dtype.name.lower().replace("undefined", "void") if isinstance(dtype, DataType) else dtype
    )


def iinfo(dtype: DTypeLike) -> IntegerInfo:
    """The range of an integer dtype."""
    found = np.iinfo(_numpy_dtype(dtype))
    return IntegerInfo(found.min, found.max, found.bits, found.dtype.name)


@aliased(type="dtype")
def finfo(dtype: DTypeLike) -> FloatInfo:
    """The range and precision of a float dtype, or of the parts of a complex one."""
    found = ml_dtypes.finfo(_numpy_dtype(dtype))
    tiny = float(found.smallest_normal)
    numbers = float(found.min), float(found.max), float(found.eps), 10.0**-found.precision
    return FloatInfo(*numbers, tiny, tiny, found.bits, found.dtype.name)
