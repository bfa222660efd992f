"""Attention under a mask that need not be stored."""

from __future__ import annotations

from paddle import tensor as T
from paddle._core.requirements import require_rank
from paddle.incubate.nn.attn_bias import (
    AttentionBias,
    BlockDiagonalCausalMask as BlockDiagonalCausalMask,
    BlockDiagonalMask as BlockDiagonalMask,
    LowerTriangularMask as LowerTriangularMask,
)
from paddle.nn.functional.sdpa import scaled_dot_product_attention
from paddle.tensor.tensor import Tensor


def memory_efficient_attention(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attn_bias: Tensor | AttentionBias | None = None,
    p: float = 0.0,
    scale: float | None = None,
    training: bool = True,
) -> Tensor:
    """Attention of [batch, length, heads, features] tensors, with dropout at the rate `p`."""
    require_rank("memory_efficient_attention", 4, query, key, value)
    scale = None if scale is None or scale < 0 else scale
    if not isinstance(attn_bias, AttentionBias):
        return scaled_dot_product_attention(
            query, key, value, attn_bias, p, False, training, None, scale
        )
    queries, keys = attn_bias._blocks(query.shape[1], key.shape[1])
    runs = zip(query.split(queries, 1), key.split(keys, 1), value.split(keys, 1), strict=True)
    options = None, p, attn_bias._is_causal, training, None, scale
    return T.concat([scaled_dot_product_attention(q, k, v, *options) for q, k, v in runs], 1)
