"""Lets a result be written over the input that it replaces, as an optimizer's updates can."""

from collections import Counter
from collections.abc import Mapping

from oarlock.base import dims
from oarlock.compiler import patterns
from oarlock.compiler.algebra import made_by
from oarlock.compiler.fusion import HostStep, Kernel, Nest, Program
from oarlock.compiler.tasks import Task
from oarlock.ir.graph import Node, Value
from oarlock.primitives.indexing import scatter_p

#: A smaller input is not worth the checks that each call must make before it is given up.
_FEWEST_BYTES = 1 << 16


def reuse_inputs(program: Program, replaced: Mapping[Value, Value]) -> set[Value]:
    """Fill in `Nest.reused`, given the input that each of some results replaces.

    Returns the inputs that are overwritten. Nothing reads them afterwards, and nothing can fail.
    """
    needed, reused = set(program.graph.outputs), set[Value]()
    needed.update(
        x for step in program.steps if isinstance(step, HostStep) for x in step.node.operands
    )
    for step in reversed(program.steps):
        if _may_fail(step):
            break
        for nest in reversed(step.nests) if isinstance(step, Kernel) else ():
            for task in nest.tasks:
                old = replaced.get(task.value)
                if old is not None and old not in needed and _is_in_step(nest, task, old):
                    nest.reused[task.value] = old
                    reused.add(old)
            needed.update(source for task in nest.all_tasks for source in task.reads)
    return reused


def filled_in_turn(body: Program) -> dict[int, Node]:
    """The variables of a loop that each trip only writes slices of, with the node that does.

    If the loop owns such a variable, a trip need not copy it.
    """
    graph, found = body.graph, {}
    uses = Counter([*(x for node in graph.nodes for x in node.operands), *graph.outputs])
    for number, (old, new) in enumerate(zip(graph.inputs, graph.outputs, strict=False)):
        node = made_by(new, scatter_p)
        if node is not None and node.operands[0] is old and uses[old] == uses[new] == 1:
            found[number] = node
    return found


def _may_fail(step: Kernel | HostStep) -> bool:
    if isinstance(step, HostStep):
        return bool(step.reason)
    return any(node.op.may_fail for task in step.tasks for node in task.nodes)


def _is_in_step(nest: Nest, writer: Task, old: Value) -> bool:
    """Whether `nest` reads each element of `old` only where `writer` writes that element."""
    count = dims.product(old.shape)
    ways = [way for task in nest.all_tasks for way in task.reads.get(old, ())]
    return (
        isinstance(count, int)
        and count * old.dtype.itemsize >= _FEWEST_BYTES
        and count == nest.count
        and not (writer.dense or nest.spreads or any(task.reducer for task in nest.tasks))
        and bool(ways)
        and all(way is not None and patterns.is_identity(way) for way in ways)
    )
