"""Learning-rate schedules. Give one to an optimizer, and call its `step()` each epoch or batch."""

import bisect
import itertools
import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from paddle.optimizer._cyclic import (
    CosineAnnealingDecay,
    CosineAnnealingWarmRestarts,
    CyclicLR,
    OneCycleLR,
)
from paddle.optimizer._numbers import require, require_numbers, require_types
from paddle.optimizer._scheduler import LRScheduler
from paddle.tensor.tensor import Tensor

__all__ = [
    "CosineAnnealingDecay",
    "CosineAnnealingWarmRestarts",
    "CyclicLR",
    "ExponentialDecay",
    "InverseTimeDecay",
    "LRScheduler",
    "LambdaDecay",
    "LinearLR",
    "LinearWarmup",
    "MultiStepDecay",
    "MultiplicativeDecay",
    "NaturalExpDecay",
    "NoamDecay",
    "OneCycleLR",
    "PiecewiseDecay",
    "PolynomialDecay",
    "ReduceOnPlateau",
    "StepDecay",
]


def _require_count(owner: LRScheduler, name: str, value: Any) -> None:
    holds = isinstance(value, int) and value > 0
    require(owner, name, value, holds, "a positive int", AssertionError)


class NoamDecay(LRScheduler):
    """Rises in a line for `warmup_steps`, and then falls as one over the root of the epoch."""

    def __init__(
        self,
        d_model: int,
        warmup_steps: int,
        learning_rate: float = 1.0,
        last_epoch: int = -1,
        verbose: bool = False,
    ) -> None:
        require(self, "d_model", d_model, d_model > 0, "positive")
        require(self, "warmup_steps", warmup_steps, warmup_steps > 0, "positive")
        self.d_model, self.warmup_steps = d_model, warmup_steps
        super().__init__(learning_rate, last_epoch, verbose)

    def get_lr(self) -> float:
        rising, falling = self.last_epoch * self.warmup_steps**-1.5, (self.last_epoch or 1) ** -0.5
        return self.base_lr * self.d_model**-0.5 * min(rising, falling)


class PiecewiseDecay(LRScheduler):
    """`values[i]` until the epoch `boundaries[i]`, and the last value after the last boundary."""

    def __init__(
        self,
        boundaries: Sequence[int],
        values: Sequence[float],
        last_epoch: int = -1,
        verbose: bool = False,
    ) -> None:
        require(self, "boundaries", boundaries, len(boundaries) > 0, "one or more epochs")
        require(self, "values", values, len(values) > len(boundaries), "longer than boundaries")
        self.boundaries, self.values = boundaries, values
        super().__init__(last_epoch=last_epoch, verbose=verbose)

    def get_lr(self) -> float:
        pieces = zip(self.boundaries, self.values, strict=False)
        return next((value for end, value in pieces if self.last_epoch < end), self.values[-1])


class NaturalExpDecay(LRScheduler):
    """`learning_rate * exp(-gamma * epoch)`."""

    def __init__(
        self, learning_rate: float, gamma: float, last_epoch: int = -1, verbose: bool = False
    ) -> None:
        require(self, "gamma", gamma, gamma > 0, "positive", AssertionError)
        self.gamma = gamma
        super().__init__(learning_rate, last_epoch, verbose)

    def get_lr(self) -> float:
        return self.base_lr * math.exp(-self.gamma * self.last_epoch)


class InverseTimeDecay(LRScheduler):
    """`learning_rate / (1 + gamma * epoch)`."""

    def __init__(
        self, learning_rate: float, gamma: float, last_epoch: int = -1, verbose: bool = False
    ) -> None:
        self.gamma = gamma
        super().__init__(learning_rate, last_epoch, verbose)

    def get_lr(self) -> float:
        return self.base_lr / (1 + self.gamma * self.last_epoch)


class ExponentialDecay(LRScheduler):
    """`learning_rate * gamma ** epoch`."""

    def __init__(
        self, learning_rate: float, gamma: float, last_epoch: int = -1, verbose: bool = False
    ) -> None:
        require(self, "gamma", gamma, 0 < gamma < 1, "between 0 and 1", AssertionError)
        self.gamma = gamma
        super().__init__(learning_rate, last_epoch, verbose)

    def get_lr(self) -> float:
        return self.base_lr * self.gamma**self.last_epoch


