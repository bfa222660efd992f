"""Times each step of a compiled call, by running its plans again on what the call was given.

A plan has no effects of its own: writes, gradients and the random state are among its outputs,
which are dropped here.
"""

import threading
from collections import Counter
from collections.abc import Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from oarlock.base import dtypes, timeline
from oarlock.base.errors import OarlockError
from oarlock.core.tensor import Tensor
from oarlock.execute.executable import Executable
from oarlock.execute.plan import HostCall, Plan, Sizes
from oarlock.runtime.device_arrays import copy_of

#: After one run to warm up, runs go on until there are this many, or they take this many seconds.
_MOST_RUNS, _MOST_SECONDS = 10, 1.0
#: Larger tensors of floats are not copied, unless their elements could steer the call.
_LARGEST_COPY = 1 << 20


class Timing(NamedTuple):
    #: In one call, at best.
    nanoseconds: int
    #: More than 1 in a loop.
    runs: int


class Measurement(NamedTuple):
    #: For each kernel and host step that has run.
    timings: dict[object, Timing]
    #: With those that depend on the data.
    sizes: Sizes
    #: Why there are no timings.
    obstacle: str = ""


class _Totals(timeline.Recording):
    def __init__(self) -> None:
        super().__init__()
        self._thread = threading.get_native_id()
        self.times, self.runs = Counter[object](), Counter[object]()

    def add(self, span: timeline.Span) -> None:
        if span.thread == self._thread and span.step is not None:
            self.times[span.step] += span.end - span.start
            self.runs[span.step] += 1


class Replay:
    """A call that is about to be made, kept so that it can be measured later."""

    def __init__(
        self, executable: Executable, backward: Plan | None, inputs: Sequence[Tensor], sizes: Sizes
    ) -> None:
        self.executable, self.backward, self._sizes = executable, backward, dict(sizes)
        forward = executable.forward
        plans = [*forward.with_regions(), *(backward.with_regions() if backward else ())]
        calls = [call for plan in plans for call in plan.calls]
        hosted = [call for call in calls if isinstance(call, HostCall)]
        self._segments: list[Any] = [call for call in calls if not isinstance(call, HostCall)]
        self._is_collective = any(call.node.op.is_collective for call in hosted)
        is_steered = any(call.regions or call.node.defined_size for call in hosted)
        self._arrays, overwritten = [], set(forward.overwritten)
        for number, tensor in enumerate(() if self._is_collective else inputs):
            array = tensor.refresh().value
            is_bulk = array.dtype in dtypes.INEXACT and array.nbytes > _LARGEST_COPY
            is_shared = is_bulk and not is_steered and number not in overwritten
            self._arrays.append(array if is_shared else copy_of(array))
        if not self._is_collective:
            self._arrays += [derive(inputs) for derive in forward.derivations]

    @cached_property
    def measurement(self) -> Measurement:
        if self._is_collective:
            return Measurement({}, self._sizes, "other ranks would have to take part")
        counts = [segment.calls for segment in self._segments]
        try:
            (_, sizes), start, runs = self._run(), timeline.now(), list[_Totals]()
            while len(runs) < _MOST_RUNS and timeline.now() - start < _MOST_SECONDS * 1e9:
                runs.append(self._run()[0])
        except OarlockError as error:
            return Measurement({}, self._sizes, f"running it again has failed: {error}")
        finally:
            for segment, count in zip(self._segments, counts, strict=True):
                segment.calls = count
        timings = {
            step: Timing(min(run.times[step] for run in runs if step in run.times), count)
            for step, count in runs[0].runs.items()
        }
        return Measurement(timings, sizes)

    def _run(self) -> tuple[_Totals, Sizes]:
        """The backward pass starts from ones, at every result."""
        executable, arrays, sizes = self.executable, list(self._arrays), dict(self._sizes)
        for number in executable.forward.overwritten:
            arrays[number] = copy_of(arrays[number])
        timeline.recordings.append(totals := _Totals())
        try:
            outputs = executable.forward(arrays, sizes)
            if self.backward is not None:
                taped = [outputs[number] for number in executable.taped_results]
                seeds = [np.ones(result.shape, result.dtype) for result in taped]
                self.backward([*outputs[len(executable.graph.outputs) :], *seeds], sizes)
            if (device := executable.forward.device) is not None:
                device.synchronize(device.stream)
        finally:
            timeline.recordings.remove(totals)
        return totals, sizes
