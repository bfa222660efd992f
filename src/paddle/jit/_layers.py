"""What a whole graph has assumed about the layers that its function can reach."""

import operator
from collections.abc import Callable, Iterable
from typing import Any

from paddle.nn.layer.layers import Layer


def unchanged(objects: Iterable[Any]) -> Callable[[], bool]:
    """A test that the layers among `objects` have their present modes, tensors and sublayers."""
    layers = [item for item in objects if issubclass(type(item), Layer)]
    before = _facts(layers)

    def test() -> bool:
        now = _facts(layers)
        return len(now) == len(before) and all(map(operator.is_, now, before))

    return test


def _facts(layers: list[Layer]) -> list[Any]:
    facts: list[Any] = []
    for layer in layers:
        facts += layer.training, *layer._sub_layers.values()
        facts += *layer._forward_pre_hooks.values(), *layer._forward_post_hooks.values()
        for tensor in (*layer._parameters.values(), *layer._buffers.values()):
            facts.append(None if tensor is None else tensor._impl)
    return facts
