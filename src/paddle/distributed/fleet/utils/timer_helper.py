"""Named stopwatches, which wait for the device before they read the clock."""

from __future__ import annotations

import time
from collections.abc import Iterable

from paddle.device import synchronize
from paddle.distributed.fleet.utils.log_util import logger


class _Timer:
    def __init__(self, name: str) -> None:
        self.name, self.start_time = name, 0.0
        self.reset()

    def reset(self) -> None:
        self.elapsed_, self.started_ = 0.0, False

    def start(self) -> None:
        if self.started_:
            raise AssertionError(f"The timer {self.name!r} is running already.")
        synchronize()
        self.start_time, self.started_ = time.perf_counter(), True

    def stop(self) -> None:
        if not self.started_:
            raise AssertionError(f"The timer {self.name!r} is not running.")
        synchronize()
        self.elapsed_ += time.perf_counter() - self.start_time
        self.started_ = False

    def elapsed(self, reset: bool = True) -> float:
        """The seconds so far. A timer that is running goes on."""
        if is_running := self.started_:
            self.stop()
        seconds = self.elapsed_
        if reset:
            self.reset()
        if is_running:
            self.start()
        return seconds


class _GPUEventTimer(_Timer):
    """It too waits for the device."""


class Timers:
    def __init__(self) -> None:
        self.timers: dict[str, _Timer] = {}

    def __call__(self, name: str, use_event: bool = False) -> _Timer:
        return self.timers.setdefault(name, _Timer(name))

    def log(self, names: Iterable[str], normalizer: float = 1.0, reset: bool = True) -> None:
        """Log these timers' milliseconds, divided by `normalizer`."""
        times = (f"{x}: {self.timers[x].elapsed(reset) * 1000 / normalizer:.2f}" for x in names)
        logger.info(" | ".join(["time (ms)", *times]))


_GLOBAL_TIMERS: Timers | None = None


def is_timer_initialized() -> bool:
    return _GLOBAL_TIMERS is not None


def set_timers() -> None:
    global _GLOBAL_TIMERS
    if _GLOBAL_TIMERS is not None:
        raise AssertionError("set_timers has been called already.")
    _GLOBAL_TIMERS = Timers()


def get_timers() -> Timers:
    if _GLOBAL_TIMERS is None:
        raise AssertionError("Call set_timers first.")
    return _GLOBAL_TIMERS
