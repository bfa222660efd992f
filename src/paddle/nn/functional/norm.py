"""Normalisation."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from paddle._ops import neural

if TYPE_CHECKING:
    from paddle.tensor.tensor import Tensor

__all__ = ["layer_norm"]


def layer_norm(
    x: Tensor,
    normalized_shape: int | Sequence[int],
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    epsilon: float = 1e-05,
    name: str | None = None,
) -> Tensor:
    """`x` with mean 0 and variance 1 over its last axes, times `weight`, plus `bias`."""
    return neural.layer_norm(x, weight, bias, normalized_shape, epsilon)[0]
