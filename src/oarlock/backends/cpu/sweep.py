"""The schedule of a nest of elementwise work and reductions.

Vectors run along the last axis. One item of work is a row, or a tile of the last axis. It is
swept once for each stage, and a stage ends where a reduction's result is needed.
"""

import os
from collections.abc import Iterable

from oarlock.backends.cpu.nest_body import Launch, NestBody, bind_all
from oarlock.backends.cpu.target import Target
from oarlock.base import dims, dtypes
from oarlock.base.dims import Dim, Symbolic
from oarlock.base.dtypes import DType
from oarlock.compiler.arrangement import arrange
from oarlock.compiler.fusion import Nest
from oarlock.compiler.patterns import Hints
from oarlock.compiler.tasks import Loop, Task
from oarlock.ir.graph import Value
from oarlock.loops import expressions, statements
from oarlock.loops.expressions import Expr
from oarlock.loops.statements import Accumulate, Accumulator, For, Let, Reset, Statement, Store
from oarlock.runtime import buffers


def K(name, default):
    return int(os.environ.get("K_" + name, default))


#: The elements of the last axis in one item, if the nest has no rows.
_TILE = K("TILE", 2048)
#: The same, if some operand is read across its rows. That many cache lines must stay loaded.
_TRANSPOSING_TILE = 32
#: A float32 sum moves into float64 after this many elements of a row, or this many of a column.
_ROW_BLOCK, _COLUMN_BLOCK = 4096, 256
#: How many items a split reduction aims for. It must not depend on the number of threads, or
#: results would.
_SPLIT_ITEMS = 32
#: A nest that touches more bytes than this would flush the cache before its results are read.
_STREAMING_BYTES = K("STREAM", 12 << 20)


def schedule_sweep(nest: Nest, target: Target, hint: Hints) -> list[Launch]:
    """The nest's routine, and one more for each size of split reduction that it leaves parts of."""
    sweep = _Sweep(nest, target, hint)
    launches = [sweep.build()]
    finishers: dict[object, list[Task]] = {}
    for task, parts in sweep.partials.items():
        finishers.setdefault(parts.shape, []).append(_finisher(task, parts))
    for tasks in finishers.values():
        arrangement = arrange(tasks, hint, rows=tasks[0].pattern)
        launches += schedule_sweep(Nest(tasks, arrangement, {t.value for t in tasks}), target, hint)
    return launches


def _finisher(task: Task, parts: Value) -> Task:
    """The task that reduces the partial results of `task`."""
    index = [0 if size == 1 else dims.symbol(f"i{n}", size) for n, size in enumerate(parts.shape)]
    loops = [Loop(i, kept=n == 1) for n, i in enumerate(index) if isinstance(i, Symbolic)]
    body = expressions.load(parts, dims.ravel(index, parts.shape))
    if parts.shape[0] == 1:
        return Task(task.value, loops, body.cast(task.value.dtype))
    return Task(task.value, loops, body.cast(_widest(task.reducer, body.dtype)), task.reducer)


def _widest(reducer: str, dtype: DType) -> DType:
    """The dtype of a long reduction of terms of `dtype`."""
    return (
        dtypes.float64 if reducer == "add" and dtype in dtypes.FLOATS else dtypes.computed_in(dtype)
    )


