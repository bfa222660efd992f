"""How the ops that differ in training are changed by `Program.clone(for_test=True)`."""

import inspect
from typing import Any

from paddle._ops.table import DEFINITIONS
from paddle.static._operations import Operation

#: For an op of the table, the name of an argument, and what it becomes.
_SWITCHES: dict[str, tuple[str, Any]] = {
    "alpha_dropout": ("training", False),
    "batch_norm": ("uses_batch", False),
    "dropout": ("training", False),
    "flash_attn": ("rate", 0.0),
    "rrelu": ("training", False),
}


def in_test_form(op: Operation) -> dict[str, Any]:
    """The fields of `op` that change."""
    if op.outputs:
        if "is_test" not in op.attributes:
            return {}
        attributes = {**op.attributes, "is_test": True}
        return {"arguments": [op.arguments[0], attributes], "attributes": attributes}
    if op.arguments and type(op.arguments[-1]) is dict and "training" in op.arguments[-1]:
        return {"arguments": [{**op.arguments[-1], "training": False}]}
    if op.type not in _SWITCHES:
        return {}
    name, value = _SWITCHES[op.type]
    position = list(inspect.signature(DEFINITIONS[op.type]).parameters).index(name)
    return {"arguments": [*op.arguments[:position], value, *op.arguments[position + 1 :]]}
