"""Dropout with a residual, as a layer."""

from __future__ import annotations

from paddle.incubate.nn.functional._elementwise import fused_dropout_add
from paddle.nn import Layer
from paddle.tensor.tensor import Tensor


class FusedDropoutAdd(Layer):
    """`dropout(x) + y`."""

    def __init__(
        self, p: float = 0.5, mode: str = "upscale_in_train", name: str | None = None
    ) -> None:
        super().__init__()
        self.p, self.mode, self.name = p, mode, name

    def forward(self, x: Tensor, y: Tensor) -> Tensor:
        return fused_dropout_add(x, y, self.p, self.training, self.mode)

    def extra_repr(self) -> str:
        return f"p={self.p}, mode={self.mode}" + (f", name={self.name}" if self.name else "")