class PolynomialDecay(LRScheduler):
    """Falls to `end_lr` in `decay_steps`. With `cycle` it then aims at the next multiple."""

    def __init__(
        self,
        learning_rate: float,
        decay_steps: int,
        end_lr: float = 0.0001,
        power: float = 1.0,
        cycle: bool = False,
        last_epoch: int = -1,
        verbose: bool = False,
    ) -> None:
        _require_count(self, "decay_steps", decay_steps)
        require_numbers(self, end_lr=end_lr, power=power)
        require(self, "power", power, power > 0, "positive", AssertionError)
        self.decay_steps, self.end_lr, self.power, self.cycle = decay_steps, end_lr, power, cycle
        super().__init__(learning_rate, last_epoch, verbose)

    def get_lr(self) -> float:
        steps = self.decay_steps
        if self.cycle:
            steps *= max(1, math.ceil(self.last_epoch / steps))
        left = 1 - min(self.last_epoch, steps) / steps
        return (self.base_lr - self.end_lr) * left**self.power + self.end_lr


class LinearWarmup(LRScheduler):
    """Rises from `start_lr` towards `end_lr` for `warmup_steps`, and is then `learning_rate`.

    That is a number, or a schedule whose epochs count from the end of the warm-up.
    """

    def __init__(
        self,
        learning_rate: float | LRScheduler,
        warmup_steps: int,
        start_lr: float,
        end_lr: float,
        last_epoch: int = -1,
        verbose: bool = False,
    ) -> None:
        kinds = int | float | LRScheduler
        require_types(self, kinds, "a number or an LRScheduler", learning_rate=learning_rate)
        _require_count(self, "warmup_steps", warmup_steps)
        require_numbers(self, start_lr=start_lr, end_lr=end_lr)
        require(self, "end_lr", end_lr, end_lr > start_lr, "more than start_lr", AssertionError)
        self.learning_rate, self.warmup_steps = learning_rate, warmup_steps
        self.start_lr, self.end_lr = start_lr, end_lr
        super().__init__(start_lr, last_epoch, verbose)

    def get_lr(self) -> float:
        if self.last_epoch < self.warmup_steps:
            rise = (self.end_lr - self.start_lr) * self.last_epoch / self.warmup_steps
            return self.start_lr + rise
        if not isinstance(self.learning_rate, LRScheduler):
            return self.learning_rate
        self.learning_rate.step(self.last_epoch - self.warmup_steps)
        return self.learning_rate()

    def state_dict(self) -> dict[str, Any]:
        own = super().state_dict()
        if isinstance(self.learning_rate, LRScheduler):
            own["LinearWarmup_LR"] = self.learning_rate.state_dict()
        return own

    def set_state_dict(self, state_dict: dict[str, Any]) -> None:
        own = dict(state_dict)
        if isinstance(self.learning_rate, LRScheduler):
            self.learning_rate.set_state_dict(own.pop("LinearWarmup_LR", {}))
        super().set_state_dict(own)


class LinearLR(LRScheduler):
    """`learning_rate` times a factor that goes from `start_factor` to `end_factor` in a line."""

    def __init__(
        self,
        learning_rate: float,
        total_steps: int,
        start_factor: float = 1.0 / 3,
        end_factor: float = 1.0,
        last_epoch: int = -1,
        verbose: bool = False,
    ) -> None:
        require(self, "total_steps", total_steps, total_steps > 0, "positive")
        require(self, "start_factor", start_factor, 0 < start_factor <= 1, "above 0 and at most 1")
        require(self, "end_factor", end_factor, 0 <= end_factor <= 1, "from 0 to 1")
        self.total_steps, self.start_factor, self.end_factor = total_steps, start_factor, end_factor
        super().__init__(learning_rate, last_epoch, verbose)

    def get_lr(self) -> float:
        progress = min(self.last_epoch / self.total_steps, 1)
        return self.base_lr * (self.start_factor + (self.end_factor - self.start_factor) * progress)


class MultiStepDecay(LRScheduler):
    """Multiplied by `gamma` at each epoch in `milestones`."""

    def __init__(
        self,
        learning_rate: float,
        milestones: Sequence[int],
        gamma: float = 0.1,
        last_epoch: int = -1,
        verbose: bool = False,
    ) -> None:
        require_types(self, list | tuple, "a list or a tuple", milestones=milestones)
        rises = all(early < late for early, late in itertools.pairwise(milestones))
        require(self, "milestones", milestones, rises, "increasing")
        require(self, "gamma", gamma, gamma < 1, "less than 1")
        self.milestones, self.gamma = milestones, gamma
        super().__init__(learning_rate, last_epoch, verbose)

    def get_lr(self) -> float:
        return self.base_lr * self.gamma ** bisect.bisect_right(self.milestones, self.last_epoch)


