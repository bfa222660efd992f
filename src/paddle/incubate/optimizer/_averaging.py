"""Optimizers that keep an average of each parameter beside it."""

from __future__ import annotations

import contextlib
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from oarlock.base import dtypes
from paddle import tensor as T
from paddle._core import static_mode
from paddle.autograd import no_grad
from paddle.nn.clip import Pairs
from paddle.optimizer import Optimizer
from paddle.optimizer._numbers import require
from paddle.optimizer.optimizer import Parameters
from paddle.tensor.tensor import Tensor

#: How many updates are added up before their sum is set aside, which limits the rounding error.
_SHORT_SUM = 16384


def _wide_dtype(param: Tensor) -> str:
    return dtypes.computed_in(param._impl.dtype).name


class LookAhead(Optimizer):
    """Every `k` steps, moves slow weights a share `alpha` of the way to the parameters, and
    restarts from them (Zhang et al., 2019). The slow weights begin after the first step.

    The state dict has the slow weights alone. Save that of `inner_optimizer` too.
    """

    def __init__(
        self, inner_optimizer: Optimizer, alpha: float = 0.5, k: int = 5, name: str | None = None
    ) -> None:
        is_given = inner_optimizer is not None
        require(self, "inner_optimizer", inner_optimizer, is_given, "given", AssertionError)
        require(self, "alpha", alpha, 0 <= alpha <= 1, "from 0 to 1", AssertionError)
        require(self, "k", k, isinstance(k, int) and k > 0, "a positive int", AssertionError)
        super().__init__(float(alpha), list(inner_optimizer._all_parameters()), name=name)
        self.inner_optimizer, self.alpha, self.k = inner_optimizer, alpha, k

    def get_lr(self) -> float:
        """That of the inner optimizer."""
        return self.inner_optimizer.get_lr()

    def set_lr(self, value: float) -> None:
        """Set that of the inner optimizer."""
        self.inner_optimizer.set_lr(value)

    def step(self) -> None:
        """Take a step of the inner optimizer, and then one of this."""
        self.inner_optimizer.step()
        super().step()

    def minimize(
        self,
        loss: Tensor,
        startup_program: Any = None,
        parameters: Sequence[Tensor] | None = None,
        no_grad_set: Iterable[Tensor | str] | None = None,
    ) -> tuple[list[Any], Pairs]:
        """`minimize` of the inner optimizer, and then a step of this."""
        _, pairs = self.inner_optimizer.minimize(loss, startup_program, parameters, no_grad_set)
        return self._apply_gradients(pairs, startup_program), pairs

    def _create_accumulators(self, block: Any, parameters: Sequence[Tensor]) -> None:
        for param in parameters:
            self._add_accumulator("slow", param, _wide_dtype(param))
            self._add_accumulator("steps", param, "int64", shape=[])

    def _append_optimize_op(self, block: Any, param_and_grad: tuple[Tensor, Tensor]) -> None:
        param = param_and_grad[0]
        weight = self.inner_optimizer._weight_of(param)
        slow, steps = (self._get_accumulator(name, param) for name in ("slow", "steps"))
        fast, is_due = weight.astype(slow.dtype), (steps + 1) % self.k == 0
        start = T.where(steps == 0, fast, slow)
        moved = start + self.alpha * (fast - start)
        restart = T.where(is_due, moved, fast)
        T.assign(T.where(is_due, moved, start), slow)
        T.assign(steps + 1, steps)
        for target in [param] if weight is param else [param, weight]:
            T.assign(restart.astype(target.dtype), target)


class ModelAverage(Optimizer):
    """The mean of each parameter over the last window of steps and the present one.

    A window ends at a share `average_window_rate` of all steps so far, within the two bounds. Call
    `step` after that of the optimizer, and evaluate under `apply`.
    """

    _SUMS = "sum_1", "sum_2", "sum_3"
    _COUNTS = "num_accumulates", "old_num_accumulates", "num_updates"

    def __init__(
        self,
        average_window_rate: float,
        parameters: Parameters = None,
        min_average_window: int = 10000,
        max_average_window: int = 10000,
        name: str | None = None,
    ) -> None:
        if static_mode.builder():
            raise NotImplementedError("ModelAverage cannot be used in static mode.")
        super().__init__(0.0, parameters, name=name)
        self.average_window = average_window_rate
        self.min_average_window, self.max_average_window = min_average_window, max_average_window
        self._originals: list[tuple[Tensor, Tensor]] = []

    def _state_of(self, param: Tensor) -> list[Tensor]:
        return [self._add_accumulator(name, param, _wide_dtype(param)) for name in self._SUMS] + [
            self._add_accumulator(name, param, "int64", shape=[1]) for name in self._COUNTS
        ]

    def _append_optimize_op(self, block: Any, param_and_grad: tuple[Tensor, Tensor]) -> None:
        param = param_and_grad[0]
        kept = self._state_of(param)
        short, long, last, count, last_count, updates = kept
        short, count, updates = short + param.astype(short.dtype), count + 1, updates + 1
        window = (updates.astype("float32") * self.average_window).clip(max=self.max_average_window)
        is_over = ((count >= self.min_average_window) & (count >= window.astype("int64"))).squeeze()
        is_long = (updates % _SHORT_SUM == 0).squeeze()
        values = [
            short.masked_fill(is_over | is_long, 0),
            T.where(is_long, long + short, long).masked_fill(is_over, 0),
            T.where(is_over, long + short, last),
            count.masked_fill(is_over, 0),
            T.where(is_over, count, last_count),
            updates,
        ]
        for value, target in zip(values, kept, strict=True):
            T.assign(value, target)

    @contextlib.contextmanager
    def apply(self, executor: Any = None, need_restore: bool = True) -> Iterator[None]:
        """Give the parameters their averages within the block or else, until `restore`."""
        self.restore()
        with no_grad():
            for param in self._all_parameters():
                if param.stop_gradient:
                    continue
                short, long, last, count, last_count, _ = self._state_of(param)
                if total := int(count + last_count):
                    self._originals.append((param, param.clone()))
                    T.assign(((short + long + last) / total).astype(param.dtype), param)
        try:
            yield
        finally:
            if need_restore:
                self.restore()

    def _update_groups(self, work: Sequence[tuple[dict[str, Any], Pairs]]) -> None:
        # Training has gone on from the averages, so the values from before them are out of date.
        self._originals.clear()
        super()._update_groups(work)

    def restore(self, executor: Any = None) -> None:
        """Give the parameters the values that they had before `apply`."""
        with no_grad():
            while self._originals:
                param, original = self._originals.pop()
                T.assign(original, param)
