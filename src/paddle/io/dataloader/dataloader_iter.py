"""What iterating over a `DataLoader` gives, under the name by which libraries recognise it."""

from collections.abc import Iterator, Sized
from typing import Any


class _DataLoaderIterBase(Iterator[Any]):
    """One pass over a loader, which has the loader's length."""

    def __init__(self, loader: Sized, batches: Iterator[Any]) -> None:
        self._loader, self._batches = loader, batches

    def __next__(self) -> Any:
        return next(self._batches)

    def __len__(self) -> int:
        return len(self._loader)
