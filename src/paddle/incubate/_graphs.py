"""Older names and signatures of functions in `paddle.geometric`."""

from __future__ import annotations

from paddle import geometric
from paddle.geometric import segment_max, segment_mean, segment_min, segment_sum
from paddle.tensor.tensor import Tensor

__all__ = [
    "graph_reindex",
    "graph_sample_neighbors",
    "graph_send_recv",
    "segment_max",
    "segment_mean",
    "segment_min",
    "segment_sum",
]


def graph_send_recv(
    x: Tensor,
    src_index: Tensor,
    dst_index: Tensor,
    pool_type: str = "sum",
    out_size: int | Tensor | None = None,
    name: str | None = None,
) -> Tensor:
    """See `paddle.geometric.send_u_recv`."""
    return geometric.send_u_recv(x, src_index, dst_index, pool_type, out_size)


def graph_reindex(
    x: Tensor,
    neighbors: Tensor,
    count: Tensor,
    value_buffer: Tensor | None = None,
    index_buffer: Tensor | None = None,
    flag_buffer_hashtable: bool = False,
    name: str | None = None,
) -> tuple[Tensor, Tensor, Tensor]:
    """See `paddle.geometric.reindex_graph`. `count` may have a run for each kind of edge."""
    kinds = int(count.size) // max(int(x.size), 1)
    if kinds < 2:
        return geometric.reindex_graph(x, neighbors, count)
    counts = count.reshape([kinds, -1])
    runs = neighbors.split(counts.sum(1).tolist())
    return geometric.reindex_heter_graph(x, runs, counts.unbind())


def graph_sample_neighbors(
    row: Tensor,
    colptr: Tensor,
    input_nodes: Tensor,
    eids: Tensor | None = None,
    perm_buffer: Tensor | None = None,
    sample_size: int = -1,
    return_eids: bool = False,
    flag_perm_buffer: bool = False,
    name: str | None = None,
) -> tuple[Tensor, ...]:
    """See `paddle.geometric.sample_neighbors`."""
    return geometric.sample_neighbors(row, colptr, input_nodes, sample_size, eids, return_eids)