class _Sweep(NestBody):
    def __init__(self, nest: Nest, target: Target, hint: Hints) -> None:
        super().__init__(nest)
        self._target, self._hint = target, hint
        axes, row_axes = self.arrangement.axes, self.arrangement.row_axes
        self._last = len(axes) - 1
        self._variables = [dims.symbol(f"a{axis}", size) for axis, size in enumerate(axes)]
        self._index: list[Dim] = list(self._variables)
        #: Whether the lanes of a vector belong to different rows.
        self._across_rows = bool(row_axes) and self._last not in row_axes
        self._cost = sum(task.cost + len(task.reads) for task in nest.tasks) + len(nest.stored)
        self._lanes = self._choose_lanes()
        self._scalar_loops = [self._variables[axis] for axis in sorted(row_axes - {self._last})]
        self._tile_last_axis()
        self.streamed = self._choose_streams()
        #: The elements of the row tasks and the local reductions, once they are known.
        self._per_row: dict[Value, Expr] = {}
        self._stashed: dict[Value, Expr] = {}
        self._before_item: list[Statement] = []
        self._after_item: list[Statement] = []
        self._accumulators = 0
        self.partials: dict[Task, Value] = {}

    def _choose_lanes(self) -> int:
        """Several registers wide, which overlaps their latencies, as far as registers allow."""
        if self.arrangement.axes[-1] == 1:
            return 1
        widest = max(dtypes.computed_in(task.body.dtype).itemsize for task in self.nest.tasks)
        registers = K("REGS", 4) if self._cost <= 48 else K("REGS2", 2)
        lanes = max(self._target.vector_bytes * registers // max(widest, 4), 16)
        length = self._hint(self.arrangement.axes[-1])
        while lanes > 2 and lanes >= 2 * length:
            lanes //= 2
        return lanes // 2 if lanes > 16 and length < 4 * lanes and length % lanes else lanes

    def _tile_last_axis(self) -> None:
        length, transposed = self.arrangement.axes[-1], self._transposed_axis()
        size = (
            self._lanes
            if self._across_rows
            else _TRANSPOSING_TILE
            if transposed is not None
            else _TILE
        )
        self._tile: Symbolic | None = None
        self._length: Dim = length
        self._room: Dim = length
        is_row = self._last in self.arrangement.row_axes
        if not is_row and not (isinstance(length, int) and length <= size):
            if size == _TILE:
                tiles = -(-self._hint(length) // size)
                size = -(-self._hint(length) // (tiles * 64)) * 64 if tiles > 1 else size
            self._tile = dims.symbol("tile", dims.ceil_divide(length, size))
            self._variables[-1] = dims.symbol(f"a{self._last}", size)
            self._index[-1] = self._tile * size + self._variables[-1]
            self._length, self._room = dims.minimum(size, length - self._tile * size), size

        splits, inner = self.arrangement.splits, self.arrangement.inner_axes | {self._last}
        split_axes = self.arrangement.reduced_axes(splits[0]) - inner if splits else frozenset()
        self._split_loops = [self._variables[axis] for axis in sorted(split_axes)]
        outer = [axis for axis in range(self._last) if axis not in inner | split_axes]
        self._outer = [self._variables[axis] for axis in outer]
        self._outer += [self._tile] if self._tile is not None else []
        if transposed in outer:
            # Neighbouring items then read neighbouring elements.
            self._outer.append(self._outer.pop(outer.index(transposed)))
        self._chunk = None
        if self._split_loops:
            rows = dims.product(map(dims.extent_of, self._split_loops))
            others = self._hint(dims.product(map(dims.extent_of, self._outer)))
            self._chunk_rows = min(_COLUMN_BLOCK, max(8, self._hint(rows) * others // _SPLIT_ITEMS))
            self._chunk = dims.symbol("chunk", dims.ceil_divide(rows, self._chunk_rows))
            self._outer.insert(0, self._chunk)

    def _loads(self) -> Iterable[Expr]:
        """What the nest reads from memory for each element."""
        own = {task.value: expressions.constant(0, task.value.dtype) for task in self.nest.tasks}
        tasks = [task for task in self.nest.tasks if task not in self.arrangement.row_tasks]
        bodies = [self.element(task, self._index, own) for task in tasks]
        return [expr for expr in expressions.walk(bodies) if expr.op == "load"]

    def _transposed_axis(self) -> int | None:
        """An outer axis along which some operand is contiguous that is not so along the last."""
        for load in self._loads():
            strides = [dims.stride_of(load.position, str(v)) for v in self._variables]
            if strides[-1] not in (0, 1) and 1 in strides:
                return strides.index(1)
        return None

    def _choose_streams(self) -> set[Value]:
        """The results that are written past the cache."""

        def size(value: Value) -> int:
            return self._hint(dims.product(value.shape)) * value.dtype.itemsize

        tasks = self.nest.tasks
        sources = {source for task in tasks for source in task.reads} - {t.value for t in tasks}
        if not self._target.is_x86 or sum(map(size, sources | self.nest.stored)) < _STREAMING_BYTES:
            return set()
        if self._across_rows or self._hint(self._room) < K("MINROW", 128):
            return set()
        return {
            task.value
            for task in tasks
            if task.value in self.nest.stored
            and not (task.reducer or task in self.arrangement.row_tasks)
            and self._lanes * task.value.dtype.itemsize >= buffers.ALIGNMENT
        }

    def build(self) -> Launch:
        stages = self._assign_stages()
        body: list[Statement] = []
        for stage in range(max(stages.values()) + 1):
            tasks = [task for task in self.nest.tasks if stages[task] == stage]
            for task in tasks:
                if task in self.arrangement.row_tasks:
                    body += self._row_result(task, self.element(task, self._index, self._per_row))
            swept = [task for task in tasks if task not in self.arrangement.row_tasks]
            later = {s for task in self.nest.tasks if stages[task] > stage for s in task.reads}
            body += self._stage(swept, later, stage) if swept else []
        work = self._room * dims.product(map(dims.extent_of, self._scalar_loops)) * self._cost
        if self._across_rows:
            body = [self._vector_loop(body)]
        if self._chunk is not None:
            start = self._chunk * self._chunk_rows
            rows = dims.product(map(dims.extent_of, self._split_loops))
            stop = dims.minimum(start + self._chunk_rows, rows)
            binds = bind_all(dims.symbol("row"), self._split_loops)
            body, work = [For("row", start, stop, binds + body)], work * self._chunk_rows
        return self.launch(self._outer, self._before_item + body + self._after_item, work)

    def _assign_stages(self) -> dict[Task, int]:
        """Reductions go as early as they can, and elementwise tasks as late as they may."""
        producers = {task.value: task for task in self.nest.tasks}
        stages: dict[Task, int] = {}
        for task in self.nest.tasks:
            sources = [producers[source] for source in task.reads if source in producers]
            stages[task] = max((stages[p] + bool(p.reducer) for p in sources), default=0)
        swept = [task for task in stages if task not in self.arrangement.row_tasks]
        final = max(stages[task] for task in swept)
        for task in reversed(swept):
            if not task.reducer or (K("LATESPLIT", 0) and task in self.arrangement.splits):
                users = [stages[user] for user in swept if task.value in user.reads]
                stages[task] = min(users, default=final)
        self._final_stage = final
        self._heaviest = max(
            range(final + 1), key=lambda s: sum(t.cost for t in swept if stages[t] == s)
        )
        return stages

    def _row_result(self, task: Task, element: Expr) -> list[Statement]:
        self._per_row[task.value] = element
        if task.value not in self.nest.stored:
            return [Let(element)]
        return [Store(self.buffer(task.value), self.position(task, self._index), element)]

    def _stage(self, tasks: list[Task], needed_later: set[Value], number: int) -> list[Statement]:
        """One sweep over the item, and what comes of its reductions."""
        ready = self._per_row | self._stashed
        inner: list[Statement] = []
        totals: dict[Task, Accumulator] = {}
        phase = None
        for task in tasks:
            element = self.element(task, self._index, ready)
            if not task.reducer:
                ready[task.value] = element
                inner.append(Let(element))
                if task.value in needed_later:
                    inner.append(self._stash(task, element))
                if task.value in self.nest.stored:
                    position = self.position(task, self._index)
                    is_streamed = task.value in self.streamed
                    inner.append(Store(self.buffer(task.value), position, element, is_streamed))
                    if is_streamed:
                        phase = dims.substitute(position, {str(self._variables[-1]): 0})
            elif self._keeps_last_axis(task):
                inner.append(self._add_to_partial(task, element))
            else:
                dtype = dtypes.computed_in(element.dtype)
                if self._across_rows and self._is_long(
                    dims.product(map(dims.extent_of, self._scalar_loops)), _COLUMN_BLOCK
                ):
                    dtype = _widest(task.reducer, dtype)
                totals[task] = self._new_accumulator(task, dtype, self._lanes)
                inner.append(Accumulate(totals[task], element.cast(dtype)))
        inner += self._prefetches(number)
        body, results = self._sweep(inner, totals, phase)
        for task, result in results.items():
            if task in self.arrangement.splits:
                body.append(self._add_to_chunk_total(task, result))
            else:
                body += self._row_result(task, result.cast(task.value.dtype))
        return body

    def _prefetches(self, stage: int) -> list[Statement]:
        mode = K("PF", 0)
        if not mode or self._across_rows:
            return []
        last = str(self._variables[-1])
        full = dims.ravel(self._index, self.arrangement.axes)
        loads = [l for l in self._loads() if l.position == full]
        out = []
        if (mode == 1 and self._final_stage > 0 and stage == self._heaviest) or (
            mode == 2 and stage == self._final_stage > 0
        ):
            out = [statements.Prefetch(l.source, l.position + self._room) for l in loads]
        if (mode == 3 and stage == 0) or (
            mode in (1, 2) and self._final_stage == 0 and K("DIST", 0)
        ):
            out = [statements.Prefetch(l.source, l.position + K("DIST", 256)) for l in loads]
        return out

    def _is_long(self, length: Dim, limit: int) -> bool:
        return not isinstance(length, int) or length > limit

    def _sweep(
        self, inner: list[Statement], totals: dict[Task, Accumulator], phase: Dim | None
    ) -> tuple[list[Statement], dict[Task, Expr]]:
        """The loops around `inner`, and the result of each accumulator after them."""
        resets: list[Statement] = [Reset(total) for total in totals.values()]
        if self._across_rows:
            results = {task: total.each_lane() for task, total in totals.items()}
            return resets + self._around(inner), results
        results = {task: total.all_lanes() for task, total in totals.items()}
        count = self._room * dims.product(map(dims.extent_of, self._scalar_loops))
        sums = {t: a for t, a in totals.items() if a.reducer == "add" and a.dtype in dtypes.FLOATS}
        if not (sums and self._is_long(count, _ROW_BLOCK)):
            return resets + self._around([self._vector_loop(inner, phase)]), results

        grand = {task: self._new_accumulator(task, dtypes.float64, 1) for task in sums}
        block = dims.symbol("block") * _ROW_BLOCK
        piece = For(
            str(self._variables[-1]),
            *(block, dims.minimum(block + _ROW_BLOCK, self._length), inner, self._lanes, phase),
        )
        flushes = [Accumulate(grand[task], results[task].cast(dtypes.float64)) for task in sums]
        blocks = For(
            "block",
            *(0, dims.ceil_divide(self._length, _ROW_BLOCK)),
            [*map(Reset, sums.values()), piece, *flushes],
        )
        resets += map(Reset, grand.values())
        return resets + self._around([blocks]), results | {t: grand[t].each_lane() for t in sums}

    def _around(self, body: list[Statement]) -> list[Statement]:
        for variable in reversed(self._scalar_loops):
            body = [For(str(variable), 0, dims.extent_of(variable), body)]
        return body

    def _vector_loop(self, body: list[Statement], phase: Dim | None = None) -> For:
        return For(str(self._variables[-1]), 0, self._length, body, self._lanes, phase)

    def _new_accumulator(self, task: Task, dtype: DType, lanes: int) -> Accumulator:
        self._accumulators += 1
        return Accumulator(f"total{self._accumulators}", dtype, task.reducer, lanes)

    def _stash(self, task: Task, element: Expr) -> Statement:
        """Keep the item's elements of `task` for a later stage."""
        extents = [*map(dims.extent_of, self._scalar_loops), self._room]
        position = dims.ravel([*self._scalar_loops, self._variables[-1]], extents)
        scratch = self.new_scratch(element.dtype, dims.product(extents))
        self._stashed[task.value] = expressions.load(scratch, position)
        return Store(scratch, position, element)

    def _keeps_last_axis(self, task: Task) -> bool:
        is_split = task in self.arrangement.splits
        return is_split and self._last not in self.arrangement.reduced_axes(task)

    def _partial(
        self, task: Task, dtype: DType, parts: list[Symbolic | None]
    ) -> tuple[statements.Buffer, Dim]:
        """The buffer of the partial results of `task`, and this item's place in it."""
        variables = [variable for variable in parts if variable is not None]
        shape = dims.product(map(dims.extent_of, variables)), dims.product(task.value.shape)
        self.partials[task] = Value(shape, dtype)
        part = dims.ravel(variables, map(dims.extent_of, variables))
        return self.buffer(self.partials[task]), part * shape[1] + self.position(task, self._index)

    def _add_to_partial(self, task: Task, term: Expr) -> Statement:
        """Reduce down the columns of a chunk of rows, in memory that stays in the first cache."""
        term = term.cast(dtypes.computed_in(term.dtype))
        buffer, position = self._partial(task, term.dtype, [self._chunk])
        empty = expressions.constant(statements.identity(task.reducer, term.dtype), term.dtype)
        self._before_item += self._around([self._vector_loop([Store(buffer, position, empty)])])
        so_far = expressions.load(buffer, position)
        if task.reducer == "add" and term.op == "mul" and term.dtype in dtypes.FLOATS:
            return Store(buffer, position, expressions.apply("fma", *term.args, so_far))
        return Store(buffer, position, expressions.apply(task.reducer, so_far, term))

    def _add_to_chunk_total(self, task: Task, result: Expr) -> Statement:
        total = self._new_accumulator(task, _widest(task.reducer, result.dtype), 1)
        buffer, position = self._partial(task, total.dtype, [self._chunk, self._tile])
        self._before_item.append(Reset(total))
        self._after_item.append(Store(buffer, position, total.each_lane()))
        return Accumulate(total, result.cast(total.dtype))
