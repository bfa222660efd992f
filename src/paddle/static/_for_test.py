"""How the ops that differ in training are changed by `Program.clone(for_test=True)`."""

from typing import Any

from paddle.static._operations import Operation

#: For an op of the table, the position of an argument, and what it becomes.
_SWITCHES: dict[str, tuple[int, Any]] = {
    "alpha_dropout": (3, False),
    "batch_norm": (4, False),
    "dropout": (3, False),
    "flash_attn": (4, 0.0),
    "rrelu": (3, False),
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
    position, value = _SWITCHES[op.type]
    return {"arguments": [*op.arguments[:position], value, *op.arguments[position + 1 :]]}
