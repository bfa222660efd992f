"""PyTorch's constructors for a tensor of one dtype."""

from __future__ import annotations

from typing import Any, ClassVar

from paddle.tensor.tensor import Tensor

__all__ = [
    "BFloat16Tensor",
    "BoolTensor",
    "ByteTensor",
    "CharTensor",
    "DoubleTensor",
    "FloatTensor",
    "HalfTensor",
    "IntTensor",
    "LongTensor",
    "ShortTensor",
]


class _Typed:
    """Called with data it gives a tensor of that, and with integers a tensor of those sizes."""

    dtype: ClassVar[str]

    def __new__(cls, *args: Any) -> Any:
        return Tensor(*args, dtype=cls.dtype)


class BoolTensor(_Typed):
    dtype = "bool"


class ByteTensor(_Typed):
    dtype = "uint8"


class CharTensor(_Typed):
    dtype = "int8"


class ShortTensor(_Typed):
    dtype = "int16"


class IntTensor(_Typed):
    dtype = "int32"


class LongTensor(_Typed):
    dtype = "int64"


class HalfTensor(_Typed):
    dtype = "float16"


class BFloat16Tensor(_Typed):
    dtype = "bfloat16"


class FloatTensor(_Typed):
    dtype = "float32"


class DoubleTensor(_Typed):
    dtype = "float64"
