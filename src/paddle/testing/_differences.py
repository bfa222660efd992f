"""Finite differences, the reference that gradients are set against."""

from __future__ import annotations

from collections.abc import Callable, Iterator

import numpy as np

from oarlock.base.dtypes import Array

Loss = Callable[[Array], float]


def _directions(x: Array) -> tuple[complex, ...]:
    return (1, 1j) if np.iscomplexobj(x) else (1,)


def _nearby(loss: Loss, x: Array, place: tuple[int, ...], step: complex) -> Iterator[float]:
    """The loss with one element a step higher, and then a step lower."""
    middle = x[place]
    try:
        for sign in (1, -1):
            x[place] = middle + sign * step
            yield loss(x)
    finally:
        x[place] = middle


def central_differences(loss: Loss, x: Array, delta: float) -> Array:
    """The gradient of `loss` at `x`, which takes two calls for each real element."""
    x, slopes = np.array(x), np.zeros_like(x)
    for place in np.ndindex(x.shape):
        for direction in _directions(x):
            above, below = _nearby(loss, x, place, delta * direction)
            slopes[place] += direction * (above - below) / (2 * delta)
    return slopes


def nearest_slope(
    loss: Loss, x: Array, place: tuple[int, ...], delta: float, claimed: complex
) -> complex:
    """The slope closest to `claimed` among those between the two one-sided differences.

    Where the loss is smooth these two agree. At a kink, any slope between them is a fair gradient.
    """
    x, slope = np.array(x), 0j
    middle = loss(x)
    for direction in _directions(x):
        above, below = _nearby(loss, x, place, delta * direction)
        low, high = sorted([(above - middle) / delta, (middle - below) / delta])
        slope += direction * min(max((claimed / direction).real, low), high)
    return slope if np.iscomplexobj(x) else slope.real
