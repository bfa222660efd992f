"""The passes, in order."""

import sys
from collections.abc import Callable
from typing import NamedTuple, Protocol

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


class _Setting(NamedTuple):
    """What a pass may know beside its graph."""

    options: Options
    hint: Hints
    lowering: Lowering


PASSES: dict[str, Callable[[Graph, _Setting], Graph]] = {
    "given": lambda graph, _: graph,
    "inline": lambda graph, given: inline(graph, given.options, given.lowering.takes),
    "simplify": lambda graph, _: simplify(graph),
    "dense": lambda graph, given: given.lowering(graph),
    "one_pass_moments": lambda graph, given: one_pass_moments(graph, given.options, given.hint),
    "recompute": lambda graph, given: recompute(graph, given.hint),
}


def optimize(
    graph: Graph, options: Options, hint: Hints, lowering: Lowering, until: str = ""
) -> dict[str, Graph]:
    """The graph as given and after each pass, by name. After them all it is ready for fusion."""
    stages, setting = {}, _Setting(options, hint, lowering)
    for name, run in PASSES.items():
        graph = stages[name] = run(graph, setting)
        if settings.debugging("verify"):
            verify(graph)
        if settings.debugging("stages"):
            print(f"--- {name}\n{show_graph(graph)}", file=sys.stderr)
        if name == until:
            break
    return stages
