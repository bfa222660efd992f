"""Masks for `memory_efficient_attention`, which are described and not stored."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

from paddle import tensor as T
from paddle._core.dtype import DTypeLike
from paddle.tensor.tensor import Tensor

__all__ = ["AttentionBias", "BlockDiagonalCausalMask", "BlockDiagonalMask", "LowerTriangularMask"]


class AttentionBias:
    """The base of such masks."""

    #: Whether query `i` of a block sees only its keys 0 to `i`.
    _is_causal = False

    def _blocks(self, queries: Any, keys: Any) -> tuple[list[Any], list[Any]]:
        """The lengths of the runs of queries, and of the runs of keys that they attend to."""
        return [queries], [keys]

    def materialize(self, shape: Sequence[int], dtype: DTypeLike = "float32") -> Tensor:
        """The mask as a tensor of 0 and -inf, to add to [..., queries, keys] scores."""
        blocks = [T.ones(sizes) for sizes in zip(*self._blocks(*shape[-2:]), strict=True)]
        seen = T.block_diag([block.tril() if self._is_causal else block for block in blocks])
        return T.zeros(shape, dtype).masked_fill(seen == 0, -math.inf)


class LowerTriangularMask(AttentionBias):
    """Query `i` sees keys 0 to `i`."""

    _is_causal = True


class BlockDiagonalMask(AttentionBias):
    """Sequences that have been joined into one attend only within themselves."""

    def __init__(self, q_seqlen: Sequence[int], kv_seqlen: Sequence[int] | None = None) -> None:
        self._queries = [int(length) for length in q_seqlen]
        self._keys = self._queries if kv_seqlen is None else [int(length) for length in kv_seqlen]
        if len(self._queries) != len(self._keys):
            raise AssertionError(
                f"{type(self).__name__}: there are {len(self._queries)} runs of queries, "
                f"but {len(self._keys)} of keys."
            )

    @classmethod
    def from_seqlens(
        cls, q_seqlen: Sequence[int], kv_seqlen: Sequence[int] | None = None
    ) -> BlockDiagonalMask:
        """The mask for sequences of these lengths."""
        return cls(q_seqlen, kv_seqlen)

    def make_causal(self) -> BlockDiagonalCausalMask:
        """The causal mask for the same sequences."""
        return BlockDiagonalCausalMask(self._queries, self._keys)

    def _blocks(self, queries: Any, keys: Any) -> tuple[list[Any], list[Any]]:
        if (sum(self._queries), sum(self._keys)) != (queries, keys):
            raise ValueError(
                f"{type(self).__name__}: the mask is for {sum(self._queries)} queries and "
                f"{sum(self._keys)} keys, but there are {queries} and {keys}."
            )
        return self._queries, self._keys


class BlockDiagonalCausalMask(BlockDiagonalMask):
    """A `BlockDiagonalMask` in which query `i` of a sequence sees its keys 0 to `i`."""

    _is_causal = True