class StepDecay(LRScheduler):
    """Multiplied by `gamma` every `step_size` epochs."""

    def __init__(
        self,
        learning_rate: float,
        step_size: int,
        gamma: float = 0.1,
        last_epoch: int = -1,
        verbose: bool = False,
    ) -> None:
        require_types(self, int, "an int", step_size=step_size)
        _require_count(self, "step_size", step_size)
        require(self, "gamma", gamma, gamma < 1, "less than 1")
        self.step_size, self.gamma = step_size, gamma
        super().__init__(learning_rate, last_epoch, verbose)

    def get_lr(self) -> float:
        return self.base_lr * self.gamma ** (self.last_epoch // self.step_size)


class LambdaDecay(LRScheduler):
    """`learning_rate * lr_lambda(epoch)`."""

    def __init__(
        self,
        learning_rate: float,
        lr_lambda: Callable[[int], float],
        last_epoch: int = -1,
        verbose: bool = False,
    ) -> None:
        require_types(self, Callable, "a function", lr_lambda=lr_lambda)
        self.lr_lambda = lr_lambda
        super().__init__(learning_rate, last_epoch, verbose)

    def get_lr(self) -> float:
        return self.base_lr * self.lr_lambda(self.last_epoch)


class MultiplicativeDecay(LRScheduler):
    """Multiplied by `lr_lambda(epoch)` at each epoch after the first."""

    def __init__(
        self,
        learning_rate: float,
        lr_lambda: Callable[[int], float],
        last_epoch: int = -1,
        verbose: bool = False,
    ) -> None:
        require_types(self, Callable, "a function", lr_lambda=lr_lambda)
        self.lr_lambda = lr_lambda
        #: An epoch and the product of the factors up to it, so that a step costs one call.
        self._known = (0, 1.0)
        super().__init__(learning_rate, last_epoch, verbose)

    def get_lr(self) -> float:
        epoch, product = self._known if self._known[0] <= self.last_epoch else (0, 1.0)
        factors = map(self.lr_lambda, range(epoch + 1, self.last_epoch + 1))
        self._known = (max(self.last_epoch, 0), math.prod(factors, start=product))
        return self.base_lr * self._known[1]


class ReduceOnPlateau(LRScheduler):
    """Multiplied by `factor` once a metric has not improved for more than `patience` epochs.

    To improve is to pass the best value by `threshold`, which is a fraction of that value if
    `threshold_mode` is "rel". The `cooldown` epochs after a change do not count.
    """

    def __init__(
        self,
        learning_rate: float,
        mode: str = "min",
        factor: float = 0.1,
        patience: int = 10,
        threshold: float = 1e-4,
        threshold_mode: str = "rel",
        cooldown: int = 0,
        min_lr: float = 0,
        epsilon: float = 1e-8,
        verbose: bool = False,
    ) -> None:
        self.mode, self.threshold_mode = mode.lower(), threshold_mode.lower()
        require(self, "mode", mode, self.mode in ("min", "max"), "'min' or 'max'")
        is_known = self.threshold_mode in ("rel", "abs")
        require(self, "threshold_mode", threshold_mode, is_known, "'rel' or 'abs'")
        require(self, "factor", factor, factor < 1, "less than 1")
        self.factor, self.patience, self.threshold = factor, patience, threshold
        self.cooldown, self.min_lr, self.epsilon = cooldown, min_lr, epsilon
        self.cooldown_counter = self.num_bad_epochs = 0
        self.best: float | None = None
        self._start(learning_rate, 0, verbose)

    def state_keys(self) -> None:
        self.keys = ["cooldown_counter", "best", "num_bad_epochs", "last_epoch", "last_lr"]

    def step(self, metrics: Any, epoch: int | None = None) -> None:  # type: ignore[override]
        """Go to the next epoch, or to `epoch`, in which the metric was `metrics`."""
        if isinstance(metrics, Tensor | np.ndarray | np.generic):
            shape = list(metrics.shape)
            require(self, "the shape of metrics", shape, metrics.size == 1, "[]", AssertionError)
            metrics = metrics.item()
        require_types(self, int | float, "a number or a tensor", metrics=metrics)
        self.last_epoch = self.last_epoch + 1 if epoch is None else epoch
        if self.cooldown_counter > 0:
            self.cooldown_counter -= 1
            return
        if self.best is None or self._is_better(metrics, self.best):
            self.best, self.num_bad_epochs = metrics, 0
        else:
            self.num_bad_epochs += 1
        if self.num_bad_epochs > self.patience:
            self.cooldown_counter, self.num_bad_epochs = self.cooldown, 0
            lower = max(self.last_lr * self.factor, self.min_lr)
            if self.last_lr - lower > self.epsilon:
                self._change_to(lower)

    def _is_better(self, current: float, best: float) -> bool:
        margin = self.threshold * (best if self.threshold_mode == "rel" else 1)
        return current < best - margin if self.mode == "min" else current > best + margin
