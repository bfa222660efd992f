"""What the layers below `paddle.static` need to know of static mode.

In that mode the thread's recorder is a builder, which appends each op of the table to a program.
"""

import functools
from collections.abc import Callable
from typing import Any, TypeVar

from oarlock.base.state import state
from paddle._core.accidents import ACCIDENTS, explain

Function = TypeVar("Function", bound=Callable[..., Any])


def builder() -> Any:
    """The `paddle.static._builder.Builder` in static mode, and otherwise None."""
    trace = state.trace
    return trace if trace is not None and trace.defers_calls else None


def is_exporting() -> bool:
    """Whether the present trace is to be written to a file."""
    return state.trace is not None and state.trace.interceptor is not None


def one_op(function: Function) -> Function:
    """Have a program hold a call of `function` whole, instead of the ops that it makes.

    This is for a function whose own code looks at sizes or elements. Only a run knows them.
    """

    @functools.wraps(function)
    def call(*args: Any, **kwargs: Any) -> Any:
        trace = state.trace
        if trace is None or not trace.defers_calls:
            try:
                return function(*args, **kwargs)
            except ACCIDENTS as error:
                explain(error, function.__name__, args, kwargs)
                raise
        return trace.append_call(function, args, kwargs)

    return call  # type: ignore[return-value]
