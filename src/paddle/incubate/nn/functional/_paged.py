"""Attention over a cache that is kept in blocks, for prompts and steps of decoding together."""

from __future__ import annotations

from typing import Any

from paddle import tensor as T
from paddle._core.accidents import explained
from paddle._core.following import beside_operands
from paddle._core.handle import require_tensors
from paddle._core.requirements import refuse_options, require_rank
from paddle._ops.attention import attention
from paddle.incubate.nn.functional._elementwise import dequantized, narrowed, plus, smoothed
from paddle.incubate.nn.functional._rotary import rotated
from paddle.nn.functional.sdpa import window_of
from paddle.nn.layer.transformer import _convert_attention_mask
from paddle.tensor.tensor import Tensor

__all__ = ["block_multihead_attention"]

_OP = "block_multihead_attention"


def _turned(x: Tensor, tables: Tensor, sample: int, span: slice, in_halves: bool) -> Tensor:
    """[tokens, heads, features] by tables whose rows begin with a value for each pair."""
    rows = tables[:, sample if tables.shape[1] > 1 else 0, span, :, : x.shape[2] // 2]
    rows = T.concat([rows, rows], -1) if in_halves else rows.repeat_interleave(2, -1)
    return rotated(x, rows[1], rows[0], in_neighbours=not in_halves)


def _extended(cache: Tensor, table: list[int], new: Tensor, end: int) -> Tensor:
    """Write tokens that end at `end` into a sample's blocks. Give [1, heads, end, features]."""
    size = cache.shape[2]
    used = table[: (end + size - 1) // size]
    if len(used) * size < end or not all(0 <= block < cache.shape[0] for block in used):
        raise ValueError(f"{_OP}: the blocks {table} do not hold {end} tokens in this cache.")
    positions, blocks = T.arange(end - new.shape[0], end), T.to_tensor(used)
    cache[blocks[positions // size], :, positions % size] = new
    return T.moveaxis(cache[blocks], 0, 1).flatten(1, 2)[None, :, :end]


@beside_operands
@explained
def block_multihead_attention(
    qkv: Tensor,
    key_cache: Tensor,
    value_cache: Tensor,
    seq_lens_encoder: Tensor,
    seq_lens_decoder: Tensor,
    seq_lens_this_time: Tensor,
    padding_offsets: Tensor,
    cum_offsets: Tensor,
    cu_seqlens_q: Tensor,
    cu_seqlens_k: Tensor,
    block_tables: Tensor,
    pre_key_cache: Tensor | None = None,
    pre_value_cache: Tensor | None = None,
    cache_k_quant_scales: Tensor | None = None,
    cache_v_quant_scales: Tensor | None = None,
    cache_k_dequant_scales: Tensor | None = None,
    cache_v_dequant_scales: Tensor | None = None,
    qkv_out_scale: Tensor | None = None,
    qkv_bias: Tensor | None = None,
    out_shift: Tensor | None = None,
    out_smooth: Tensor | None = None,
    max_enc_len_this_time: Tensor | None = None,
    max_dec_len_this_time: Tensor | None = None,
    rope_emb: Tensor | None = None,
    mask: Tensor | None = None,
    tgt_mask: Tensor | None = None,
    max_seq_len: int = -1,
    block_size: int = 64,
    use_neox_style: bool = False,
    use_dynamic_cachekv_quant: bool = False,
    quant_round_type: int = 1,
    quant_max_bound: float = 127.0,
    quant_min_bound: float = -127.0,
    out_scale: float = -1,
    compute_dtype: str = "default",
    rope_theta: float = 10000.0,
) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """The attention of the tokens in the rows of `qkv`, and then `qkv` and the two caches.

    A sample has `seq_lens_this_time` rows. They are a prompt if `seq_lens_encoder` is positive, and
    otherwise follow `seq_lens_decoder` tokens in its `block_tables` of the caches, which are
    [blocks, heads, block_size, features]. Without `mask` or `tgt_mask`, attention is causal. The
    lengths are read on the host, and the offsets and maxima, which follow from them, are not used.
    """
    refuse_options(_OP, pre_key_cache=pre_key_cache, pre_value_cache=pre_value_cache)
    refuse_options(
        _OP, cache_k_quant_scales=cache_k_quant_scales, cache_v_quant_scales=cache_v_quant_scales
    )
    require_rank(_OP, 2, qkv, block_tables)
    require_rank(_OP, 4, key_cache, value_cache)
    if 0 in key_cache.shape[2:] + value_cache.shape[2:]:
        raise ValueError(f"{_OP}: a block of a cache must not be empty.")
    lengths = seq_lens_encoder, seq_lens_decoder, seq_lens_this_time
    require_tensors(_OP, *lengths)
    prompts, pasts, counts = (one.flatten().tolist() for one in lengths)
    if sum(counts) != qkv.shape[0]:
        raise ValueError(f"{_OP}: samples of {counts} tokens do not make {qkv.shape[0]} rows.")
    wide, dtype = dequantized(_OP, qkv, qkv_out_scale, compute_dtype)
    shared, features = key_cache.shape[1], key_cache.shape[3]
    own = qkv.shape[1] // features - 2 * shared
    heads = plus(wide, qkv_bias).astype(key_cache.dtype).unflatten(1, [own + 2 * shared, features])
    tables, results = block_tables.tolist(), [wide.new_zeros([0, own * features])]
    for sample, tokens in enumerate(heads.split(counts)):
        if not counts[sample]:
            continue
        start = 0 if prompts[sample] > 0 else pasts[sample]
        end = start + counts[sample]
        query, key, value = tokens.split([own, shared, shared], 1)
        if rope_emb is not None:
            query = _turned(query, rope_emb, sample, slice(start, end), use_neox_style)
            key = _turned(key, rope_emb, sample, slice(start, end), use_neox_style)
        keys = _extended(key_cache, tables[sample], key, end)
        values = _extended(value_cache, tables[sample], value, end)
        seen: Any = window_of(None, 0, counts[sample], end)
        if (given := mask if prompts[sample] > 0 else tgt_mask) is not None:
            seen = _convert_attention_mask(given[sample, :, : counts[sample], :end], query.dtype)
        result = attention(T.moveaxis(query, 0, 1)[None], keys, values, seen, 0.0, None, 0.0, "")[0]
        results.append(T.moveaxis(result[0], 0, 1).flatten(1).astype(wide.dtype))
    rounding = out_scale, quant_round_type, quant_max_bound, quant_min_bound
    result = narrowed(smoothed(T.concat(results), out_shift, out_smooth), dtype, *rounding)
    return result, qkv, key_cache, value_cache
