"""`OpTest.check_grad`: an op's gradients, by each route, against finite differences."""

from __future__ import annotations

import functools
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from oarlock.base import dtypes
from oarlock.base.dtypes import Array
from paddle.testing._arrays import as_values, epsilon, magnitude, require, require_shape, widened
from paddle.testing._differences import central_differences, nearest_slope
from paddle.testing._op_call import Named, OpCall, Output

_DOUBLES = (dtypes.float64, dtypes.complex128)
_DOUBLE_DELTA, _DOUBLE_LIMIT = 1e-5, 1e-7
#: How much smaller the step is for a second look at an element that disagrees.
_CLOSER = 1e-3
#: How many roundings an output may be off by, and a gradient whose terms cancel.
_ROUNDINGS, _GRADIENT_ROUNDINGS = 8, 64
#: No test is likely to draw its inputs from this. Seeds in step with the inputs could cancel too.
_MIXING_SEED = 918_273_645
_SINGLE_EPSILON, _DOUBLE_EPSILON = 2.0**-23, 2.0**-52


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
        self._call = call.in_double()
        self._seeds = {place: widened(seed) for place, seed in seeds.items()}
        self._results = self._call.eagerly(self._call.raw)

    def _changes(self, name: str, x: Array) -> Iterator[tuple[Array, Array, Array]]:
        """The seeds, old values and new values of the elements of each output that `x` changes."""
        results = self._call.eagerly(self._call.raw, {name: x})
        for (slot, n), seed in self._seeds.items():
            before, after = widened(self._results[slot][n]), widened(results[slot][n])
            changed = before != after
            yield seed[changed], before[changed] * 1.0, after[changed] * 1.0

    def _loss(self, name: str, x: Array) -> float:
        """It is measured from its first value, so that large outputs do not drown small ones."""
        changes = self._changes(name, x)
        with np.errstate(invalid="ignore"):
            return float(sum(np.vdot(seed, new - old).real for seed, old, new in changes))

    def noise(self, name: str, place: tuple[int, ...], delta: float) -> float:
        """How far the rounding of the outputs may put one element's difference off."""
        x = np.array(self._call.arrays[name])
        x[place] += delta
        total = sum(np.abs(seed * old).sum() for seed, old, _ in self._changes(name, x))
        return _ROUNDINGS * _DOUBLE_EPSILON * float(total) / delta if np.isfinite(total) else 0.0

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
        self._call, self._wanted, self._seeds = call, wanted, seeds
        self._delta, self._limit, self._atol = tolerances
        kinds = {x.dtype for x in (*(call.arrays[name] for name in wanted), *seeds.values())}
        self._is_double = kinds.issubset(_DOUBLES)
        self._is_bfloat16 = dtypes.bfloat16 in kinds
        if self._is_double and given is None:
            self._delta, self._limit = _DOUBLE_DELTA, _DOUBLE_LIMIT
        elif kinds & dtypes.HALVES:
            self._limit = max(self._limit, 3e-2 if self._is_bfloat16 else 1e-2)
        self._epsilon = max(_SINGLE_EPSILON, *(epsilon(np.empty(0, kind)) for kind in kinds))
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
            if wanted.squeeze().shape == found.squeeze().shape:
                # Tests of matmul work a vector's gradient out as that of a matrix.
                wanted = wanted.reshape(found.shape)
            require_shape(subject, found, wanted)
            # A mean's gradient shrinks as the output grows, and so does what counts as small.
            unit = min(1.0, max(magnitude(wanted), _least_unit(given)))
            agrees = self._agrees(found, wanted, unit)
            if not agrees.all():
                unit = min(1.0, max(unit, self._cancelled_units[name]))
                agrees = self._agrees(found, wanted, unit)
            for place in map(tuple, np.argwhere(~agrees)):
                if not self._agrees_on_a_second_look(name, place, found, wanted, unit):
                    break
                agrees[place] = True
            require(subject, found, wanted, agrees)

    @functools.cached_property
    def _cancelled_units(self) -> dict[str, float]:
        """The least unit of each gradient, which matters when that is about zero.

        The mean of a softmax has no gradient but the rounding of terms that cancel. Seeds of mixed
        signs keep them from cancelling, and so show their size.
        """
        rng, call = np.random.default_rng(_MIXING_SEED), self._call
        mixed = {
            place: np.asarray(widened(seed) * rng.uniform(-1, 1, seed.shape)).astype(seed.dtype)
            for place, seed in self._seeds.items()
        }
        sizes = map(magnitude, call.eager_gradients(call.raw, self._wanted, mixed))
        rounding = _GRADIENT_ROUNDINGS * self._epsilon
        share = rounding / max(rounding, self._limit)
        return {name: share * size for name, size in zip(self._wanted, sizes, strict=True)}

    def _agrees_on_a_second_look(
        self, name: str, place: tuple[int, ...], found: Array, wanted: Array, unit: float
    ) -> bool:
        """Whether the fault lies with the central difference. A given gradient has no excuse."""
        if self._differences is None:
            return False
        noise = self._differences.noise(name, place, self._delta)
        if not self._is_double:
            # Terms may also cancel within one element, as in x / |x|.
            noise += _ROUNDINGS * _SINGLE_EPSILON * max(map(magnitude, self._seeds.values()))
        if self._agrees(found[place], wanted[place], unit, noise):
            return True
        # The step may have crossed a kink, or been too long for the curvature.
        slope = self._differences.nearest(name, place, self._delta * _CLOSER, found[place])
        return bool(self._agrees(found[place], np.asarray(slope), unit, noise))

    def _agrees(self, found: Array, wanted: Array, unit: float, noise: float = 0.0) -> Array:
        """Small elements are held to the limit times `unit`, and others to it times their size."""
        with np.errstate(invalid="ignore"):
            is_same = (found == wanted) | (np.isnan(found) & np.isnan(wanted))
            error = np.where(is_same, 0, np.abs(found - wanted)) - noise
        size = np.nan_to_num(np.abs(wanted))
        # Whatever the absolute tolerances are, they must not cover the whole of a small gradient.
        most = unit / 4
        if self._is_bfloat16:
            allowed = max(min(self._atol, most), self._limit * unit / 2) + self._limit * size
        elif self._is_double:
            bands = [size < 1e-10, size <= 1e-8, size <= 1e-6]
            scale = np.select(bands, [1e-3, size * 1e4, size * 1e2], size)
            allowed = np.maximum(self._limit * size, np.minimum(self._limit * scale, most))
        else:
            allowed = self._limit * np.where(size < 1e-3, unit, size)
        return np.asarray(error <= allowed)


def _least_unit(gradient: Array) -> float:
    """Below this, float16 loses digits."""
    return 2.0**-14 if gradient.dtype == dtypes.float16 else 0.0
