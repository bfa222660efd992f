"""Distances and similarities of vectors."""

from __future__ import annotations

from paddle import tensor as T
from paddle._core.aliases import aliased
from paddle._core.static_mode import one_op
from paddle.tensor._derived import rounded_once
from paddle.tensor.norms import vector_norm
from paddle.tensor.tensor import Tensor

__all__ = ["cosine_similarity", "pairwise_distance"]


@aliased(x1="x", x2="y", eps="epsilon")
@rounded_once
def pairwise_distance(
    x: Tensor,
    y: Tensor,
    p: float = 2.0,
    epsilon: float = 1e-06,
    keepdim: bool = False,
    name: str | None = None,
) -> Tensor:
    """The `p`-norm of `x - y + epsilon` along the last axis."""
    return vector_norm(T.subtract(x, y) + epsilon, p, -1, keepdim)


@aliased(dim="axis")
@rounded_once
@one_op
def cosine_similarity(x1: Tensor, x2: Tensor, axis: int = 1, eps: float = 1e-08) -> Tensor:
    """The cosine of the angle along `axis`. The product of the lengths counts as at least `eps`."""
    x1, x2 = T.broadcast_tensors([x1, x2]) if x1.shape != x2.shape else (x1, x2)
    lengths = T.sqrt(T.clip(x1.square().sum(axis) * x2.square().sum(axis), eps * eps))
    return (x1 * x2).sum(axis) / lengths
