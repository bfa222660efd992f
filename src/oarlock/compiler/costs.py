"""Rough costs of nodes, in vector instructions for each element."""

from oarlock.core.primitive import Kind
from oarlock.ir.graph import Node

_COSTS = {
    **dict.fromkeys(("div", "sqrt"), 4),
    **dict.fromkeys(("exp", "expm1", "log", "log1p", "tanh", "erf", "logistic"), 20),
    **dict.fromkeys(("sin", "cos", "pow", "floor_divide", "remainder"), 40),
    **dict.fromkeys(("tan", "asin", "acos", "atan", "atan2", "log2", "log10", "logaddexp"), 40),
    **dict.fromkeys(("sinh", "cosh", "asinh", "acosh", "atanh", "hypot"), 30),
    "random_bits": 100,
}


def cost_of(node: Node) -> int:
    if node.op.name in _COSTS:
        return _COSTS[node.op.name]
    if node.op.kind is Kind.INDEXED:
        return 2 * len(node.operands) if len(node.operands) > 1 else 0
    return 1
