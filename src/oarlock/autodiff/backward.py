"""The backward pass. It is a loop over the tape's nodes by age, so depth is no concern."""

import contextlib
import operator
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from typing import Any

from oarlock.autodiff.cleared import is_cleared
from oarlock.base.sites import gradient_origin
from oarlock.base.state import state
from oarlock.base.timeline import Timer, recordings
from oarlock.core.tape import Edge, Gradients, Leaf, TapeNode, Watcher, attach, spent_error
from oarlock.core.tensor import Tensor, current
from oarlock.core.writes import held, share, write
from oarlock.ir.graph import Value
from oarlock.primitives import presence
from oarlock.primitives.conversion import copy, transferred
from oarlock.primitives.sources import ones, zeros
from oarlock.runtime.device_arrays import device_among
from oarlock.runtime.locks import ProcessLock

#: Threads may add to the gradient of one leaf at the same time.
_accumulating = ProcessLock()


def gradients(
    outputs: Sequence[Tensor],
    seeds: Gradients,
    inputs: Sequence[Tensor],
    *,
    create_graph: bool = False,
    retain_graph: bool = False,
    barriers: Sequence[Tensor] = (),
) -> list[Tensor | None]:
    """The gradient of `outputs` for each input, or None where they do not depend on it.

    A seed is an output's own gradient, and None stands for ones. Nothing flows past `barriers`.
    """
    trace = state.trace
    if trace is not None and trace.interrupts_for_gradients(outputs, [*inputs, *barriers]):
        with state.using(trace=None):
            modes = {"create_graph": create_graph, "retain_graph": retain_graph}
            return gradients(outputs, seeds, inputs, barriers=barriers, **modes)
    if trace is None and len(outputs) == 1 and not (barriers or create_graph):
        targets = [*map(_edge, inputs)]
        by_edge = _in_one_step(outputs[0], seeds[0], targets, retain_graph)
        if by_edge is not None:
            return [*map(by_edge.get, targets)]
    with state.using(grad_enabled=create_graph):
        found = as_found(outputs, seeds, inputs, retain_graph, barriers)
        return [None if grad is None else _independent(presence.settled(grad)) for grad in found]


def as_found(
    outputs: Sequence[Tensor],
    seeds: Sequence[Any],
    inputs: Sequence[Tensor],
    retain_graph: bool,
    barriers: Sequence[Tensor] = (),
) -> list[Any]:
    """The gradients, not to be written. In a trace, they and the seeds may be `Conditional`."""
    targets = [_edge(tensor) for tensor in inputs]
    blocked = {edge for tensor in barriers if (edge := _edge(tensor))}
    kind = _Walk if state.trace is None else _TracedWalk
    walk = kind({edge for edge in targets if edge}, blocked, retain_graph)
    walk.run(outputs, seeds)
    return [walk.found.get(edge) if edge else None for edge in targets]


def accumulate(outputs: Sequence[Tensor], seeds: Gradients, *, retain_graph: bool = False) -> None:
    """Add the gradient of `outputs` to that of every leaf that they depend on."""
    trace = state.trace
    if trace is not None and trace.interrupts_for_gradients(outputs, None):
        trace = None
    walk = (_Walk if trace is None else _TracedWalk)(None, set(), retain_graph)
    state.call(lambda: walk.run(outputs, seeds), trace=trace, grad_enabled=False)
    if trace is not None:
        trace.after_backward()


def fresh_leaf(tensor: Tensor) -> Tensor:
    """A tensor with the elements of `tensor`, which gradients can be taken for but stop at."""
    leaf = current(tensor).twin()
    attach(leaf, Leaf())
    return leaf


def _in_one_step(
    output: Tensor, seed: Tensor | None, targets: list[Edge | None], retains: bool
) -> dict[Edge | None, Tensor | None] | None:
    """The gradients of leaves, if one node is all that lies between and there is nothing to walk.

    So it is for a compiled loss, whose backward kernels may take less time than a walk would.
    """
    if state.has_devices or recordings or not _edge(output):
        return None
    node, needed = output.node, []
    edges, wanted = node.edges, set(targets)
    if node.hooks or node.result_count > 1 or (node, 0) in wanted or len(set(edges)) < len(edges):
        return None
    for edge in edges:
        if edge is None or not edge[0].is_leaf or edge[0].hooks:
            return None
        needed.append(edge in wanted)
    if True not in needed:
        return None
    grads = [ones(output) if seed is None else seed]
    found: dict[Edge | None, Tensor | None] = {}
    was_enabled = state.grad_enabled
    try:
        state.grad_enabled = False
        for edge, is_needed, grad in zip(edges, needed, node.backward(grads, needed), strict=False):
            if is_needed and grad is not None:
                found[edge] = _independent(grad)
    finally:
        state.grad_enabled = was_enabled
    if not retains:
        node.release(grads, for_good=False)
    return found


