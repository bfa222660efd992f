"""Branches and loops on tensors. Outside a whole-graph trace they are plain Python."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from oarlock.base import dtypes
from oarlock.base.dims import Symbolic
from oarlock.base.errors import TraceError
from oarlock.core.tensor import Tensor
from oarlock.trace import control_flow
from paddle._core import trees
from paddle._core.handle import Handle, wrap
from paddle._ops.creation import from_data


def _is_value(item: Any) -> bool:
    return isinstance(item, Handle | int | float | Symbolic)


def _as_tensor(value: Any, like: Any = None) -> Tensor:
    if isinstance(value, Handle):
        return value._impl
    is_float = isinstance(value, float)
    fits = isinstance(like, Handle) and (not is_float or like._impl.dtype in dtypes.FLOATS)
    return from_data(value, like._impl.dtype if fits else None)


def _require_alike(first: trees.Structure, second: trees.Structure, what: str) -> None:
    if first != second:
        raise TraceError(
            f"{what} must be alike but for the values of tensors and numbers, as a tensor "
            "decides between them. Here they differ in structure or in some other object."
        )


def cond(
    pred: Any,
    true_fn: Callable[[], Any] | None = None,
    false_fn: Callable[[], Any] | None = None,
    name: str | None = None,
    return_names: Any = None,
) -> Any:
    """`true_fn()` if `pred` holds, or else `false_fn()`. In a graph, numbers become tensors."""
    branches = [branch or (lambda: None) for branch in (true_fn, false_fn)]
    if not (isinstance(pred, Handle) and control_flow.is_recorded()):
        return branches[0]() if pred else branches[1]()
    seen: list[tuple[list[Any], trees.Structure]] = []

    def traced(branch: Callable[[], Any]) -> list[Tensor]:
        seen.append(trees.flatten(branch(), _is_value))
        _require_alike(seen[0][1], seen[-1][1], "The results of the two branches")
        return list(map(_as_tensor, seen[-1][0], seen[0][0]))

    results = control_flow.cond(
        pred._impl, lambda: traced(branches[0]), lambda: traced(branches[1])
    )
    return trees.unflatten(seen[0][1], map(wrap, results))


def while_loop(
    cond: Callable[..., Any],
    body: Callable[..., Any],
    loop_vars: Sequence[Any],
    is_test: bool = False,
    name: str | None = None,
) -> list[Any]:
    """`while cond(*loop_vars): loop_vars = body(*loop_vars)`, which gives the last `loop_vars`.

    In a graph, each variable keeps its shape and dtype, and numbers become tensors.
    """
    if not isinstance(loop_vars, list | tuple):
        raise TypeError(f"while_loop: loop_vars must be a list, but is {type(loop_vars).__name__}.")

    def step(variables: list[Any]) -> list[Any]:
        after = body(*variables)
        after = list(after) if isinstance(after, list | tuple) else [after]
        if len(after) != len(variables):
            raise ValueError(
                f"while_loop: body must give {len(variables)} values, but gave {len(after)}."
            )
        return after

    variables = list(loop_vars)
    if not control_flow.is_recorded():
        while cond(*variables):
            variables = step(variables)
        return variables
    start, structure = trees.flatten(variables, _is_value)

    def traced_body(*tensors: Tensor) -> list[Tensor]:
        after, found = trees.flatten(
            step(trees.unflatten(structure, map(wrap, tensors))), _is_value
        )
        _require_alike(structure, found, "The variables before and after a loop's body")
        return list(map(_as_tensor, after, map(wrap, tensors)))

    results = control_flow.while_loop(
        lambda *tensors: _as_tensor(cond(*trees.unflatten(structure, map(wrap, tensors)))),
        traced_body,
        [_as_tensor(value) for value in start],
    )
    return trees.unflatten(structure, map(wrap, results))
