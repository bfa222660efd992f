"""`ExponentialMovingAverage`."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from typing import Any

from paddle._core import names
from paddle.autograd.grad_mode import no_grad
from paddle.static._globals import create_global_var
from paddle.static._operations import Role
from paddle.static._program import Program, default_main_program, program_guard
from paddle.static.executor import Executor
from paddle.tensor.creation import assign, full
from paddle.tensor.math import minimum


class ExponentialMovingAverage:
    """Keeps `average = decay * average + (1 - decay) * parameter` for each parameter.

    With the variable `thres_steps`, the decay is at most `(1 + thres_steps) / (10 + thres_steps)`.
    """

    def __init__(
        self, decay: float = 0.999, thres_steps: Any = None, name: str | None = None
    ) -> None:
        self._decay, self._thres_steps = decay, thres_steps
        self._main, self._prefix = default_main_program(), f"{name or ''}ema"
        chosen = [x for x in self._main.all_parameters() if x.do_model_average is not False]
        self._triples = [
            (x, self._state(x.shape, x.dtype), self._state(x.shape, x.dtype)) for x in chosen
        ]
        self._steps, self._last_decay = self._state([], "float32"), self._state([], "float32")
        self._applying, self._restoring = Program(), Program()
        with program_guard(self._applying), no_grad():
            # The averages start at zero, which this makes up for.
            share = (1 - self._last_decay**self._steps).masked_fill(self._steps == 0, 1)
            for parameter, average, backup in self._triples:
                assign(parameter, backup)
                assign((average / share).astype(parameter.dtype), parameter)
        with program_guard(self._restoring), no_grad():
            for parameter, _, backup in self._triples:
                assign(backup, parameter)

    def _state(self, shape: Any, dtype: Any) -> Any:
        return create_global_var(
            shape, 0, dtype, persistable=True, name=names.generate(self._prefix)
        )

    def update(self) -> None:
        """Append the step of the averages to the program. Call it after `minimize`."""
        with program_guard(self._main), self._main.in_role(Role.OPTIMIZE), no_grad():
            decay = full([], self._decay, "float32")
            if self._thres_steps is not None:
                steps = self._thres_steps.astype("float32").reshape([])
                decay = minimum(decay, (steps + 1) / (steps + 10))
            assign(decay, self._last_decay)
            assign(self._steps + 1, self._steps)
            for parameter, average, _ in self._triples:
                assign(average * decay + parameter * (1 - decay), average)

    @contextlib.contextmanager
    def apply(self, executor: Executor, need_restore: bool = True) -> Iterator[None]:
        """Put the averages in the place of the parameters, inside a `with` block."""
        executor.run(self._applying)
        try:
            yield
        finally:
            if need_restore:
                self.restore(executor)

    def restore(self, executor: Executor) -> None:
        """Give the parameters the values that they had before `apply`."""
        executor.run(self._restoring)
