"""Attention over sequences of different lengths, and over a cache that is written in place."""

from __future__ import annotations

import math

from paddle import tensor as T
from paddle._core.accidents import explained
from paddle._core.following import beside_operands
from paddle._core.handle import require_tensors
from paddle._core.requirements import refuse_options, require_rank
from paddle._core.static_mode import one_op
from paddle._ops.attention import attention
from paddle.incubate.nn.functional._elementwise import dequantized, narrowed, plus, smoothed
from paddle.incubate.nn.functional._rotary import rotated
from paddle.nn import functional as F
from paddle.nn.layer.transformer import _convert_attention_mask
from paddle.tensor.tensor import Tensor

__all__ = [
    "blha_get_max_len",
    "fused_dot_product_attention",
    "masked_multihead_attention",
    "variable_length_memory_efficient_attention",
]


def per_sample(lengths: Tensor) -> Tensor:
    return lengths.astype("int64").reshape([-1, 1, 1, 1])


def within(is_seen: Tensor, mask: Tensor | None, query: Tensor, key: Tensor) -> Tensor:
    """One mask of both. The second may have been made for longer sequences."""
    added = _convert_attention_mask(mask, query.dtype)
    if added is None:
        return is_seen
    added = added[..., : query.shape[2], : key.shape[2]]
    return T.where(is_seen, added, added.new_full([], -math.inf))


def turned(op: str, x: Tensor, tables: Tensor | None, parts: int, in_halves: bool) -> Tensor:
    """[batch, heads, length, features] by [2, batch, 1, length, features] cosines and sines.

    Each of `parts` equal runs of features is turned on its own.
    """
    if not parts:
        return x
    if tables is None or tables.ndim != 5 or tables.shape[3:] != x.shape[2:]:
        found = None if tables is None else list(tables.shape)
        raise ValueError(
            f"{op}: the rotary tables must be [2, batch, 1, {x.shape[2]}, {x.shape[3]}], "
            f"but are {found}."
        )
    runs, cos, sin = (one.unflatten(-1, [parts, -1]) for one in (x, tables[0], tables[1]))
    return rotated(runs, sin, cos, in_neighbours=not in_halves).flatten(-2)


def one_more(
    cache: Tensor, query: Tensor, key: Tensor, value: Tensor, steps: Tensor, mask: Tensor | None
) -> tuple[Tensor, Tensor, Tensor]:
    """Write a key and a value at each sample's step. Give the keys and values, and their mask."""
    samples = T.arange(query.shape[0])
    steps = steps.astype("int64").flatten().expand_as(samples)
    # Indexed so, the axis of samples comes first.
    cache[:, samples, :, steps] = T.stack([key[:, :, 0], value[:, :, 0]], 1).astype(cache.dtype)
    used = cache[:, : query.shape[0], :, : None if mask is None else mask.shape[-1]]
    keys, values = used.astype(query.dtype).unbind()
    return keys, values, within(T.arange(keys.shape[2]) <= per_sample(steps), mask, query, keys)


