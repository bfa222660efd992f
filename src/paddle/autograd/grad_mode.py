"""Switching the tape on and off, for the current thread."""

import functools
import inspect
from collections.abc import Callable, Iterator
from typing import Any, Self, TypeVar, cast, overload

from oarlock.base.state import state

_Function = TypeVar("_Function", bound=Callable[..., Any])


class _GradMode:
    """A context manager that is also a decorator."""

    def __init__(self, enabled: bool) -> None:
        self._enabled = enabled
        self._before: list[bool] = []

    def __enter__(self) -> None:
        self._before.append(state.grad_enabled)
        state.grad_enabled = self._enabled

    def __exit__(self, *details: object) -> None:
        state.grad_enabled = self._before.pop()

    def __call__(self, function: _Function) -> _Function:
        def call(*args: Any, **kwargs: Any) -> Any:
            with state.using(grad_enabled=self._enabled):
                return function(*args, **kwargs)

        def generate(*args: Any, **kwargs: Any) -> Iterator[Any]:
            items = function(*args, **kwargs)
            resume, sent = items.send, None
            while True:
                try:
                    with state.using(grad_enabled=self._enabled):
                        item = resume(sent)
                except StopIteration as end:
                    return end.value
                try:
                    resume, sent = items.send, (yield item)
                except BaseException as error:
                    # `close()` arrives as GeneratorExit, and is passed on like any other.
                    resume, sent = items.throw, error

        wrapper = generate if inspect.isgeneratorfunction(function) else call
        return cast(_Function, functools.wraps(function)(wrapper))


class no_grad(_GradMode):  # noqa: N801
    """Record nothing for gradients, in a `with` block or a decorated function."""

    @overload
    def __new__(cls) -> Self: ...
    @overload
    def __new__(cls, function: Callable[..., Any]) -> Any: ...
    def __new__(cls, function: Callable[..., Any] | None = None) -> Any:
        return super().__new__(cls) if function is None else cls()(function)

    def __init__(self) -> None:
        super().__init__(False)


class enable_grad(_GradMode):  # noqa: N801
    """Record for gradients, even inside `no_grad`."""

    def __init__(self) -> None:
        super().__init__(True)


class set_grad_enabled(_GradMode):  # noqa: N801
    """Switch recording at once. In a `with` block, it switches back at the end."""

    def __init__(self, mode: bool) -> None:
        super().__init__(bool(mode))
        super().__enter__()

    def __enter__(self) -> None:
        if not self._before:
            super().__enter__()

    def __call__(self, function: _Function) -> _Function:
        if self._before:
            self.__exit__()
        return super().__call__(function)


def is_grad_enabled() -> bool:
    """Whether this thread records for gradients."""
    return state.grad_enabled
