"""Lists of indices, one for each batch."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from oarlock.base.errors import AssertedError
from oarlock.runtime.ranks import placement
from paddle._core.batches import batched
from paddle.io.dataloader.dataset import IterableDataset
from paddle.io.dataloader.sampler import RandomSampler, Sampler, SequenceSampler


def checked_batch_size(name: str, size: Any) -> int:
    if not isinstance(size, int | np.integer) or size < 1:
        raise AssertedError(f"{name}: batch_size must be a positive integer, but is {size!r}.")
    return int(size)


class BatchSampler(Sampler[Sequence[int]]):
    """Batches of a dataset's indices, in order or shuffled, or of those that a sampler gives."""

    #: Subclasses in libraries multiply the batch size by it.
    _acc_steps = 1

    def __init__(
        self,
        dataset: Any = None,
        sampler: Any = None,
        shuffle: bool = False,
        batch_size: int = 1,
        drop_last: bool = False,
    ) -> None:
        if (dataset is None) == (sampler is None) or (shuffle and dataset is None):
            raise AssertedError("BatchSampler: give a dataset, or else a sampler and no shuffle.")
        if isinstance(dataset, IterableDataset):
            raise AssertedError("BatchSampler: an IterableDataset has no indices.")
        if sampler is None:
            sampler = (RandomSampler if shuffle else SequenceSampler)(dataset)
        self.sampler, self.shuffle, self.drop_last = sampler, shuffle, drop_last
        self.batch_size = checked_batch_size("BatchSampler", batch_size)

    def __iter__(self) -> Iterator[Sequence[int]]:
        return batched(self.sampler, self.batch_size, self.drop_last)

    def __len__(self) -> int:
        return self._count(len(self.sampler))

    def _count(self, samples: int) -> int:
        return (samples + (0 if self.drop_last else self.batch_size - 1)) // self.batch_size


class DistributedBatchSampler(BatchSampler):
    """One process's share of the batches. The first samples repeat, so that shares are equal.

    The processes take whole batches in turn, and divide what is left evenly. All shuffle alike.
    """

    def __init__(
        self,
        dataset: Any,
        batch_size: int,
        num_replicas: int | None = None,
        rank: int | None = None,
        shuffle: bool = False,
        drop_last: bool = False,
    ) -> None:
        self.dataset, self.shuffle, self.drop_last, self.epoch = dataset, shuffle, drop_last, 0
        self.batch_size = checked_batch_size("DistributedBatchSampler", batch_size)
        self.nranks = placement().size if num_replicas is None else num_replicas
        self.local_rank = (placement().rank if self.nranks > 1 else 0) if rank is None else rank
        if not 0 <= self.local_rank < self.nranks:
            raise AssertedError(
                f"DistributedBatchSampler: there is no rank {self.local_rank} of {self.nranks}."
            )
        self.num_samples = -(-len(dataset) // self.nranks)
        self.total_size = self.num_samples * self.nranks

    def set_epoch(self, epoch: int) -> None:
        """Choose the next shuffle."""
        self.epoch = epoch

    def __iter__(self) -> Iterator[Sequence[int]]:
        order = np.resize(np.arange(len(self.dataset)), self.total_size)
        if self.shuffle:
            np.random.RandomState(self.epoch).shuffle(order)
            self.epoch += 1
        rounds, left = divmod(self.num_samples, self.batch_size)
        whole, rest = np.split(order, [self.total_size - left * self.nranks])
        own = whole.reshape(rounds, self.nranks, self.batch_size)[:, self.local_rank].ravel()
        own = np.append(own, rest.reshape(self.nranks, left)[self.local_rank])
        return batched(own.tolist(), self.batch_size, self.drop_last)

    def __len__(self) -> int:
        return self._count(self.num_samples)
