"""What all schedules share: a nest's tasks, in the schedule's own loop variables."""

from collections.abc import Mapping, Sequence

from oarlock.base import dims, dtypes
from oarlock.base.dims import Dim, Symbolic
from oarlock.base.dtypes import DType
from oarlock.compiler.fusion import Nest
from oarlock.compiler.tasks import Loop, Task
from oarlock.ir.graph import Value
from oarlock.loops import expressions
from oarlock.loops.expressions import ALWAYS, Expr, select
from oarlock.loops.statements import Buffer, Let, Statement, Store


class NestElements:
    def __init__(self, nest: Nest) -> None:
        self.nest = nest
        self.arrangement = nest.arrangement
        self._buffers: dict[Value, Buffer] = {}
        self._scratch: list[tuple[Buffer, Dim]] = []

    def buffer(self, value: Value) -> Buffer:
        """Buffers are named in order of use, so that equal nests give equal routines."""
        value = self.nest.reused.get(value, value)
        if value not in self._buffers:
            self._buffers[value] = Buffer(f"b{len(self._buffers)}", value.dtype)
        return self._buffers[value]

    def stores(self, elements: Mapping[Value, Expr], position: Dim) -> list[Statement]:
        """Compute `elements`, and only then store those that are needed, maybe over an input."""
        stored = [
            Store(self.buffer(value), position, x)
            for value, x in elements.items()
            if value in self.nest.stored
        ]
        return [*map(Let, elements.values()), *stored]

    def new_scratch(self, dtype: DType, size: Dim) -> Buffer:
        self._scratch.append((Buffer(f"scratch{len(self._scratch)}", dtype), size))
        return self._scratch[-1][0]

    def _loop_values(self, task: Task, index: Sequence[Dim]) -> list[Dim]:
        axes = self.arrangement.axes
        return [
            dims.ravel([index[axis] for axis in run], [axes[axis] for axis in run])
            for run in self.arrangement.placement(task)
        ]

    def position(self, task: Task, index: Sequence[Dim]) -> Dim:
        """Where the element of `task` at `index` goes in its value."""
        pairs = zip(task.loops, self._loop_values(task, index), strict=True)
        kept = [(value, loop.extent) for loop, value in pairs if loop.kept]
        return dims.ravel([value for value, _ in kept], [extent for _, extent in kept])

    def element(self, task: Task, index: Sequence[Dim], ready: Mapping[Value, Expr]) -> Expr:
        """The body of `task` at `index`, given the elements that the nest has computed."""
        names = [loop.name for loop in task.loops]
        values = dict(zip(names, self._loop_values(task, index), strict=True))
        return self.with_buffers(expressions.reindex(task.body, values), ready)

    def with_buffers(self, body: Expr, ready: Mapping[Value, Expr]) -> Expr:
        def connect(expr: Expr) -> Expr:
            if expr.op != "load":
                return expr
            if expr.source in ready:
                return ready[expr.source]
            return Expr("load", expr.dtype, expr.args, self.buffer(expr.source), expr.position)

        return expressions.transform(body, connect)


class DenseElements(NestElements):
    """For a dense op, and the elementwise work that is done on its result."""

    def __init__(self, nest: Nest) -> None:
        super().__init__(nest)
        task = next(task for task in nest.tasks if task.dense)
        assert task.dense is not None
        self.node, self._readers = task.dense, task.operands
        self._epilogue = [task for task in nest.tasks if not task.dense]
        #: The dtype that sums are kept in.
        self.dtype = dtypes.computed_in(self.node.operands[0].dtype)

    def operand(self, number: int, *index: Dim, when: Expr = ALWAYS) -> Expr:
        """An operand's element in the dtype of the sums, or zero unless `when` holds."""
        element = self.raw_operand(number, *index, when=when).cast(self.dtype)
        return element if when is ALWAYS else select(when, element, 0)

    def raw_operand(self, number: int, *index: Dim, when: Expr = ALWAYS) -> Expr:
        return self.with_buffers(self._readers[number](index, when), {})

    def finished(self, position: Dim, element: Expr) -> list[Statement]:
        """Take the result's element at a row-major `position` through the epilogue, and store."""
        ready: dict[Value, Expr] = {self.node.result: element}
        for task in self._epilogue:
            ready[task.value] = self.element(task, [position], ready)
        return self.stores(ready, position)

    def _loop_values(self, task: Task, index: Sequence[Dim]) -> list[Dim]:
        return list(dims.unravel(index[0], tuple(loop.extent for loop in task.loops)))


def earliest_stages(nest: Nest) -> dict[Task, int]:
    """For each task, how many reductions must have ended, one after another, before it starts."""
    producers = {task.value: task for task in nest.tasks}
    stages: dict[Task, int] = {}
    for task in nest.tasks:
        sources = [producers[source] for source in task.reads if source in producers]
        stages[task] = max((stages[p] + bool(p.reducer) for p in sources), default=0)
    return stages


def finisher(task: Task, parts: Value, dtype: DType) -> Task:
    """The task that reduces the partial results of `task`, [parts, results], in `dtype`."""
    index = dims.index_over(parts.shape)
    loops = [Loop(i, kept=n == 1) for n, i in enumerate(index) if isinstance(i, Symbolic)]
    body = expressions.load(parts, dims.ravel(index, parts.shape))
    if parts.shape[0] == 1:
        return Task(task.value, loops, body.cast(task.value.dtype))
    return Task(task.value, loops, body.cast(dtype), task.reducer)
