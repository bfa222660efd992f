"""Numbers the nodes of a sampled subgraph from zero."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from paddle._core.accidents import explained
from paddle.geometric._integers import integers
from paddle.tensor.creation import to_tensor
from paddle.tensor.tensor import Tensor


def reindex_graph(
    x: Tensor,
    neighbors: Tensor,
    count: Tensor,
    value_buffer: Tensor | None = None,
    index_buffer: Tensor | None = None,
    name: str | None = None,
) -> tuple[Tensor, Tensor, Tensor]:
    """The edges' sources and destinations in the new numbers, and the old number of each node.

    Node `x[n]` has the next `count[n]` of the `neighbors`. The nodes of `x` come first, and the
    others follow as they first appear. The buffers are not needed.
    """
    return reindex_heter_graph(x, [neighbors], [count])


@explained
def reindex_heter_graph(
    x: Tensor,
    neighbors: Sequence[Tensor],
    count: Sequence[Tensor],
    value_buffer: Tensor | None = None,
    index_buffer: Tensor | None = None,
    name: str | None = None,
) -> tuple[Tensor, Tensor, Tensor]:
    """`reindex_graph`, with neighbours and counts for each kind of edge."""
    centres, sources, targets = integers(x, "x"), [], []
    for own, sizes in zip(neighbors, count, strict=True):
        found, counts = integers(own, "neighbors"), integers(sizes, "count")
        if len(counts) != len(centres) or counts.sum() != len(found) or (counts < 0).any():
            raise ValueError(
                f"count must share the {len(found)} neighbors among the {len(centres)} nodes of x."
            )
        sources.append(found)
        targets.append(np.repeat(np.arange(len(centres)), counts))
    everything = np.concatenate([centres, *sources])
    nodes, firsts, inverse = np.unique(everything, return_index=True, return_inverse=True)
    order = np.argsort(firsts)
    numbers = np.argsort(order)[inverse]
    results = numbers[len(centres) :], numbers[np.concatenate(targets)], nodes[order]
    first, second, third = (to_tensor(one, x.dtype, x.place) for one in results)
    return first, second, third
