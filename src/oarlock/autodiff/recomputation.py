"""Calls that keep nothing for the backward pass, which makes them again when it gets there.

The tape of the first call is the one that is walked. The second only supplies what its nodes saved.
"""

from __future__ import annotations

import contextlib
import weakref
from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeVar

from oarlock.base.errors import StaleTensorError
from oarlock.base.state import state
from oarlock.core.tape import Saved, TapeNode, attach
from oarlock.core.tensor import Storage, Tensor, current
from oarlock.core.writes import share
from oarlock.ir.graph import Node
from oarlock.primitives.conversion import recomputed_p
from oarlock.runtime.device_arrays import copy_of

Result = TypeVar("Result")

_DIFFERS = (
    "recompute: the function has run other ops in the backward pass than in the forward pass. "
    "What it depends on, such as a layer's training mode, must not change between the two."
)


def _snapshot(tensor: Tensor) -> Tensor:
    """The present elements and version of `tensor`, with no history."""
    other = share(tensor.twin())
    other.own_storage().version = tensor.own_storage().version
    return other


class _Dropped:
    """Stands for a saved tensor, which it has during the first call and after the second."""

    __slots__ = ("__weakref__", "call", "tensor", "type", "version")

    def __init__(self, call: Recomputation, tensor: Tensor) -> None:
        self.call, self.type, self.version = call, tensor.type, tensor.own_storage().version
        self.tensor: Tensor | None = _snapshot(tensor)

    def __call__(self) -> Tensor:
        if self.tensor is None:
            self.call.repeat()
        assert self.tensor is not None
        return self.tensor


class Recomputation:
    """One eager call. `again(arguments)` must run the same ops as the first call does.

    The second call finds the tensors that the first has written as the first found them, and
    leaves no mark on them. So it draws the same numbers, and updates no statistics twice.
    """

    def __init__(self, again: Callable[[list[Tensor]], Any], arguments: Sequence[Tensor]) -> None:
        self._again, self._modes = again, {"amp": state.amp, "device": state.device}
        # Within another such call, these are dropped in their turn.
        self._arguments = [(Saved(_snapshot(x)), current(x).requires_grad) for x in arguments]
        self._dropped: list[weakref.ref[_Dropped]] = []
        self._written = weakref.WeakKeyDictionary[Storage, tuple[Any, int]]()

    def first(self, function: Callable[[], Result]) -> Result:
        outer = state.before_write

        def pack(tensor: Tensor) -> Any:
            if state.trace is not None:
                return tensor.twin()
            self._dropped.append(weakref.ref(dropped := _Dropped(self, tensor)))
            return dropped

        def before_write(storage: Storage) -> None:
            if outer is not None:
                outer(storage)
            if storage not in self._written:
                old = storage.value
                old = old if storage.lent is not old else copy_of(old)
                self._written[storage], storage.shared = (old, storage.version), True

        with state.using(pack=pack, before_write=before_write):
            result = function()
        for reference in self._dropped:
            if (dropped := reference()) is not None:
                dropped.tensor = None
        return result

    def repeat(self) -> None:
        found: list[Tensor] = []

        def pack(tensor: Tensor) -> Any:
            if state.trace is not None:
                return tensor.twin()
            found.append(kept := _snapshot(tensor))
            return lambda: kept

        with state.using(trace=None, grad_enabled=False, before_write=None, **self._modes):
            arguments = [_restored(*argument) for argument in self._arguments]
            with state.using(grad_enabled=True, pack=pack), self._as_before():
                self._again(arguments)
        if len(found) != len(self._dropped):
            raise RuntimeError(_DIFFERS)
        pairs = [(x, new) for ref, new in zip(self._dropped, found, strict=True) if (x := ref())]
        for dropped, tensor in pairs:
            if tensor.type != dropped.type:
                raise RuntimeError(_DIFFERS)
            if tensor.own_storage().version != dropped.version:
                raise StaleTensorError(
                    f"recompute: the function uses a {tensor.type} tensor that has been changed in "
                    "place since the forward pass. Change a clone, or pass it as an argument."
                )
        for dropped, tensor in pairs:
            dropped.tensor = tensor

    @contextlib.contextmanager
    def _as_before(self) -> Iterator[None]:
        present = {storage: (storage.value, storage.version) for storage in self._written}
        _put(dict(self._written))
        try:
            yield
        finally:
            _put(present)


def _put(contents: dict[Storage, tuple[Any, int]]) -> None:
    for storage, (value, version) in contents.items():
        storage.value, storage.version, storage.shared = value, version, True
        storage.advance()


def _restored(saved: Saved, requires_grad: bool) -> Tensor:
    node = TapeNode()
    tensor = share(saved.restore(node))
    tensor.own_storage().version = saved.version
    if requires_grad:
        attach(tensor, node)
    return tensor


class TracedRecomputation:
    """The same in a graph, where it is enough to tell the compiler which nodes the call made."""

    def __init__(self) -> None:
        state.trace.write_down()
        self._graph, self._start = state.trace.graph, len(state.trace.graph.nodes)

    def marked(self, results: Sequence[Tensor]) -> list[Tensor]:
        """What to use in the place of the call's results."""
        state.trace.write_down()
        local = [current(x) for x in results]
        graph = state.trace.graph
        nodes = graph.nodes[self._start if graph is self._graph else 0 :]
        made: set[Node | None] = set(nodes)
        read = {x: None for node in nodes for x in node.operands if x.node and x.node not in made}
        with state.using(origin="recompute"):
            return [
                recomputed_p(x, *map(Tensor, read))
                if x.requires_grad and x.value.node in made
                else given
                for given, x in zip(results, local, strict=True)
            ]
