"""The functions of `paddle._C_ops` and `paddle._legacy_C_ops`, which are made from the table."""

from __future__ import annotations

import functools
from collections.abc import Callable, Mapping
from typing import Any

from paddle._core.handle import Handle
from paddle._core.place import Place
from paddle._core.trees import as_list
from paddle._legacy.table import LegacyOp, Slots, op_types
from paddle.autograd.grad_mode import no_grad
from paddle.tensor._results import deliver, in_place

Call = Callable[..., Any]


@functools.cache
def kernels() -> Mapping[str, LegacyOp]:
    return {op.kernel_name: op for op in op_types().values()}


def _returned(op: LegacyOp, results: Slots, with_hidden: bool) -> Any:
    values = [
        results.get(name) if slot.is_list else results.get(name, [None])[0]
        for name, slot in op.outputs.items()
        if with_hidden or not slot.is_hidden
    ]
    return values[0] if len(values) == 1 else tuple(values)


def _updated_inputs(op: LegacyOp) -> dict[str, str]:
    """The input that each output is the next value of."""
    return {f"{name}Out": name for name in op.inputs if f"{name}Out" in op.outputs}


def _called(op: LegacyOp, inputs: Slots, attributes: dict[str, Any], writes: bool) -> Slots:
    """The outputs. An op with states updates them, and with `writes` any other its first input."""
    updated = _updated_inputs(op)
    if writes and not updated:
        first, results = next(iter(op.inputs)), Slots()

        def compute(x: Any) -> Any:
            results.update(op.call(inputs | {first: [x]}, attributes))
            return next(iter(results.values()))[0]

        in_place(f"{op.kernel_name}_", compute, inputs[first][0])
        return results | {next(iter(results)): inputs[first]}
    results = op.call(inputs, attributes)
    with no_grad():
        for output, name in updated.items():
            if output in results:
                results[output] = [deliver(results[output][0], inputs[name][0])]
    return results


def kernel_function(op: LegacyOp, writes: bool) -> Call:
    """A function of the inputs and attributes, by position. A last Place is passed over."""

    def call(*arguments: Any) -> Any:
        values = [argument for argument in arguments if not isinstance(argument, Place)]
        if len(values) > len(op.kernel_arguments):
            listed = ", ".join(op.kernel_arguments)
            raise TypeError(f"{op.kernel_name} takes {listed}, but got {len(values)} arguments.")
        named = dict(zip(op.kernel_arguments, values, strict=False))
        inputs = {name: as_list(named.pop(name, None)) for name in op.inputs}
        return _returned(op, _called(op, inputs, named, writes), with_hidden=False)

    return call


def legacy_function(op: LegacyOp, writes: bool) -> Call:
    """A function of the inputs, and then each attribute's name and value in turn.

    Tensors after the inputs stand for attributes or, if the op has no inputs, take its outputs.
    """

    def call(*arguments: Any) -> Any:
        count = next((n for n, x in enumerate(arguments) if isinstance(x, str)), len(arguments))
        if (len(arguments) - count) % 2:
            raise TypeError(f"{op.type}: the attribute {arguments[-1]!r} has no value.")
        attributes = dict(zip(arguments[count::2], arguments[count + 1 :: 2], strict=True))
        # A count says how many outputs there will be, which the op knows.
        tensors = [as_list(x) for x in arguments[:count] if not isinstance(x, int)]
        slots = op.inputs if _updated_inputs(op) or not op.inputs else op.all_inputs
        results = _called(op, dict(zip(slots, tensors, strict=False)), attributes, writes)
        for name, (target, *_) in zip(results, [] if op.inputs else tensors, strict=False):
            if isinstance(target, Handle):
                results[name] = [deliver(results[name][0], target)]  # type: ignore[arg-type]
        return _returned(op, results, with_hidden=True)

    return call


def function_for(
    module: str, name: str, ops: Mapping[str, LegacyOp], make: Callable[[LegacyOp, bool], Call]
) -> Call:
    """The function `name` of a module. A last `_` asks for the form that works in place."""
    if (op := ops.get(name.removesuffix("_"))) is None:
        raise AttributeError(f"module {module!r} has no attribute {name!r}")
    function = make(op, name.endswith("_") and bool(op.inputs))
    function.__name__ = function.__qualname__ = name
    return function
