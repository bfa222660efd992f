"""From samples to a batch, and from its arrays to tensors."""

from __future__ import annotations

import numbers
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from paddle import tensor as T
from paddle._core.place import default_device, to_place
from paddle.tensor.tensor import Tensor


def default_collate_fn(batch: Sequence[Any]) -> Any:
    """Stack each field of some samples along a new first axis. Strings stay in lists."""
    first = batch[0]
    if isinstance(first, Tensor):
        return T.stack(batch)
    if isinstance(first, str | bytes):
        return list(batch)
    if isinstance(first, np.ndarray):
        if len(shapes := {np.shape(one) for one in batch}) > 1:
            raise ValueError(
                f"DataLoader: samples must have one shape, but have {sorted(shapes)}. "
                "Pad them, or give a collate_fn."
            )
        return np.stack(batch)
    if isinstance(first, numbers.Number | np.generic):
        return np.array(batch)
    if isinstance(first, Mapping):
        try:
            fields = {key: [sample[key] for sample in batch] for key in first}
        except KeyError as error:
            raise KeyError(f"DataLoader: only some samples have the field {error}.") from None
        return {key: default_collate_fn(field) for key, field in fields.items()}
    if isinstance(first, Sequence):
        if len(counts := set(map(len, batch))) > 1:
            raise RuntimeError(f"DataLoader: the samples have {sorted(counts)} fields.")
        return [default_collate_fn(field) for field in zip(*batch, strict=True)]
    raise TypeError(
        f"DataLoader: a {type(first).__name__} cannot be put in a batch. Give a collate_fn."
    )


def default_convert_fn(batch: Any) -> Any:
    """What stands in for collating when there are no batches."""
    return batch


def with_tensors(batch: Any) -> Any:
    """A tensor for each array of numbers, a list for each sequence, and a dict for each mapping.

    All the tensors are on the default device.
    """
    if isinstance(batch, Tensor):
        elements = batch.values() if batch.is_sparse() else batch
        return batch if elements._impl.device is default_device() else batch.to(to_place(None))
    if isinstance(batch, np.ndarray) and batch.dtype.kind not in "OSU":
        return T.to_tensor(batch)
    if isinstance(batch, Mapping):
        return {key: with_tensors(item) for key, item in batch.items()}
    return [with_tensors(item) for item in batch] if isinstance(batch, list | tuple) else batch