def _edge(tensor: Tensor) -> Edge | None:
    tensor = current(tensor)
    return (tensor.node, tensor.index) if tensor.requires_grad else None


def _independent(grad: Tensor) -> Tensor:
    """`grad` as a user may have it: contiguous, and safe to write to."""
    is_ready = type(grad.value) is not Value and grad.value.flags.c_contiguous
    if not is_ready or (grad.requires_grad and state.grad_enabled):
        return copy(grad)
    if state.trace is not None:
        result = share(grad)
        result.requires_grad, result.node = False, None
        return result
    result = Tensor(held(grad.refresh()))
    result.own_storage().shared = True
    return result


class _Walk:
    """One pass, towards `targets`, or towards every gradient that is kept if there are none."""

    _moved = staticmethod(transferred)

    def __init__(self, targets: Collection[Edge] | None, blocked: set[Edge], retain: bool) -> None:
        self._targets, self._blocked, self._retain = targets, blocked, retain
        self._pending: dict[TapeNode, list[Tensor | None]] = {}
        self.found: dict[Edge, Tensor | None] = {}

    def run(self, outputs: Sequence[Tensor], seeds: Gradients) -> None:
        for output, seed in zip(outputs, seeds, strict=True):
            if edge := _edge(output):
                self._send(edge, ones(output) if seed is None else self._moved(seed, output.device))
        nodes = self._reachable()
        if self._targets is None and (leaves := [node for node in nodes if node.watcher]):
            self._go_watched(nodes, leaves)
        else:
            self._go(nodes, reversed(nodes))

    def _go_watched(self, nodes: list[TapeNode], leaves: list[TapeNode]) -> None:
        """Each watched leaf comes up once its gradient is whole, which is long before its age."""
        uses = Counter(edge[0] for node in nodes for edge in node.edges if edge and edge[0].watcher)
        reached: dict[Watcher, list[int]] = {}
        for watcher, number in filter(None, (leaf.watcher for leaf in leaves)):
            reached.setdefault(watcher, []).append(number)

        def in_order() -> Iterator[TapeNode]:
            for node in reversed(nodes):
                whole = [node] if node.watcher and node not in uses else []
                if not node.watcher:
                    yield node
                for source, _ in filter(None, node.edges):
                    if source.watcher:
                        uses[source] -= 1
                        whole += [source] * (not uses[source])
                for leaf in whole:
                    yield leaf
                    assert leaf.watcher is not None
                    leaf.watcher[0].ready(leaf.watcher[1])

        with contextlib.ExitStack() as stack:
            for watcher in sorted(reached, key=lambda watcher: watcher.age):
                watcher.begin(reached[watcher])
                stack.push(lambda kind, *_, watcher=watcher: watcher.end(kind is not None))
            self._go(nodes, in_order())

    def _go(self, nodes: list[TapeNode], order: Iterable[TapeNode]) -> None:
        if recordings and state.trace is None:
            with Timer("backward", "backward"):
                self._visit(nodes, order, self._go_through_timed)
        else:
            self._visit(nodes, order, self._go_through)

    def _visit(
        self,
        nodes: list[TapeNode],
        order: Iterable[TapeNode],
        go_through: Callable[[TapeNode, Gradients, list[bool]], None],
    ) -> None:
        useful, blocked = self._useful(nodes), self._blocked
        watched = {node for node, _ in self._targets or ()}
        for node in order:
            grads = self._pending.pop(node, None)
            if grads is None or node not in useful:
                continue
            if node.hooks or node.kept or blocked or node in watched:
                self._arrive(node, grads)
            needed = []
            for edge in node.edges:
                needed.append(edge is not None and edge[0] in useful and edge not in blocked)
            if True in needed:
                go_through(node, grads, needed)

    def _reachable(self) -> list[TapeNode]:
        """The nodes behind the outputs, oldest first. Those older than all targets are no use."""
        oldest = min((node.age for node, _ in self._targets or ()), default=0)
        seen = set(self._pending)
        stack = list(seen)
        while stack:
            for edge in stack.pop().edges:
                if edge is not None and edge[0] not in seen and edge[0].age >= oldest:
                    seen.add(edge[0])
                    stack.append(edge[0])
        return sorted(seen, key=operator.attrgetter("age"))

    def _useful(self, nodes: list[TapeNode]) -> set[TapeNode]:
        if self._targets is None:
            return set(nodes)
        useful = {node for node, _ in self._targets}
        for node in nodes:
            for edge in node.edges:
                if edge is not None and edge[0] in useful:
                    useful.add(node)
        return useful

    def _arrive(self, node: TapeNode, grads: list[Tensor | None]) -> None:
        """The gradients of the node's results are complete: call hooks, and keep what is wanted."""
        if node.hooks or self._blocked:
            self._intercept(node, grads)
        if self._targets is not None:
            for index in range(node.result_count):
                if (node, index) in self._targets:
                    self.found[node, index] = node.gradient_at(index, grads)
        elif node.kept is not None:
            for index in node.kept:
                if (grad := node.gradient_at(index, grads)) is None:
                    continue
                with _accumulating:
                    if (kept := node.kept[index]) is None:
                        node.kept[index] = _independent(grad)
                    elif is_cleared(kept):
                        write(kept, _independent(grad), donates=True)
                    else:
                        write(kept, kept + grad, donates=True)

    def _intercept(self, node: TapeNode, grads: list[Tensor | None]) -> None:
        """Let hooks and barriers change the gradients of the node's results."""
        hooks = node.hooks or {}
        blocked = {index for owner, index in self._blocked if owner is node}
        for index in node.latest_first({*hooks, *blocked}):
            own, whole = grads[index], presence.settled(node.gradient_at(index, grads))
            if whole is None:
                continue
            new = zeros(whole) if index in blocked else whole
            for hook in [] if index in blocked else list(hooks[index].values()):
                new = _independent(new)
                new = transferred(hook(new) or new, new.device)
            # What other results send to this one cannot be changed, but can be made up for.
            grads[index] = (
                new if whole is own else new - whole if own is None else new - whole + own
            )

    def _go_through_timed(self, node: TapeNode, grads: Gradients, needed: list[bool]) -> None:
        with Timer("gradient", gradient_origin(node.origin or node.name).replace(" ", "_")):
            self._go_through(node, grads, needed)

    def _go_through(self, node: TapeNode, grads: Gradients, needed: list[bool]) -> None:
        if node.spent and self._targets is None:
            raise spent_error(node)
        modes = {}
        if node.origin and state.trace is not None:
            modes["origin"] = gradient_origin(node.origin)
        if state.has_devices:
            modes["device"] = device_among(grad.value for grad in grads if grad)
        if modes:
            with state.using(**modes):
                results = node.backward(grads, needed)
        else:
            results = node.backward(grads, needed)
        if not self._retain:
            node.release(grads, for_good=self._targets is None)
        for position, edge in enumerate(node.edges):
            if needed[position] and edge is not None and (grad := results[position]) is not None:
                self._send(edge, grad)

    def _send(self, edge: Edge, grad: Tensor) -> None:
        node, index = edge
        if (grads := self._pending.get(node)) is None:
            grads = self._pending[node] = [None] * node.result_count
        earlier = grads[index]
        grads[index] = grad if earlier is None else earlier + grad


