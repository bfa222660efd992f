"""Gradients in a program. They are one op, which walks the tape of the ops before it."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any

from oarlock.autodiff import backward
from oarlock.base import dtypes
from oarlock.base.errors import ArgumentError
from oarlock.base.state import state
from oarlock.core.tensor import Tensor
from oarlock.primitives.conversion import cast, copy
from oarlock.primitives.movement import reshape
from oarlock.primitives.sources import zeros
from paddle._core.trees import as_list
from paddle.static._appending import append, put_off
from paddle.static._frame import Frame
from paddle.static._inference import Signature
from paddle.static._operations import Operation, Role
from paddle.static._program import Block, Program
from paddle.static._variables import Declaration, declaration_of, fits

GRADIENTS = "gradients"


def gradients(
    targets: Any, inputs: Any, target_gradients: Any = None, no_grad_set: Any = None
) -> list[Any]:
    """The gradient of the sum of `targets` for each of `inputs`, or None where there is none.

    `target_gradients` weigh the targets. Nothing flows through a variable of `no_grad_set`, or one
    whose `stop_gradient` has been set. The results can be differentiated in turn.

    For an input that is overwritten, it is the sum over the values that the targets have used.
    """
    targets = as_list(targets)
    program = _program_of("gradients", targets[0] if targets else None)
    seeds = [None] * len(targets) if target_gradients is None else as_list(target_gradients)
    if len(seeds) != len(targets):
        raise ValueError(
            f"gradients: {len(targets)} targets need as many gradients, but got {len(seeds)}."
        )
    wanted = [program.own(variable) for variable in as_list(inputs)]
    found = _differentiate(program, targets, seeds, wanted, no_grad_set)
    return [found.get(declared.key) for declared in wanted]


def append_backward(
    loss: Any,
    parameter_list: Iterable[Any] | None = None,
    no_grad_set: Any = None,
    callbacks: Any = None,
    checkpoints: Any = None,
    distop_context: Any = None,
) -> list[tuple[Any, Any]]:
    """Each parameter that `loss` depends on, with its gradient, which is named `<name>@GRAD`.

    By default, any persistable variable whose `stop_gradient` is False counts as a parameter.
    Inputs whose `stop_gradient` is False get such gradients too, which are not returned. The
    compiler chooses what to recompute, so `checkpoints` have no effect.
    """
    program = _program_of("append_backward", loss)
    if callbacks:
        raise NotImplementedError(
            "append_backward: the backward pass is one op, with no callbacks."
        )
    if not isinstance(parameter_list, list | tuple | set | None):
        raise TypeError(f"append_backward: parameter_list must be a list, not {parameter_list!r}.")
    if parameter_list is None:
        parameters = [
            declared for declared in program.declarations.values() if declared.persistable
        ]
    else:
        parameters = [program.own(parameter) for parameter in parameter_list]
    inputs = [declared for declared in program.declarations.values() if declared.is_data]
    found = _differentiate(program, [loss], [None], parameters + inputs, no_grad_set)
    return [
        (declared.handle(), found[declared.key]) for declared in parameters if declared.key in found
    ]


def _program_of(name: str, variable: Any) -> Program:
    if (declared := declaration_of(variable)) is None:
        raise TypeError(f"{name}: a variable is needed, but got {type(variable).__name__}.")
    return declared.block.program


def _differentiate(
    program: Program,
    targets: list[Any],
    seeds: list[Any],
    wanted: list[Declaration],
    no_grad_set: Any,
) -> dict[int, Any]:
    """Append the op. Returns a gradient for each wanted variable that the targets depend on."""
    if not isinstance(no_grad_set, list | tuple | set | None):
        raise TypeError(f"no_grad_set must be a set or a list, but is {no_grad_set!r}.")
    block = program.current_block()
    left_out = [block.find(x) if isinstance(x, str) else program.own(x) for x in no_grad_set or ()]
    blocked = {declared.key for declared in left_out if declared}
    for target, seed in zip(targets, seeds, strict=True):
        _check_seed(program.own(target), seed)
    reached, barriers = _behind(block, [program.own(target) for target in targets], blocked)
    inputs = {
        x.key: x for x in wanted if x.key in reached and (x.stops is False or not _is_source(x))
    }
    if not inputs:
        return {}
    with block.entered(), program.in_role(Role.BACKWARD), state.using(grad_enabled=True, amp=None):
        arguments, read = put_off([targets, seeds])
        # The op takes these variables by key, as it needs their earlier values too.
        read |= put_off([x.tensor for x in (*inputs.values(), *barriers)])[1]
        arguments += list(inputs), [x.key for x in barriers]
        shapes, kinds = [x.shape for x in inputs.values()], [x.dtype for x in inputs.values()]
        results = [block.declare(_free_name(block, x), x.shape, x.dtype) for x in inputs.values()]
        signature = Signature(shapes, kinds, [True] * len(inputs))
        append(GRADIENTS, _pull_back, arguments, read, signature, results, takes_frame=True)
    return {key: result.handle() for key, result in zip(inputs, results, strict=True)}


def _is_source(declared: Declaration) -> bool:
    """Whether a variable takes no gradient unless it is asked to, as data does."""
    return not declared.tensor.requires_grad and (declared.is_data or declared.persistable)


def _check_seed(target: Declaration, seed: Any) -> None:
    if seed is None:
        return
    if (given := declaration_of(seed)) is None:
        raise TypeError(f"A target's gradient must be a variable, but is {type(seed).__name__}.")
    known = [tuple(size for size in x.shape if size != 1) for x in (given, target)]
    if -1 not in known[0] + known[1] and not fits(*known):
        raise ValueError(
            f"The gradient of {target.name} must have its shape, {list(target.shape)}, "
            f"but has {list(given.shape)}."
        )


def _behind(
    block: Block, targets: Sequence[Declaration], blocked: set[int]
) -> tuple[set[int], list[Declaration]]:
    """The variables that a gradient reaches from `targets`, and those that it is stopped at."""
    program = block.program
    reached: set[int] = set()
    barriers: dict[int, Declaration] = {}

    def reach(declared: Declaration) -> None:
        if declared.dtype in dtypes.INEXACT:
            if declared.stops or declared.key in blocked:
                barriers[declared.key] = declared
            else:
                reached.add(declared.key)

    for target in targets:
        reach(target)
    while True:
        for op in reversed(block.ops):
            if not reached.isdisjoint(op.differentiable):
                for key in op.reads:
                    reach(program.declarations[key])
        if block.parent_idx < 0:
            return reached, list(barriers.values())
        block = program.blocks[block.parent_idx]


def _free_name(block: Block, declared: Declaration) -> str:
    name, count = f"{declared.name}@GRAD", 0
    while block.find(name):
        name, count = f"{declared.name}@GRAD_{count}", count + 1
    return name


def watched_by(op: Operation) -> list[int]:
    """The variables that `op` takes gradients for."""
    return op.arguments[2] if op.function is _pull_back else []


def barriers_of(op: Operation) -> list[int]:
    """The variables that `op` stops gradients at."""
    return op.arguments[3] if op.function is _pull_back else []


def _pull_back(
    frame: Frame,
    targets: list[Tensor],
    seeds: list[Tensor | None],
    inputs: list[int],
    barriers: list[int],
) -> list[Tensor]:
    try:
        seeds = [
            None if seed is None else cast(reshape(seed, target.shape), target.dtype)
            for seed, target in zip(seeds, targets, strict=True)
        ]
    except ArgumentError as error:
        raise ArgumentError(f"a target's gradient must have its shape: {error}") from None
    blocked = [version for key in barriers for version in frame.versions(key)]

    def pull(wanted: list[Tensor], avoided: Sequence[Tensor] = ()) -> list[Tensor | None]:
        stops = [*blocked, *avoided]
        return backward.gradients(
            targets, seeds, wanted, create_graph=True, retain_graph=True, barriers=stops
        )

    found = iter(pull([version for key in inputs for version in frame.versions(key)]))
    results = []
    for key in inputs:
        pairs = [(version, next(found)) for version in frame.versions(key)]
        used = [(version, grad) for version, grad in pairs if grad is not None]
        present = frame.values[key]
        total = used[-1][1] if used else copy(zeros(present))
        if total.type != present.type:
            raise ArgumentError(
                f"the targets use {frame.program.declarations[key].name!r} as {total.type}, but it "
                f"has since become {present.type}. Assign the new value to another variable."
            )
        for number, (version, _) in enumerate(used[:-1]):
            # What flows through a later value of the variable has been counted there.
            if version.type == present.type:
                (own,) = pull([version], [later for later, _ in used[number + 1 :]])
                total = total if own is None else total + own
        results.append(total)
    return results
