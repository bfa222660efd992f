"""Attention by the names and layouts of the FlashAttention library, for any float dtype.

Tensors are [batch, length, heads, features], or [total length, heads, features] for sequences that
lie end to end. In those, and in `flashmask_attention`, the last query is level with the last key.
"""

from __future__ import annotations

import contextlib
import itertools
from typing import TYPE_CHECKING, Any

from oarlock.composites.attention import Band
from paddle._core.following import beside_operands
from paddle._core.handle import require_tensors
from paddle._core.requirements import refuse_options, require_rank
from paddle._core.static_mode import one_op
from paddle.nn.attention import SDPBackend, sdpa_kernel
from paddle.nn.functional.sdpa import attend, band_mask, window_of
from paddle.tensor.creation import arange, zeros
from paddle.tensor.gathering import repeat_interleave
from paddle.tensor.manipulation import concat, flatten, transpose, unflatten

if TYPE_CHECKING:
    from paddle.tensor.tensor import Tensor

__all__ = [
    "flash_attention_v3_varlen",
    "flash_attn_qkvpacked",
    "flash_attn_varlen_qkvpacked",
    "flashmask_attention",
]

Spans = list[tuple[int, int]]

_BLOCK = 128


def _rate(op: str, dropout: float, training: bool, fixed_seed_offset: Any, rng_name: str) -> float:
    if not training or not dropout:
        return 0.0
    refuse_options(op, fixed_seed_offset=fixed_seed_offset, rng_name=rng_name or None)
    return dropout


def sdp_kernel(
    enable_math: bool = False, enable_flash: bool = True, enable_mem_efficient: bool = True
) -> contextlib.AbstractContextManager[None]:
    """The older form of `paddle.nn.attention.sdpa_kernel`."""
    backends = SDPBackend.MATH, SDPBackend.FLASH_ATTENTION, SDPBackend.EFFICIENT_ATTENTION
    enabled = enable_math, enable_flash, enable_mem_efficient
    return sdpa_kernel(list(itertools.compress(backends, enabled)))


def flash_attention(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    dropout: float = 0.0,
    causal: bool = False,
    return_softmax: bool = False,
    *,
    fixed_seed_offset: Tensor | None = None,
    rng_name: str = "",
    training: bool = True,
    name: str | None = None,
    softmax_scale: float | None = None,
) -> tuple[Tensor, Tensor | None]:
    """`scaled_dot_product_attention`, and its weights or None."""
    require_rank("flash_attention", 4, query, key, value)
    rate = _rate("flash_attention", dropout, training, fixed_seed_offset, rng_name)
    mask = Band(None, 0) if causal else None
    also = "weights" if return_softmax else ""
    return attend(query, key, value, mask, rate, softmax_scale, also=also)


