"""Orders in which to take samples. As in Paddle, the random ones follow `numpy.random.seed`."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator, Sequence
from typing import Any, Generic, TypeVar

import numpy as np

from paddle import tensor as T

Index = TypeVar("Index")


class Sampler(Generic[Index]):
    """An iterable of indices."""

    def __init__(self, data_source: Any = None) -> None:
        self.data_source = data_source

    def __iter__(self) -> Iterator[Index]:
        raise NotImplementedError(f"{type(self).__name__} must define __iter__.")


class SequenceSampler(Sampler[int]):
    """Every index in turn."""

    def __init__(self, data_source: Any) -> None:
        super().__init__(data_source)

    def __iter__(self) -> Iterator[int]:
        return iter(range(len(self)))

    def __len__(self) -> int:
        return len(self.data_source)


class RandomSampler(Sampler[int]):
    """`num_samples` random indices, by default as many as there are, or those of `generator`."""

    def __init__(
        self,
        data_source: Any,
        replacement: bool = False,
        num_samples: int | None = None,
        generator: Iterator[int] | None = None,
    ) -> None:
        super().__init__(data_source)
        self.replacement, self._num_samples, self.generator = replacement, num_samples, generator
        if self.num_samples < 1 or (not replacement and self.num_samples > len(data_source)):
            raise ValueError(
                f"RandomSampler: {self.num_samples} samples cannot come from {len(data_source)}."
            )

    @property
    def num_samples(self) -> int:
        return len(self.data_source) if self._num_samples is None else self._num_samples

    def __iter__(self) -> Iterator[int]:
        if self.generator is not None:
            return itertools.islice(self.generator, len(self))
        return iter(np.random.choice(len(self.data_source), len(self), self.replacement).tolist())

    def __len__(self) -> int:
        return self.num_samples


class WeightedRandomSampler(Sampler[int]):
    """Random indices in proportion to `weights`."""

    def __init__(self, weights: Any, num_samples: int, replacement: bool = True) -> None:
        if not isinstance(num_samples, int) or num_samples < 1:
            raise ValueError(
                f"WeightedRandomSampler: num_samples must be positive, not {num_samples}."
            )
        self.weights, self.num_samples, self.replacement = weights, num_samples, replacement

    def __iter__(self) -> Iterator[int]:
        for row in np.atleast_2d(np.asarray(self.weights, np.float64)):
            needed = 1 if self.replacement else self.num_samples
            if not (np.isfinite(row) & (row >= 0)).all() or np.count_nonzero(row) < needed:
                raise AssertionError(
                    f"WeightedRandomSampler: the weights must be finite and not negative, and "
                    f"{needed} or more must be positive."
                )
            drawn = np.random.choice(len(row), self.num_samples, self.replacement, row / row.sum())
            yield from drawn.tolist()

    def __len__(self) -> int:
        return self.num_samples * math.prod(np.shape(self.weights)[:-1])


class SubsetRandomSampler(Sampler[int]):
    """Some indices, in an order that follows `paddle.seed`."""

    def __init__(self, indices: Sequence[int]) -> None:
        if not len(indices):
            raise ValueError("SubsetRandomSampler: there must be an index.")
        self.indices = indices

    def __iter__(self) -> Iterator[int]:
        return (self.indices[number] for number in T.randperm(len(self)).tolist())

    def __len__(self) -> int:
        return len(self.indices)
