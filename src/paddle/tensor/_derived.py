"""For ops that are written in terms of other public ops."""

import functools
from collections.abc import Callable
from typing import Any, TypeVar

from oarlock.base import dtypes
from oarlock.base.dtypes import DType
from paddle._core.accidents import explained
from paddle._core.handle import Handle
from paddle._ops.elementwise import cast

Function = TypeVar("Function", bound=Callable[..., Any])


def rounded_once(function: Function) -> Function:
    """Compute in float32 on 16-bit floats. Results go back, unless some argument was wider."""

    @functools.wraps(function)
    def call(*args: Any, **kwargs: Any) -> Any:
        given = [x for x in (*args, *kwargs.values()) if isinstance(x, Handle)]
        floats = {x._impl.dtype for x in given} & dtypes.FLOATS
        if not floats & dtypes.HALVES:
            return function(*args, **kwargs)
        result = function(
            *_converted(args, dtypes.HALVES, dtypes.float32),
            **{name: _converted(x, dtypes.HALVES, dtypes.float32) for name, x in kwargs.items()},
        )
        return _converted(result, {dtypes.float32}, *floats) if len(floats) == 1 else result

    return explained(call)  # type: ignore[return-value]


def _converted(item: Any, old: Any, new: DType) -> Any:
    if type(item) in (list, tuple):
        return type(item)(_converted(part, old, new) for part in item)
    return cast(item, new) if isinstance(item, Handle) and item._impl.dtype in old else item
