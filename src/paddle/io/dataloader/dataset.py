"""Collections of samples."""

from __future__ import annotations

import bisect
import itertools
import math
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, Generic, TypeVar

from oarlock.base.errors import BadIndexError
from paddle import tensor as T
from paddle.tensor.tensor import Tensor

Sample = TypeVar("Sample")


class Dataset(Generic[Sample]):
    """Samples by number. A subclass defines `__getitem__` and `__len__`."""

    def __getitem__(self, idx: int) -> Sample:
        raise NotImplementedError(f"{type(self).__name__} must define __getitem__.")

    def __len__(self) -> int:
        raise NotImplementedError(f"{type(self).__name__} must define __len__.")


class _NoLengthError(RuntimeError, TypeError):
    """Paddle raises the first. The second is what `list()` and progress bars expect."""


class IterableDataset(Dataset[Sample]):
    """A stream of samples. Each worker of a loader gets all of it: see `get_worker_info`."""

    def __iter__(self) -> Iterator[Sample]:
        raise NotImplementedError(f"{type(self).__name__} must define __iter__.")

    def __getitem__(self, idx: int) -> Sample:
        raise RuntimeError(f"{type(self).__name__} is an IterableDataset, and has no index.")

    def __len__(self) -> int:
        raise _NoLengthError(f"{type(self).__name__} is an IterableDataset, and has no length.")


def _require_one_length(name: str, parts: Sequence[Any]) -> None:
    if len(lengths := {len(part) for part in parts}) != 1:
        raise AssertionError(f"{name}: parts of one length are needed, but got {sorted(lengths)}.")


class TensorDataset(Dataset[tuple[Tensor, ...]]):
    """A sample is a row of each of some tensors."""

    def __init__(self, tensors: Sequence[Tensor]) -> None:
        _require_one_length("TensorDataset", tensors)
        self.tensors = tensors

    def __getitem__(self, index: int) -> tuple[Tensor, ...]:
        return tuple(tensor[index] for tensor in self.tensors)

    def __len__(self) -> int:
        return len(self.tensors[0])


class ComposeDataset(Dataset[tuple[Any, ...]]):
    """A sample has the fields of that sample of each of some datasets."""

    def __init__(self, datasets: Iterable[Dataset[Any]]) -> None:
        self.datasets = list(datasets)
        _require_one_length("ComposeDataset", self.datasets)

    def __getitem__(self, idx: int) -> tuple[Any, ...]:
        samples = (dataset[idx] for dataset in self.datasets)
        fields = (one if isinstance(one, list | tuple) else [one] for one in samples)
        return tuple(itertools.chain.from_iterable(fields))

    def __len__(self) -> int:
        return len(self.datasets[0])


class ChainDataset(IterableDataset[Any]):
    """One stream after another."""

    def __init__(self, datasets: Iterable[IterableDataset[Any]]) -> None:
        self.datasets = list(datasets)
        if not self.datasets or not all(isinstance(one, IterableDataset) for one in self.datasets):
            raise AssertionError(
                "ChainDataset: one IterableDataset or more, and no other, is needed."
            )

    def __iter__(self) -> Iterator[Any]:
        return itertools.chain.from_iterable(self.datasets)


class ConcatDataset(Dataset[Sample]):
    """The samples of one dataset after those of another."""

    def __init__(self, datasets: Iterable[Dataset[Sample]]) -> None:
        self.datasets = list(datasets)
        if not self.datasets or any(isinstance(one, IterableDataset) for one in self.datasets):
            raise AssertionError("ConcatDataset: one dataset or more, and no stream, is needed.")
        self.cumulative_sizes = self.cumsum(self.datasets)

    @staticmethod
    def cumsum(sequence: Iterable[Any]) -> list[int]:
        return list(itertools.accumulate(map(len, sequence)))

    def __getitem__(self, idx: int) -> Sample:
        if not -len(self) <= idx < len(self):
            raise BadIndexError(f"ConcatDataset: there is no sample {idx} among {len(self)}.")
        idx %= len(self)
        number = bisect.bisect_right(self.cumulative_sizes, idx)
        return self.datasets[number][idx - (self.cumulative_sizes[number - 1] if number else 0)]

    def __len__(self) -> int:
        return self.cumulative_sizes[-1]


class Subset(Dataset[Sample]):
    """Some samples of a dataset."""

    def __init__(self, dataset: Dataset[Sample], indices: Sequence[int]) -> None:
        self.dataset, self.indices = dataset, indices

    def __getitem__(self, idx: int) -> Sample:
        return self.dataset[self.indices[idx]]

    def __len__(self) -> int:
        return len(self.indices)


def random_split(
    dataset: Dataset[Sample], lengths: Sequence[float], generator: Any = None
) -> list[Subset[Sample]]:
    """Deal the samples out at random, by counts or by shares that add up to 1."""
    counts = [int(length) for length in lengths]
    if math.isclose(sum(lengths), 1):
        counts = [math.floor(share * len(dataset)) for share in lengths]
        for number in range(len(dataset) - sum(counts)):
            counts[number % len(counts)] += 1
    if sum(counts) != len(dataset) or min(counts, default=0) < 0:
        raise ValueError(f"random_split: {list(lengths)} do not divide up {len(dataset)} samples.")
    order = T.randperm(len(dataset)).tolist()
    bounds = itertools.pairwise([0, *itertools.accumulate(counts)])
    return [Subset(dataset, order[start:stop]) for start, stop in bounds]
