"""`paddle.dtype`, and the default dtype."""

from __future__ import annotations

import enum
from typing import Any, TypeAlias

import numpy as np

from oarlock.base import dtypes
from oarlock.base.dtypes import Array, DType
from oarlock.base.errors import ArgumentError, PromotionError
from oarlock.base.state import state
from paddle._core.blame import blamed
from paddle._core.handle import Handle


class DataType(enum.Enum):
    """The element type of a tensor. Some can be named and compared, but no tensor has them."""

    UNDEFINED = 0
    BOOL = 1
    UINT8 = 2
    INT8 = 3
    UINT16 = 4
    INT16 = 5
    UINT32 = 6
    INT32 = 7
    UINT64 = 8
    INT64 = 9
    FLOAT32 = 10
    FLOAT64 = 11
    COMPLEX64 = 12
    COMPLEX128 = 13
    PSTRING = 14
    FLOAT16 = 15
    BFLOAT16 = 16
    FLOAT8_E4M3FN = 17
    FLOAT8_E5M2 = 18

    def __str__(self) -> str:
        return f"paddle.{self.name.lower()}"

    def __int__(self) -> int:
        return self.value


class VarType(enum.IntEnum):
    """The older codes for dtypes and kinds of variable, which the attributes of ops hold."""

    BOOL = 0
    INT16 = 1
    INT32 = 2
    INT64 = 3
    FP16 = 4
    FP32 = 5
    FP64 = 6
    DENSE_TENSOR = LOD_TENSOR = 7
    SELECTED_ROWS = 8
    FEED_MINIBATCH = 9
    FETCH_LIST = 10
    STEP_SCOPES = 11
    DENSE_TENSOR_ARRAY = LOD_TENSOR_ARRAY = 13
    READER = 15
    RAW = 17
    UINT8 = 20
    INT8 = 21
    BF16 = 22
    COMPLEX64 = 23
    COMPLEX128 = 24
    STRING = 25
    STRINGS = 26
    VOCAB = 27


DTypeLike: TypeAlias = DataType | VarType | str | np.dtype[Any] | type

_FROM_ENGINE = {
    dtype: DataType[dtype.name.upper()]
    for dtype in dtypes.ALL - {dtypes.uint16, dtypes.uint32, dtypes.uint64}
}
_TO_ENGINE: dict[Any, DType] = {kind: engine for engine, kind in _FROM_ENGINE.items()}
# Paddle carries bfloat16 through NumPy as uint16.
_TO_ENGINE |= {engine: engine for engine in _FROM_ENGINE} | {dtypes.uint16: dtypes.bfloat16}
VAR_TYPES = {
    dtype: VarType[dtype.name.upper().replace("BFLOAT", "BF").replace("FLOAT", "FP")]
    for dtype in _FROM_ENGINE
}
_TO_ENGINE |= {code: dtype for dtype, code in VAR_TYPES.items()}

_default = dtypes.float32


def to_engine(kind: DTypeLike | None, otherwise: DType | None = None) -> DType:
    """The engine's dtype for any way of naming one. None means `otherwise`, or the default."""
    if kind is None:
        return _default if otherwise is None else otherwise
    try:
        return _TO_ENGINE[kind if isinstance(kind, enum.Enum) else np.dtype(kind)]
    except (KeyError, TypeError, ValueError) as error:
        names = ", ".join(sorted(map(str, _FROM_ENGINE)))
        found = "a Tensor" if isinstance(kind, Handle) else repr(kind)
        refusal = ArgumentError if isinstance(error, ValueError) else PromotionError
        raise blamed(refusal(f"the dtype must be one of {names}, but is {found}.")) from None


def names_dtype(item: object) -> bool:
    """Whether an argument that could be a dtype or a device is the former."""
    if isinstance(item, str):
        return item.upper() in DataType.__members__
    return isinstance(item, DataType | VarType | np.dtype | type)


def optional_dtype(kind: DTypeLike | None) -> DType | None:
    return None if kind is None else to_engine(kind)


def from_engine(dtype: DType) -> DataType:
    return _FROM_ENGINE[dtype]


def is_supported(dtype: DType) -> bool:
    return dtype in _TO_ENGINE


def set_default_dtype(d: DTypeLike) -> None:
    """Set the float dtype that new tensors have unless they are given another."""
    global _default
    dtype = to_engine(d)
    if dtype not in dtypes.FLOATS:
        raise TypeError(f"The default dtype must be a real floating-point type, but is {dtype}.")
    if state.trace is not None:
        state.trace.try_interrupt("the default dtype is set")
    _default = dtype


def get_default_dtype() -> str:
    """The name of the default float dtype."""
    return str(_default)


def as_numpy(array: Array) -> Array:
    """Paddle carries bfloat16 through NumPy as its bits."""
    return array.view(dtypes.uint16) if array.dtype == dtypes.bfloat16 else array
