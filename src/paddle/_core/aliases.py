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


#: The usual cases.
input_alias = aliased(input="x")
input_and_other = aliased(input="x", other="y")
input_and_dim = aliased(input="x", dim="axis")
