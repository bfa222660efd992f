"""The callbacks that `Model` has by default, and the list that calls them all in turn."""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

from paddle._core.trees import as_list
from paddle.hapi._callback import Callback, Folder, Logs, first_number, is_first_rank, on_every_rank
from paddle.hapi._plateaus import EarlyStopping, ReduceLROnPlateau
from paddle.hapi._progress import Progress
from paddle.hapi._trackers import VisualDL, WandbCallback
from paddle.optimizer import lr

if TYPE_CHECKING:
    from paddle.hapi.model import Model

__all__ = [
    "Callback",
    "CallbackList",
    "EarlyStopping",
    "LRScheduler",
    "ModelCheckpoint",
    "ProgBarLogger",
    "ReduceLROnPlateau",
    "VisualDL",
    "WandbCallback",
    "config_callbacks",
]


class CallbackList:
    """Calls several callbacks in order. A mode is "train", "eval" or "predict"."""

    def __init__(self, callbacks: Sequence[Callback] | None = None) -> None:
        self.callbacks = list(callbacks or ())

    def __iter__(self) -> Iterator[Callback]:
        return iter(self.callbacks)

    def append(self, callback: Callback) -> None:
        self.callbacks.append(callback)

    def _call(self, name: str, *arguments: Any) -> None:
        for callback in self.callbacks:
            getattr(callback, name)(*arguments)

    def set_params(self, params: dict[str, Any]) -> None:
        self._call("set_params", params)

    def set_model(self, model: Model | None) -> None:
        self._call("set_model", model)

    def on_begin(self, mode: str, logs: Logs = None) -> None:
        self._call(f"on_{mode}_begin", logs)

    def on_end(self, mode: str, logs: Logs = None) -> None:
        self._call(f"on_{mode}_end", logs)

    def on_epoch_begin(self, epoch: int | None = None, logs: Logs = None) -> None:
        self._call("on_epoch_begin", epoch, logs)

    def on_epoch_end(self, epoch: int | None = None, logs: Logs = None) -> None:
        self._call("on_epoch_end", epoch, logs)

    def on_batch_begin(self, mode: str, step: int | None = None, logs: Logs = None) -> None:
        self._call(f"on_{mode}_batch_begin", step, logs)

    def on_batch_end(self, mode: str, step: int | None = None, logs: Logs = None) -> None:
        self._call(f"on_{mode}_batch_end", step, logs)


def config_callbacks(
    callbacks: Callback | Sequence[Callback] | None = None,
    model: Model | None = None,
    batch_size: int | None = None,
    epochs: int | None = None,
    steps: int | None = None,
    log_freq: int = 2,
    verbose: int = 2,
    save_freq: int = 1,
    save_dir: Folder = None,
    metrics: list[str] | None = None,
    mode: str = "train",
) -> CallbackList:
    """`callbacks`, with whichever they lack of a logger, a checkpointer and a scheduler."""
    chain = as_list(callbacks)
    if strays := [x for x in chain if not hasattr(x, "set_model") or isinstance(x, type)]:
        raise TypeError(f"A callback must be an instance of Callback, but one is {strays[0]!r}.")

    def lacks(kind: type) -> bool:
        return not any(isinstance(callback, kind) for callback in chain)

    if verbose and lacks(ProgBarLogger):
        chain.insert(0, ProgBarLogger(log_freq, verbose))
    if lacks(ModelCheckpoint):
        chain.append(ModelCheckpoint(save_freq, save_dir))
    if lacks(LRScheduler):
        chain.append(LRScheduler())
    for callback in chain:
        if isinstance(callback, EarlyStopping) and save_dir is not None:
            callback.save_dir = save_dir
    result = CallbackList(chain)
    result.set_model(model)
    result.set_params(
        {"batch_size": batch_size, "epochs": epochs, "steps": steps, "verbose": verbose}
        | {"metrics": [] if mode == "test" else metrics or []}
    )
    return result


