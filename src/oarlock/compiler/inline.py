"""The pass that replaces composites by their bodies."""

from collections.abc import Callable, Sequence

from oarlock.base import dims
from oarlock.compiler.options import Options
from oarlock.composites.composite import Composite
from oarlock.ir.graph import Graph, Node, Value, rewrite


def inline(
    graph: Graph, options: Options, keeps: Callable[[Node], bool] = lambda _: False
) -> Graph:
    """`keeps` tells the composites that the back end has kernels for."""

    def emit(target: Graph, node: Node, operands: list[Value], origin: str = "") -> Sequence[Value]:
        origin = origin or node.origin
        if not isinstance(node.op, Composite) or keeps(node):
            return target.add(node.op, operands, node.params, origin).results
        body: Graph = node.params["body"]
        origin = origin or node.op.name
        is_dynamic = any(dims.names_in(value.shape) for value in (*operands, *node.results))
        if not options.inline or (is_dynamic and not options.inline_dynamic):
            return target.add(node.op, operands, node.params, origin).results
        renamed = dict(zip(body.inputs, operands, strict=True))
        for inner in body.nodes:
            results = emit(target, inner, [renamed[value] for value in inner.operands], origin)
            renamed.update(zip(inner.results, results, strict=True))
        return [renamed[value] for value in body.outputs]

    return rewrite(graph, emit)


def attributed(graph: Graph, origin: str) -> Graph:
    """`graph` with every node counted as a part of the public op `origin`."""
    return rewrite(
        graph, lambda target, node, args: target.add(node.op, args, node.params, origin).results
    )
