"""Ties a replay of a graph to the results that the graph gave when it first ran.

A gradient that is taken with `create_graph` is made of the replay's tensors. A later pass through
it must reach the results that the user holds, as it would in eager code, and not go around them.
"""

from collections.abc import Callable, Mapping, Sequence

from oarlock.core.tape import Edge, Gradients, Saved, TapeNode, attach
from oarlock.core.tensor import Tensor
from oarlock.ir.graph import Value


class _Junction(TapeNode):
    """Hands a gradient to the first run's result if it can, and otherwise on into the replay.

    The pass that the replay is made for has no use for anything as old as the first run.
    """

    __slots__ = ("_index", "_is_open")

    name = "compiled function"

    def __init__(self, original: Edge, replayed: Edge, is_open: Callable[[int], bool]) -> None:
        super().__init__([original, replayed])
        self._index, self._is_open = original[1], is_open

    def backward(self, grads: Gradients, needed: Sequence[bool]) -> Gradients:
        goes_back = needed[0] and self._is_open(self._index)
        return [grads[0], None] if goes_back else [None, grads[0]]


class Junctions:
    """For `interpret`, to be closed once the replay's own pass has ended."""

    def __init__(self, originals: Mapping[Value, Edge], is_open: Callable[[int], bool]) -> None:
        """`is_open` says whether a pass can still go through a result of the first run."""
        self._originals, self._is_open = originals, is_open
        self._lent: list[tuple[Saved, int]] = []

    def __call__(self, value: Value, tensor: Tensor) -> Tensor:
        if value not in self._originals or not tensor.requires_grad:
            return tensor
        junction = _Junction(self._originals[value], (tensor.node, tensor.index), self._is_open)
        # The op may have saved its own result, as `exp` does.
        for saved in (tensor.node.saved or {}).values():
            if saved.requires_grad and saved.node is None and saved.index == tensor.index:
                self._lent.append((saved, saved.index))
                saved.node, saved.index = junction, 0
        tied = tensor.twin()
        attach(tied, junction)
        return tied

    def close(self) -> None:
        """Break the cycles between the ops and their junctions."""
        for saved, index in self._lent:
            saved.node, saved.index = None, index
