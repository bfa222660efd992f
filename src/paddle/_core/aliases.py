"""PyTorch's names for parameters, which Paddle also accepts: `input=` for `x=`, and so on."""

import functools
from collections.abc import Callable
from typing import Any, TypeVar

Function = TypeVar("Function", bound=Callable[..., Any])


def aliased(**names: str) -> Callable[[Function], Function]:
    """`@aliased(input="x", dim="axis")` lets a caller name a parameter either way."""

    def decorate(function: Function) -> Function:
        @functools.wraps(function)
        def call(*args: Any, **kwargs: Any) -> Any:
            for alias in names.keys() & kwargs if kwargs else ():
                if names[alias] in kwargs:
                    raise ValueError(
                        f"{function.__name__}: give {names[alias]} or its alias {alias}, not both."
                    )
                kwargs[names[alias]] = kwargs.pop(alias)
            return function(*args, **kwargs)

        return call  # type: ignore[return-value]

    return decorate


def only_in_compat(*keywords: str) -> Callable[[Function], Function]:
    """For a function that differs from PyTorch's of the same name, whose keywords it refuses."""

    def decorate(function: Function) -> Function:
        @functools.wraps(function)
        def call(*args: Any, **kwargs: Any) -> Any:
            if kwargs and (found := kwargs.keys() & keywords):
                name = function.__qualname__.removesuffix(".__init__")
                raise TypeError(
                    f"{name} has no parameter {min(found)!r}. For PyTorch's {name}, which has, "
                    "see paddle.compat."
                )
            return function(*args, **kwargs)

        return call  # type: ignore[return-value]

    return decorate


#: The usual cases.
input_alias = aliased(input="x")
input_and_other = aliased(input="x", other="y")
input_and_dim = aliased(input="x", dim="axis")
target_alias = aliased(target="label")