class _TracedWalk(_Walk):
    """A pass in a graph, where a gradient may be `Conditional`."""

    #: The flags of what the node at hand sends on.
    _flags: presence.Flags | None = None

    @staticmethod
    def _moved(x: Any, device: Any) -> Any:
        if type(x) is presence.Conditional:
            return x._replace(tensor=transferred(x.tensor, device))
        return transferred(x, device)

    def _arrive(self, node: TapeNode, grads: list[Tensor | None]) -> None:
        is_kept = node.kept and self._targets is None
        if is_kept or node.hooks or any(owner is node for owner, _ in self._blocked):
            grads[:] = map(presence.settled, grads)
        super()._arrive(node, grads)

    def _go_through(self, node: TapeNode, grads: Sequence[Any], needed: list[bool]) -> None:
        given = [grad for grad in grads if grad is not None]
        self._flags = presence.either(given) if node.is_pure else None
        if self._flags is not None and presence.have_same_flags(given):
            grads = [grad and grad.tensor for grad in grads]
        elif not node.takes_conditionals:
            grads = [presence.settled(grad) for grad in grads]
        super()._go_through(node, grads, needed)

    def _send(self, edge: Edge, grad: Any) -> None:
        node, index = edge
        grads: list[Any] = self._pending.setdefault(node, [None] * node.result_count)
        grad, earlier = presence.only_if(grad, self._flags), grads[index]
        grads[index] = grad if earlier is None else presence.added(earlier, grad)
