"""Branches and loops on tensors: Python's in eager code, and part of a graph or a program."""

from __future__ import annotations

import functools
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from oarlock.base import dtypes
from paddle._core import static_mode
from paddle._core.handle import Handle
from paddle._core.trees import as_list
from paddle._tracing import flow
from paddle.static import _blocks
from paddle.static._builder import require_static
from paddle.tensor.manipulation import stack

Branch = Callable[[], Any]

_LONGEST_CHAIN = 4


def _require_functions(name: str, *functions: Any) -> None:
    for function in functions:
        if not callable(function):
            raise TypeError(f"{name}: each part must be a function, but one is {function!r}.")


def cond(
    pred: Any,
    true_fn: Branch | None = None,
    false_fn: Branch | None = None,
    name: str | None = None,
    return_names: Any = None,
) -> Any:
    """`true_fn()` if `pred` holds, or else `false_fn()`.

    In a graph or a program both are called, and must give tensors of the same dtypes. Numbers that
    differ between them become tensors. One graph also needs the same shapes.
    """
    then, otherwise = ((lambda: None) if x is None else x for x in (true_fn, false_fn))
    _require_functions("cond", then, otherwise)
    is_deferred = static_mode.builder() and isinstance(pred, Handle)
    return (_blocks if is_deferred else flow).cond(pred, then, otherwise)


def while_loop(
    cond: Callable[..., Any],
    body: Callable[..., Any],
    loop_vars: Sequence[Any],
    is_test: bool = False,
    name: str | None = None,
) -> list[Any]:
    """`while cond(*loop_vars): loop_vars = body(*loop_vars)`, which gives the last `loop_vars`.

    In a graph or a program, each tensor keeps its dtype, and numbers that change become tensors.
    One graph also needs it to keep its shape.
    """
    _require_functions("while_loop", cond, body)
    if not isinstance(loop_vars, list | tuple):
        raise TypeError(f"while_loop: loop_vars must be a list, but is {type(loop_vars).__name__}.")
    if not loop_vars:
        raise ValueError("while_loop: loop_vars must not be empty.")

    def step(*variables: Any) -> list[Any]:
        after = as_list(body(*variables))
        if len(after) != len(loop_vars):
            raise ValueError(
                f"while_loop: body must give {len(loop_vars)} values, but gave {len(after)}."
            )
        return after

    return (_blocks if static_mode.builder() else flow).while_loop(cond, step, loop_vars)


def case(
    pred_fn_pairs: Sequence[tuple[Any, Branch]],
    default: Branch | None = None,
    name: str | None = None,
) -> Any:
    """The result of the first function whose condition holds, or else of `default` or the last."""
    is_list = isinstance(pred_fn_pairs, list | tuple) and len(pred_fn_pairs) > 0
    if not is_list or not all(isinstance(x, tuple) and len(x) == 2 for x in pred_fn_pairs):
        raise TypeError("case: pred_fn_pairs must be a list of (condition, function) tuples.")
    for pred, function in pred_fn_pairs:
        _require_functions("case", function)
        if not isinstance(pred, Handle):
            raise TypeError(f"case: a condition must be a Tensor, but is {type(pred).__name__}.")
    pairs = list(pred_fn_pairs)
    rest = pairs.pop()[1] if default is None else default
    _require_functions("case", rest)
    return _first_that_holds(pairs, rest)


def _first_that_holds(pairs: list[tuple[Any, Branch]], rest: Branch) -> Any:
    """A long list is halved, so the branches nest only as deep as the logarithm of its length."""
    if not pairs:
        return rest()
    count = len(pairs) // 2 if len(pairs) > _LONGEST_CHAIN else 1
    holds, last = pairs[count - 1]
    if count > 1:
        holds = stack([pred.astype("bool").reshape([]) for pred, _ in pairs[:count]]).any()
    earlier = functools.partial(_first_that_holds, pairs[: count - 1], last)
    return cond(holds, earlier, functools.partial(_first_that_holds, pairs[count:], rest))


def switch_case(
    branch_index: Any,
    branch_fns: Mapping[int, Branch] | Sequence[Branch | tuple[int, Branch]],
    default: Branch | None = None,
    name: str | None = None,
) -> Any:
    """The result of function number `branch_index`, or else of `default` or the highest."""
    if not isinstance(branch_index, Handle) or branch_index._impl.dtype not in dtypes.INTEGERS:
        raise TypeError("switch_case: branch_index must be an integer Tensor.")
    if not isinstance(branch_fns, Mapping | list | tuple) or not branch_fns:
        raise TypeError("switch_case: branch_fns must be a dict or a list, and not be empty.")
    pairs: list[Any] = list(branch_fns.items() if isinstance(branch_fns, Mapping) else branch_fns)
    if all(map(callable, pairs)):
        pairs = list(enumerate(pairs))
    if not all(isinstance(x, tuple) and len(x) == 2 and isinstance(x[0], int) for x in pairs):
        raise TypeError("switch_case: each of branch_fns must be an (integer, function) tuple.")
    functions = dict(pairs)
    if len(functions) < len(pairs):
        raise ValueError("switch_case: each branch needs a number of its own, but one is repeated.")
    return case([(branch_index == n, functions[n]) for n in sorted(functions)], default)


def static_pylayer(
    forward_fn: Callable[..., Any],
    inputs: Sequence[Any],
    backward_fn: Callable[..., Any] | None = None,
    name: str | None = None,
) -> Any:
    """`forward_fn(*inputs)` in a program. `backward_fn` maps its gradients to those of `inputs`."""
    require_static("static_pylayer")
    _require_functions("static_pylayer", forward_fn, backward_fn or forward_fn)
    return _blocks.with_gradient(forward_fn, inputs, backward_fn)
