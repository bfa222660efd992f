"""Attention under a dense or a sparse mask."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from oarlock.composites.attention import Band
from paddle._core.following import beside_operands
from paddle._core.handle import require_tensors
from paddle._core.requirements import require_rank
from paddle._core.static_mode import one_op
from paddle._ops.attention import attention
from paddle.tensor.creation import arange, to_tensor
from paddle.tensor.manipulation import transpose

if TYPE_CHECKING:
    from paddle.tensor.tensor import Tensor

__all__ = ["scaled_dot_product_attention", "sparse_attention"]


def band_mask(band: Band, queries: Any, keys: Any) -> Tensor:
    """Which keys each query sees, for joining with other masks."""
    return band.holds(arange(keys) - arange(queries)[:, None] - band.lead(queries, keys))


def window_of(before: Any, after: Any, queries: Any, keys: Any) -> Tensor | Band | None:
    """A window in which the last query is level with the last key. None is no limit."""
    if before is None and after is None:
        return None
    # Kernels add a limit to a position, which must not overflow. No sequence is this long.
    before, after = (min(x, 2**30) if type(x) is int else x for x in (before, after))
    band = Band(before, after, ends_meet=True)
    is_known = all(limit is None or type(limit) is int for limit in (before, after))
    return band if is_known else band_mask(band, queries, keys)


def attend(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    mask: Tensor | Band | None,
    rate: float,
    scale: float | None,
    cap: float = 0.0,
    also: str = "",
) -> tuple[Tensor, Any]:
    """Attention of [batch, length, heads, features] tensors, and what `also` asks for or None."""
    by_head = (transpose(x, [0, 2, 1, 3]) for x in (query, key, value))
    result, *others = attention(*by_head, mask, rate, scale, cap, also)
    return transpose(result, [0, 2, 1, 3]), others[0] if others else None


@one_op
def scaled_dot_product_attention(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attn_mask: Tensor | None = None,
    dropout_p: float = 0.0,
    is_causal: bool = False,
    training: bool = True,
    backend: str | None = None,
    scale: float | None = None,
    enable_gqa: bool = True,
    name: str | None = None,
) -> Tensor:
    """`softmax(query @ key.T * scale + attn_mask) @ value` for each head.

    The tensors are [batch, length, heads, features], or lack the batch. With `enable_gqa`, runs of
    query heads may share a head of the keys and values. A bool mask is True where a query sees a
    key, and `is_causal` replaces the mask with one in which query `i` sees keys 0 to `i`.
    """
    op = "scaled_dot_product_attention"
    require_tensors(op, query, key, value)
    if backend == "p2p":
        raise NotImplementedError(f"{op}: the distributed back end 'p2p' is not supported.")
    is_lone = query.ndim == 3
    require_rank(op, 3 if is_lone else 4, query, key, value)
    if is_lone:
        query, key, value = query[None], key[None], value[None]
    if not enable_gqa and query.shape[2] != key.shape[2]:
        raise ValueError(
            f"{op}: without enable_gqa the numbers of heads must match, "
            f"but are {query.shape[2]} and {key.shape[2]}."
        )
    mask = Band(None, 0) if is_causal else attn_mask
    result, _ = attend(query, key, value, mask, dropout_p if training else 0.0, scale)
    return result[0] if is_lone else result


@one_op
@beside_operands
def sparse_attention(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    sparse_csr_offset: Tensor,
    sparse_csr_columns: Tensor,
    key_padding_mask: Tensor | None = None,
    attn_mask: Tensor | None = None,
    name: str | None = None,
) -> Tensor:
    """Attention of [batch, heads, length, features] tensors, where each head has a CSR pattern.

    The [batch, length] and [length, length] masks hide more keys, where they are 0. It takes the
    time and memory of dense attention.
    """
    require_rank("sparse_attention", 4, query, key, value)
    require_rank("sparse_attention", 3, sparse_csr_offset, sparse_csr_columns)
    offsets, columns = sparse_csr_offset.numpy(), sparse_csr_columns.numpy()
    batch, heads, queries, keys = map(int, (*query.shape[:3], key.shape[2]))
    if offsets.shape != (batch, heads, queries + 1) or columns.shape[:2] != (batch, heads):
        raise ValueError(
            f"sparse_attention: the offsets must be {[batch, heads, queries + 1]} and the columns "
            f"[{batch}, {heads}, n], but they are {list(offsets.shape)} and {list(columns.shape)}."
        )
    pattern = np.zeros((batch, heads, queries, keys), bool)
    for head in np.ndindex(batch, heads):
        counts, seen = np.diff(offsets[head]), columns[head][offsets[head][0] : offsets[head][-1]]
        if (counts < 0).any() or counts.sum() != len(seen) or ((seen < 0) | (seen >= keys)).any():
            raise ValueError(f"sparse_attention: the CSR pattern of head {head} is not valid.")
        pattern[head][np.repeat(np.arange(queries), counts), seen] = True
    mask = to_tensor(pattern)
    if key_padding_mask is not None:
        mask = mask & (key_padding_mask != 0)[:, None, None, :]
    if attn_mask is not None:
        mask = mask & (attn_mask != 0)
    return attention(query, key, value, mask, 0.0, None, 0.0, "")[0]
