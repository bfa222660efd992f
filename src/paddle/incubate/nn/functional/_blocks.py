"""The two halves of a Transformer's layer, each with its residual and norm."""

from __future__ import annotations

from typing import Any

from paddle import tensor as T
from paddle._core.handle import require_tensors
from paddle._core.requirements import require_rank
from paddle._core.static_mode import one_op
from paddle._ops.attention import attention
from paddle.incubate.nn.functional._elementwise import activated, plus
from paddle.incubate.nn.functional._linear import fused_linear
from paddle.incubate.nn.functional._norms import normalized
from paddle.nn import functional as F
from paddle.nn.layer.transformer import _convert_attention_mask
from paddle.tensor.tensor import Tensor

__all__ = ["fused_feedforward", "fused_multi_head_attention"]


def require_one_rank(op: str, ring_id: int, nranks: int = 1) -> None:
    if ring_id != -1 or nranks != 1:
        raise NotImplementedError(
            f"{op}: ring_id and nranks are not supported. For tensor parallelism, use the layers "
            "of paddle.distributed.fleet.meta_parallel."
        )


def into_heads(x: Tensor, weight: Tensor, bias: Any, features: Any, transposed: bool) -> Tensor:
    """`x` projected to [batch, heads, length, features], with the heads of q, k and v in a row.

    The weight's axis of inputs is its last if it is `transposed`, and otherwise its first.
    """
    if features < 1:
        raise ValueError(f"A head needs features, but the weight is {list(weight.shape)}.")
    matrix = weight.flatten(0, -2) if transposed else weight.flatten(1)
    projected = fused_linear(x, matrix, None if bias is None else bias.flatten(), transposed)
    heads = projected.shape[2] // features
    return projected.reshape([*x.shape[:2], heads, features]).transpose([0, 2, 1, 3])


def attended(query: Tensor, key: Tensor, value: Tensor, mask: Any, *dropout: Any) -> Tensor:
    """Attention, as [batch, length, heads * features]. `dropout` is rate, training and mode."""
    rate, training, mode = dropout
    result = attention(query, key, value, mask, rate if training else 0.0, None, 0.0, "")[0]
    # Whether in training or not, this mode differs from the other by that factor.
    result = result * (1 - rate) if mode == "downscale_in_infer" else result
    return result.transpose([0, 2, 1, 3]).flatten(2)


@one_op
def fused_multi_head_attention(
    x: Tensor,
    qkv_weight: Tensor,
    linear_weight: Tensor,
    pre_layer_norm: bool = False,
    pre_ln_scale: Tensor | None = None,
    pre_ln_bias: Tensor | None = None,
    ln_scale: Tensor | None = None,
    ln_bias: Tensor | None = None,
    pre_ln_epsilon: float = 1e-05,
    qkv_bias: Tensor | None = None,
    linear_bias: Tensor | None = None,
    cache_kv: Tensor | None = None,
    attn_mask: Tensor | None = None,
    dropout_rate: float = 0.5,
    attn_dropout_rate: float = 0.5,
    ln_epsilon: float = 1e-05,
    training: bool = True,
    mode: str = "upscale_in_train",
    ring_id: int = -1,
    add_residual: bool = True,
    num_heads: int = -1,
    transpose_qkv_wb: bool = False,
    name: str | None = None,
) -> Any:
    """`x + dropout(linear(self_attention(x)))`, with a layer norm first or last.

    `qkv_weight` is [3, heads, features, width], or [width, 3 * width] with `transpose_qkv_wb`.
    Given the earlier keys and values as [2, batch, heads, length, features], it also gives them
    with this call's added.
    """
    op = "fused_multi_head_attention"
    require_one_rank(op, ring_id)
    require_rank(op, 3, x)
    require_rank(op, 2 if transpose_qkv_wb else 4, qkv_weight)
    if transpose_qkv_wb and (num_heads <= 0 or qkv_weight.shape[1] % (3 * num_heads)):
        raise ValueError(
            f"{op}: {num_heads} heads do not fit a weight of {list(qkv_weight.shape)}."
        )
    features = qkv_weight.shape[1] // (3 * num_heads) if transpose_qkv_wb else qkv_weight.shape[2]
    hidden = normalized(x, pre_ln_scale, pre_ln_bias, pre_ln_epsilon) if pre_layer_norm else x
    heads = into_heads(hidden, qkv_weight, qkv_bias, features, not transpose_qkv_wb)
    query, key, value = heads.chunk(3, 1)
    if cache_kv is not None:
        key, value = T.concat([cache_kv[0], key], 2), T.concat([cache_kv[1], value], 2)
    mask = _convert_attention_mask(attn_mask, query.dtype)
    hidden = attended(query, key, value, mask, attn_dropout_rate, training, mode)
    hidden = F.linear(hidden, linear_weight, linear_bias)
    hidden = F.dropout(hidden, dropout_rate, training=training, mode=mode)
    hidden = plus(x, hidden) if add_residual else hidden
    result = hidden if pre_layer_norm else normalized(hidden, ln_scale, ln_bias, ln_epsilon)
    return result if cache_kv is None else (result, T.stack([key, value]))


def fused_feedforward(
    x: Tensor,
    linear1_weight: Tensor,
    linear2_weight: Tensor,
    linear1_bias: Tensor | None = None,
    linear2_bias: Tensor | None = None,
    ln1_scale: Tensor | None = None,
    ln1_bias: Tensor | None = None,
    ln2_scale: Tensor | None = None,
    ln2_bias: Tensor | None = None,
    dropout1_rate: float = 0.5,
    dropout2_rate: float = 0.5,
    activation: str = "relu",
    ln1_epsilon: float = 1e-05,
    ln2_epsilon: float = 1e-05,
    pre_layer_norm: bool = False,
    training: bool = True,
    mode: str = "upscale_in_train",
    ring_id: int = -1,
    add_residual: bool = True,
    name: str | None = None,
) -> Tensor:
    """`x + dropout2(linear2(dropout1(activation(linear1(x)))))`, with norm 1 first or 2 last."""
    op = "fused_feedforward"
    require_one_rank(op, ring_id)
    require_tensors(op, x)
    hidden = normalized(x, ln1_scale, ln1_bias, ln1_epsilon) if pre_layer_norm else x
    hidden = activated(op, F.linear(hidden, linear1_weight, linear1_bias), activation)
    hidden = F.dropout(hidden, dropout1_rate, training=training, mode=mode)
    hidden = F.linear(hidden, linear2_weight, linear2_bias)
    hidden = F.dropout(hidden, dropout2_rate, training=training, mode=mode)
    hidden = plus(x, hidden) if add_residual else hidden
    return hidden if pre_layer_norm else normalized(hidden, ln2_scale, ln2_bias, ln2_epsilon)
