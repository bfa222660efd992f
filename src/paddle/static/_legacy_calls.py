"""`Block.append_op`: an op of a legacy type, whose outputs are variables that exist already."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from oarlock.base.errors import ArgumentError
from oarlock.core.tensor import Tensor
from paddle._core.handle import wrap
from paddle._core.trees import as_list
from paddle._legacy.table import LegacyOp, lookup
from paddle.static._appending import append, infer_call, put_off, retyped
from paddle.static._operations import Operation, mapped
from paddle.static._program import default_main_program


def append_legacy(
    type: str,
    inputs: Mapping[str, Any],
    outputs: Mapping[str, Any],
    attributes: Mapping[str, Any],
) -> Operation:
    op, program = lookup(type), default_main_program()
    given, made = (
        {slot: [program.own(x) for x in as_list(held)] for slot, held in side.items()}
        for side in (inputs, outputs)
    )
    op.require_outputs(made)
    attributes = {name: value for name, value in attributes.items() if value is not None}
    if "is_test" in op.defaults:
        attributes.setdefault("is_test", op.defaults["is_test"])
    tensors = {slot: [declared.tensor for declared in held] for slot, held in given.items()}
    arguments, read = put_off([tensors, attributes])
    call = _Call(op, {slot: len(held) for slot, held in made.items() if held})
    signature = infer_call(type, call, arguments, read)
    results = [declared.tensor for slot in call.given for declared in made[slot]]
    return append(
        *(type, call, arguments, read, signature, retyped(results, signature)),
        inputs={slot: [declared.name for declared in held] for slot, held in given.items()},
        outputs={slot: [declared.name for declared in held] for slot, held in made.items()},
        attributes=attributes,
    )


class _Call:
    """The op as a function of engine tensors, which gives those of the slots that are wanted."""

    def __init__(self, op: LegacyOp, counts: dict[str, int]) -> None:
        self._op, self._counts = op, counts
        #: The wanted slots that the op fills. Which it leaves empty is settled by the first call.
        self.given: list[str] = []

    def __call__(self, inputs: Any, attributes: Any) -> list[Tensor]:
        public = mapped([inputs, attributes], lambda x: wrap(x) if type(x) is Tensor else x)
        results = self._op.run(*public)
        self.given = self.given or [slot for slot in self._counts if slot in results]
        for slot in self.given:
            if len(results[slot]) != self._counts[slot]:
                raise ArgumentError(
                    f"the output {slot} has {len(results[slot])} tensors, "
                    f"but {self._counts[slot]} variables were given for it."
                )
        return [result._impl for slot in self.given for result in results[slot]]
