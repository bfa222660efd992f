"""The other ways in which Paddle lets a function be called, which come from PyTorch."""

import functools
import inspect
from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np

from oarlock.base.dims import Symbolic
from paddle._core.dtype import VarType
from paddle._core.handle import Handle

Function = TypeVar("Function", bound=Callable[..., Any])

_SIZES = (int, Symbolic, np.integer, Handle)


def one_by_one(position: int) -> Callable[[Function], Function]:
    """Let the list of sizes at `position` be given as separate arguments: `reshape(x, 2, 3)`."""

    def decorate(function: Function) -> Function:
        @functools.wraps(function)
        def call(*args: Any, **kwargs: Any) -> Any:
            is_spread = len(args) > position + 1 and isinstance(args[position + 1], _SIZES)
            if is_spread and type(args[position + 1]) is not VarType:
                return function(*args[:position], args[position:], **kwargs)
            return function(*args, **kwargs)

        return call  # type: ignore[return-value]

    return decorate


def axis_may_come_first(function: Function) -> Function:
    """Let `function(x, index, axis, ...)` also be called as `function(x, axis, index, ...)`."""

    @functools.wraps(function)
    def call(*args: Any, **kwargs: Any) -> Any:
        if len(args) > 1 and isinstance(args[1], int | np.integer):
            x, axis, *rest = args
            args = x, rest.pop(0) if rest else kwargs.pop("index", None), axis, *rest
        return function(*args, **kwargs)

    return call  # type: ignore[return-value]


def or_axis_first(other_form: Callable[..., Any], *keywords: str) -> Callable[[Function], Function]:
    """Send a call to `other_form` if its second argument is an integer, or is one of `keywords`."""

    def decorate(function: Function) -> Function:
        # Python reports a missing argument under this name.
        inspect.unwrap(other_form).__qualname__ = function.__name__

        @functools.wraps(function)
        def call(*args: Any, **kwargs: Any) -> Any:
            if len(args) > 1:
                is_other = isinstance(args[1], int | np.integer)
            else:
                is_other = not kwargs.keys().isdisjoint(keywords)
            return (other_form if is_other else function)(*args, **kwargs)

        return call  # type: ignore[return-value]

    return decorate


def or_by_keyword(other_form: Callable[..., Any], *keywords: str) -> Callable[[Function], Function]:
    """Send a call to `other_form` if it uses one of `keywords`."""

    def decorate(function: Function) -> Function:
        @functools.wraps(function)
        def call(*args: Any, **kwargs: Any) -> Any:
            if kwargs and not kwargs.keys().isdisjoint(keywords):
                return other_form(*args, **kwargs)
            return function(*args, **kwargs)

        return call  # type: ignore[return-value]

    return decorate


def or_in_order(third: Any, *names: str) -> Callable[[Function], Function]:
    """If the third argument has the type `third`, it and those after it are for `names`."""

    def decorate(function: Function) -> Function:
        @functools.wraps(function)
        def call(*args: Any, **kwargs: Any) -> Any:
            if len(args) > 2 and isinstance(args[2], third):
                return function(*args[:2], **dict(zip(names, args[2:], strict=False)), **kwargs)
            return function(*args, **kwargs)

        return call  # type: ignore[return-value]

    return decorate