class ProgBarLogger(Callback):
    """Prints the logs: with `verbose` 1 in a bar, and with 2 every `log_freq` steps."""

    def __init__(self, log_freq: int = 1, verbose: int = 2) -> None:
        super().__init__()
        if log_freq < 1:
            raise ValueError(f"ProgBarLogger: log_freq must be positive, but is {log_freq}.")
        self.log_freq, self.verbose = log_freq, verbose
        self._passes: dict[str, Progress] = {}

    def _say(self, text: str) -> None:
        if self.verbose and is_first_rank():
            print(text, flush=True)

    def _begin(self, mode: str, about: dict[str, Any]) -> None:
        verbose, names = self.verbose * is_first_rank(), about.get("metrics", ())
        self._passes[mode] = Progress(about.get("steps"), names, verbose, self.log_freq)

    def _end(self, mode: str, logs: Logs) -> int:
        progress = self._passes.pop(mode)
        progress.finish(logs or {})
        return progress.samples

    def on_train_begin(self, logs: Logs = None) -> None:
        self._say("Each loss is that of one step, and each metric is over the epoch so far.")

    def on_epoch_begin(self, epoch: int | None = None, logs: Logs = None) -> None:
        if self.params.get("epochs"):
            self._say(f"Epoch {(epoch or 0) + 1}/{self.params['epochs']}")
        self._begin("train", self.params)

    def on_train_batch_end(self, step: int, logs: Logs = None) -> None:
        self._passes["train"].advance(logs or {})

    def on_epoch_end(self, epoch: int, logs: Logs = None) -> None:
        self._end("train", logs)

    def on_eval_begin(self, logs: Logs = None) -> None:
        self._say("Eval begin...")
        self._begin("eval", logs or {})

    def on_eval_batch_end(self, step: int, logs: Logs = None) -> None:
        self._passes["eval"].advance(logs or {})

    def on_eval_end(self, logs: Logs = None) -> None:
        self._say(f"Eval samples: {self._end('eval', logs)}")

    def on_predict_begin(self, logs: Logs = None) -> None:
        self._say("Predict begin...")
        self._begin("predict", logs or {})

    def on_predict_batch_end(self, step: int, logs: Logs = None) -> None:
        self._passes["predict"].advance(logs or {})

    def on_predict_end(self, logs: Logs = None) -> None:
        self._say(f"Predict samples: {self._end('predict', logs)}")


class ModelCheckpoint(Callback):
    """Saves to `save_dir/EPOCH` every `save_freq` epochs from 0, and then to `save_dir/final`."""

    def __init__(self, save_freq: int = 1, save_dir: Folder = None) -> None:
        super().__init__()
        if save_freq < 1:
            raise ValueError(f"ModelCheckpoint: save_freq must be positive, but is {save_freq}.")
        self.save_freq, self.save_dir = save_freq, save_dir

    def _save(self, name: str) -> None:
        if self.model is not None and self.save_dir and is_first_rank():
            path = os.path.join(self.save_dir, name)
            print(f"save checkpoint at {os.path.abspath(path)}")
            self.model.save(path)

    def on_epoch_begin(self, epoch: int | None = None, logs: Logs = None) -> None:
        self.epoch = epoch

    def on_epoch_end(self, epoch: int, logs: Logs = None) -> None:
        if epoch % self.save_freq == 0:
            self._save(str(epoch))

    def on_train_end(self, logs: Logs = None) -> None:
        self._save("final")


class LRScheduler(Callback):
    """Steps the optimizer's scheduler after each batch, or else after each epoch."""

    def __init__(self, by_step: bool = True, by_epoch: bool = False) -> None:
        super().__init__()
        if by_step and by_epoch:
            raise ValueError("LRScheduler: with by_epoch, by_step must be False.")
        self.by_step, self.by_epoch = by_step, by_epoch

    def _step(self, logs: Logs) -> None:
        schedule = getattr(self.model._optimizer, "_learning_rate", None)
        if isinstance(schedule, lr.ReduceOnPlateau):
            schedule.step(on_every_rank(first_number((logs or {})["loss"])))
        elif isinstance(schedule, lr.LRScheduler):
            schedule.step()

    def on_epoch_end(self, epoch: int, logs: Logs = None) -> None:
        if self.by_epoch:
            self._step(logs)

    def on_train_batch_end(self, step: int, logs: Logs = None) -> None:
        if self.by_step:
            self._step(logs)
