"""The schedules whose rate rises as well as falls."""

import math
from collections.abc import Callable
from typing import Any

from paddle.optimizer._numbers import require, require_types
from paddle.optimizer._scheduler import LRScheduler


def _cosine(start: float, end: float, progress: float) -> float:
    return end + (start - end) / 2 * (1 + math.cos(math.pi * progress))


def _linear(start: float, end: float, progress: float) -> float:
    return start + (end - start) * progress


class CosineAnnealingDecay(LRScheduler):
    """Falls to `eta_min` along half a cosine wave of `T_max` epochs, and then rises again."""

    def __init__(
        self,
        learning_rate: float,
        T_max: int,  # noqa: N803
        eta_min: float = 0,
        last_epoch: int = -1,
        verbose: bool = False,
    ) -> None:
        require_types(self, int, "an int", T_max=T_max)
        require_types(self, int | float, "a number", eta_min=eta_min)
        require(self, "T_max", T_max, T_max > 0, "positive", AssertionError)
        self.T_max, self.eta_min = T_max, float(eta_min)
        super().__init__(learning_rate, last_epoch, verbose)

    def get_lr(self) -> float:
        return self._get_closed_form_lr() if self.last_epoch else self.base_lr

    def _get_closed_form_lr(self) -> float:
        return _cosine(self.base_lr, self.eta_min, self.last_epoch / self.T_max)


class CosineAnnealingWarmRestarts(LRScheduler):
    """Falls to `eta_min` along a cosine in `T_0` epochs, then again in `T_mult` times as many."""

    def __init__(
        self,
        learning_rate: float,
        T_0: int,  # noqa: N803
        T_mult: int = 1,  # noqa: N803
        eta_min: float = 0,
        last_epoch: int = -1,
        verbose: bool = False,
    ) -> None:
        for name, value in (("T_0", T_0), ("T_mult", T_mult)):
            require(self, name, value, isinstance(value, int) and value > 0, "a positive int")
        self.T_0, self.T_mult, self.eta_min = T_0, T_mult, eta_min
        self._locate(last_epoch, T_0)
        super().__init__(learning_rate, last_epoch, verbose)

    def _locate(self, position: float, length: int) -> None:
        """Set `T_cur` and `T_i`, for `position` epochs after the start of a run of `length`."""
        if self.T_mult == 1 and position > 0:
            position %= length
        while position >= length:
            position, length = position - length, length * self.T_mult
        self.T_cur, self.T_i = position, length

    def get_lr(self) -> float:
        return _cosine(self.base_lr, self.eta_min, self.T_cur / self.T_i)

    def step(self, epoch: float | None = None) -> None:
        """Go to the next epoch, or to `epoch`, which may have a fraction."""
        if epoch is None:
            epoch = self.last_epoch + 1
            self._locate(self.T_cur + 1, self.T_i)
        else:
            require(self, "epoch", epoch, 0 <= epoch < math.inf, "at least 0")
            self._locate(epoch, self.T_0)
        self.last_epoch = math.floor(epoch)
        self._change_to(self.get_lr())

    def set_state_dict(self, state_dict: dict[str, Any]) -> None:
        super().set_state_dict(state_dict)
        self._locate(self.last_epoch, self.T_0)


