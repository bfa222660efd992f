"""How one pass over data is shown: as a bar where one can be redrawn, or as lines of text."""

from __future__ import annotations

import numbers
import sys
import time
from collections.abc import Sequence
from typing import Any

import numpy as np
from tqdm import tqdm


class Progress:
    """With `verbose` 2 there is a line every `log_freq` steps, and with 1 a bar and a last line."""

    def __init__(
        self, total: int | None, names: Sequence[str], verbose: int, log_freq: int
    ) -> None:
        self._total, self._names, self._verbose, self._log_freq = total, names, verbose, log_freq
        self._start = time.perf_counter()
        self._steps = self._printed = self.samples = 0
        self._bar: Any = None
        if verbose == 1 and _can_redraw():
            self._bar = tqdm(total=total, unit="step", file=sys.stdout, leave=False)

    def advance(self, logs: dict[str, Any]) -> None:
        self._steps += 1
        self.samples += logs.get("batch_size", 1)
        if self._bar is not None:
            self._bar.set_postfix_str(" - ".join(self._values(logs)), refresh=False)
            self._bar.update()
        elif self._verbose > 1 and self._steps % self._log_freq == 0:
            self._print(logs)

    def finish(self, logs: dict[str, Any]) -> None:
        if self._bar is not None:
            self._bar.close()
        if self._verbose and self._printed != self._steps:
            self._print(logs)

    def _values(self, logs: dict[str, Any]) -> list[str]:
        return [f"{name}: {_shown(logs[name])}" for name in self._names if name in logs]

    def _print(self, logs: dict[str, Any]) -> None:
        count = str(self._steps)
        if self._total is not None:
            count = f"{count:>{len(str(self._total))}}/{self._total}"
        seconds = (time.perf_counter() - self._start) / self._steps
        unit, scale = ("s", 1) if seconds >= 1 else ("ms", 1e3) if seconds >= 1e-3 else ("us", 1e6)
        pace = f"{seconds * scale:.0f}{unit}/step"
        print(f"step {count}", *self._values(logs), pace, sep=" - ", flush=True)
        self._printed = self._steps


def _can_redraw() -> bool:
    """A notebook is no terminal, but it too goes back to the start of a line."""
    is_terminal = getattr(sys.stdout, "isatty", bool)()
    return is_terminal or type(sys.stdout).__module__.startswith("ipykernel")


def _shown(value: Any) -> str:
    if isinstance(value, list | tuple | np.ndarray):
        return " ".join(map(_shown, np.ravel(value)))
    if not isinstance(value, numbers.Real):
        return str(value)
    return f"{value:.4f}" if abs(float(value)) > 1e-3 else f"{value:.4e}"
