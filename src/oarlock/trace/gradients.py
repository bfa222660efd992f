"""Lets a whole graph read and set the gradients that leaves outside it keep.

That is what an optimizer does, so a whole training step can be one graph. The graph takes a leaf's
gradient over when it first meets it, and serves only calls at which that is in a like state.
"""

import enum
from collections.abc import Callable, Collection, Hashable, Sequence
from typing import Any

from oarlock.autodiff.cleared import is_cleared
from oarlock.autodiff.tensor_state import stored_gradient
from oarlock.base.errors import TraceError
from oarlock.base.state import state
from oarlock.core.tape import Leaf
from oarlock.core.tensor import Tensor
from oarlock.primitives.conversion import copy
from oarlock.primitives.sources import zeros
from oarlock.trace.recorder import HeldGradient, Recorder


class _State(enum.Enum):
    ABSENT = enum.auto()
    CLEARED = enum.auto()
    FILLED = enum.auto()
    #: The gradient goes through a hook or on to other tensors, so a graph cannot hold it.
    BUSY = enum.auto()


def _state_of(leaf: Tensor) -> _State:
    if leaf.node is not None and (leaf.node.hooks or not leaf.node.is_leaf):
        return _State.BUSY
    if (grad := stored_gradient(leaf)) is None:
        return _State.ABSENT
    return _State.CLEARED if is_cleared(grad) else _State.FILLED


class AssumedGradients(list[tuple[Tensor, Collection[_State]]]):
    def hold(self) -> bool:
        return all(_state_of(leaf) in states for leaf, states in self)


class OutermostRecorder(Recorder):
    def start(self) -> None:
        super().start()
        self.assumed = AssumedGradients()
        self._subjects: set[Hashable] = set()

    def assume(self, subject: Hashable, look: Callable[[], Any]) -> None:
        if subject not in self._subjects:
            self._subjects.add(subject)
            with state.using(trace=None):
                now = look()
            self.conditions.append(lambda: bool(look() == now))

    def refuse_python_effect(self, what: str) -> None:
        raise TraceError(
            f"With full_graph=True the Python of a function runs only once, so {what} would not "
            "happen in later calls. Do it outside the function."
        )

    def interrupts_for_gradients(
        self, outputs: Sequence[Tensor], targets: Sequence[Tensor] | None
    ) -> bool:
        if targets is None:
            leaves = {x.boundary: x.captured for x in self.inputs if x.boundary and x.captured}
            for boundary, leaf in leaves.items():
                boundary.watcher = leaf.node and leaf.node.watcher
            self.assume(object(), lambda: [x.node and x.node.watcher for x in leaves.values()])
        return super().interrupts_for_gradients(outputs, targets)

    def hold_gradient(self, tensor: Tensor) -> Tensor | None:
        entry = self.input_of[self.localize(tensor).own_storage()]
        if entry.gradient is not None:
            return entry.gradient.holder
        leaf = entry.captured
        with state.using(trace=None):
            if leaf is None or (found := _state_of(leaf)) is _State.BUSY:
                raise TraceError(
                    "The function cannot be one graph, because it uses the grad of a tensor from "
                    "outside that is an argument, is no leaf or has a hook. Use full_graph=False."
                )
        holder, states = Tensor(entry.value), {found}
        holder.node = entry.boundary or Leaf()
        grad = holder.node.kept[0]
        with state.using(grad_enabled=False):
            if found is _State.FILLED:
                given = self.add_input(leaf.type, False, device=leaf.device)
                self.inputs[-1].gradient_of = leaf
                grad = copy(given) if grad is None else given + grad
            elif grad is not None:
                # So the first step, which finds no gradients, needs no graph of its own.
                states = {_State.ABSENT, _State.CLEARED}
            elif found is _State.CLEARED:
                grad = copy(zeros(leaf))
        holder.node.kept[0] = grad
        entry.gradient = HeldGradient(holder, grad)
        self.assumed.append((leaf, states))
        return holder
