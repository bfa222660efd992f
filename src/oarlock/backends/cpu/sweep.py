"""The schedule of a nest of elementwise work and reductions.

An item of work is swept once for each stage. A stage ends where a reduction's result is needed.
"""

from collections.abc import Iterable

from oarlock.backends.cpu.nest_body import Launch, NestBody, bind_all
from oarlock.backends.cpu.target import Target
from oarlock.backends.cpu.tiling import COLUMN_BLOCK, Tiling, axis_variables, extent
from oarlock.backends.cpu.traffic import Traffic
from oarlock.backends.nests import earliest_stages, finisher
from oarlock.base import dims, dtypes
from oarlock.base.dims import Dim, Symbolic
from oarlock.base.dtypes import DType
from oarlock.compiler.arrangement import arrange
from oarlock.compiler.fusion import Nest
from oarlock.compiler.patterns import Hints
from oarlock.compiler.tasks import Task
from oarlock.ir.graph import Value
from oarlock.loops import expressions, statements
from oarlock.loops.expressions import Expr
from oarlock.loops.statements import (
    BEGIN,
    END,
    Accumulate,
    Accumulator,
    For,
    Let,
    Reset,
    Statement,
    Store,
)

#: A float32 sum along a row moves into float64 after this many elements.
_ROW_BLOCK = 4096
#: How many tensors one sweep reads, if the nest has more than a core can fetch at full speed.
_STREAMS_PER_PASS = 8
_SPREAD_LANES = 16


def schedule_sweep(nest: Nest, target: Target, hint: Hints) -> list[Launch]:
    """The nest's routine, and one more for each size of split reduction that it leaves parts of."""
    sweep = _Sweep(nest, target, hint)
    spreads, waiting = (nest.spreads, []) if sweep.finishes_rows_in_order else ([], nest.spreads)
    launches = [sweep.build(spreads)]
    finishers: dict[object, list[Task]] = {}
    for task, parts in sweep.partials.items():
        last = finisher(task, parts, _widest(task.reducer, parts.dtype))
        finishers.setdefault(parts.shape, []).append(last)
    for tasks in finishers.values():
        arrangement, values = arrange(tasks, hint, rows=tasks[0].pattern), {t.value for t in tasks}
        spreads = [task for task in waiting if values.issuperset(task.reads)]
        waiting = [task for task in waiting if task not in spreads]
        launches += schedule_sweep(Nest(tasks, arrangement, values, spreads), target, hint)
    for task in waiting:
        launches += schedule_sweep(Nest([task], arrange([task], hint), {task.value}), target, hint)
    return launches


def _widest(reducer: str, dtype: DType) -> DType:
    """The dtype of a long reduction of terms of `dtype`."""
    return (
        dtypes.float64 if reducer == "add" and dtype in dtypes.FLOATS else dtypes.computed_in(dtype)
    )


def _is_long(length: Dim, limit: int) -> bool:
    return not isinstance(length, int) or length > limit


