"""What every CPU schedule shares: a nest's tasks, in the schedule's own loop variables."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from oarlock.base import dims
from oarlock.base.dims import Dim, Symbolic
from oarlock.base.dtypes import DType
from oarlock.compiler.fusion import Nest
from oarlock.compiler.tasks import Task
from oarlock.ir.graph import Value
from oarlock.loops import expressions, statements
from oarlock.loops.expressions import Expr
from oarlock.loops.statements import BEGIN, END, Bind, Buffer, For, Let, Routine, Statement, Store


@dataclass(frozen=True)
class Launch:
    """A routine, the values that its buffers are, and roughly the cycles that one item takes."""

    routine: Routine
    arguments: list[Value]
    work: Dim
    nest: Nest
    #: Whether it has streaming stores.
    streams: bool


class NestBody:
    def __init__(self, nest: Nest) -> None:
        self.nest = nest
        self.arrangement = nest.arrangement
        #: The results that are written past the cache.
        self.streamed: set[Value] = set()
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

    def launch(
        self,
        outer: Sequence[Symbolic],
        body: list[Statement],
        work: Dim,
        after: Sequence[Statement] = (),
    ) -> Launch:
        """Make one item of each combination of the `outer` variables. `after` follows a claim."""
        items = dims.product(dims.extent_of(variable) for variable in outer)
        loop = For("item", BEGIN, END, [*bind_all(dims.symbol("item"), outer), *body])
        whole = [loop, *after]
        used = _free_names(whole) - {"begin", "end"}
        routine = Routine(list(self._buffers.values()), self._scratch, sorted(used), items, whole)
        return Launch(routine, list(self._buffers), work, self.nest, bool(self.streamed))


def bind_all(offset: Dim, variables: Sequence[Symbolic]) -> list[Statement]:
    """Give each of `variables` its part of a row-major offset over them all."""
    index = dims.unravel(offset, tuple(dims.extent_of(variable) for variable in variables))
    return [Bind(str(variable), part) for variable, part in zip(variables, index, strict=True)]


def _free_names(body: list[Statement]) -> set[str]:
    used: set[str] = set()
    bound: set[str] = set()
    for statement in body:
        if isinstance(statement, For):
            used |= _free_names(statement.body) - {statement.variable}
        elif isinstance(statement, statements.Bind):
            bound.add(statement.variable)
        parts = vars(statement).values()
        used |= dims.names_in(part for part in parts if isinstance(part, Symbolic))
        roots = [part for part in parts if isinstance(part, Expr)]
        used |= dims.names_in(expr.position for expr in expressions.walk(roots))
    return used - bound
