"""Ops on ids and labels."""

import numpy as np

from op_database import UNCHECKED, Case, Refused, each, index, real, unit, values


def embedding(ids, weight, padding_idx=None):
    is_padding = ids == (-1 if padding_idx is None else padding_idx % len(weight))
    return np.where(is_padding[..., None], 0, weight[ids])


def gather_tree(ids, parents):
    result = np.empty_like(ids)
    for batch, last in np.ndindex(ids.shape[1:]):
        beam = last
        for time in reversed(range(len(ids))):
            result[time, batch, last], beam = ids[time, batch, beam], parents[time, batch, beam]
    return result


CASES = [
    Case("F.embedding", embedding, index(5, 2, 4), real(5, 3), each(None, 1, -1), edges="empty"),
    Refused("F.embedding", ValueError, each(values([5], "int64"), values([-1], "int64")),
            real(5, 3), differs=UNCHECKED),
    Case("F.one_hot", lambda ids, n: np.eye(n)[ids], index(4, 2, 3), 4, dtypes="int64"),
    Refused("F.one_hot", ValueError, values([4], "int64"), 4),
    Case("F.sequence_mask", lambda x, n: (np.arange(n) < x[..., None]).astype(np.int64),
         index(5, 2, 3), 6, dtypes="int64"),
    Case("F.gather_tree", gather_tree, index(9, 4, 2, 3), index(3, 4, 2, 3), dtypes="int64"),
    Refused("F.gather_tree", IndexError, index(9, 3, 1, 2), values([[[7, 7]]] * 3, "int64"),
            differs=UNCHECKED),
    Case("F.label_smooth", lambda x: x * 0.9 + 0.025, unit(3, 4)),
    Case("F.label_smooth", lambda x, prior, e: x * (1 - e) + prior * e, unit(3, 4),
         unit(1, 4, grad=False), 0.3),
    Case("F.class_center_sample", lambda x, n, k: np.unique(x, return_inverse=True)[::-1],
         values([7, 2, 7, 4], "int64"), 9, 3, dtypes="int64", reads=True),
]  # fmt: skip