class OneCycleLR(LRScheduler):
    """Rises to `max_learning_rate` over `phase_pct` of the steps, and falls for the rest.

    With `three_phase` it first falls back to where it began, as fast as it rose.
    """

    def __init__(
        self,
        max_learning_rate: float,
        total_steps: int,
        divide_factor: float = 25.0,
        end_learning_rate: float = 0.0001,
        phase_pct: float = 0.3,
        anneal_strategy: str = "cos",
        three_phase: bool = False,
        last_epoch: int = -1,
        verbose: bool = False,
    ) -> None:
        rates = {"max_learning_rate": max_learning_rate, "end_learning_rate": end_learning_rate}
        require_types(self, int | float, "a number", divide_factor=divide_factor, **rates)
        require_types(self, int, "an int", total_steps=total_steps)
        require_types(self, float, "a float", phase_pct=phase_pct)
        for name, rate in rates.items():
            require(self, name, rate, rate >= 0, "at least 0")
        require(self, "total_steps", total_steps, total_steps > 0, "positive")
        require(self, "phase_pct", phase_pct, 0 <= phase_pct <= 1, "from 0 to 1")
        fits = not three_phase or phase_pct < 0.5
        require(self, "phase_pct", phase_pct, fits, "less than 0.5 for three phases")
        curves = {"cos": _cosine, "linear": _linear}
        is_known = anneal_strategy in curves
        require(self, "anneal_strategy", anneal_strategy, is_known, "'cos' or 'linear'")
        self.total_steps, self.anneal_func = total_steps, curves[anneal_strategy]
        first, peak = max_learning_rate / divide_factor, phase_pct * total_steps - 1
        #: The step and the rate at each end of a phase.
        self._corners = [
            (0, first),
            (peak, max_learning_rate),
            *([(2 * peak, first)] if three_phase else []),
            (total_steps - 1, end_learning_rate),
        ]
        super().__init__(first, last_epoch, verbose)

    def get_lr(self) -> float:
        step, corners = self.last_epoch, self._corners
        require(self, "the step", step, step <= self.total_steps, f"at most {self.total_steps}")
        last = len(corners) - 1
        phase = next((n for n in range(1, last) if step <= corners[n][0]), last)
        (begin, start_rate), (end, end_rate) = corners[phase - 1 : phase + 1]
        progress = 1 if end == begin else (step - begin) / (end - begin)
        return self.anneal_func(start_rate, end_rate, progress)


class CyclicLR(LRScheduler):
    """Rises and falls in straight lines between two rates, by an amplitude that may shrink.

    `mode` keeps the amplitude ("triangular"), halves it each cycle ("triangular2"), or multiplies
    it by `exp_gamma` each step ("exp_range"). `scale_fn` takes the place of `mode`: it maps the
    number of the cycle, or of the step if `scale_mode` is "iterations", to a factor.
    """

    def __init__(
        self,
        base_learning_rate: float,
        max_learning_rate: float,
        step_size_up: int,
        step_size_down: int | None = None,
        mode: str = "triangular",
        exp_gamma: float = 1.0,
        scale_fn: Callable[[float], float] | None = None,
        scale_mode: str = "cycle",
        last_epoch: int = -1,
        verbose: bool = False,
    ) -> None:
        step_size_down = step_size_up if step_size_down is None else step_size_down
        sizes = {"step_size_up": step_size_up, "step_size_down": step_size_down}
        require_types(self, int | float, "a number", max_learning_rate=max_learning_rate)
        require_types(self, int, "an int", **sizes)
        require_types(self, float, "a float", exp_gamma=exp_gamma)
        require(self, "max_learning_rate", max_learning_rate, max_learning_rate >= 0, "at least 0")
        for name, size in sizes.items():
            require(self, name, size, size > 0, "positive")
        is_known = scale_mode in ("cycle", "iterations")
        require(self, "scale_mode", scale_mode, is_known, "'cycle' or 'iterations'")
        if scale_fn is None:
            modes = ["triangular", "triangular2", "exp_range"]
            require(self, "mode", mode, mode in modes, f"one of {modes}")
            scale_fn, scale_mode = self._scale, "iterations" if mode == "exp_range" else "cycle"
        self.cycle_size = float(step_size_up + step_size_down)
        self.step_up_pct = step_size_up / self.cycle_size
        self.max_lr = float(max_learning_rate)
        self.amplitude = self.max_lr - base_learning_rate
        self.mode, self.gamma = mode, exp_gamma
        self.scale_fn, self.scale_mode = scale_fn, scale_mode
        super().__init__(base_learning_rate, last_epoch, verbose)

    def _scale(self, count: float) -> float:
        if self.mode == "exp_range":
            return self.gamma**count
        return 0.5 ** (count - 1) if self.mode == "triangular2" else 1.0

    def get_lr(self) -> float:
        finished, rest = divmod(self.last_epoch, self.cycle_size)
        progress = rest / self.cycle_size
        height = min(progress / self.step_up_pct, (1 - progress) / (1 - self.step_up_pct))
        count = finished + 1 if self.scale_mode == "cycle" else self.last_epoch
        return self.base_lr + self.amplitude * height * self.scale_fn(count)
