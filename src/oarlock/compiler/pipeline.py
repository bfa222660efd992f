"""The passes, in order."""

import sys
from collections.abc import Callable

from oarlock.base import settings
from oarlock.compiler.inline import inline
from oarlock.compiler.moments import one_pass_moments
from oarlock.compiler.options import Options
from oarlock.compiler.patterns import Hints
from oarlock.compiler.simplify import simplify
from oarlock.ir.graph import Graph
from oarlock.ir.printer import show_graph
from oarlock.ir.verifier import verify


def optimize(graph: Graph, options: Options, hint: Hints) -> dict[str, Graph]:
    """The graph as given and after each pass, by name. The last is ready for fusion."""
    passes: dict[str, Callable[[Graph], Graph]] = {
        "given": lambda graph: graph,
        "inline": lambda graph: inline(graph, options),
        "simplify": simplify,
        "one_pass_moments": lambda graph: one_pass_moments(graph, options, hint),
    }
    stages = {}
    for name, run in passes.items():
        graph = stages[name] = run(graph)
        if settings.debugging("verify"):
            verify(graph)
        if settings.debugging("stages"):
            print(f"--- {name}\n{show_graph(graph)}", file=sys.stderr)
    return stages
