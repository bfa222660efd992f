"""PyTorch's `special`."""

from paddle.tensor.math import logsumexp
from paddle.tensor.ops import expm1, softmax

__all__ = ["expm1", "logsumexp", "softmax"]
