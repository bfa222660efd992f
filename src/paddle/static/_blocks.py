"""Branches and loops in a program. Each is one op, whose function runs inner blocks.

A variable of an outer block that an inner one assigns is one more result of the op.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from typing import Any

from oarlock.base import dtypes
from oarlock.base.state import state
from oarlock.core.tensor import Tensor
from paddle._core import trees
from paddle._core.handle import Handle, wrap
from paddle._core.trees import as_list
from paddle._tracing import flow
from paddle.autograd.py_layer import PyLayer
from paddle.static._appending import append, put_off
from paddle.static._frame import Frame
from paddle.static._inference import Signature, common_shape
from paddle.static._program import Block, default_main_program
from paddle.static._variables import Declaration, declaration_of
from paddle.tensor.creation import to_tensor


def _is_value(item: Any) -> bool:
    return isinstance(item, Handle | int | float)


def _declared(value: Any) -> Declaration:
    """A variable of the present program for a variable, a number or an eager tensor."""
    variable = value if declaration_of(value) else to_tensor(value)
    return next(iter(put_off(variable)[1].values()))


def _condition(name: str, pred: Any) -> Declaration:
    if not isinstance(pred, Handle):
        raise TypeError(f"{name}: the condition must be a Tensor, but is {type(pred).__name__}.")
    declared = _declared(pred)
    if any(size not in (1, -1) for size in declared.shape):
        raise TypeError(f"{name}: the condition must have one element, not {list(declared.shape)}.")
    return declared


def _outer(block: Block, keys: Iterable[int]) -> list[int]:
    declarations = block.program.declarations
    return [key for key in dict.fromkeys(keys) if not declarations[key].block.is_inside(block)]


def _assigned(block: Block) -> list[int]:
    return _outer(block, (key for op in block.ops for key in sorted(op.defines)))


def _used(block: Block, results: Iterable[int]) -> list[int]:
    """The outer variables whose earlier values `block` needs in order to give `results`."""
    used, defined = [], set[int]()
    for op in block.ops:
        used += [key for key in op.reads if key not in defined]
        defined |= op.defines
    return _outer(block, [*used, *(key for key in results if key not in defined)])


def _joined(name: str, a: Declaration, b: Declaration) -> Declaration:
    """A new variable that can hold the value of either."""
    if a.dtype != b.dtype:
        raise TypeError(f"{name}: a result is {a.dtype} on one path, and {b.dtype} on another.")
    rank = max(len(a.shape), len(b.shape))
    shape = common_shape(a.shape, b.shape) if len(a.shape) == len(b.shape) else (-1,) * rank
    return default_main_program().current_block().declare(None, shape, a.dtype)


def _append(
    name: str,
    function: Callable[..., Any],
    operands: list[Declaration],
    used: list[int],
    results: list[Declaration],
    blocks: Sequence[Block],
) -> None:
    declarations = default_main_program().declarations
    tensors = [[x.tensor for x in operands], [declarations[key].tensor for key in used]]
    arguments, read = put_off(tensors)
    flows = [result.dtype in dtypes.INEXACT for result in results]
    signature = Signature([x.shape for x in results], [x.dtype for x in results], flows)
    signature.has_effect = any(op.has_effect for block in blocks for op in block.ops)
    append(name, function, arguments, read, signature, results, takes_frame=True)


class _Call:
    """A block, the variables that it is given, and those that it gives."""

    def __init__(self, block: Block, parameters: list[int], results: list[int]) -> None:
        # A clone has another block at this index.
        self.index, self.parameters, self.results = block.idx, parameters, results
        block._results = tuple(results)

    def __call__(self, frame: Frame, *values: Any) -> list[Any]:
        given = {key: value._impl for key, value in zip(self.parameters, values, strict=True)}
        return list(map(wrap, frame.call(self.index, given, self.results)))


def cond(pred: Any, then: Callable[[], Any], otherwise: Callable[[], Any]) -> Any:
    program, condition = default_main_program(), _condition("cond", pred)
    blocks, sides, structures = [], [], []
    for function in (then, otherwise):
        blocks.append(program.new_block())
        with blocks[-1].entered():
            values, structure = trees.flatten(function(), _is_value)
            sides.append(list(map(_declared, values)))
        structures.append(structure)
    if _outline(structures[0]) != _outline(structures[1]):
        raise ValueError(
            "cond: true_fn and false_fn must give their tensors in the same structure."
        )
    assigned = list(dict.fromkeys(key for block in blocks for key in _assigned(block)))
    calls = [
        _Call(block, [], [*(declared.key for declared in side), *assigned])
        for block, side in zip(blocks, sides, strict=True)
    ]

    def choose(frame: Frame, operands: list[Tensor], used: Any) -> list[Tensor]:
        chosen = flow.cond(wrap(operands[0]), lambda: calls[0](frame), lambda: calls[1](frame))
        return [result._impl for result in chosen]

    results = [_joined("cond", a, b) for a, b in zip(*sides, strict=True)]
    used = [key for x, call in zip(blocks, calls, strict=True) for key in _used(x, call.results)]
    everything = [*results, *(program.declarations[key] for key in assigned)]
    _append("if", choose, [condition], used, everything, blocks)
    return trees.unflatten(structures[0], (result.handle() for result in results))


def _outline(structure: trees.Structure) -> Any:
    """A structure in which a list and a tuple count as the same."""
    kind, keys, children = structure
    return kind if isinstance(kind, str) else None, keys, [_outline(x) for x in children]


def while_loop(
    cond: Callable[..., Any], body: Callable[..., list[Any]], loop_vars: Sequence[Any]
) -> list[Any]:
    program = default_main_program()
    values, structure = trees.flatten(list(loop_vars), _is_value)
    starts = list(map(_declared, values))

    def nested(declarations: list[Declaration]) -> list[Any]:
        return trees.unflatten(structure, (declared.handle() for declared in declarations))

    going = _condition("while_loop", cond(*nested(starts)))
    if going.dtype != dtypes.bool_:
        raise TypeError(f"while_loop: the condition must be bool, but is {going.dtype}.")
    block = program.new_block()
    with block.entered():
        variables = [block.declare(None, start.shape, start.dtype) for start in starts]
        for variable in variables:
            variable.tensor.requires_grad = variable.dtype in dtypes.INEXACT
        values, new_structure = trees.flatten(body(*nested(variables)), _is_value)
        if _outline(new_structure) != _outline(structure):
            raise ValueError("while_loop: body must give its values in the structure of loop_vars.")
        ends = list(map(_declared, values))
        goes_on = _condition("while_loop", cond(*nested(ends)))
    assigned = _assigned(block)
    call = _Call(
        block,
        [*(variable.key for variable in variables), *assigned],
        [goes_on.key, *(end.key for end in ends), *assigned],
    )

    def repeat(frame: Frame, operands: list[Tensor], used: Any) -> list[Tensor]:
        def step(_: Any, *values: Any) -> list[Any]:
            return call(frame, *values)

        last = flow.while_loop(lambda holds, *_: holds, step, list(map(wrap, operands)))
        return [result._impl for result in last[1:]]

    results = [_joined("while_loop", a, b) for a, b in zip(starts, ends, strict=True)]
    carried = [program.declarations[key] for key in assigned]
    used = _used(block, call.results)
    _append("while", repeat, [going, *starts, *carried], used, results + carried, [block])
    return nested(results)


def with_gradient(
    forward: Callable[..., Any], inputs: Sequence[Any], backward: Callable[..., Any] | None
) -> Any:
    """`forward(*inputs)`, whose gradient is `backward`, or which has none."""
    program, operands = default_main_program(), list(map(_declared, inputs))
    ahead, back = program.new_block(), program.new_block()
    with ahead.entered():
        values, structure = trees.flatten(forward(*inputs), _is_value)
        outputs = list(map(_declared, values))
    with back.entered():
        seeds = [back.declare(None, output.shape, output.dtype) for output in outputs]
        given = backward(*(seed.handle() for seed in seeds)) if backward else [None] * len(inputs)
        grads = [grad if grad is None else _declared(grad) for grad in as_list(given)]
    if len(grads) != len(inputs):
        raise ValueError(f"static_pylayer: backward_fn must give {len(inputs)} gradients.")
    if _assigned(ahead) or _assigned(back):
        raise ValueError("static_pylayer: its functions must not assign to variables from outside.")
    first = _Call(ahead, [], [output.key for output in outputs])
    second = _Call(back, [seed.key for seed in seeds], [grad.key for grad in grads if grad])
    kept = _used(back, second.results)

    class Pair(PyLayer):
        @staticmethod
        def forward(ctx: Any, frame: Frame, *tensors: Any) -> Any:
            ctx.save_for_backward(*(wrap(frame.values[key]) for key in kept))
            ctx.program, ctx.stopped = frame.program, [x.stop_gradient for x in tensors]
            return first(Frame(frame.program, frame.values))

        @staticmethod
        def backward(ctx: Any, *seeds: Any) -> Any:
            values = {key: x._impl for key, x in zip(kept, ctx.saved_tensor(), strict=True)}
            found = iter(second(Frame(ctx.program, values), *seeds))
            pairs = zip([grad and next(found) for grad in grads], ctx.stopped, strict=True)
            return [None if stops else grad for grad, stops in pairs]

    def run(frame: Frame, tensors: list[Tensor], used: Any) -> list[Tensor]:
        return [result._impl for result in Pair.apply(frame, *map(wrap, tensors))]

    results = [_joined("static_pylayer", output, output) for output in outputs]
    with state.using(grad_enabled=state.grad_enabled and backward is not None):
        _append("pylayer", run, operands, _used(ahead, first.results) + kept, results, [ahead])
    return trees.unflatten(structure, (result.handle() for result in results))