def _unpacked(op: str, rank: int, qkv: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Query, key and value, with the query heads that share a key head side by side."""
    require_rank(op, rank, qkv)
    if qkv.shape[-3] < 3:
        raise ValueError(f"{op}: axis -3 must hold a query, key and value, but is {qkv.shape[-3]}.")
    return _merged(qkv[..., :-2, :, :]), qkv[..., -2, :, :], qkv[..., -1, :, :]


def _merged(x: Tensor) -> Tensor:
    """[..., a, b, features] as [..., b * a, features]."""
    *outer, first, second, last = range(x.ndim)
    return flatten(transpose(x, [*outer, second, first, last]), -3, -2)


def _in_packed_order(result: Tensor, qkv: Tensor) -> Tensor:
    return _merged(unflatten(result, result.ndim - 2, [qkv.shape[-2], qkv.shape[-3] - 2]))


@one_op
def flash_attn_qkvpacked(
    qkv: Tensor,
    dropout: float = 0.0,
    causal: bool = False,
    return_softmax: bool = False,
    *,
    fixed_seed_offset: Tensor | None = None,
    rng_name: str = "",
    training: bool = True,
    name: str | None = None,
) -> tuple[Tensor, Tensor | None]:
    """`flash_attention` of [batch, length, queries + 2, key heads, features]."""
    op = "flash_attn_qkvpacked"
    rate = _rate(op, dropout, training, fixed_seed_offset, rng_name)
    result, weights = flash_attention(*_unpacked(op, 5, qkv), rate, causal, return_softmax)
    if weights is not None:
        weights = transpose(_in_packed_order(transpose(weights, [0, 2, 1, 3]), qkv), [0, 2, 1, 3])
    return _in_packed_order(result, qkv), weights


def _spans(
    op: str, bounds: Tensor, total: Any, stride: int | None = None, used: Tensor | None = None
) -> Spans:
    """Where each sequence starts and stops. With a `stride`, each is padded to that length."""
    require_rank(op, 1, bounds)
    spans = list(itertools.pairwise(bounds.tolist()))
    if stride is not None:
        spans = [(n * stride, n * stride + stop - start) for n, (start, stop) in enumerate(spans)]
    if used is not None:
        pairs = zip(spans, used.tolist(), strict=True)
        spans = [(start, min(stop, start + count)) for (start, stop), count in pairs]
    edges = [0, *itertools.chain(*spans), int(total)]
    if edges != sorted(edges):
        raise ValueError(f"{op}: the sequences must lie in order within {total} rows: {spans}.")
    return spans


@beside_operands
def _by_sequence(
    op: str,
    tensors: tuple[Tensor, Tensor, Tensor],
    spans: tuple[Spans, Spans],
    window: tuple[int | None, int | None],
    *options: Any,
) -> Tensor:
    """Attention within each sequence, and zeros between them. `options` go to `attend`."""
    query, key, value = tensors
    if len(spans[0]) != len(spans[1]):
        raise ValueError(f"{op}: queries and keys must be in the same number of sequences.")
    row, parts, done = [query.shape[1], value.shape[2]], [], 0
    for (start, stop), (first, last) in zip(*spans, strict=True):
        mask = window_of(*window, stop - start, last - first)
        own = query[None, start:stop], key[None, first:last], value[None, first:last]
        parts += [zeros([start - done, *row], query.dtype), attend(*own, mask, *options)[0][0]]
        done = stop
    return concat([*parts, zeros([query.shape[0] - done, *row], query.dtype)])


@one_op
def flash_attn_unpadded(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    cu_seqlens_q: Tensor,
    cu_seqlens_k: Tensor,
    max_seqlen_q: int,
    max_seqlen_k: int,
    scale: float,
    dropout: float = 0.0,
    causal: bool = False,
    return_softmax: bool = False,
    fixed_seed_offset: Tensor | None = None,
    rng_name: str = "",
    training: bool = True,
    name: str | None = None,
) -> tuple[Tensor, None]:
    """Attention within sequences that lie end to end. `cu_seqlens_*` are their boundaries."""
    op = "flash_attn_unpadded"
    require_rank(op, 3, query, key, value)
    refuse_options(op, return_softmax=return_softmax)
    rate = _rate(op, dropout, training, fixed_seed_offset, rng_name)
    spans = _spans(op, cu_seqlens_q, query.shape[0]), _spans(op, cu_seqlens_k, key.shape[0])
    window = None, 0 if causal else None
    return _by_sequence(op, (query, key, value), spans, window, rate, scale), None


@one_op
def flash_attn_varlen_qkvpacked(
    qkv: Tensor,
    cu_seqlens_q: Tensor,
    cu_seqlens_k: Tensor,
    max_seqlen_q: int,
    max_seqlen_k: int,
    scale: float,
    dropout: float = 0.0,
    causal: bool = False,
    return_softmax: bool = False,
    fixed_seed_offset: Tensor | None = None,
    rng_name: str = "",
    varlen_padded: bool = True,
    training: bool = True,
    name: str | None = None,
) -> tuple[Tensor, None]:
    """`flash_attn_unpadded` of [total length, queries + 2, key heads, features].

    With `varlen_padded`, each sequence takes up `max_seqlen_*` rows whatever its length.
    """
    op = "flash_attn_varlen_qkvpacked"
    tensors = _unpacked(op, 4, qkv)
    refuse_options(op, return_softmax=return_softmax)
    rate = _rate(op, dropout, training, fixed_seed_offset, rng_name)
    spans = (
        _spans(op, cu_seqlens_q, qkv.shape[0], int(max_seqlen_q) if varlen_padded else None),
        _spans(op, cu_seqlens_k, qkv.shape[0], int(max_seqlen_k) if varlen_padded else None),
    )
    result = _by_sequence(op, tensors, spans, (None, 0 if causal else None), rate, scale)
    return _in_packed_order(result, qkv), None


@one_op
def flash_attention_v3_varlen(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    cu_seqlens_q: Tensor,
    cu_seqlens_k: Tensor,
    max_seqlen_q: int,
    max_seqlen_k: int,
    seqused_q: Tensor | None = None,
    seqused_k: Tensor | None = None,
    softmax_scale: float | None = None,
    causal: bool = False,
    qv: Tensor | None = None,
    q_descale: Tensor | None = None,
    k_descale: Tensor | None = None,
    v_descale: Tensor | None = None,
    window_size: tuple[int, int] = (-1, -1),
    softcap: float = 0.0,
    num_splits: int = 1,
    pack_gqa: bool | None = None,
    sm_margin: int = 0,
) -> tuple[Tensor, None]:
    """`flash_attn_unpadded` with a sliding window (-1 is no limit) and a soft cap on the scores.

    `seqused_*` shorten the sequences. The last three parameters only tune a GPU kernel.
    """
    op = "flash_attention_v3_varlen"
    require_rank(op, 3, query, key, value)
    refuse_options(op, qv=qv, q_descale=q_descale, k_descale=k_descale, v_descale=v_descale)
    spans = (
        _spans(op, cu_seqlens_q, query.shape[0], used=seqused_q),
        _spans(op, cu_seqlens_k, key.shape[0], used=seqused_k),
    )
    before, after = (None if size < 0 else size for size in window_size)
    window = before, 0 if causal else after
    return _by_sequence(op, (query, key, value), spans, window, 0.0, softmax_scale, softcap), None


def _rows_that_see(bounds: Tensor, queries: Any, keys: Any, causal: bool) -> Tensor:
    """The dense form of a FlashMask."""
    kinds = (1, 2) if causal else (2, 4)
    if bounds.ndim != 4 or bounds.shape[2] != keys or bounds.shape[3] not in kinds:
        raise ValueError(
            f"flashmask_attention: startend_row_indices must be [batch, heads, {keys}, "
            f"{kinds[0]} or {kinds[1]}], but is {list(bounds.shape)}."
        )
    rows = arange(queries, dtype=bounds.dtype)[:, None]
    above = [rows < bounds[:, :, None, :, number] for number in range(bounds.shape[3])]
    if len(above) == 1:
        return above[0]
    if len(above) == 2:
        return above[0] | ~above[1] if causal else above[0] & ~above[1]
    return (above[0] | ~above[1]) & (above[2] | ~above[3])


@one_op
@beside_operands
def flashmask_attention(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    startend_row_indices: Tensor | None = None,
    *,
    dropout: float = 0.0,
    causal: bool = False,
    window_size: int | tuple[int, int] | None = None,
    return_softmax_lse: bool = False,
    return_seed_offset: bool = False,
    fixed_seed_offset: Tensor | None = None,
    rng_name: str = "",
    training: bool = True,
    name: str | None = None,
    softmax_scale: float | None = None,
    block_mask: Tensor | None = None,
) -> Any:
    """Attention in which each key is hidden from ranges of queries.

    A key's numbers in `startend_row_indices` hide it from the queries `[a:]` or `[a:b]` if
    `causal`, and otherwise from `[a:]` and `[:b]`, or from `[a:b]` and `[c:d]`. `window_size` is
    how far a query sees back and ahead, and `block_mask` is 0 for each 128 x 128 block to hide.
    """
    op = "flashmask_attention"
    require_rank(op, 4, query, key, value)
    refuse_options(op, return_seed_offset=return_seed_offset)
    rate = _rate(op, dropout, training, fixed_seed_offset, rng_name)
    (_, queries, heads, _), keys = query.shape, key.shape[1]
    before, after = window_size if isinstance(window_size, list | tuple) else (window_size,) * 2
    mask: Any = window_of(before, 0 if causal else after, queries, keys)
    parts = []
    if startend_row_indices is not None:
        require_tensors(op, startend_row_indices)
        parts.append(_rows_that_see(startend_row_indices, queries, keys, causal))
    if block_mask is not None:
        require_rank(op, 4, block_mask)
        parts.append(
            (block_mask != 0)[:, :, arange(queries) // _BLOCK][..., arange(keys) // _BLOCK]
        )
    if parts and isinstance(mask, Band):
        mask = band_mask(mask, queries, keys)
    for part in parts:
        if 1 < part.shape[1] < heads:
            part = repeat_interleave(part, heads // part.shape[1], axis=1)
        mask = part if mask is None else mask & part
    also = "log_sum_exp" if return_softmax_lse else ""
    result, sums = attend(query, key, value, mask, rate, softmax_scale, also=also)
    return [result, sums] if return_softmax_lse else result
