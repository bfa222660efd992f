"""Tensors that may be one tensor in eager code, depending on the course of a branch or a loop.

A graph keeps them apart. That shows only if one is written and the other is then used, which is
refused.
"""

from collections.abc import Iterable

from oarlock.base.errors import TraceError
from oarlock.core.tensor import Storage, Tensor
from oarlock.ir.graph import Graph
from oarlock.primitives.conversion import overwrite
from oarlock.trace.picking import apparent_storage
from oarlock.trace.recorder import Link, Recorder


def family(recorder: Recorder, tensor: Tensor) -> set[Storage]:
    """The storages that `tensor` may have in eager code."""
    storage = apparent_storage(tensor)
    return {storage, *recorder.links.get(storage, ())}


def link(recorder: Recorder, tensor: Tensor, others: Iterable[Storage], is_written: bool) -> None:
    """Note that `tensor` may be one of `others`, and whether it has already been changed."""
    links, mine, position = recorder.links, tensor.own_storage(), len(recorder.graph.nodes)
    for other in others:
        links[mine][other] = Link(mine.value, other.value, position, is_written)
        links[other][mine] = Link(other.value, mine.value, position, False)


def check(recorder: Recorder, results: Iterable[Tensor]) -> None:
    """Raise if the finished trace has missed a write."""
    links = recorder.links
    if not links:
        return
    lasting = set(recorder.input_of)
    for result in results:
        lasting.update((result.own_storage(), apparent_storage(result)))
    for mine, others in links.items():
        for other, found in others.items():
            is_written = found.is_written or mine.value is not found.mine
            if is_written and (other in lasting or _is_read_after_write(recorder.graph, found)):
                raise shared_write_error()


def _is_read_after_write(graph: Graph, found: Link) -> bool:
    mine, theirs, is_written = {found.mine}, {found.theirs}, found.is_written
    for position, node in enumerate(graph.nodes):
        if node.op.is_view:
            for views in (mine, theirs):
                if node.operands[0] in views:
                    views.add(node.result)
        elif position >= found.position:
            if is_written and not theirs.isdisjoint(node.operands):
                return True
            is_written |= node.op is overwrite and node.operands[0] in mine
    return False


def shared_write_error() -> TraceError:
    return TraceError(
        "A tensor is changed in place while it may share memory with another, through a branch or "
        "a loop that depends on a tensor. A graph cannot follow that. Give the branch or the loop "
        "a clone(), or use full_graph=False."
    )
