"""Paddle 3's path to the default programs."""

from collections.abc import Sequence
from typing import Any

from paddle._core.dtype import VAR_TYPES, DTypeLike, from_engine
from paddle.base.framework import convert_np_dtype_to_dtype_
from paddle.framework.param_attr import ParamAttr
from paddle.static import (
    create_parameter as _create_parameter,
    default_main_program,
    default_startup_program,
    program_guard,
)

__all__ = [
    "convert_np_dtype_to_dtype_",
    "create_parameter",
    "default_main_program",
    "default_startup_program",
    "program_guard",
]

vartype_to_datatype = {code: from_engine(dtype) for dtype, code in VAR_TYPES.items()}
datatype_to_vartype = {kind: code for code, kind in vartype_to_datatype.items()}


def create_parameter(
    dtype: DTypeLike, shape: Sequence[int], name: str | None = None, **kwargs: Any
) -> Any:
    """A parameter, with the attributes that `ParamAttr` takes."""
    return _create_parameter(shape, dtype, attr=ParamAttr(name, **kwargs))
