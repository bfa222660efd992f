"""From a dataset to the inputs and labels of each batch, and back from the ranks' shares of one."""

from __future__ import annotations

import inspect
from collections.abc import Iterable
from typing import Any

import numpy as np

import paddle
from oarlock.runtime.ranks import placement
from paddle.io import DataLoader, Dataset, DistributedBatchSampler, IterableDataset
from paddle.nn import Layer
from paddle.tensor.creation import to_tensor
from paddle.tensor.tensor import Tensor
from paddle.utils import map_structure


def loader_for(
    data: Any, batch_size: int, num_workers: int, shuffle: bool = False, drop_last: bool = False
) -> Iterable[Any]:
    """Anything but a dataset is taken to give batches already."""
    if isinstance(data, IterableDataset):
        return DataLoader(data, batch_size=batch_size, drop_last=drop_last, num_workers=num_workers)
    if isinstance(data, Dataset):
        sampler = DistributedBatchSampler(data, batch_size, shuffle=shuffle, drop_last=drop_last)
        return DataLoader(data, batch_sampler=sampler, num_workers=num_workers)
    if not isinstance(data, Iterable) or isinstance(data, np.ndarray | Tensor | str):
        raise TypeError(
            "The data must be a Dataset, a DataLoader or an iterable of batches, but is "
            f"{type(data).__name__}. paddle.io.TensorDataset makes a dataset of tensors."
        )
    return data


def length_of(loader: Any) -> int | None:
    try:
        return len(loader)
    except TypeError:
        return None


def as_tensors(fields: list[Any]) -> list[Any]:
    """Text and containers of tensors reach the network as they are."""
    return [to_tensor(x) if _is_numeric(x) else x for x in fields]


def _is_numeric(item: Any) -> bool:
    if isinstance(item, list | tuple):
        return bool(item) and _is_numeric(item[0])
    return isinstance(item, np.ndarray | np.generic | int | float)


def as_arrays(outputs: list[Any]) -> list[Any]:
    return map_structure(_as_array, outputs)


def _as_array(item: Any) -> Any:
    if not isinstance(item, Tensor):
        return item
    # `numpy` would give the bits of bfloat16, which a metric would take for numbers.
    return item.__array__(np.float32 if item.dtype == paddle.bfloat16 else None)


def size_of(fields: list[Any]) -> int:
    """How many samples a batch has."""
    return next((int(x.shape[0]) for x in fields if getattr(x, "ndim", 0)), 1)


def arguments_of(network: Layer) -> tuple[list[str], int, bool]:
    """The names of `forward`'s positional arguments, how many it needs, and if it takes more."""
    forward = network._for_saving().forward
    found = inspect.signature(getattr(forward, "dygraph_function", forward)).parameters.values()
    named = [x for x in found if x.kind in (x.POSITIONAL_ONLY, x.POSITIONAL_OR_KEYWORD)]
    needed = sum(x.default is x.empty for x in named)
    return [x.name for x in named], needed, any(x.kind is x.VAR_POSITIONAL for x in found)


class Gathering:
    """Joins the ranks' shares of each batch of a pass, without the samples that pad them."""

    def __init__(self, loader: Any) -> None:
        sampler: Any = getattr(loader, "batch_sampler", None)
        self.is_needed = isinstance(sampler, DistributedBatchSampler) and (
            1 < sampler.nranks == placement().size
        )
        self._left = len(sampler.dataset) if self.is_needed else 0

    def __call__(self, fields: list[Any], size: int) -> tuple[list[Any], int]:
        """The whole batch and its size. What has no row for each sample stays this rank's."""
        if not self.is_needed:
            return fields, size
        total = min(size * placement().size, self._left)
        self._left -= total

        def joined(field: Any) -> Any:
            has_rows = getattr(field, "ndim", 0) > 0 and field.shape[0] == size
            shares: list[Any] = []
            paddle.distributed.all_gather_object(shares, _as_array(field) if has_rows else None)
            if any(share is None for share in shares):
                return field
            whole = np.concatenate(shares)[:total]
            return (
                to_tensor(whole, field.dtype, field.place) if isinstance(field, Tensor) else whole
            )

        return map_structure(joined, fields), total
