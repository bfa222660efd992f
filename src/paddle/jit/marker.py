"""Marks that keep code from being rewritten when a whole graph is traced."""

from collections.abc import Callable, Sequence
from types import ModuleType
from typing import Any

from paddle.jit._rewriting import functions


def not_to_static(func: Callable[..., Any] | None = None) -> Any:
    """Leave a function's `if`, `while` and `for` as Python. Its ops are still compiled."""
    if func is None:
        return not_to_static
    setattr(getattr(func, "__func__", func), functions.UNTOUCHED, True)
    return func


def unified(fn: Any = None, *, for_sot: bool = True, for_ast: bool = True) -> Any:
    """`not_to_static`, unless `for_ast` is false."""
    mark = not_to_static if for_ast else (lambda function: function)
    return mark if fn is None else mark(fn)


def ignore_module(modules: Sequence[ModuleType]) -> None:
    """`not_to_static`, for all the functions of some modules and of the modules inside them."""
    if not all(isinstance(module, ModuleType) for module in modules):
        raise TypeError(f"ignore_module takes a list of modules, but got {modules!r}.")
    functions.ignored_modules.update(module.__name__ for module in modules)
