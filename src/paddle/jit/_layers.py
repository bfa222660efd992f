"""What a whole graph has assumed about the layers that its function can reach, and done to them."""

import operator
from collections.abc import Iterable
from typing import Any

from oarlock.base.state import state
from oarlock.core.writes import write
from oarlock.ir.graph import Value
from paddle.nn.layer.layers import Layer

#: A layer, and the name of one of its buffers. Any tensor that is made an attribute is a buffer.
Slot = tuple[Layer, str]


class ReachedLayers:
    """The layers among some objects, as they are before a trace."""

    def __init__(self, objects: Iterable[Any]) -> None:
        self._layers = [item for item in objects if issubclass(type(item), Layer)]
        self._before = _facts(self._layers)
        self._buffers = [dict(layer._buffers) for layer in self._layers]
        #: For the buffers that the graph replaces unread, by their place among the facts: the type.
        self._replaced: dict[int, Any] = {}

    def are_unchanged(self) -> bool:
        """Whether the layers have the same modes, tensors, sublayers and hooks."""
        now = _facts(self._layers)
        if len(now) != len(self._before):
            return False
        for place, kind in self._replaced.items():
            if getattr(now[place], "type", None) == kind:
                now[place] = self._before[place]
        return all(map(operator.is_, now, self._before))

    def assignments(self) -> list[tuple[Slot, Any]]:
        """After the trace, the traced tensors that each call must leave in buffers.

        A buffer that the graph reads is written instead, as the graph holds on to that tensor.
        """
        found = []
        inputs = {id(entry.captured) for entry in state.trace.inputs}
        for layer, buffers in zip(self._layers, self._buffers, strict=True):
            for name, new in list(layer._buffers.items()):
                old = buffers.get(name)
                if new is None or new is old or type(new._impl.value) is not Value:
                    continue
                layer._buffers[name] = old
                if old is not None and id(old._impl) in inputs and old._impl.type == new._impl.type:
                    write(old._impl, new._impl, invalidates=False)
                    continue
                found.append(((layer, name), new))
                if old is not None and id(old._impl) not in inputs:
                    places = (n for n, fact in enumerate(self._before) if fact is old._impl)
                    self._replaced |= dict.fromkeys(places, old._impl.type)
        return found


def _facts(layers: list[Layer]) -> list[Any]:
    facts: list[Any] = []
    for layer in layers:
        facts += layer.training, *layer._sub_layers.values()
        facts += *layer._forward_pre_hooks.values(), *layer._forward_post_hooks.values()
        for tensor in (*layer._parameters.values(), *layer._buffers.values()):
            facts.append(None if tensor is None else tensor._impl)
    return facts
