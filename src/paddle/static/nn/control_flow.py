"""Branches and loops on tensors. Outside a whole-graph trace they are plain Python."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from oarlock.trace.control_flow import is_recorded
from paddle.static import _joining
from paddle.static._joining import GOING, Conflict, Values
from paddle.static._numbers import Number, truth


def cond(
    pred: Any,
    true_fn: Callable[[], Any] | None = None,
    false_fn: Callable[[], Any] | None = None,
    name: str | None = None,
    return_names: Any = None,
) -> Any:
    """`true_fn()` if `pred` holds, or else `false_fn()`.

    In a graph both are traced, and must give tensors of the same shapes and dtypes. Numbers that
    differ between them become tensors.
    """
    for function in (true_fn, false_fn):
        if not (function is None or callable(function)):
            raise TypeError(f"cond: a branch must be a function, but is {type(function).__name__}.")
    then, otherwise = (function or (lambda: None) for function in (true_fn, false_fn))
    holds = truth(pred)
    if not isinstance(holds, Number):
        return then() if holds else otherwise()
    result = _joining.branch(holds, lambda: {0: then()}, lambda: {0: otherwise()})[0]
    if type(result) is Conflict:
        raise result.error("The result of cond")
    return result


def while_loop(
    cond: Callable[..., Any],
    body: Callable[..., Any],
    loop_vars: Sequence[Any],
    is_test: bool = False,
    name: str | None = None,
) -> list[Any]:
    """`while cond(*loop_vars): loop_vars = body(*loop_vars)`, which gives the last `loop_vars`.

    In a graph, each tensor keeps its shape and dtype, and numbers that change become tensors.
    """
    if not isinstance(loop_vars, list | tuple):
        raise TypeError(f"while_loop: loop_vars must be a list, but is {type(loop_vars).__name__}.")
    if not loop_vars:
        raise ValueError("while_loop: loop_vars must not be empty.")

    def variables_in(values: Values) -> list[Any]:
        variables = [values[number] for number in range(len(loop_vars))]
        for number, variable in enumerate(variables):
            if type(variable) is Conflict:
                raise variable.error(f"Variable {number} of while_loop")
        return variables

    def tested(variables: Sequence[Any]) -> Values:
        return {GOING: truth(cond(*variables)), **dict(enumerate(variables))}

    def step(values: Values) -> Values:
        after = body(*variables_in(values))
        after = after if isinstance(after, list | tuple) else [after]
        if len(after) != len(loop_vars):
            raise ValueError(
                f"while_loop: body must give {len(loop_vars)} values, but gave {len(after)}."
            )
        return tested(after)

    values = tested(loop_vars)
    if is_recorded():
        return variables_in(_joining.loop(values, step))
    while values[GOING]:
        values = step(values)
    return variables_in(values)
