"""The base of callbacks, and what those that are built in share."""

from __future__ import annotations

import os
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np

import paddle
from oarlock.runtime.ranks import placement

if TYPE_CHECKING:
    from paddle.hapi.model import Model


Logs: TypeAlias = dict[str, Any] | None
Folder: TypeAlias = str | os.PathLike[str] | None


class Callback:
    """Subclass it, and override the moments of interest.

    `self.model` is the `Model`, and `self.params` has "epochs", "steps", "verbose" and the names
    of the "metrics". After a batch, `logs` has the "step", its "batch_size", a list of its losses
    under "loss", and each metric over the pass so far.
    """

    model: Model
    params: dict[str, Any]

    def __init__(self) -> None:
        self.model, self.params = None, {}  # type: ignore[assignment]

    def set_params(self, params: dict[str, Any]) -> None:
        self.params = params

    def set_model(self, model: Model) -> None:
        self.model = model

    def on_train_begin(self, logs: Logs = None) -> None:
        """Before the first epoch of `fit`."""

    def on_train_end(self, logs: Logs = None) -> None:
        """After the last epoch and its evaluation."""

    def on_eval_begin(self, logs: Logs = None) -> None:
        """Before an evaluation. `logs` has its "steps" and the names of the "metrics"."""

    def on_eval_end(self, logs: Logs = None) -> None:
        """After an evaluation, with its results."""

    def on_predict_begin(self, logs: Logs = None) -> None:
        """Before `predict`. `logs` has its "steps"."""

    def on_predict_end(self, logs: Logs = None) -> None:
        """After `predict`."""

    def on_epoch_begin(self, epoch: int, logs: Logs = None) -> None:
        """Before an epoch. The first is 0."""

    def on_epoch_end(self, epoch: int, logs: Logs = None) -> None:
        """After an epoch's training, and before its evaluation."""

    def on_train_batch_begin(self, step: int, logs: Logs = None) -> None:
        """Before a step. Each epoch's first is 0."""

    def on_train_batch_end(self, step: int, logs: Logs = None) -> None:
        """After a step."""

    def on_eval_batch_begin(self, step: int, logs: Logs = None) -> None:
        """Before a batch of an evaluation."""

    def on_eval_batch_end(self, step: int, logs: Logs = None) -> None:
        """After a batch of an evaluation."""

    def on_predict_batch_begin(self, step: int, logs: Logs = None) -> None:
        """Before a batch of `predict`."""

    def on_predict_batch_end(self, step: int, logs: Logs = None) -> None:
        """After a batch of `predict`."""


def is_first_rank() -> bool:
    return placement().rank == 0


def first_number(value: Any) -> float:
    """Of several losses, the first is the one that is watched."""
    return float(np.ravel(value)[0])


def on_every_rank(value: float) -> float:
    """The mean over the ranks. Each has its own loss, but all must come to the same decision."""
    if placement().size == 1:
        return value
    values: list[float] = []
    paddle.distributed.all_gather_object(values, value)
    return sum(values) / len(values)
