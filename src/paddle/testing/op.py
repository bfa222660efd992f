"""`Operator`, with which tests run one legacy op on the values of a scope."""

from typing import Any

from paddle import static
from paddle._core.place import PlaceLike
from paddle._core.trees import as_list
from paddle._legacy.table import lookup
from paddle.testing._op_call import OpCall


class Operator:
    """A keyword is a slot, with a name in the scope or a list of them, or else an attribute."""

    def __init__(self, type: str, /, **arguments: Any) -> None:
        self._op, self._arguments = lookup(type), arguments

    def run(self, scope: static.Scope, place: PlaceLike) -> None:
        names = {slot: as_list(held) for slot, held in self._arguments.items()}
        inputs = {
            slot: [(name, _value(scope, name)) for name in names[slot]]
            for slot in self._op.all_inputs.keys() & names
        }
        call = OpCall.of(self._op.type, inputs, self._arguments)
        for slot, arrays in call.compiled(call.raw, place).items():
            for name, array in zip(names.get(slot, ()), arrays, strict=False):
                scope.var(name).get_tensor().set(array)


def _value(scope: static.Scope, name: str) -> Any:
    if (variable := scope.find_var(name)) is None:
        raise ValueError(f"The scope has no variable {name!r}.")
    return variable.get_tensor()
