"""The callbacks that act when the evaluations stop improving."""

from __future__ import annotations

import math
import os
import warnings

from paddle.hapi._callback import Callback, Folder, Logs, first_number, is_first_rank, on_every_rank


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
            return on_every_rank(first_number(logs[self.monitor]))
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
            if self.verbose and is_first_rank():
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
                if self.verbose and is_first_rank():
                    print(
                        f"Epoch {self.epoch}: ReduceLROnPlateau reducing learning rate to {rate}."
                    )
