"""The metrics."""

from __future__ import annotations

import abc
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from oarlock.base.dtypes import Array
from oarlock.base.errors import AssertedError
from paddle import tensor as T
from paddle.tensor._results import deliver
from paddle.tensor.tensor import Tensor


class Metric(abc.ABC):
    """`compute` works on a batch's tensors, and `update` takes in what that gives."""

    @abc.abstractmethod
    def reset(self) -> None:
        """Forget all batches."""

    @abc.abstractmethod
    def update(self, *args: Any) -> Any:
        """Take in a batch."""

    @abc.abstractmethod
    def accumulate(self) -> Any:
        """The metric over the batches so far."""

    @abc.abstractmethod
    def name(self) -> Any:
        """What to call the metric."""

    def compute(self, *args: Any) -> Any:
        return args


def _hits(scores: Tensor, label: Tensor, count: int) -> Tensor:
    """Whether each of the `count` best classes of each row is its label."""
    best = T.topk(scores, min(count, scores.shape[-1]))[1]
    if label.ndim == scores.ndim and label.shape[-1] != 1:
        label = label.argmax(-1)
    return best == label.astype("int64").reshape([*scores.shape[:-1], 1])


def accuracy(
    input: Tensor,
    label: Tensor,
    k: int = 1,
    correct: Tensor | None = None,
    total: Tensor | None = None,
    name: str | None = None,
) -> Tensor:
    """The share of rows whose label is among their `k` best classes.

    `correct` and `total` are given the two counts.
    """
    hits = _hits(input, label, k).any(-1)
    for out, count in ((correct, hits.sum()), (total, hits.numel())):
        deliver(count.astype("int32"), out)
    return hits.astype("float32").mean()


class Accuracy(Metric):
    """The share of rows whose label, a class or one-hot, is among their best, for each `topk`."""

    total: list[float]
    count: list[int]

    def __init__(
        self, topk: Sequence[int] = (1,), name: str | None = None, *args: Any, **kwargs: Any
    ) -> None:
        self.topk, self.maxk, name = topk, max(topk), name or "acc"
        self._name = [name] if self.maxk == 1 else [f"{name}_top{k}" for k in topk]
        self.reset()

    def compute(self, pred: Tensor, label: Tensor, *args: Any) -> Tensor:
        """1 for each of a row's best classes that is its label, and otherwise 0."""
        return _hits(pred, label, self.maxk).astype("float32")

    def update(self, correct: Any, *args: Any) -> Any:
        """Take in what `compute` gave. Returns that batch's own accuracy."""
        hits = np.asarray(correct, np.float64)
        rows, found = math.prod(hits.shape[:-1]), [hits[..., :k].sum() for k in self.topk]
        self.total = [old + new for old, new in zip(self.total, found, strict=True)]
        self.count = [old + rows for old in self.count]
        return self._shares(found, rows)

    def reset(self) -> None:
        self.total, self.count = [0.0] * len(self.topk), [0] * len(self.topk)

    def accumulate(self) -> Any:
        return self._shares(self.total, self.count[0])

    def _shares(self, totals: list[float], rows: int) -> Any:
        shares = [np.float64(total / rows) if rows else 0.0 for total in totals]
        return shares[0] if len(shares) == 1 else shares

    def name(self) -> list[str]:
        return self._name


def _vectors(name: str, preds: Any, labels: Any) -> tuple[Array, Array]:
    """Predictions as floats, and whether each label is positive."""
    preds, labels = np.asarray(preds, np.float64).ravel(), np.asarray(labels).ravel()
    if len(preds) != len(labels):
        raise ValueError(f"{name}: there are {len(preds)} predictions, but {len(labels)} labels.")
    return preds, labels == 1


class _Binary(Metric):
    def __init__(self, name: str) -> None:
        self._name = name
        self.reset()

    def reset(self) -> None:
        self.tp = self.fp = self.fn = 0

    def _count(self, chosen: Array, positive: Array) -> None:
        self.tp += int(np.sum(chosen & positive))
        self.fp += int(np.sum(chosen & ~positive))
        self.fn += int(np.sum(~chosen & positive))

    def name(self) -> str:
        return self._name


class Precision(_Binary):
    """The share of true positives among the samples whose probability is 0.5 or more."""

    def __init__(self, name: str = "precision", *args: Any, **kwargs: Any) -> None:
        super().__init__(name)

    def update(self, preds: Any, labels: Any) -> None:
        preds, positive = _vectors("Precision", preds, labels)
        self._count(preds >= 0.5, positive)

    def accumulate(self) -> float:
        return self.tp / max(self.tp + self.fp, 1)


class Recall(_Binary):
    """The share of the positive samples whose probability is above 0.5."""

    def __init__(self, name: str = "recall", *args: Any, **kwargs: Any) -> None:
        super().__init__(name)

    def update(self, preds: Any, labels: Any) -> None:
        preds, positive = _vectors("Recall", preds, labels)
        self._count(preds > 0.5, positive)

    def accumulate(self) -> float:
        return self.tp / max(self.tp + self.fn, 1)


class Auc(Metric):
    """The area under the "ROC" or "PR" curve, with probabilities rounded down to thresholds."""

    def __init__(
        self,
        curve: str = "ROC",
        num_thresholds: int = 4095,
        name: str = "auc",
        *args: Any,
        **kwargs: Any,
    ) -> None:
        if curve not in ("ROC", "PR"):
            raise ValueError(f"Auc: curve must be 'ROC' or 'PR', but is {curve!r}.")
        self._curve, self._num_thresholds, self._name = curve, num_thresholds, name
        self.reset()

    def update(self, preds: Any, labels: Any) -> None:
        """`preds` has the probabilities of both classes in each row."""
        preds, positive = _vectors("Auc", np.asarray(preds)[:, 1], labels)
        if not ((preds >= 0) & (preds <= 1)).all():
            raise AssertedError("Auc: each probability must be from 0 to 1, but one is not.")
        bins = (preds * self._num_thresholds).astype(np.int64)
        np.add.at(self._stat_pos, bins[positive], 1)
        np.add.at(self._stat_neg, bins[~positive], 1)

    @staticmethod
    def trapezoid_area(x1: float, x2: float, y1: float, y2: float) -> float:
        return abs(x1 - x2) * (y1 + y2) / 2

    def accumulate(self) -> float:
        hits, misses = (np.r_[0, np.cumsum(x[::-1])] for x in (self._stat_pos, self._stat_neg))
        if not (hits[-1] and misses[-1]):
            return 0.0
        if self._curve == "ROC":
            return np.trapezoid(hits, misses) / hits[-1] / misses[-1]
        return np.diff(hits) @ (hits / np.maximum(hits + misses, 1))[1:] / hits[-1]

    def reset(self) -> None:
        self._stat_pos, self._stat_neg = np.zeros((2, self._num_thresholds + 1))

    def name(self) -> str:
        return self._name
