"""Draws neighbours without replacement. Those of node `n` are `row[colptr[n] : colptr[n + 1]]`."""

from __future__ import annotations

import numpy as np

from paddle._core.accidents import explained
from paddle.geometric._integers import integers, places_in_runs
from paddle.tensor.creation import to_tensor
from paddle.tensor.random import rand
from paddle.tensor.tensor import Tensor


def _sampled(
    row: Tensor,
    colptr: Tensor,
    weights: Tensor | None,
    input_nodes: Tensor,
    size: int,
    eids: Tensor | None,
    gives_eids: bool,
) -> tuple[Tensor, ...]:
    if gives_eids and eids is None:
        raise ValueError("return_eids needs eids.")
    sources, bounds = integers(row, "row"), integers(colptr, "colptr")
    nodes = integers(input_nodes, "input_nodes")
    for name, given in (("eids", eids), ("edge_weight", weights)):
        if given is not None and given.size != len(sources):
            raise ValueError(f"{name} needs {len(sources)} elements, but has {given.size}.")
    if ((nodes < 0) | (nodes >= len(bounds) - 1)).any():
        raise ValueError(f"Each of input_nodes must be from 0 to {len(bounds) - 2}.")
    starts, ends = bounds[nodes].astype(np.int64), bounds[nodes + 1].astype(np.int64)
    if ((starts < 0) | (starts > ends) | (ends > len(sources))).any():
        raise ValueError(f"colptr must rise from 0 to at most {len(sources)}, the size of row.")
    counts = ends - starts
    places = places_in_runs(counts)
    edges = np.repeat(starts, counts) + places
    if size >= 0 and (counts > size).any():
        # Each edge waits an exponential time at the rate of its weight, and the first are taken.
        waits = -np.log1p(-rand([len(edges)], "float64").numpy())
        if weights is not None:
            rates = weights.reshape([-1])[to_tensor(edges)].astype("float64").numpy()
            if not (rates >= 0).all():
                raise ValueError("An edge_weight must not be negative or NaN.")
            waits = np.divide(waits, rates, out=np.full_like(waits, np.inf), where=rates > 0)
        order = np.lexsort((waits, np.repeat(np.arange(len(nodes)), counts)))
        edges, counts = edges[np.sort(order[places < size])], np.minimum(counts, size)
    results = [sources[edges], counts.astype(np.int32)]
    if gives_eids and eids is not None:
        results.append(integers(eids, "eids")[edges])
    return tuple(to_tensor(x, place=row.place) for x in results)


@explained
def sample_neighbors(
    row: Tensor,
    colptr: Tensor,
    input_nodes: Tensor,
    sample_size: int = -1,
    eids: Tensor | None = None,
    return_eids: bool = False,
    perm_buffer: Tensor | None = None,
    name: str | None = None,
) -> tuple[Tensor, ...]:
    """At most `sample_size` neighbours of each node, how many each has, and maybe their `eids`.

    A negative size takes them all.
    """
    return _sampled(row, colptr, None, input_nodes, sample_size, eids, return_eids)


@explained
def weighted_sample_neighbors(
    row: Tensor,
    colptr: Tensor,
    edge_weight: Tensor,
    input_nodes: Tensor,
    sample_size: int = -1,
    eids: Tensor | None = None,
    return_eids: bool = False,
    name: str | None = None,
) -> tuple[Tensor, ...]:
    """`sample_neighbors`, in which each draw picks an edge in proportion to its weight."""
    return _sampled(row, colptr, edge_weight, input_nodes, sample_size, eids, return_eids)
