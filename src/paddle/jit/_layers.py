"""What a whole graph has assumed about the layers that its function can reach, and done to them.

A graph holds on to the tensors that it finds in buffers. Once a buffer is seen to be given another
tensor, it is instead read on each call and passed as an argument.
"""

from __future__ import annotations

import contextlib
import enum
import operator
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from oarlock.base.state import state
from paddle._core.handle import Handle
from paddle.nn.layer.layers import Layer


class _Absent(enum.Enum):
    ABSENT = enum.auto()


class Slot:
    """A buffer of a layer, by name. Any tensor that is made an attribute is a buffer."""

    __slots__ = ("layer", "name")

    def __init__(self, layer: Layer, name: str) -> None:
        self.layer, self.name = layer, name

    def __hash__(self) -> int:
        return hash((id(self.layer), self.name))

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Slot) and other.layer is self.layer and other.name == self.name

    def get(self) -> Any:
        """A tensor, None, or a mark for a name that is no buffer."""
        return self.layer._buffers.get(self.name, _Absent.ABSENT)

    def set(self, content: Any) -> None:
        if content is _Absent.ABSENT:
            self.layer._buffers.pop(self.name, None)
        else:
            vars(self.layer).pop(self.name, None)
            self.layer._buffers[self.name] = content


class ReachedLayers:
    """The layers among some objects, as they are before a trace that is `passed` some buffers."""

    def __init__(self, objects: Iterable[Any], passed: Iterable[Slot]) -> None:
        self._layers = [item for item in objects if issubclass(type(item), Layer)]
        self._passed: dict[int, set[str]] = {id(layer): set() for layer in self._layers}
        self._slots = [slot for slot in passed if id(slot.layer) in self._passed]
        for slot in self._slots:
            self._passed[id(slot.layer)].add(slot.name)
        self._before, self._contents = self._facts(), self._buffers()
        #: What the trace has left in the buffers that it changed.
        self.assignments: dict[Slot, Any] = {}

    def __bool__(self) -> bool:
        return bool(self._layers)

    def _buffers(self) -> dict[Slot, Any]:
        return {Slot(x, name): item for x in self._layers for name, item in x._buffers.items()}

    def _facts(self) -> list[Any]:
        facts: list[Any] = []
        for layer, passed in zip(self._layers, self._passed.values(), strict=True):
            facts += layer.training, *layer._sub_layers.values()
            facts += *layer._forward_pre_hooks.values(), *layer._forward_post_hooks.values()
            for tensor in layer._parameters.values():
                facts.append(None if tensor is None else tensor._impl)
            for name, tensor in layer._buffers.items():
                if name not in passed:
                    facts.append(tensor if tensor is None or tensor.is_sparse() else tensor._impl)
        return facts

    def are_unchanged(self) -> bool:
        """Whether the layers have the same modes, tensors, sublayers and hooks."""
        now = self._facts()
        return len(now) == len(self._before) and all(map(operator.is_, now, self._before))

    @contextlib.contextmanager
    def holding(self, passed: Mapping[Slot, Any]) -> Iterator[None]:
        """Put stand-ins in buffers for a trace, and afterwards undo and note all assignments."""
        plain = {id(layer): dict(vars(layer)) for layer in self._layers}
        for slot, content in passed.items():
            if isinstance(content, Handle) and slot in self._contents:
                slot.set(content)
        given = self._buffers()
        try:
            yield
        finally:
            self.assignments = _changes(given, self._buffers())
            for slot, content in _changes(self._buffers(), self._contents).items():
                slot.set(content)
                if content is _Absent.ABSENT and slot.name in plain[id(slot.layer)]:
                    vars(slot.layer)[slot.name] = plain[id(slot.layer)][slot.name]

    def changing(self, earlier: ReachedLayers | None) -> tuple[Slot, ...]:
        """After the trace, the buffers to pass from now on. `earlier` is of the trace before."""
        found = [*self._slots, *self.assignments]
        if earlier is not None:
            changed = _changes(earlier._contents, self._contents)
            found += [
                slot for slot in changed if slot in earlier._contents and slot in self._contents
            ]
        # Python cannot read an argument's elements, and a sparse tensor cannot be an argument.
        read = state.trace.read_from_outside
        held: list[Any] = [(slot, x) for slot, x in self._contents.items() if isinstance(x, Handle)]
        kept = [slot for slot, x in held if x.is_sparse() or x._impl in read]
        return tuple(slot for slot in dict.fromkeys(found) if slot not in kept)


def _changes(old: Mapping[Slot, Any], new: Mapping[Slot, Any]) -> dict[Slot, Any]:
    contents = {slot: new.get(slot, _Absent.ABSENT) for slot in (*old, *new)}
    return {slot: x for slot, x in contents.items() if x is not old.get(slot, _Absent.ABSENT)}
