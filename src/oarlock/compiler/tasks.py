"""Tasks: one stored value each, as loops around an expression. They are what fusion merges."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from dataclasses import dataclass, field

from oarlock.base import dims
from oarlock.base.dims import Dim, Shape, Symbolic
from oarlock.base.dtypes import DType
from oarlock.compiler.boundaries import Boundaries
from oarlock.compiler.costs import cost_of
from oarlock.compiler.patterns import Pattern, pattern_of
from oarlock.core.primitive import Kind
from oarlock.ir.graph import Node, Value
from oarlock.loops import expressions
from oarlock.loops.expressions import ALWAYS, NO_SHIFT, Expr
from oarlock.loops.reader import Reader


@dataclass(frozen=True)
class Loop:
    variable: Symbolic
    #: False if the task reduces along this loop.
    kept: bool

    @property
    def name(self) -> str:
        return str(self.variable)

    @property
    def extent(self) -> Dim:
        return dims.extent_of(self.variable)


@dataclass(eq=False)
class Task:
    """`value`, in row-major order over the kept loops, is `body` reduced over the others."""

    value: Value
    loops: list[Loop]
    body: Expr
    reducer: str = ""
    #: The graph nodes that `body` stands for.
    nodes: list[Node] = field(default_factory=list)
    #: The dense node that `value` is a result of, with its operands. `body` then means nothing.
    dense: Node | None = None
    operands: Sequence[Reader] = ()

    def __post_init__(self) -> None:
        self.count = dims.product(loop.extent for loop in self.loops)
        self.pattern = pattern_of((loop.extent, loop.kept) for loop in self.loops)
        self.cost = sum(map(cost_of, self.nodes))
        #: How each source is read. None stands for any way that no pattern describes.
        self.reads: dict[Value, set[Pattern | None]] = {}
        for expr in expressions.walk([self.body]):
            if expr.op == "load":
                self.reads.setdefault(expr.source, set()).add(self._pattern_of(expr))
        for expr in expressions.walk(read(dims.index_over(read.shape)) for read in self.operands):
            if expr.op == "load":
                self.reads[expr.source] = {None}

    def _pattern_of(self, load: Expr) -> Pattern | None:
        names = dims.names_in([load.position])
        used = [loop for loop in self.loops if loop.name in names]
        extents = [loop.extent for loop in used]
        if (
            load.args != (ALWAYS, NO_SHIFT)
            or dims.ravel([loop.variable for loop in used], extents) != load.position
            or dims.product(extents) != dims.product(load.source.shape)
        ):
            return None
        return pattern_of((loop.extent, loop.name in names) for loop in self.loops)


def make_tasks(node: Node, boundaries: Boundaries) -> list[Task]:
    """The task for each result of `node`, with everything inlined that may be."""
    inliner = _Inliner(boundaries)
    if node.op.kind is Kind.DENSE:
        readers = [_Reader(inliner, operand, ALWAYS) for operand in node.operands]
        flat = ([Loop(dims.symbol("i0", dims.product(x.shape)), True)] for x in node.results)
        return [
            Task(value, loops, ALWAYS, nodes=[node], dense=node, operands=readers)
            for value, loops in zip(node.results, flat, strict=True)
        ]
    shape, reduced = node.result.shape, ()
    if node.op.kind is Kind.REDUCTION:
        shape, reduced = node.operands[0].shape, node.params["axes"]
    index = dims.index_over(shape)
    loops = [Loop(i, n not in reduced) for n, i in enumerate(index) if isinstance(i, Symbolic)]
    loops, body = tidy_loops(loops, inliner.compute(node, index, ALWAYS))
    return [Task(node.result, loops, body, node.op.reducer, list(inliner.nodes))]


def tidy_loops(loops: list[Loop], body: Expr) -> tuple[list[Loop], Expr]:
    """The fewest loops, in the same order, that spare `body` dividing their variables."""
    return _merge_loops(*_split_loops(list(loops), body))


class _Inliner:
    def __init__(self, boundaries: Boundaries) -> None:
        self.boundaries = boundaries
        self.nodes: dict[Node, None] = {}
        self._known: dict[tuple[Value, Shape, Expr], Expr] = {}

    def element(self, value: Value, index: Shape, when: Expr) -> Expr:
        key = (value, index, when)
        if key not in self._known:
            if value.node is not None and self.boundaries.is_inlined(value):
                self._known[key] = self.compute(value.node, index, when)
            else:
                self._known[key] = expressions.load(value, dims.ravel(index, value.shape), when)
        return self._known[key]

    def compute(self, node: Node, index: Shape, when: Expr) -> Expr:
        readers = [_Reader(self, operand, when) for operand in node.operands]
        if node.op.kind is Kind.REDUCTION:
            result = readers[0](index)
        elif node.op.kind is Kind.ELEMENTWISE:
            result = node.op.loop(*(read(index) for read in readers), **node.params)
        else:
            result = node.op.loop(index, *readers, **node.params)
        self.nodes[node] = None
        return result


@dataclass(frozen=True)
class _Reader:
    inliner: _Inliner
    value: Value
    when: Expr

    @property
    def shape(self) -> Shape:
        return self.value.shape

    @property
    def dtype(self) -> DType:
        return self.value.dtype

    def __call__(self, index: Shape, when: Expr = ALWAYS) -> Expr:
        return self.inliner.element(self.value, index, expressions.both(self.when, when))

    def shifted(self, index: Shape, axis: int, by: Expr, when: Expr) -> Expr:
        stored = self.value
        while stored.node is not None and self.inliner.boundaries.is_inlined(stored):
            (stored,) = stored.node.operands  # Only reshapes are left inlined here.
        shift = by * expressions.index(dims.product(self.shape[axis + 1 :]))
        when = expressions.both(self.when, when)
        return expressions.load(stored, dims.ravel(index, self.shape), when, shift)


def _positions(body: Expr) -> list[Symbolic]:
    found = (expr.position for expr in expressions.walk([body]))
    return [position for position in found if isinstance(position, Symbolic)]


def _split_loops(loops: list[Loop], body: Expr) -> tuple[list[Loop], Expr]:
    """Turn a loop whose index is divided by a factor of its extent into two loops."""
    for serial in itertools.count():
        split = _find_split(loops, body)
        if split is None:
            break
        at, outer_extent, inner_extent = split
        outer = dims.symbol(f"o{serial}", outer_extent)
        inner = dims.symbol(f"n{serial}", inner_extent)
        body = expressions.reindex(body, {loops[at].name: outer * inner_extent + inner})
        loops[at : at + 1] = Loop(outer, loops[at].kept), Loop(inner, loops[at].kept)
    return loops, body


def _find_split(loops: list[Loop], body: Expr) -> tuple[int, Dim, Dim] | None:
    atoms = (atom for position in _positions(body) for atom in dims.atoms_of(position))
    for dividend, divisor in (atom.operands for atom in atoms if atom.kind == "//"):
        for at, loop in enumerate(loops):
            stride = dims.stride_of(dividend, loop.name)
            inner = None if stride is None else dims.exact_divide(divisor, stride)
            outer = None if inner is None else dims.exact_divide(loop.extent, inner)
            if inner is None or outer is None or 1 in (inner, outer):
                continue
            if dims.is_nonnegative(inner):
                return at, outer, inner
    return None


def _merge_loops(loops: list[Loop], body: Expr) -> tuple[list[Loop], Expr]:
    """Make one loop of neighbours that every access walks through as one."""
    positions = _positions(body)

    def continues(outer: Loop, inner: Loop) -> bool:
        strides = ([dims.stride_of(p, loop.name) for loop in (outer, inner)] for p in positions)
        return outer.kept == inner.kept and all(
            big is not None and small is not None and big == small * inner.extent
            for big, small in strides
        )

    runs: list[list[Loop]] = []
    for loop in loops:
        if runs and continues(runs[-1][-1], loop):
            runs[-1].append(loop)
        else:
            runs.append([loop])
    merged, renamed = [], dict[str, Dim]()
    for number, run in enumerate(runs):
        variable = dims.symbol(f"i{number}", dims.product(loop.extent for loop in run))
        merged.append(Loop(variable, run[0].kept))
        renamed.update({loop.name: 0 for loop in run} | {run[-1].name: variable})
    return merged, expressions.reindex(body, renamed)
