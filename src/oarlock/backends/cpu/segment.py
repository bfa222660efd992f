"""A run of kernels as one call of native code, or as several if Ctrl-C would wait too long."""

import functools
import itertools
import math
import operator
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from oarlock.backends.cpu import jit
from oarlock.backends.cpu.dense.schedules import schedule_dense
from oarlock.backends.cpu.emitter import emit_routine
from oarlock.backends.cpu.machine_code import Effort
from oarlock.backends.cpu.nest_body import Launch
from oarlock.backends.cpu.pool import ThreadPool, pool_code, thread_pool
from oarlock.backends.cpu.sweep import schedule_sweep
from oarlock.backends.cpu.table import Piece, Tables, cut
from oarlock.backends.cpu.target import Target
from oarlock.backends.cpu.transposing import Transposing
from oarlock.base import dims, dtypes, timeline
from oarlock.base.dtypes import Array, DType
from oarlock.base.getters import picker
from oarlock.base.state import state
from oarlock.compiler.fusion import Kernel
from oarlock.compiler.patterns import Hints
from oarlock.ir.graph import Value
from oarlock.loops.expressions import ALWAYS, NO_SHIFT, Fault, walk
from oarlock.loops.printer import show_routine
from oarlock.primitives.faults import error_for, suspects_in
from oarlock.runtime import buffers, interrupts

_REMEMBERED_LAYOUTS = 64
#: A launch with less work takes a few microseconds, however well it is optimized.
_HOT_WORK = 100_000
#: The dense ops whose time goes into one short loop of multiply-adds.
_TIGHT = ("product", "winograd")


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


def _needs_optimizer(launch: Launch) -> bool:
    """It makes small launches, plain sweeps and products no more than a few percent faster."""
    work = launch.routine.items * launch.work
    if not isinstance(work, int):
        return True
    if work <= _HOT_WORK:
        return False
    if launch.nest.is_dense:
        return any(x.dense.op.name not in _TIGHT for x in launch.nest.tasks if x.dense)
    parts = list(walk([task.body for task in launch.nest.all_tasks]))
    return any(part.op == "index" and part is not NO_SHIFT for part in parts) or any(
        part.args != (ALWAYS, NO_SHIFT)
        or any(atom.kind != "symbol" for atom in dims.atoms_of(part.position))
        for part in parts
        if part.op == "load"
    )


@dataclass(frozen=True)
class _Layout:
    """A segment with its sizes known: the driver's table, and the arrays to allocate."""

    table: Array
    address: int
    arrays: list[tuple[tuple[int, ...], DType]]
    #: Whether none of them would come from the pool.
    is_small: bool
    is_parallel: bool
    #: The number of launches in each kernel.
    counts: Sequence[int]
    #: The same launches, if they take too long for one call.
    pieces: Sequence[Piece]

    @functools.cached_property
    def by_kernel(self) -> list[tuple[Array, int]]:
        """A table for each kernel alone, with its address."""
        return [(table, table.ctypes.data) for table in cut(self.table, self.counts)]


