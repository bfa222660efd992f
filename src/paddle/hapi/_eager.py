"""Lets a `Model` work after `enable_static`. It keeps values, not a program, in either mode."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any, TypeVar

import paddle
from oarlock.base.state import state
from paddle._core import static_mode
from paddle.framework.parameter import EagerParamBase
from paddle.nn import Layer
from paddle.tensor.tensor import Tensor

Function = TypeVar("Function", bound=Callable[..., Any])


def eagerly(function: Function) -> Function:
    """Have `function` leave static mode for the length of a call."""

    @functools.wraps(function)
    def call(*args: Any, **kwargs: Any) -> Any:
        if static_mode.builder() is None:
            return function(*args, **kwargs)
        with state.using(trace=None, guards=None):
            return function(*args, **kwargs)

    return call  # type: ignore[return-value]


def give_values(layer: Any) -> None:
    """Turn a layer's variables into tensors, in place, so that whatever holds one follows.

    Each gets its value in the global scope, or else what the startup program would give it.
    """
    if static_mode.builder() is None or not isinstance(layer, Layer):
        return
    static = paddle.static
    held = {id(x): x for x in (*layer.parameters(), *layer.buffers())}.values()
    variables: list[Any] = [x for x in held if isinstance(x, static.Variable)]
    if not variables:
        return
    executor, scope = static.Executor(), paddle.base.core.Scope()
    executor.run(static.default_startup_program(), scope=scope)
    for variable in variables:
        name, stops = variable.name, variable.stop_gradient
        if variable.persistable:
            known = static.global_scope().find_var(name)
            is_known = known is not None and known.get_tensor()._is_initialized()
            value: Any = variable.get_value(None if is_known else scope)
        else:
            program = variable.block.program
            (value,) = executor.run(program, fetch_list=[variable], scope=scope, use_prune=True)
        _become(variable, value, name, stops)


@eagerly
def _become(variable: Any, value: Any, name: str, stops: bool) -> None:
    tensor = paddle.to_tensor(value.__array__(), variable.dtype)
    variable.__dict__ = {key: x for key, x in vars(variable).items() if key != "_make_another"}
    variable.__class__ = EagerParamBase if isinstance(variable, EagerParamBase) else Tensor
    variable._impl = tensor._impl
    variable.name, variable.stop_gradient = name, stops
