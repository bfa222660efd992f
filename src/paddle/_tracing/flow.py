"""Branches and loops on tensors. Outside a whole-graph trace they are plain Python."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from oarlock.trace.flow import is_recorded
from paddle._tracing import joining
from paddle._tracing.joining import GOING, Conflict, Values
from paddle._tracing.numbers import Number, truth


def cond(pred: Any, then: Callable[[], Any], otherwise: Callable[[], Any]) -> Any:
    holds = truth(pred)
    if not isinstance(holds, Number):
        return then() if holds else otherwise()
    result = joining.branch(holds, lambda: {0: then()}, lambda: {0: otherwise()})[0]
    if type(result) is Conflict:
        raise result.error("The result of cond")
    return result


def while_loop(
    cond: Callable[..., Any], body: Callable[..., Sequence[Any]], loop_vars: Sequence[Any]
) -> list[Any]:
    def variables_in(values: Values) -> list[Any]:
        variables = [values[number] for number in range(len(loop_vars))]
        for number, variable in enumerate(variables):
            if type(variable) is Conflict:
                raise variable.error(f"Variable {number} of while_loop")
        return variables

    def tested(variables: Sequence[Any]) -> Values:
        return {GOING: truth(cond(*variables)), **dict(enumerate(variables))}

    def step(values: Values) -> Values:
        return tested(body(*variables_in(values)))

    values = tested(loop_vars)
    if is_recorded():
        return variables_in(joining.loop(values, step))
    while values[GOING]:
        values = step(values)
    return variables_in(values)
