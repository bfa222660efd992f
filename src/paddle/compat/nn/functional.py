"""PyTorch's forms of some functions of neural networks."""

from __future__ import annotations

from typing import Any

from paddle._core.static_mode import one_op
from paddle._ops.arguments import ShapeLike
from paddle.nn import functional as F
from paddle.tensor.ops import softmax
from paddle.tensor.tensor import Tensor

__all__ = ["linear", "pad", "scaled_dot_product_attention", "softmax", "unfold"]


def linear(input: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """`input @ weight.T + bias`, where `weight` is [out, in]."""
    return F.linear(input, weight.T, bias)


def pad(input: Tensor, pad: Any, mode: str = "constant", value: float = 0.0) -> Tensor:
    """`paddle.nn.functional.pad`, with the first pair always for the last axis."""
    return F.pad(input, pad, mode, value, pad_from_left_axis=False)


def unfold(
    input: Tensor,
    kernel_size: ShapeLike,
    dilation: ShapeLike = 1,
    padding: ShapeLike = 0,
    stride: ShapeLike = 1,
) -> Tensor:
    """`paddle.nn.functional.unfold`."""
    return F.unfold(input, kernel_size, stride, padding, dilation)


@one_op
def scaled_dot_product_attention(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attn_mask: Tensor | None = None,
    dropout_p: float = 0.0,
    is_causal: bool = False,
    scale: float | None = None,
    enable_gqa: bool = False,
) -> Tensor:
    """`paddle.nn.functional.scaled_dot_product_attention` of [batch, heads, length, features]."""
    if is_causal and attn_mask is not None:
        raise RuntimeError("scaled_dot_product_attention: is_causal takes no attn_mask.")
    query, key, value = (x.transpose(-3, -2) for x in (query, key, value))
    return F.scaled_dot_product_attention(
        query, key, value, attn_mask, dropout_p, is_causal, scale=scale, enable_gqa=enable_gqa
    ).transpose(-3, -2)
