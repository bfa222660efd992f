"""Masked softmaxes, and the mark of a loss."""

from __future__ import annotations

import math

from paddle import tensor as T
from paddle._core.following import beside_operands
from paddle._core.handle import require_tensors
from paddle._core.requirements import require_rank
from paddle._core.static_mode import one_op
from paddle.incubate.nn.functional._elementwise import plus, widened
from paddle.nn import functional as F
from paddle.tensor.tensor import Tensor

__all__ = ["identity_loss", "softmax_mask_fuse", "softmax_mask_fuse_upper_triangle"]


def softmax_mask_fuse(x: Tensor, mask: Tensor, name: str | None = None) -> Tensor:
    """`softmax(x + mask)` over the last axis of [batch, heads, queries, keys] scores."""
    require_rank("softmax_mask_fuse", 4, x, mask)
    return F.softmax(plus(widened(x), mask)).astype(x.dtype)


@one_op
@beside_operands
def softmax_mask_fuse_upper_triangle(x: Tensor) -> Tensor:
    """The softmax of [batch, heads, length, length] scores, where query `i` sees keys 0 to `i`."""
    require_rank("softmax_mask_fuse_upper_triangle", 4, x)
    if x.shape[2] != x.shape[3]:
        raise ValueError(
            "softmax_mask_fuse_upper_triangle: the last two sizes must match, "
            f"but x is {list(x.shape)}."
        )
    positions = T.arange(x.shape[3])
    return F.softmax(x.masked_fill(positions > positions[:, None], -math.inf))


def identity_loss(x: Tensor, reduction: str | int = "none") -> Tensor:
    """The "sum" (or 0) of `x`, its "mean" (1), or with "none" (2) a copy."""
    require_tensors("identity_loss", x)
    kind = reduction.lower() if isinstance(reduction, str) else reduction
    if kind not in ("sum", "mean", "none", 0, 1, 2):
        raise TypeError(f"identity_loss: reduction must be sum, mean or none, not {reduction!r}.")
    return x.sum() if kind in ("sum", 0) else x.mean() if kind in ("mean", 1) else x.clone()
