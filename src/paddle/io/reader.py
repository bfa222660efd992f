"""`DataLoader`."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from oarlock.base.errors import AssertedError
from oarlock.base.state import state
from paddle._core import static_mode
from paddle._core.place import making_at, to_place
from paddle.io.dataloader._pool import Pool
from paddle.io.dataloader.batch_sampler import BatchSampler, checked_batch_size
from paddle.io.dataloader.collate import default_collate_fn, default_convert_fn, with_tensors
from paddle.io.dataloader.dataloader_iter import _DataLoaderIterBase
from paddle.io.dataloader.dataset import IterableDataset
from paddle.io.dataloader.worker import Recipe


class DataLoader:
    """An iterable of batches of a dataset, in which each array has become a tensor.

    `collate_fn` makes a batch of a list of samples. With `batch_size=None`, samples come singly.
    `num_workers` processes each work up to `prefetch_factor` batches ahead, in a fixed order, and
    with `persistent_workers` stay between passes. An error in one, its death, or `timeout` seconds
    without a batch, raises here. The options for buffers and shared memory have no effect.
    Batches go to the first of `places`, or else to the default device. Workers use the CPU.

    In static mode a batch is a list with one item, for the one device: the fields, or without
    `return_list` a feed for the variables of `feed_list`.
    """

    def __init__(
        self,
        dataset: Any,
        feed_list: Any = None,
        places: Any = None,
        return_list: bool = True,
        batch_sampler: Any = None,
        batch_size: int | None = 1,
        shuffle: bool = False,
        drop_last: bool = False,
        collate_fn: Callable[[Any], Any] | None = None,
        num_workers: int = 0,
        use_buffer_reader: bool = True,
        reader_buffer_size: int = 2,
        prefetch_factor: int = 2,
        use_shared_memory: bool = True,
        timeout: float = 0,
        worker_init_fn: Callable[[int], Any] | None = None,
        persistent_workers: bool = False,
    ) -> None:
        listed = places if isinstance(places, list | tuple) else [places]
        self.places = [to_place(place) for place in listed if place is not None]
        if num_workers < 0 or timeout < 0 or prefetch_factor < 1:
            raise AssertedError(
                "DataLoader: num_workers and timeout must not be negative, and prefetch_factor "
                f"must be positive, but they are {num_workers}, {timeout} and {prefetch_factor}."
            )
        self._is_stream = isinstance(dataset, IterableDataset)
        if self._is_stream and (shuffle or batch_sampler is not None):
            raise ValueError(
                "DataLoader: an IterableDataset takes no shuffle and no batch_sampler."
            )
        if batch_sampler is not None and (batch_size != 1 or shuffle or drop_last):
            raise AssertedError(
                "DataLoader: batch_sampler replaces batch_size, shuffle and drop_last."
            )
        self._size = None if batch_size is None else checked_batch_size("DataLoader", batch_size)
        self.batch_size = self._size if batch_sampler is None else None
        if self.batch_size is not None and not self._is_stream:
            batch_sampler = BatchSampler(dataset, None, shuffle, self.batch_size, drop_last)
        self.dataset, self.batch_sampler, self.collate_fn = dataset, batch_sampler, collate_fn
        self.num_workers, self.prefetch_factor, self.timeout = num_workers, prefetch_factor, timeout
        self.worker_init_fn, self.drop_last = worker_init_fn, drop_last
        self.return_list, self._shuffle = return_list, shuffle
        self._persistent_workers = persistent_workers
        self._names = [variable.name for variable in feed_list or ()]
        self._idle_pool: Pool | None = None

    def __len__(self) -> int:
        if self._is_stream:
            raise _NoLengthError("DataLoader: an IterableDataset has no length.")
        return len(self.dataset if self.batch_sampler is None else self.batch_sampler)

    def __iter__(self) -> _DataLoaderIterBase:
        batches = map(self._placed, self._batches())
        return _DataLoaderIterBase(
            self, self._for_programs(batches) if static_mode.builder() else batches
        )

    def _placed(self, batch: Any) -> Any:
        with making_at(self.places[0] if self.places else None):
            return with_tensors(batch)

    def _for_programs(self, batches: Iterator[Any]) -> Iterator[Any]:
        while True:
            with state.using(trace=None, guards=None):
                batch = next(batches, None)
            if batch is None:
                return
            fields = batch if isinstance(batch, list) else [batch]
            yield [fields if self.return_list else dict(zip(self._names, fields, strict=True))]

    def __call__(self) -> _DataLoaderIterBase:
        return iter(self)

    def _order(self) -> Iterator[Any] | None:
        if self._is_stream:
            return None
        if self.batch_sampler is not None:
            return iter(self.batch_sampler)
        count = len(self.dataset)
        return iter(np.random.permutation(count).tolist() if self._shuffle else range(count))

    def _batches(self) -> Iterator[Any]:
        usual = default_convert_fn if self._size is None else default_collate_fn
        recipe = Recipe(self.dataset, self.collate_fn or usual, self._size, self.drop_last)
        if self.num_workers == 0:
            order = self._order()
            # In a generator, a dataset's stray StopIteration is an error, not the end.
            yield from recipe.stream() if order is None else (recipe.fetch(one) for one in order)
            return
        pool = self._idle_pool or Pool(recipe, self.num_workers, self.worker_init_fn)
        self._idle_pool = None
        try:
            yield from pool.batches(self._order(), self.prefetch_factor, self.timeout)
            # After a pass that is cut short the workers still owe answers, and are not kept.
            self._idle_pool = pool if self._persistent_workers else None
        finally:
            if self._idle_pool is not pool:
                pool.close()


class _NoLengthError(ValueError, TypeError):
    """Paddle raises the first. The second is what `list()` and progress bars expect."""
