"""What iterating over a `DataLoader` gives, under the name by which libraries recognise it."""

from collections.abc import Iterator, Sized
from typing import Any

from oarlock.base import timeline


class _DataLoaderIterBase(Iterator[Any]):
    """One pass over a loader, which has the loader's length."""

    def __init__(self, loader: Sized, batches: Iterator[Any]) -> None:
        self._loader, self._batches = loader, batches

    def __next__(self) -> Any:
        if not timeline.batch_listeners:
            return next(self._batches)
        start = timeline.now()
        batch = next(self._batches)
        for listen in tuple(timeline.batch_listeners):
            listen(start, timeline.now())
        return batch

    def __len__(self) -> int:
        return len(self._loader)
