"""`OpTest.check_output`: an op's results, by each route, against those that the test expects."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass

import numpy as np

from oarlock.base import dtypes
from oarlock.base.dtypes import Array
from paddle.testing._arrays import epsilon, magnitude, require_close
from paddle.testing._op_call import Named, OpCall, Results, is_half

#: The relative tolerance of each 16-bit dtype, which is also its least absolute one.
_HALF_TOLERANCES = {dtypes.float16: 1e-3, dtypes.bfloat16: 1e-2}
_TOLERANCE = 1e-5
#: A sum in another order can be off by a few roundings of its largest result, however small it is.
_ROUNDINGS = 8
#: Tests work out 16-bit expected values from unrounded inputs, or in 16 bits, so they are rougher.
_ROUGHNESS = 5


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
                self._compare(
                    subject, *pair, self._in_float32.get(slot, [None] * len(found))[position]
                )

    def _compare(self, subject: str, found: Array, wanted: Array, wide: Array | None) -> None:
        halves = [found.dtype] if is_half(found) else self._halves
        if not halves or found.dtype not in dtypes.INEXACT:
            atol = 0.0 if found.dtype == dtypes.float64 else self.atol
            floor = _ROUNDINGS * epsilon(found) * magnitude(wanted)
            return require_close(
                subject, found, wanted, _TOLERANCE, max(atol, floor), self.equal_nan
            )
        rtol = max(_HALF_TOLERANCES[dtype] for dtype in halves)
        atol = max(self.atol, rtol)
        if wide is None:
            return require_close(subject, found, wanted, rtol, atol, self.equal_nan)
        rough = max(atol, _ROUGHNESS * rtol * magnitude(wanted))
        require_close(subject, found, wanted, rtol, rough, self.equal_nan)
        atol = max(atol, epsilon(found) * magnitude(wide))
        return require_close(f"{subject} set against float32,", found, wide, rtol, atol)
