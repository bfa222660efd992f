"""Ties a replay of a graph to the results that the graph gave when it first ran.

A gradient that is taken with `create_graph` is made of the replay's tensors. A later pass through
it must reach the results that the user holds, as it would in eager code, and not go around them.
"""

from collections.abc import Callable, Sequence

from oarlock.core.tape import Edge, Gradients, Saved, TapeNode, attach
from oarlock.core.tensor import Tensor


class _Junction(TapeNode):
    """Stands after a result of the replay. Once tied, it leads to the first run's instead."""

    __slots__ = ("_index", "_is_open", "is_tied")

    name = "compiled function"

    def __init__(self, original: Edge, replayed: Edge, is_open: Callable[[int], bool]) -> None:
        super().__init__([original, replayed])
        # The ops that read the result are on the tape already, and must come before this.
        self.age = replayed[0].age + 0.5
        self._index, self._is_open, self.is_tied = original[1], is_open, False

    def backward(self, grads: Gradients, needed: Sequence[bool]) -> Gradients:
        # Past a first run that has let go of what it saved, the replay is the only way on.
        is_passable = self._is_open(self._index) or not (needed[0] and needed[1])
        return [grads[0], None] if self.is_tied and is_passable else [None, grads[0]]


class Junctions:
    """Made before a replay of `first`, and closed once the replay's own pass has ended."""

    def __init__(self, first: TapeNode, is_open: Callable[[int], bool]) -> None:
        """`is_open` says whether a pass can still go through a result of `first`."""
        self._first, self._is_open, self._start = first, is_open, TapeNode().age
        self._junctions: dict[Edge, _Junction] = {}
        #: The results that ops have saved of their own, as `exp` does, with their indices.
        self._own: list[tuple[Saved, int]] = []

    def insert(self, results: Sequence[Tensor]) -> list[Tensor]:
        """Put a junction between each result of the replay and all that reads it."""
        tied = list(results)
        for index, result in enumerate(results):
            if result.requires_grad and result.node.age > self._start:
                edge = result.node, result.index
                junction = _Junction((self._first, index), edge, self._is_open)
                tied[index] = result.twin()
                attach(tied[index], self._junctions.setdefault(edge, junction))
        stack = list(seen := {node for node, _ in self._junctions})
        while stack:
            sources = {edge[0] for edge in stack[-1].edges if edge and edge[0].age > self._start}
            self._redirect(stack.pop())
            stack += sources - seen
            seen |= sources
        return tied

    def _redirect(self, node: TapeNode) -> None:
        junctions = self._junctions
        node.edges = [(junctions[x], 0) if x in junctions else x for x in node.edges]
        for saved in (node.saved or {}).values():
            if saved.requires_grad and (
                junction := junctions.get((saved.node or node, saved.index))
            ):
                if saved.node is None:
                    self._own.append((saved, saved.index))
                saved.node, saved.index = junction, 0

    def close(self) -> None:
        for junction in self._junctions.values():
            junction.is_tied = True
        # An op and its own junction would keep each other alive.
        for saved, index in self._own:
            saved.node, saved.index = None, index
