"""The passes, in order."""

import sys
from collections.abc import Callable
from typing import Protocol

from oarlock.base import settings
from oarlock.compiler.inline import inline
from oarlock.compiler.moments import one_pass_moments
from oarlock.compiler.options import Options
from oarlock.compiler.patterns import Hints
from oarlock.compiler.simplify import simplify
from oarlock.compiler.training import recompute
from oarlock.ir.graph import Graph, Node
from oarlock.ir.printer import show_graph
from oarlock.ir.verifier import verify


class Lowering(Protocol):
    """A back end's pass that turns dense work into ops of its own."""

    def takes(self, node: Node) -> bool: ...

    def __call__(self, graph: Graph) -> Graph: ...


def optimize(
    graph: Graph, options: Options, hint: Hints, lowering: Lowering, until: str = ""
) -> dict[str, Graph]:
    """The graph as given and after each pass, by name. After them all it is ready for fusion."""
    passes: dict[str, Callable[[Graph], Graph]] = {
        "given": lambda graph: graph,
        "inline": lambda graph: inline(graph, options, lowering.takes),
        "simplify": simplify,
        "dense": lowering,
        "one_pass_moments": lambda graph: one_pass_moments(graph, options, hint),
        "recompute": lambda graph: recompute(graph, hint),
    }
    stages = {}
    for name, run in passes.items():
        graph = stages[name] = run(graph)
        if settings.debugging("verify"):
            verify(graph)
        if settings.debugging("stages"):
            print(f"--- {name}\n{show_graph(graph)}", file=sys.stderr)
        if name == until:
            break
    return stages