class Segment:
    """Maps the arrays of `inputs` to those of `outputs`. All else lives in one block of scratch."""

    _pool: ThreadPool

    def __init__(
        self, kernels: Sequence[Kernel], needed: set[Value], target: Target, hint: Hints
    ) -> None:
        self._launches: list[Launch] = []
        self._counts: list[int] = []
        pool_code()
        self._libraries = [jit.load(x, target) for x in self._schedule(kernels, target, hint)]
        tasks = [task for kernel in kernels for task in kernel.tasks]
        made = {task.value for task in tasks}
        self.inputs = list({s: None for task in tasks for s in task.reads if s not in made})
        self.outputs = [task.value for task in tasks if task.value in needed]
        #: How many times the native code has run.
        self.calls = 0
        # A streaming store needs alignment even in a call whose sizes are small.
        streams = any(launch.streams for launch in self._launches)
        self._allocate = buffers.aligned if streams else buffers.empty
        names = {name for launch in self._launches for name in launch.routine.sizes}
        values = [value for launch in self._launches for value in launch.arguments]
        names.update(dims.names_in(size for value in values for size in value.shape))
        for launch in self._launches:
            scratch = (size for _, size in launch.routine.scratch)
            names.update(dims.names_in([launch.work, launch.routine.items, *scratch]))
        self._key_of = operator.itemgetter(*sorted(names)) if names else None
        reused = {
            new: old
            for kernel in kernels
            for nest in kernel.nests
            for new, old in nest.reused.items()
        }
        overwriting = (n for n, launch in enumerate(self._launches) if launch.nest.reused)
        #: The first launch that writes over an input, or -1.
        self._overwrites_from = next(overwriting, -1)
        self._fresh = [value for value in self.outputs if value not in reused]
        numbers = {value: number for number, value in enumerate(self.inputs + self._fresh)}
        numbers |= {new: numbers[old] for new, old in reused.items()}
        self._results = picker([numbers[value] for value in self.outputs])
        self._numbers = numbers
        self._tables: Tables | None = None
        self._layouts: dict[object, _Layout] = {}

    def _schedule(
        self, kernels: Sequence[Kernel], target: Target, hint: Hints
    ) -> Iterator[jit.Request]:
        for kernel in kernels:
            launches = schedule(kernel, target, hint)
            self._launches += launches
            self._counts.append(len(launches))
            for launch in launches:
                routine = launch.routine
                source = functools.partial(emit_routine, routine, target)
                effort = Effort.FULL if _needs_optimizer(launch) else Effort.SOME
                yield jit.Request(show_routine(routine), source, effort=effort)

    def __call__(
        self,
        arrays: Sequence[Array],
        sizes: Mapping[str, int],
        times: list[tuple[int, int]] | None = None,
    ) -> Sequence[Array]:
        """`times` is given the start and the end of each kernel."""
        key = self._key_of(sizes) if self._key_of else ()
        layout = self._layouts.get(key)
        if layout is None:
            if len(self._layouts) >= _REMEMBERED_LAYOUTS:
                self._layouts.clear()
            layout = self._layouts[key] = self._lay_out(sizes)
        if layout.is_parallel:
            self._pool.start()
        for array in arrays:
            if not array.flags.c_contiguous:
                arrays = [x if x.flags.c_contiguous else buffers.copy_of(x) for x in arrays]
                break
        allocate: Any = self._allocate
        if layout.is_small and allocate is buffers.empty:
            allocate = np.empty
        everything = *arrays, *itertools.starmap(allocate, layout.arrays)
        threads = state.threads or self._pool.threads
        if layout.pieces and times is None:
            status = self._drive_in_pieces(layout, everything, threads)
        else:
            if self._overwrites_from >= 0:
                interrupts.commit()
            if times is None:
                status = self._pool.drive(layout.address, everything, len(everything) - 1, threads)
            else:
                status = self._drive_timed(layout, everything, threads, times)
        self.calls += 1
        if status:
            tasks = self._launches[status >> 8].nest.all_tasks
            suspects = suspects_in(node for task in tasks for node in task.nodes)
            raise error_for(Fault(status & 0xFF), suspects)
        return self._results(everything)

    def _drive_in_pieces(self, layout: _Layout, arrays: tuple[Array, ...], threads: int) -> int:
        for piece in layout.pieces:
            if piece.first == self._overwrites_from:
                interrupts.commit()
            for table in piece.tables():
                if status := self._pool.drive(table.ctypes.data, arrays, len(arrays) - 1, threads):
                    return status + (piece.first << 8)
        return 0

    def _drive_timed(
        self, layout: _Layout, arrays: tuple[Array, ...], threads: int, times: list[tuple[int, int]]
    ) -> int:
        drive, scratch, now, done = self._pool.drive, len(arrays) - 1, timeline.now, 0
        for count, (_, address) in zip(self._counts, layout.by_kernel, strict=True):
            start = now()
            status = drive(address, arrays, scratch, threads) if count else 0
            times.append((start, now()))
            if status:
                return status + (done << 8)
            done += count
        return 0

    def _lay_out(self, sizes: Mapping[str, int]) -> _Layout:
        if self._tables is None:
            # Left until now, so that nothing waits for machine code while a plan is made.
            self._pool = thread_pool()
            addresses = [library["run"] for library in self._libraries]
            self._tables = Tables(self._launches, addresses, self._numbers, self._pool.threads)
        table = self._tables.for_sizes(sizes)
        shapes = {
            shape: tuple([dims.evaluate(n, sizes) for n in shape])
            for shape in {x.shape for x in self._fresh}
        }
        arrays = [(shapes[value.shape], value.dtype) for value in self._fresh]
        arrays.append(((table.scratch_bytes,), dtypes.uint8))
        address = table.words.ctypes.data
        pieces = self._tables.in_pieces(table, sizes, self._overwrites_from)
        largest = max(math.prod(shape) * dtype.itemsize for shape, dtype in arrays)
        is_small = largest < buffers.POOLED_BYTES
        return _Layout(
            table.words, address, arrays, is_small, table.is_parallel, self._counts, pieces
        )
