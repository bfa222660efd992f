"""The callbacks that send the logs to other packages."""

from __future__ import annotations

import os
from typing import Any

from paddle.hapi._callback import Callback, Logs, first_number, is_first_rank
from paddle.utils import try_import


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
        if is_first_rank():
            names = [name for name in self.params["metrics"] if name in logs]
            self._send(mode, step, {f"{mode}/{x}": first_number(logs[x]) for x in names})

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
        if self._run is None and is_first_rank():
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
