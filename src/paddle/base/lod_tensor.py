"""Tensors whose rows fall into sequences."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from paddle._core.place import PlaceLike
from paddle.base.core import DenseTensor


def create_lod_tensor(
    data: Any, recursive_seq_lens: Sequence[Sequence[int]], place: PlaceLike
) -> DenseTensor:
    """A tensor to feed, from an array, another such tensor, or a list of sequences.

    Each level of lengths divides up the level after it, and the last one divides up the rows.
    """
    if isinstance(data, list):
        if (lengths := [list(map(len, data))]) != list(map(list, recursive_seq_lens)):
            raise AssertionError(
                f"create_lod_tensor: the sequences have the lengths {lengths}, "
                f"not {recursive_seq_lens}."
            )
        data = np.concatenate(data)[..., None]
    if not isinstance(data, np.ndarray | DenseTensor):
        raise TypeError(
            "create_lod_tensor: data must be an array, a DenseTensor or a list, "
            f"but is a {type(data).__name__}."
        )
    tensor = DenseTensor()
    tensor.set(data, place)
    count = (*tensor.shape(), 1)[0]
    for level in reversed(recursive_seq_lens):
        if sum(level) != count or min(level, default=0) < 0:
            raise ValueError(f"create_lod_tensor: the lengths {level} do not divide up {count}.")
        count = len(level)
    tensor.set_recursive_sequence_lengths(recursive_seq_lens)
    return tensor
