"""A run of kernels as one call of native code."""

import functools
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from oarlock.backends.cpu import jit
from oarlock.backends.cpu.dense.schedules import schedule_dense
from oarlock.backends.cpu.emitter import emit_routine
from oarlock.backends.cpu.nest_body import Launch
from oarlock.backends.cpu.pool import thread_pool
from oarlock.backends.cpu.sweep import schedule_sweep
from oarlock.backends.cpu.target import Target
from oarlock.backends.cpu.transposing import Transposing
from oarlock.base import dims, dtypes
from oarlock.base.dtypes import Array, DType
from oarlock.compiler.fusion import Kernel
from oarlock.compiler.memory import lay_out
from oarlock.compiler.patterns import Hints
from oarlock.ir.graph import Value
from oarlock.loops.expressions import Fault
from oarlock.loops.printer import show_routine
from oarlock.primitives.arithmetic import division_error, floor_divide, remainder
from oarlock.primitives.indexing import index_error
from oarlock.runtime import buffers

#: Work, in `Launch.work`'s units, that is worth waking a second thread for.
_PARALLEL_WORK = 200_000
#: The least work that a thread claims at a time, and the most claims for each thread.
_CLAIM_WORK, _CLAIMS = 50_000, 16
#: Bytes between two threads' scratch memory. Masked lanes and prefetchers reach past its ends.
_THREAD_GAP = 2048
_REMEMBERED_LAYOUTS = 64


def schedule(kernel: Kernel, target: Target, hint: Hints) -> list[Launch]:
    launches = []
    for nest in kernel.nests:
        if nest.is_dense:
            launches.append(schedule_dense(nest, target, hint))
        elif (transposing := Transposing(nest, target, hint)).applies:
            launches.append(transposing.build())
        else:
            launches += schedule_sweep(nest, target, hint)
    return launches


@dataclass(frozen=True)
class _Layout:
    """A segment with its sizes known: the driver's table, and the arrays to allocate."""

    table: Array
    address: int
    arrays: list[tuple[tuple[int, ...], DType]]
    is_parallel: bool


class Segment:
    """Maps the arrays of `inputs` to those of `outputs`. All else lives in one block of scratch."""

    def __init__(
        self, kernels: Sequence[Kernel], needed: set[Value], target: Target, hint: Hints
    ) -> None:
        self._launches = [launch for kernel in kernels for launch in schedule(kernel, target, hint)]
        tasks = [task for kernel in kernels for nest in kernel.nests for task in nest.all_tasks]
        made = {task.value for task in tasks}
        self.inputs = list({s: None for task in tasks for s in task.reads if s not in made})
        self.outputs = [task.value for task in tasks if task.value in needed]
        #: How many times the native code has run.
        self.calls = 0
        self._pool = thread_pool()
        # A streaming store needs alignment even in a call whose sizes are small.
        streams = any(launch.streams for launch in self._launches)
        self._allocate = buffers.aligned if streams else buffers.empty
        self._libraries = [
            jit.load(
                show_routine(launch.routine),
                functools.partial(emit_routine, launch.routine, target),
                target,
                "run",
            )
            for launch in self._launches
        ]
        names = {name for launch in self._launches for name in launch.routine.sizes}
        values = [value for launch in self._launches for value in launch.arguments]
        names.update(dims.names_in(size for value in values for size in value.shape))
        names.update(dims.names_in(launch.work * launch.routine.items for launch in self._launches))
        self._size_names = sorted(names)
        self._layouts: dict[tuple[int, ...], _Layout] = {}

    def __call__(self, arrays: list[Array], sizes: Mapping[str, int]) -> list[Array]:
        key = tuple([sizes[name] for name in self._size_names])
        layout = self._layouts.get(key)
        if layout is None:
            if len(self._layouts) >= _REMEMBERED_LAYOUTS:
                self._layouts.clear()
            layout = self._layouts[key] = self._lay_out(sizes)
        if layout.is_parallel:
            self._pool.start()
        made = [self._allocate(shape, dtype) for shape, dtype in layout.arrays]
        given = [x if x.flags.c_contiguous else buffers.copy_of(x) for x in arrays]
        status = self._pool.drive(layout.address, (*given, *made), len(given) + len(made) - 1)
        self.calls += 1
        if status:
            raise self._error(self._launches[status >> 8], Fault(status & 0xFF))
        return made[:-1]

    def _lay_out(self, sizes: Mapping[str, int]) -> _Layout:
        def shape_of(value: Value) -> tuple[int, ...]:
            return tuple(dims.evaluate(size, sizes) for size in value.shape)

        numbers = {value: number for number, value in enumerate(self.inputs + self.outputs)}
        scratch_number, threads = len(numbers), self._pool.threads
        needs: dict[Any, int] = {}
        private = []
        for step, launch in enumerate(self._launches):
            for value in launch.arguments:
                if value not in numbers:
                    needs[value] = math.prod(shape_of(value)) * value.dtype.itemsize
            own = {b: dims.evaluate(n, sizes) * b.dtype.itemsize for b, n in launch.routine.scratch}
            places, size = lay_out([list(own)], own)
            private.append((places, size + _THREAD_GAP * bool(size)))
            needs[step] = private[-1][1] * (threads if self._grain(launch, sizes) else 1)
        uses = [[*launch.arguments, step] for step, launch in enumerate(self._launches)]
        offsets, scratch_bytes = lay_out(uses, needs)

        table, most = [], 0
        for step, launch in enumerate(self._launches):
            pairs = [(numbers.get(v, scratch_number), offsets.get(v, 0)) for v in launch.arguments]
            pairs += [(-1, offset) for offset in private[step][0].values()]
            pairs += [(-1, sizes[name]) for name in launch.routine.sizes]
            items, grain = dims.evaluate(launch.routine.items, sizes), self._grain(launch, sizes)
            table += [self._libraries[step]["run"], items, grain, offsets[step], private[step][1]]
            table += [len(pairs), *(number for pair in pairs for number in pair)]
            most = max(most, len(pairs))
        words = np.array([len(self._launches), most, *table], np.int64)

        arrays = [(shape_of(value), value.dtype) for value in self.outputs]
        arrays.append(((scratch_bytes,), dtypes.uint8))
        is_parallel = any(self._grain(launch, sizes) for launch in self._launches)
        return _Layout(words, words.ctypes.data, arrays, is_parallel)

    def _grain(self, launch: Launch, sizes: Mapping[str, int]) -> int:
        """How many items a thread claims at a time, or 0 if one thread should do them all."""
        items, work = (dims.evaluate(dim, sizes) for dim in (launch.routine.items, launch.work))
        if self._pool.threads == 1 or items < 2 or items * work < _PARALLEL_WORK:
            return 0
        return max(1, _CLAIM_WORK // work, items // (self._pool.threads * _CLAIMS))

    def _error(self, launch: Launch, fault: Fault) -> Exception:
        is_division = fault is Fault.DIVISION_BY_ZERO
        error: Any = division_error() if is_division else index_error()
        suspects = {
            node.origin or node.op.name
            for task in launch.nest.all_tasks
            for node in task.nodes
            if node.op.may_fail and (node.op in (floor_divide, remainder)) == is_division
        }
        error.op = " or ".join(sorted(suspects))
        return error