@beside_operands
@explained
def masked_multihead_attention(
    x: Tensor,
    cache_kv: Tensor | None = None,
    bias: Tensor | None = None,
    src_mask: Tensor | None = None,
    cum_offsets: Tensor | None = None,
    sequence_lengths: Tensor | None = None,
    rotary_tensor: Tensor | None = None,
    beam_cache_offset: Tensor | None = None,
    qkv_out_scale: Tensor | None = None,
    out_shift: Tensor | None = None,
    out_smooth: Tensor | None = None,
    seq_len: int = 1,
    rotary_emb_dims: int = 0,
    use_neox_rotary_style: bool = False,
    compute_dtype: str = "default",
    out_scale: float = -1,
    quant_round_type: int = 1,
    quant_max_bound: float = 127.0,
    quant_min_bound: float = -127.0,
) -> tuple[Tensor, Tensor]:
    """A step of decoding: the attention of one token of each sample, and `cache_kv`.

    `x` has the token's queries, keys and values in a row. The latter two are written into the
    [2, batch, heads, room, features] cache at `sequence_lengths`, or else at the last position of
    `src_mask`. Here "neox" turns the first half of the features with the second.
    """
    op = "masked_multihead_attention"
    refuse_options(op, cum_offsets=cum_offsets, beam_cache_offset=beam_cache_offset)
    if cache_kv is None:
        raise ValueError(f"{op}: cache_kv must be given.")
    require_rank(op, 5, cache_kv)
    require_rank(op, 2, x)
    if sequence_lengths is None:
        if src_mask is None:
            raise ValueError(f"{op}: sequence_lengths or src_mask must say which step this is.")
        sequence_lengths = T.full([1], src_mask.shape[-1] - 1, "int64")
    wide, dtype = dequantized(op, x, qkv_out_scale, compute_dtype)
    heads = plus(wide, None if bias is None else bias.flatten()).astype(cache_kv.dtype)
    heads, shared = heads.unflatten(1, [-1, 1, cache_kv.shape[4]]), cache_kv.shape[2]
    query, key, value = heads.split([heads.shape[1] - 2 * shared, shared, shared], 1)
    query, key = (
        turned(op, one, rotary_tensor, rotary_emb_dims, use_neox_rotary_style)
        for one in (query, key)
    )
    past = one_more(cache_kv, query, key, value, sequence_lengths, src_mask)
    result = attention(query, *past, 0.0, None, 0.0, "")[0].flatten(1).astype(wide.dtype)
    rounding = out_scale, quant_round_type, quant_max_bound, quant_min_bound
    return narrowed(smoothed(result, out_shift, out_smooth), dtype, *rounding), cache_kv


@one_op
@beside_operands
def variable_length_memory_efficient_attention(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    seq_lens: Tensor,
    kv_seq_lens: Tensor,
    mask: Tensor | None = None,
    scale: float | None = None,
    causal: bool = False,
    pre_cache_length: int = 0,
) -> Tensor:
    """Attention of padded [batch, heads, length, features] tensors. Padded queries give zeros.

    A sample has `seq_lens` queries, and `pre_cache_length + kv_seq_lens` keys. If `causal`, query
    `i` sees the keys up to `pre_cache_length + i`.
    """
    op = "variable_length_memory_efficient_attention"
    require_rank(op, 4, query, key, value)
    require_tensors(op, seq_lens, kv_seq_lens)
    rows, columns = T.arange(query.shape[2])[:, None], T.arange(key.shape[2]) - pre_cache_length
    is_real, is_seen = rows < per_sample(seq_lens), columns < per_sample(kv_seq_lens)
    # Padding may hold anything, and a weight of zero would not hide a NaN.
    query = query.masked_fill(~is_real, 0)
    key, value = (x.masked_fill(~is_seen.mT, 0) for x in (key, value))
    is_seen = is_seen & (columns <= rows) if causal else is_seen
    result = attention(query, key, value, within(is_seen, mask, query, key), 0.0, scale, 0.0, "")
    return result[0].masked_fill(~is_real, 0)


def fused_dot_product_attention(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attn_mask: Tensor | None = None,
    dropout_p: float = 0.0,
    is_causal: bool = False,
    scaling_factor: float | None = None,
    training: bool = True,
    name: str | None = None,
) -> Tensor:
    """`scaled_dot_product_attention`, with other names for its arguments."""
    return F.scaled_dot_product_attention(
        query, key, value, attn_mask, dropout_p, is_causal, training, scale=scaling_factor
    )


def blha_get_max_len(
    seq_lens_encoder: Tensor, seq_lens_decoder: Tensor, batch_size: Tensor
) -> tuple[Tensor, Tensor]:
    """The greatest of each kind of length, among as many samples as `batch_size` has rows."""
    require_tensors("blha_get_max_len", seq_lens_encoder, seq_lens_decoder, batch_size)
    encoder, decoder = (
        lengths[: batch_size.shape[0]].max().reshape([1])
        for lengths in (seq_lens_encoder, seq_lens_decoder)
    )
    return encoder, decoder
