"""The callbacks of `Model`, and the list that calls them in turn."""

from __future__ import annotations

import math
import os
import warnings
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np

import paddle
from oarlock.runtime.ranks import placement
from paddle._core.trees import as_list
from paddle.hapi._progress import Progress
from paddle.optimizer import lr
from paddle.utils import try_import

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


def _is_first_rank() -> bool:
    return placement().rank == 0


def _first_number(value: Any) -> float:
    """Of several losses, the first is the one that is watched."""
    return float(np.ravel(value)[0])


class ProgBarLogger(Callback):
    """Prints the logs: with `verbose` 1 in a bar, and with 2 every `log_freq` steps."""

    def __init__(self, log_freq: int = 1, verbose: int = 2) -> None:
        super().__init__()
        if log_freq < 1:
            raise ValueError(f"ProgBarLogger: log_freq must be positive, but is {log_freq}.")
        self.log_freq, self.verbose = log_freq, verbose
        self._passes: dict[str, Progress] = {}

    def _say(self, text: str) -> None:
        if self.verbose and _is_first_rank():
            print(text, flush=True)

    def _begin(self, mode: str, about: dict[str, Any]) -> None:
        verbose, names = self.verbose * _is_first_rank(), about.get("metrics", ())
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
        if self.model is not None and self.save_dir and _is_first_rank():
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
            schedule.step(_on_every_rank(_first_number((logs or {})["loss"])))
        elif isinstance(schedule, lr.LRScheduler):
            schedule.step()

    def on_epoch_end(self, epoch: int, logs: Logs = None) -> None:
        if self.by_epoch:
            self._step(logs)

    def on_train_batch_end(self, step: int, logs: Logs = None) -> None:
        if self.by_step:
            self._step(logs)


def _on_every_rank(value: float) -> float:
    """The mean over the ranks. Each has its own loss, but all must come to the same decision."""
    if placement().size == 1:
        return value
    values: list[float] = []
    paddle.distributed.all_gather_object(values, value)
    return sum(values) / len(values)


class _Watching(Callback):
    """A callback that waits for a result of the evaluations to improve."""

    def __init__(self, monitor: str, mode: str, patience: int, verbose: int, margin: float) -> None:
        super().__init__()
        if mode not in ("auto", "min", "max"):
            warnings.warn(
                f"{type(self).__name__}: the mode {mode!r} counts as 'auto'.", stacklevel=3
            )
            mode = "auto"
        self.monitor, self.mode, self.patience, self.verbose = monitor, mode, patience, verbose
        self.min_delta = abs(margin)
        self._sign = 1 if mode == "max" or (mode == "auto" and "acc" in monitor) else -1
        self._worst = -self._sign * math.inf

    def _watched(self, logs: Logs) -> float | None:
        if logs and self.monitor in logs:
            return _on_every_rank(_first_number(logs[self.monitor]))
        warnings.warn(
            f"{type(self).__name__}: there is no {self.monitor!r} among {list(logs or ())}.",
            stacklevel=3,
        )
        return None

    def _is_better(self, value: float, best: float) -> bool:
        return self._sign * value - self.min_delta > self._sign * best


class EarlyStopping(_Watching):
    """Ends `fit` after `patience` evaluations in a row have not beaten the best by `min_delta`.

    In the mode "auto", more is better if `monitor` has "acc" in it. The best so far starts at
    `baseline`. With `save_best_model`, it is saved as `best_model` in the `save_dir` of `fit`.
    """

    def __init__(
        self,
        monitor: str = "loss",
        mode: str = "auto",
        patience: int = 0,
        verbose: int = 1,
        min_delta: float = 0,
        baseline: float | None = None,
        save_best_model: bool = True,
    ) -> None:
        super().__init__(monitor, mode, patience, verbose, min_delta)
        self.baseline, self.save_best_model = baseline, save_best_model
        self.save_dir: Folder = None
        self._restart()

    def _restart(self) -> None:
        self.wait_epoch = self.stopped_epoch = 0
        self.best_value = self._worst if self.baseline is None else self.baseline

    def on_train_begin(self, logs: Logs = None) -> None:
        self._restart()

    def on_eval_end(self, logs: Logs = None) -> None:
        if (value := self._watched(logs)) is None:
            return
        self.stopped_epoch += 1
        best = os.path.join(self.save_dir, "best_model") if self.save_dir else None
        if self._is_better(value, self.best_value):
            self.best_value, self.wait_epoch = value, 0
            if self.save_best_model and best:
                self.model.save(best)
            return
        self.wait_epoch += 1
        if self.wait_epoch >= self.patience:
            self.model.stop_training = True
            if self.verbose and _is_first_rank():
                print(f"Epoch {self.stopped_epoch}: Early stopping.")