class _Sweep(NestBody):
    def __init__(self, nest: Nest, target: Target, hint: Hints) -> None:
        super().__init__(nest)
        self._swept = [task for task in nest.tasks if task not in self.arrangement.row_tasks]
        self._tiling = Tiling(nest, self._loads(self._swept, axis_variables(nest)), target, hint)
        self.finishes_rows_in_order = self._tiling.is_in_order and not self.arrangement.splits
        self._traffic = Traffic(nest, self._tiling, target, hint)
        self._index, self.streamed = self._tiling.index, self._traffic.streamed
        #: The elements of the row tasks and the local reductions, once they are known.
        self._per_row: dict[Value, Expr] = {}
        self._stashed: dict[Value, Expr] = {}
        self._streams = self._traffic.streams_among(self._loads(self._swept, self._index))
        self._is_crowded = len(self._streams) > 2 * _STREAMS_PER_PASS
        self._takes_passes = self._is_crowded and not target.follows_many_streams
        self._passes: dict[Expr, Expr] = {}
        self._before_item: list[Statement] = []
        self._after_item: list[Statement] = []
        self._accumulators = 0
        self.partials: dict[Task, Value] = {}

    def _loads(self, tasks: Iterable[Task], index: Iterable[Dim]) -> list[Expr]:
        """What `tasks` read from memory for each element."""
        own = {task.value: expressions.constant(0, task.value.dtype) for task in self.nest.tasks}
        bodies = [self.element(task, list(index), own) for task in tasks]
        return [expr for expr in expressions.walk(bodies) if expr.op == "load"]

    def build(self, spreads: list[Task]) -> Launch:
        tiling, stages = self._tiling, self._assign_stages()
        numbers = range(max(stages.values()) + 1)
        sweeps = [[task for task in self._swept if stages[task] == n] for n in numbers]
        body: list[Statement] = []
        for stage, swept, prefetches in zip(numbers, sweeps, self._prefetches(sweeps), strict=True):
            for task in self.nest.tasks:
                if stages[task] == stage and task in self.arrangement.row_tasks:
                    body += self._row_result(task, self.element(task, self._index, self._per_row))
            later = {s for task in self.nest.tasks if stages[task] > stage for s in task.reads}
            body += self._stage(swept, later, prefetches) if swept else []
        work = tiling.row_size * tiling.cost
        if tiling.across_rows:
            body = [tiling.vector_loop(body)]
        if tiling.chunk is not None:
            start = tiling.chunk * tiling.chunk_rows
            stop = dims.minimum(start + tiling.chunk_rows, extent(tiling.split_loops))
            binds = bind_all(dims.symbol("row"), tiling.split_loops)
            body, work = [For("row", start, stop, binds + body)], work * tiling.chunk_rows
        after = [self._spread(task) for task in spreads]
        work += sum(dims.floor_divide(task.count, extent(tiling.outer)) for task in spreads)
        return self.launch(tiling.outer, self._before_item + body + self._after_item, work, after)

    def _spread(self, task: Task) -> Statement:
        """The part of `task` that repeats the results of the items from `BEGIN` to `END`."""
        tiling, body = self._tiling, self.with_buffers(task.body, {})
        used = dims.names_in(x.position for x in expressions.walk([body]) if x.op == "load")
        variables = [loop.variable for loop in task.loops]
        position = dims.ravel(variables, map(dims.extent_of, variables))
        nested: Statement = Store(self.buffer(task.value), position, body)
        for loop in reversed(task.loops):
            start, stop = (
                map(tiling.first_row, (BEGIN, END)) if loop.name in used else (0, loop.extent)
            )
            lanes = _SPREAD_LANES if loop is task.loops[-1] else 1
            nested = For(loop.name, start, stop, [nested], lanes)
        return nested

    def _assign_stages(self) -> dict[Task, int]:
        """Reductions go as early as they can, and elementwise tasks as late as they may."""
        stages = earliest_stages(self.nest)
        final = max(stages[task] for task in self._swept)
        for task in reversed(self._swept):
            if not task.reducer:
                users = [stages[user] for user in self._swept if task.value in user.reads]
                stages[task] = min(users, default=final)
        return stages

    def _prefetches(self, sweeps: list[list[Task]]) -> list[list[Statement]]:
        """Of several sweeps, the one with the most arithmetic fetches for them all."""
        streams = [] if self._is_crowded else self._streams
        fetches = self._traffic.prefetches(streams, whole_rows=sum(map(bool, sweeps)) > 1)
        heaviest = max(sweeps, key=lambda tasks: sum(task.cost + 1 for task in tasks))
        return [fetches if tasks is heaviest else [] for tasks in sweeps]

    def _row_result(self, task: Task, element: Expr) -> list[Statement]:
        self._per_row[task.value] = element
        if task.value not in self.nest.stored:
            return [Let(element)]
        return [Store(self.buffer(task.value), self.position(task, self._index), element)]

    def _stage(
        self, tasks: list[Task], needed_later: set[Value], prefetches: list[Statement]
    ) -> list[Statement]:
        """One sweep over the item, and what comes of its reductions."""
        tiling, ready = self._tiling, self._per_row | self._stashed
        inner: list[Statement] = []
        #: The stores that overwrite an input, which must have been read by then.
        last: list[Statement] = []
        before: list[Statement] = []
        after: list[Statement] = []
        totals: dict[Task, Accumulator] = {}
        for task in tasks:
            element = self._in_passes(self.element(task, self._index, ready), before)
            if not task.reducer:
                ready[task.value] = element
                inner.append(Let(element))
                if task.value in needed_later:
                    inner.append(self._stash(task, element))
                if task.value in self.nest.stored:
                    stores = last if task.value in self.nest.reused else inner
                    stores += self._store(task, element, before, after)
            elif self._keeps_last_axis(task):
                inner.append(self._add_to_partial(task, element))
            else:
                dtype = dtypes.computed_in(element.dtype)
                if tiling.across_rows and _is_long(extent(tiling.row_loops), COLUMN_BLOCK):
                    dtype = _widest(task.reducer, dtype)
                totals[task] = self._new_accumulator(task, dtype, tiling.lanes)
                inner.append(Accumulate(totals[task], element.cast(dtype)))
        body, results = self._sweep(inner + last + prefetches, totals)
        before, after = (tiling.along_row(part) if part else [] for part in (before, after))
        body = before + body + after
        for task, result in results.items():
            if task in self.arrangement.splits:
                body.append(self._add_to_chunk_total(task, result))
            else:
                body += self._row_result(task, result.cast(task.value.dtype))
        return body

    def _in_passes(self, element: Expr, before: list[Statement]) -> Expr:
        """`element`, with parts that read many tensors computed by earlier sweeps."""
        tiling, traffic = self._tiling, self._traffic
        reads: dict[Expr, set[Expr]] = {}

        def cut(expr: Expr) -> Expr:
            if expr in self._passes:
                return self._passes[expr]
            own = traffic.streams_among([expr]) if expr.op == "load" else ()
            streams = reads[expr] = set(own).union(*(reads.get(arg, ()) for arg in expr.args))
            if len(streams) < _STREAMS_PER_PASS:
                return expr
            scratch = self.new_scratch(expr.dtype, tiling.row_size)
            ordered = [load for load in expressions.walk([expr]) if load in streams]
            fetches = traffic.prefetches(ordered, whole_rows=False)
            store = Store(scratch, tiling.place_in_row(), expr)
            before.append(tiling.vector_loop([store, *fetches]))
            self._passes[expr] = expressions.load(scratch, tiling.place_in_row())
            return self._passes[expr]

        return expressions.transform(element, cut) if self._takes_passes else element

    def _store(
        self, task: Task, element: Expr, before: list[Statement], after: list[Statement]
    ) -> list[Statement]:
        """Write a result. One that is streamed in ragged runs goes by way of scratch memory."""
        buffer, position = self.buffer(task.value), self.position(task, self._index)
        is_streamed = task.value in self.streamed
        if not is_streamed or self._traffic.fills_lines(buffer, position):
            return [Store(buffer, position, element, is_streamed)]
        stash = [] if task.value in self._stashed else [self._stash(task, element)]
        before.append(self._traffic.fetch_edge(buffer, position))
        after.append(self._traffic.write_out(buffer, position, self._stashed[task.value]))
        return stash

    def _sweep(
        self, inner: list[Statement], totals: dict[Task, Accumulator]
    ) -> tuple[list[Statement], dict[Task, Expr]]:
        """The loops around `inner`, and the result of each accumulator after them."""
        tiling = self._tiling
        resets: list[Statement] = [Reset(total) for total in totals.values()]
        if tiling.across_rows:
            results = {task: total.each_lane() for task, total in totals.items()}
            return resets + tiling.along_row(inner), results
        results = {task: total.all_lanes() for task, total in totals.items()}
        sums = {t: a for t, a in totals.items() if a.reducer == "add" and a.dtype in dtypes.FLOATS}
        if not (sums and _is_long(tiling.row_size, _ROW_BLOCK)):
            return resets + tiling.along_row([tiling.vector_loop(inner)]), results

        grand = {task: self._new_accumulator(task, dtypes.float64, 1) for task in sums}
        start = dims.symbol("block") * _ROW_BLOCK
        stop = dims.minimum(start + _ROW_BLOCK, tiling.length)
        block: list[Statement] = [Reset(total) for total in sums.values()]
        block.append(For(str(tiling.inner), start, stop, inner, tiling.lanes))
        block += [Accumulate(grand[task], results[task].cast(dtypes.float64)) for task in sums]
        blocks = For("block", 0, dims.ceil_divide(tiling.length, _ROW_BLOCK), block)
        resets += map(Reset, grand.values())
        results |= {task: total.each_lane() for task, total in grand.items()}
        return resets + tiling.along_row([blocks]), results

    def _new_accumulator(self, task: Task, dtype: DType, lanes: int) -> Accumulator:
        self._accumulators += 1
        return Accumulator(f"total{self._accumulators}", dtype, task.reducer, lanes)

    def _stash(self, task: Task, element: Expr) -> Statement:
        """Keep the item's elements of `task` for a later stage."""
        scratch = self.new_scratch(element.dtype, self._tiling.row_size)
        self._stashed[task.value] = expressions.load(scratch, self._tiling.place_in_row())
        return Store(scratch, self._tiling.place_in_row(), element)

    def _keeps_last_axis(self, task: Task) -> bool:
        is_split = task in self.arrangement.splits
        return is_split and self._tiling.last_axis not in self.arrangement.reduced_axes(task)

    def _partial(
        self, task: Task, dtype: DType, parts: list[Symbolic | None]
    ) -> tuple[statements.Buffer, Dim]:
        """The buffer of the partial results of `task`, and this item's place in it."""
        variables = [variable for variable in parts if variable is not None]
        shape = extent(variables), dims.product(task.value.shape)
        self.partials[task] = Value(shape, dtype)
        part = dims.ravel(variables, map(dims.extent_of, variables))
        return self.buffer(self.partials[task]), part * shape[1] + self.position(task, self._index)

    def _add_to_partial(self, task: Task, term: Expr) -> Statement:
        """Reduce down the columns of a chunk of rows, in memory that stays in the first cache."""
        term = term.cast(dtypes.computed_in(term.dtype))
        buffer, position = self._partial(task, term.dtype, [self._tiling.chunk])
        empty = expressions.constant(statements.identity(task.reducer, term.dtype), term.dtype)
        clear = self._tiling.vector_loop([Store(buffer, position, empty)])
        self._before_item += self._tiling.along_row([clear])
        so_far = expressions.load(buffer, position)
        if task.reducer == "add" and term.op == "mul" and term.dtype in dtypes.FLOATS:
            return Store(buffer, position, expressions.apply("fma", *term.args, so_far))
        return Store(buffer, position, expressions.apply(task.reducer, so_far, term))

    def _add_to_chunk_total(self, task: Task, result: Expr) -> Statement:
        total = self._new_accumulator(task, _widest(task.reducer, result.dtype), 1)
        buffer, position = self._partial(task, total.dtype, [self._tiling.chunk, self._tiling.tile])
        self._before_item.append(Reset(total))
        self._after_item.append(Store(buffer, position, total.each_lane()))
        return Accumulate(total, result.cast(total.dtype))
