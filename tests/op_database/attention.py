"""Attention."""

import numpy as np
import scipy.special

from op_database import FAILS, Case, Refused, each, real, values

Q, K, V = real(2, 3, 4, 5), real(2, 3, 2, 5), real(2, 3, 2, 5)
SEEN = values([[1, 0, 1], [1, 1, 0], [0, 1, 1]], "bool")
BOUNDS = values([0, 2, 5], "int32")
#: Two sequences, of two rows and of three.
OWN = np.equal.outer([0, 0, 1, 1, 1], [0, 0, 1, 1, 1])


def attention(q, k, v, attn_mask=None, is_causal=False, scale=None):
    """Of [..., length, heads, features]."""
    k, v = (np.repeat(x, q.shape[-2] // x.shape[-2], -2) for x in (k, v))
    scores = np.einsum("...qhf,...khf->...hqk", q, k) * (scale or q.shape[-1] ** -0.5)
    mask = np.tri(*scores.shape[-2:], dtype=bool) if is_causal else attn_mask
    if mask is not None:
        scores = np.where(mask, scores, -np.inf) if mask.dtype == bool else scores + mask
    return np.einsum("...hqk,...khf->...qhf", scipy.special.softmax(scores, -1), v)


def packed(qkv, **options):
    parts = [
        attention(q, *np.moveaxis(qkv, -3, 0)[-2:], **options) for q in np.moveaxis(qkv, -3, 0)[:-2]
    ]
    return np.concatenate(parts, -2)


def flashmask(q, k, v, ends, causal):
    return attention(
        q, k, v, np.tri(3, dtype=bool) & (np.arange(3)[:, None] < ends[:, :, None, :, 0])
    )


def sparse(q, k, v, offsets, columns):
    pattern = np.array([[1, 0, 1], [0, 1, 0], [0, 1, 1]], bool)
    return attention(*(x.swapaxes(1, 2) for x in (q, k, v)), pattern).swapaxes(1, 2)


NOT_OPS = ["F.sdp_kernel"]

CASES = [
    Case("F.scaled_dot_product_attention", attention, Q, K, V, each(None, SEEN, real(2, 1, 3, 3)),
         loosen=2),
    Case("F.scaled_dot_product_attention", attention, Q, Q, Q, is_causal=True, scale=0.5, loosen=2),
    Refused("F.scaled_dot_product_attention", ValueError, Q, real(2, 3, 2, 4), V),
    Case("F.flash_attn_qkvpacked", lambda x, causal: packed(x, is_causal=causal),
         real(2, 3, 4, 2, 5), causal=each(False, True), loosen=2, differs=FAILS),
    Case("F.flash_attn_varlen_qkvpacked", lambda x, *_, **__: packed(x, attn_mask=OWN, scale=0.5),
         real(5, 3, 2, 4), BOUNDS, BOUNDS, 3, 3, 0.5, varlen_padded=False, reads=True, loosen=2),
    Case("F.flash_attention_v3_varlen", lambda q, k, v, *_: attention(q, k, v, OWN), real(5, 2, 4),
         real(5, 2, 4), real(5, 2, 4), BOUNDS, BOUNDS, 3, 3, reads=True, loosen=2, differs=FAILS),
    Case("F.flashmask_attention", flashmask, Q, K, V, values([[[[2], [3], [3]]]] * 2, "int32"),
         causal=True, loosen=2, differs=FAILS),
    Case("F.sparse_attention", sparse, real(1, 1, 3, 4), real(1, 1, 3, 4), real(1, 1, 3, 4),
         values([[[0, 2, 3, 5]]], "int32"), values([[[0, 2, 1, 1, 2]]], "int32"), reads=True,
         loosen=2),
]  # fmt: skip
