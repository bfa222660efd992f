"""`OpTest.check_grad`: an op's gradients, by each route, against finite differences."""

from __future__ import annotations

import dataclasses
import functools
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from oarlock.base import dtypes
from oarlock.base.dtypes import Array
from paddle.testing._arrays import as_values, magnitude, require, require_shape, widened
from paddle.testing._differences import central_differences, nearest_slope
from paddle.testing._op_call import Named, OpCall, Output

_DOUBLES = (dtypes.float64, dtypes.complex128)
_DOUBLE_DELTA, _DOUBLE_LIMIT = 1e-5, 1e-7
#: How much smaller the step is for a second look at an element that disagrees.
_CLOSER = 1e-3


def seeds_for(
    call: OpCall, expected: Named, names: Sequence[str], given: Any
) -> dict[Output, Array]:
    """The gradient of each named output: the given ones, or those of the mean of their means."""
    results = call.eagerly(call.raw)
    places = {slot: [(slot, n) for n in range(len(held))] for slot, held in results.items()}
    for slot, held in expected.items():
        places |= {name: [(slot, n)] for n, name in enumerate(held) if name != slot}
    if unknown := [name for name in names if name not in places]:
        raise ValueError(f"{call.op.type} has no output {unknown[0]!r}.")
    outputs = {(slot, n): results[slot][n] for name in names for slot, n in places[name]}
    if given is None:
        given = [np.full(x.shape, 1 / max(x.size, 1) / len(outputs)) for x in outputs.values()]
    seeds = map(as_values, given if isinstance(given, list | tuple) else [given])
    return {
        place: seed.astype(x.dtype).reshape(x.shape)
        for (place, x), seed in zip(outputs.items(), seeds, strict=True)
    }


class Differences:
    """Finite differences of an op in double precision, on NumPy, whatever the test's dtype."""

    def __init__(self, call: OpCall, seeds: Mapping[Output, Array]) -> None:
        attributes = {name: x for name, x in call.attributes.items() if name != "force_fp32_output"}
        self._call = dataclasses.replace(call.converted(widened), attributes=attributes)
        self._seeds = {place: widened(seed) for place, seed in seeds.items()}

    def _loss(self, name: str, x: Array) -> float:
        results = self._call.eagerly(self._call.raw, {name: x})
        pairs = ((seed, results[slot][n]) for (slot, n), seed in self._seeds.items())
        return float(sum(np.vdot(seed, widened(result)).real for seed, result in pairs))

    def central(self, name: str, delta: float) -> Array:
        loss = functools.partial(self._loss, name)
        return central_differences(loss, self._call.arrays[name], delta)

    def nearest(self, name: str, place: tuple[int, ...], delta: float, claimed: Any) -> Any:
        loss = functools.partial(self._loss, name)
        return nearest_slope(loss, self._call.arrays[name], place, delta, claimed)


class GradientCheck:
    """Holds the reference gradient of each wanted input, and the rule for agreeing with it."""

    def __init__(
        self,
        call: OpCall,
        wanted: Sequence[str],
        seeds: Mapping[Output, Array],
        tolerances: tuple[float, float, float],
        given: Sequence[Any] | None,
    ) -> None:
        """`tolerances` are the step, the relative limit and bfloat16's absolute one."""
        self._call, self._wanted = call, wanted
        self._delta, self._limit, self._atol = tolerances
        kinds = {x.dtype for x in (*(call.arrays[name] for name in wanted), *seeds.values())}
        self._is_double = kinds.issubset(_DOUBLES)
        self._is_bfloat16 = dtypes.bfloat16 in kinds
        if self._is_double and given is None:
            self._delta, self._limit = _DOUBLE_DELTA, _DOUBLE_LIMIT
        elif kinds & dtypes.HALVES:
            self._limit = max(self._limit, 3e-2 if self._is_bfloat16 else 1e-2)
        self._largest_seed = max(map(magnitude, seeds.values())) if given is None else 1.0
        self._differences = Differences(call, seeds) if given is None else None
        self._references = [
            widened(as_values(given[n])) if given is not None else self._central(name)
            for n, name in enumerate(wanted)
        ]

    def _central(self, name: str) -> Array:
        assert self._differences is not None
        return self._differences.central(name, self._delta)

    def require(self, route: str, gradients: Sequence[Array]) -> None:
        for name, given, reference in zip(self._wanted, gradients, self._references, strict=True):
            subject = f"The gradient of {self._call.op.type} for {name}, from {route},"
            found, wanted = widened(given), np.array(reference)
            require_shape(subject, found, wanted)
            # A mean's gradient shrinks as the output grows, and so does what counts as small.
            unit = min(1.0, max(magnitude(wanted), self._largest_seed, _least_unit(given)))
            for place in map(tuple, np.argwhere(~self._agrees(found, wanted, unit))):
                if self._differences is None:
                    break
                # The step may have crossed a kink, or been too long for the curvature.
                slope = self._differences.nearest(name, place, self._delta * _CLOSER, found[place])
                if not self._agrees(found[place], np.asarray(slope), unit):
                    break
                wanted[place] = slope
            require(subject, found, wanted, self._agrees(found, wanted, unit))

    def _agrees(self, found: Array, wanted: Array, unit: float) -> Array:
        """Small elements are held to the limit times `unit`, and others to it times their size."""
        with np.errstate(invalid="ignore"):
            is_same = (found == wanted) | (np.isnan(found) & np.isnan(wanted))
            error, size = (
                np.where(is_same, 0, np.abs(found - wanted)),
                np.nan_to_num(np.abs(wanted)),
            )
        if self._is_bfloat16:
            return np.asarray(
                error <= max(self._atol, self._limit * (unit / 2)) + self._limit * size
            )
        if self._is_double:
            bands = [size < 1e-10, size <= 1e-8, size <= 1e-6]
            scale = np.select(bands, [1e-3, size * 1e4, size * 1e2], size)
        else:
            scale = np.where(size < 1e-3, unit, size)
        return np.asarray(error <= self._limit * scale)


def _least_unit(gradient: Array) -> float:
    """Below this, float16 loses digits."""
    return 2.0**-14 if gradient.dtype == dtypes.float16 else 0.0
