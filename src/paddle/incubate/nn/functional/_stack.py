"""A whole stack of Transformer layers, for a prompt or for one step of decoding."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, TypeAlias

from paddle import tensor as T
from paddle._core.accidents import explained
from paddle._core.following import beside_operands
from paddle._core.requirements import refuse_options, require_rank
from paddle.incubate.nn.functional._attention import one_more, per_sample, turned, within
from paddle.incubate.nn.functional._blocks import attended, into_heads, require_one_rank
from paddle.incubate.nn.functional._elementwise import activated, plus
from paddle.incubate.nn.functional._norms import fused_rms_norm, normalized
from paddle.nn import functional as F
from paddle.nn.layer.transformer import _convert_attention_mask
from paddle.tensor.tensor import Tensor

__all__ = ["fused_multi_transformer"]

Optionals: TypeAlias = Sequence[Tensor | None] | None

_OP = "fused_multi_transformer"


def _item(tensors: Optionals, layer: int, count: int) -> Any:
    if tensors and len(tensors) != count:
        raise ValueError(f"{_OP}: {count} layers need as many weights, but got {len(tensors)}.")
    return tensors[layer] if tensors else None


def _for_prompt(
    query: Tensor, key: Tensor, value: Tensor, cache: Any, prefix: Any, lengths: Any, mask: Any
) -> tuple[Tensor, Tensor, Tensor | None]:
    """The keys and values after any prefix, which are written into any cache, and their mask."""
    if prefix is not None:
        key, value = T.concat([prefix[0], key], 2), T.concat([prefix[1], value], 2)
    if cache is not None:
        if cache.shape[3] < key.shape[2]:
            raise ValueError(
                f"{_OP}: the cache has room for {cache.shape[3]} tokens, not {key.shape[2]}."
            )
        cache[:, : key.shape[0], :, : key.shape[2]] = T.stack([key, value]).astype(cache.dtype)
    if lengths is None:
        return key, value, _convert_attention_mask(mask, query.dtype)
    is_seen = T.arange(key.shape[2]) < per_sample(lengths) + (key.shape[2] - query.shape[2])
    return key, value, within(is_seen, mask, query, key)


@beside_operands
@explained
def fused_multi_transformer(
    x: Tensor,
    ln_scales: Optionals,
    ln_biases: Optionals,
    qkv_weights: Sequence[Tensor],
    qkv_biases: Optionals,
    linear_weights: Sequence[Tensor],
    linear_biases: Optionals,
    ffn_ln_scales: Optionals,
    ffn_ln_biases: Optionals,
    ffn1_weights: Sequence[Tensor],
    ffn1_biases: Optionals,
    ffn2_weights: Sequence[Tensor],
    ffn2_biases: Optionals,
    pre_layer_norm: bool = True,
    epsilon: float = 1e-05,
    residual_alpha: float = 1.0,
    cache_kvs: Sequence[Tensor] | None = None,
    beam_offset: Tensor | None = None,
    pre_caches: Sequence[Tensor] | None = None,
    seq_lens: Tensor | None = None,
    rotary_embs: Tensor | None = None,
    time_step: Tensor | None = None,
    attn_mask: Tensor | None = None,
    dropout_rate: float = 0.0,
    rotary_emb_dims: int = 0,
    activation: str = "gelu",
    training: bool = False,
    mode: str = "upscale_in_train",
    trans_qkvw: bool = True,
    ring_id: int = -1,
    norm_type: str = "layernorm",
    use_neox_rotary_style: bool = False,
    gqa_group_size: int = -1,
    name: str | None = None,
) -> Any:
    """Layers of attention and feed-forward maps, with a list of each weight. Caches come back too.

    Without `time_step`, `x` is a prompt of `seq_lens` tokens, whose keys and values are written at
    the start of the [2, batch, heads, room, features] `cache_kvs`. With it, `x` is one token, which
    is written there, or at `seq_lens`. `gqa_group_size` is the number of heads of keys and values.
    """
    require_one_rank(_OP, ring_id)
    refuse_options(_OP, beam_offset=beam_offset)
    require_rank(_OP, 3, x)
    if norm_type not in ("layernorm", "rmsnorm"):
        raise ValueError(f"{_OP}: norm_type must be 'layernorm' or 'rmsnorm', not {norm_type!r}.")
    if time_step is not None and (not cache_kvs or x.shape[1] != 1):
        raise ValueError(f"{_OP}: a time_step needs cache_kvs, and an x of one token.")

    def norm(hidden: Tensor, scale: Any, bias: Any) -> Tensor:
        if norm_type == "layernorm":
            return normalized(hidden, scale, bias, epsilon)
        return fused_rms_norm(hidden, scale, bias, epsilon, 2)[0]

    def dropped(hidden: Tensor) -> Tensor:
        return F.dropout(hidden, dropout_rate, training=training, mode=mode)

    def self_attention(
        hidden: Tensor, weight: Tensor, bias: Any, cache: Any, prefix: Any
    ) -> Tensor:
        heads = into_heads(hidden, weight, bias, weight.shape[-2 if trans_qkvw else -1], trans_qkvw)
        shared = gqa_group_size if gqa_group_size > 0 else heads.shape[1] // 3
        query, key, value = heads.split([heads.shape[1] - 2 * shared, shared, shared], 1)
        query, key = (
            turned(_OP, one, rotary_embs, rotary_emb_dims, use_neox_rotary_style)
            for one in (query, key)
        )
        if time_step is None:
            past = _for_prompt(query, key, value, cache, prefix, seq_lens, attn_mask)
        else:
            steps = time_step if seq_lens is None else seq_lens
            past = one_more(cache, query, key, value, steps, attn_mask)
        return attended(query, *past, dropout_rate, training, mode)

    def feed_forward(hidden: Tensor, weight: Tensor, bias: Any) -> Tensor:
        return dropped(activated(_OP, F.linear(hidden, weight, bias), activation))

    halves: list[tuple[Any, Any, Any, Any]] = [
        (
            (ln_scales, ln_biases),
            (qkv_weights, qkv_biases, cache_kvs, pre_caches),
            (linear_weights, linear_biases),
            self_attention,
        ),
        (
            (ffn_ln_scales, ffn_ln_biases),
            (ffn1_weights, ffn1_biases),
            (ffn2_weights, ffn2_biases),
            feed_forward,
        ),
    ]
    count = len(qkv_weights)
    for layer in range(count):
        for *lists, body in halves:
            norms, inner, outer = ([_item(one, layer, count) for one in some] for some in lists)
            hidden = body(norm(x, *norms) if pre_layer_norm else x, *inner)
            x = plus(x * residual_alpha, dropped(F.linear(hidden, *outer)))
            x = x if pre_layer_norm else norm(x, *norms)
    return x if cache_kvs is None else (x, cache_kvs)