class ReduceLROnPlateau(_Watching):
    """Multiplies the learning rate by `factor` after `patience` evaluations with no improvement.

    It then waits for `cooldown` evaluations, and never goes below `min_lr`.
    """

    def __init__(
        self,
        monitor: str = "loss",
        factor: float = 0.1,
        patience: int = 10,
        verbose: int = 1,
        mode: str = "auto",
        min_delta: float = 1e-4,
        cooldown: int = 0,
        min_lr: float = 0,
    ) -> None:
        if factor >= 1:
            raise ValueError(f"ReduceLROnPlateau: factor must be below 1, but is {factor}.")
        super().__init__(monitor, mode, patience, verbose, min_delta)
        self.factor, self.cooldown, self.min_lr = factor, cooldown, min_lr
        self._restart()

    def _restart(self) -> None:
        self.best = self._worst
        self.wait = self.cooldown_counter = self.epoch = 0

    def in_cooldown(self) -> bool:
        return self.cooldown_counter > 0

    def on_train_begin(self, logs: Logs = None) -> None:
        self._restart()

    def on_eval_end(self, logs: Logs = None) -> None:
        optimizer = self.model._optimizer
        if (value := self._watched(logs)) is None:
            return
        if not isinstance(getattr(optimizer, "_learning_rate", None), float):
            warnings.warn("ReduceLROnPlateau: the learning rate must be a float.", stacklevel=2)
            return
        self.epoch += 1
        if self.in_cooldown():
            self.cooldown_counter, self.wait = self.cooldown_counter - 1, 0
        if self._is_better(value, self.best):
            self.best, self.wait = value, 0
        elif not self.in_cooldown():
            self.wait += 1
            if self.wait >= self.patience and optimizer.get_lr() > self.min_lr:
                optimizer.set_lr(rate := max(optimizer.get_lr() * self.factor, self.min_lr))
                self.cooldown_counter, self.wait = self.cooldown, 0
                if self.verbose and _is_first_rank():
                    print(
                        f"Epoch {self.epoch}: ReduceLROnPlateau reducing learning rate to {rate}."
                    )


class _Tracking(Callback):
    """A callback that sends the first rank's numbers to another package."""

    def __init__(self) -> None:
        super().__init__()
        self.epoch = self.train_step = 0
        self._is_fitting = False

    def _send(self, mode: str, step: int, numbers: dict[str, float]) -> None:
        raise NotImplementedError

    def _close(self) -> None:
        raise NotImplementedError

    def _report(self, mode: str, step: int, logs: dict[str, Any]) -> None:
        if _is_first_rank():
            names = [name for name in self.params["metrics"] if name in logs]
            self._send(mode, step, {f"{mode}/{x}": _first_number(logs[x]) for x in names})

    def on_train_begin(self, logs: Logs = None) -> None:
        self._is_fitting, self.train_step = True, 0

    def on_epoch_begin(self, epoch: int | None = None, logs: Logs = None) -> None:
        self.epoch = epoch or 0

    def on_train_batch_end(self, step: int, logs: Logs = None) -> None:
        self.train_step += 1
        self._report("train", self.train_step, logs or {})

    def on_eval_end(self, logs: Logs = None) -> None:
        self._report("eval", self.epoch, logs or {})
        if not self._is_fitting:
            self._close()

    def on_train_end(self, logs: Logs = None) -> None:
        self._is_fitting = False
        self._close()


class VisualDL(_Tracking):
    """Writes the loss and the metrics to `log_dir`, for the package visualdl to show."""

    def __init__(self, log_dir: str | os.PathLike[str]) -> None:
        super().__init__()
        self.log_dir = log_dir
        self.writer: Any = None

    def _send(self, mode: str, step: int, numbers: dict[str, float]) -> None:
        if self.writer is None:
            self.writer = try_import("visualdl").LogWriter(os.fspath(self.log_dir))
        for tag, value in numbers.items():
            self.writer.add_scalar(tag=tag, step=step, value=value)

    def _close(self) -> None:
        if self.writer is not None:
            self.writer.close()
            self.writer = None


class WandbCallback(_Tracking):
    """Logs the loss and the metrics to Weights & Biases. The arguments go to `wandb.init`."""

    def __init__(
        self,
        project: str | None = None,
        entity: str | None = None,
        name: str | None = None,
        dir: str | None = None,
        mode: str | None = None,
        job_type: str | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__()
        self.wandb = try_import("wandb")
        self.wandb_args = {"project": project, "name": name, "entity": entity, "dir": dir}
        self.wandb_args |= {"mode": mode, "job_type": job_type, **kwargs}
        self._run: Any = None

    @property
    def run(self) -> Any:
        """On the first rank, the run that is in progress, or else a new one."""
        if self._run is None and _is_first_rank():
            self._run = self.wandb.run or self.wandb.init(**self.wandb_args)
            for axis, pattern in (("train/step", "train/*"), ("epoch", "eval/*")):
                self._run.define_metric(axis)
                self._run.define_metric(pattern, step_metric=axis)
        return self._run

    def _send(self, mode: str, step: int, numbers: dict[str, float]) -> None:
        self.run.log({"train/step" if mode == "train" else "epoch": step, **numbers})

    def _close(self) -> None:
        if self._run is not None:
            self._run.finish()
            self._run = None
