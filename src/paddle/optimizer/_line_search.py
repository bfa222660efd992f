"""A line search for the strong Wolfe conditions (Nocedal and Wright, algorithms 3.5 and 3.6)."""

import math
from collections.abc import Callable
from typing import NamedTuple

from oarlock.base.dtypes import Array

#: The fractions of the first slope that the fall must reach, and that the last slope may keep.
_FALL, _CURVATURE = 1e-4, 0.9
_MOST_TRIALS = 25


class Trial(NamedTuple):
    """The objective at `step` along the line."""

    step: float
    loss: float
    slope: float
    grad: Array


def strong_wolfe(
    evaluate: Callable[[float], Trial], start: Trial, step: float, resolution: float
) -> Trial:
    """The first trial that meets both conditions, or the best once steps are `resolution` apart."""

    def is_too_high(trial: Trial) -> bool:
        return not trial.loss <= start.loss + _FALL * trial.step * start.slope

    def is_flat(trial: Trial) -> bool:
        return abs(trial.slope) <= -_CURVATURE * start.slope

    # Go further until a good step must lie between the last two.
    before, trial, count = start, evaluate(step), 0
    while not (is_too_high(trial) or (count > 1 and trial.loss >= before.loss)):
        if is_flat(trial) or count == _MOST_TRIALS:
            return trial
        if trial.slope >= 0:
            break
        least = trial.step + 0.01 * (trial.step - before.step)
        further = _cubic_minimum(before, trial, least, 10 * trial.step)
        before, trial, count = trial, evaluate(further), count + 1

    low, high = (trial, before) if trial.loss < before.loss else (before, trial)
    has_stalled = False
    for _ in range(count, _MOST_TRIALS):
        left, right = sorted((low.step, high.step))
        if right - left < resolution:
            break
        step, margin = _cubic_minimum(low, high, left, right), 0.1 * (right - left)
        is_near_an_end = min(step - left, right - step) < margin
        # A second step in a row that hardly narrows the interval is moved inwards.
        if is_near_an_end and (has_stalled or step in (left, right)):
            step, has_stalled = min(max(step, left + margin), right - margin), False
        else:
            has_stalled = is_near_an_end
        trial = evaluate(step)
        if is_too_high(trial) or trial.loss >= low.loss:
            low, high = (trial, low) if trial.loss < low.loss else (low, trial)
        elif is_flat(trial):
            return trial
        else:
            low, high = trial, low if trial.slope * (high.step - low.step) >= 0 else high
    return low


def _cubic_minimum(one: Trial, other: Trial, least: float, most: float) -> float:
    """Where the cubic through two trials is lowest, within bounds. Their middle if nowhere."""
    a, b = (one, other) if one.step <= other.step else (other, one)
    try:
        bend = a.slope + b.slope - 3 * (b.loss - a.loss) / (b.step - a.step)
        root = math.sqrt(bend * bend - a.slope * b.slope)
        step = b.step - (b.step - a.step) * (b.slope + root - bend) / (b.slope - a.slope + 2 * root)
    except (ValueError, ZeroDivisionError):
        step = math.nan
    return (least + most) / 2 if math.isnan(step) else min(max(step, least), most)
