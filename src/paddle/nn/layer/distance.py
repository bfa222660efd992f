"""Distances and similarities as layers."""

from __future__ import annotations

from paddle._core.aliases import aliased
from paddle.nn import functional as F
from paddle.nn.layer._configured import Configured
from paddle.tensor.tensor import Tensor

__all__ = ["CosineSimilarity", "PairwiseDistance"]


class PairwiseDistance(Configured):
    """`paddle.nn.functional.pairwise_distance` as a layer."""

    @aliased(eps="epsilon")
    def __init__(
        self, p: float = 2.0, epsilon: float = 1e-06, keepdim: bool = False, name: str | None = None
    ) -> None:
        super().__init__(name)
        self.p, self.epsilon, self.keepdim = p, epsilon, keepdim

    @aliased(x1="x", x2="y")
    def forward(self, x: Tensor, y: Tensor) -> Tensor:
        return F.pairwise_distance(x, y, self.p, self.epsilon, self.keepdim)


class CosineSimilarity(Configured):
    """`paddle.nn.functional.cosine_similarity` as a layer."""

    @aliased(dim="axis")
    def __init__(self, axis: int = 1, eps: float = 1e-08) -> None:
        super().__init__()
        self._axis, self._eps = axis, eps

    def forward(self, x1: Tensor, x2: Tensor) -> Tensor:
        return F.cosine_similarity(x1, x2, self._axis, self._eps)
