"""The pass that folds constants, merges equal nodes, applies algebra and drops dead code."""

from collections.abc import Sequence
from typing import Any

from oarlock.compiler import algebra
from oarlock.core.primitive import Primitive
from oarlock.ir.graph import Graph, Node, Value, key_of, rewrite
from oarlock.primitives import arithmetic, logic

_COMMUTATIVE = {arithmetic.add, arithmetic.multiply, logic.equal, logic.not_equal}


def simplify(graph: Graph) -> Graph:
    return rewrite(graph, _Simplifier().visit)


class _Simplifier:
    def __init__(self) -> None:
        self._graph = Graph()
        self._origin = ""
        self._known: dict[Any, Sequence[Value]] = {}

    def visit(self, graph: Graph, node: Node, operands: list[Value]) -> Sequence[Value]:
        self._graph, self._origin = graph, node.origin
        if isinstance(node.op, Primitive):
            return (self.emit(node.op, *operands, **node.params),)
        return self._add(node.op, operands, node.params)

    def emit(self, op: Primitive, *operands: Value, **params: Any) -> Value:
        """The simplest value that equals `op(*operands, **params)`."""
        (type,) = op.result_types([operand.type for operand in operands], params)
        candidate = Node(op, operands, params, [type], self._origin)
        for rule in algebra.rules_for(op):
            if (simpler := rule(self.emit, candidate)) is not None:
                return simpler
        return self._add(op, operands, params)[0]

    def _add(self, op: Any, operands: Sequence[Value], params: dict[str, Any]) -> Sequence[Value]:
        key = (op, frozenset(operands) if op in _COMMUTATIVE else tuple(operands), key_of(params))
        if key not in self._known:
            self._known[key] = self._graph.add(op, operands, params, self._origin).results
        return self._known[key]
