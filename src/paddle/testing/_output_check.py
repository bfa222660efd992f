"""`OpTest.check_output`: an op's results, by each route, against those that the test expects."""

from __future__ import annotations

import functools
from collections.abc import Collection
from dataclasses import dataclass

import ml_dtypes
import numpy as np

from oarlock.base import dtypes
from oarlock.base.dtypes import Array
from paddle.testing._arrays import epsilon, magnitude, require_close, require_shape, widened
from paddle.testing._op_call import Named, OpCall, Output, Results, is_half

#: The relative tolerance of each 16-bit dtype.
_HALF_TOLERANCES = {dtypes.float16: 1e-3, dtypes.bfloat16: 1e-2}
_TOLERANCE = 1e-5
_DOUBLES = (dtypes.float64, dtypes.complex128)
#: A sum in another order can be off by a few roundings of its terms, however small it is itself.
_ROUNDINGS = 8
#: Tests work out 16-bit expected values from unrounded inputs, or in 16 bits, so they are rougher.
_ROUGHNESS = 5
#: How many ways of rounding the inputs are tried.
_TRIALS = 8
#: A test may round every partial sum to float16. In bfloat16 it can only round the inputs.
_DRIFT_FACTORS = {dtypes.float16: 16, dtypes.bfloat16: 2}


@dataclass
class OutputCheck:
    call: OpCall
    expected: Named
    ignored: Collection[str]
    atol: float
    equal_nan: bool

    def __post_init__(self) -> None:
        known = self.call.op.outputs
        self._slots = [x for x in self.expected if x in known and x not in self.ignored]
        if unknown := [x for x in self.expected if x not in known and x not in self.ignored]:
            raise AssertionError(
                f"{self.call.op.type} has no output {unknown[0]!r}, only {', '.join(known)}. "
                "Correct the name, or put it in no_check_set."
            )
        if not self._slots:
            raise AssertionError(
                f"The test checks no output of {self.call.op.type}, which has {', '.join(known)}."
            )
        self._halves = [x.dtype for x in self.call.arrays.values() if is_half(x)]
        self._in_float32: Results = {}
        if self._halves:
            wide = self.call.converted(lambda x: x.astype(np.float32) if is_half(x) else x)
            self._in_float32 = wide.eagerly(wide.raw)

    def require(self, route: str, results: Results, is_whole: bool = True) -> None:
        """Unless the route `is_whole`, it may leave slots out."""
        slots = [slot for slot in self._slots if is_whole or slot in results]
        if not slots:
            raise AssertionError(f"{route} gave none of {self._slots}. Set python_out_sig.")
        for slot in slots:
            subject = f"The output {slot} of {self.call.op.type}, from {route},"
            found, wanted = results.get(slot, []), list(self.expected[slot].values())
            if len(found) != len(wanted):
                raise AssertionError(f"{subject} has {len(found)} tensors, not {len(wanted)}.")
            for position, pair in enumerate(zip(found, wanted, strict=True)):
                self._compare(subject, (slot, position), *pair)

    def _compare(self, subject: str, output: Output, found: Array, wanted: Array) -> None:
        require_shape(subject, found, wanted)
        halves = [found.dtype] if is_half(found) else self._halves
        if found.dtype not in dtypes.INEXACT or (found.dtype in _DOUBLES and not halves):
            atol = 0.0 if found.dtype == dtypes.float64 else self.atol
            return require_close(subject, found, wanted, _TOLERANCE, atol, self.equal_nan)
        if not halves:
            unit = _ROUNDINGS * epsilon(found)
            return self._require_near(subject, output, found, wanted, _TOLERANCE, unit)
        rtol = max(_HALF_TOLERANCES[dtype] for dtype in halves)
        if not self._halves:
            return self._require_near(subject, output, found, wanted, rtol, rtol)
        self._require_near(subject, output, found, wanted, rtol, _ROUGHNESS * rtol)
        wide = self._in_float32[output[0]][output[1]]
        return self._require_near(
            f"{subject} set against float32,", output, found, wide, rtol, rtol
        )

    def _require_near(
        self, subject: str, output: Output, found: Array, wanted: Array, rtol: float, unit: float
    ) -> None:
        """Beyond the tolerances, allow each element `unit` times the size of what it comes from.

        That is its own size, or 1 unless every element is smaller. Only an element that rounding
        the inputs is seen to move, as it does a sum whose terms cancel, is allowed more.
        """
        largest = magnitude(wanted)
        sizes = np.nan_to_num(np.abs(widened(wanted) * 1.0), posinf=0)
        atol = np.maximum(self.atol, unit * np.maximum(sizes, min(1.0, largest)))
        # Below the normal range, the spacing of floats stops shrinking.
        atol = np.maximum(atol, float(ml_dtypes.finfo(found.dtype).smallest_subnormal))
        try:
            return require_close(subject, found, wanted, rtol, atol, self.equal_nan)
        except AssertionError:
            if output not in self._drifts or self._drifts[output].shape != found.shape:
                raise
        # A step in the op moves an element by much more than a rounding, hence the bound.
        atol = np.maximum(atol, np.minimum(self._drifts[output], unit * max(1.0, largest)))
        return require_close(subject, found, wanted, rtol, atol, self.equal_nan)

    @functools.cached_property
    def _drifts(self) -> dict[Output, Array]:
        """How far the roundings of the inputs can be expected to move each element."""
        call, rng = self.call.in_double(), np.random.default_rng(0)
        exact, drifts = _by_output(call.eagerly(call.raw)), dict[Output, Array]()
        factor = max((_DRIFT_FACTORS[dtype] for dtype in self._halves), default=_ROUNDINGS)
        for trial in range(_TRIALS):
            # Towards zero, which keeps an input within its domain. The first trial moves them all.
            rounded = {
                name: call.arrays[name] * (1 - epsilon(x) * rng.integers(trial == 0, 2, x.shape))
                for name, x in self.call.arrays.items()
                if x.dtype in dtypes.INEXACT
            }
            for output, x in _by_output(call.eagerly(call.raw, rounded)).items():
                if x.dtype in dtypes.INEXACT and x.shape == exact[output].shape:
                    with np.errstate(all="ignore"):
                        moved = factor * np.abs(widened(x) - widened(exact[output]))
                    drifts[output] = np.fmax(drifts.get(output, 0.0), moved)
        return drifts


def _by_output(results: Results) -> dict[Output, Array]:
    return {(slot, n): x for slot, held in results.items() for n, x in enumerate(held)}
