"""A mark for a place where an activation is to be quantised."""

from __future__ import annotations

from typing import Any

from paddle.nn.layer.layers import Layer
from paddle.tensor.tensor import Tensor

__all__ = ["Stub"]


class Stub(Layer):
    """Gives its input as it is, and holds the `observer` that a quantiser would put here."""

    def __init__(self, observer: Any = None) -> None:
        super().__init__()
        self._observer = observer

    def forward(self, input: Tensor) -> Tensor:
        return input
