"""Merges tasks into loop nests, and puts nests and host steps in order."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from oarlock.base import dims
from oarlock.compiler import patterns
from oarlock.compiler.arrangement import Arrangement, Refusal, arrange
from oarlock.compiler.boundaries import find_boundaries
from oarlock.compiler.options import Options
from oarlock.compiler.patterns import Hints, Pattern
from oarlock.compiler.tasks import Task, make_tasks
from oarlock.ir.graph import Graph, Node, Value

#: How many of the latest readers of a value a new reader tries to join.
_SIBLINGS = 3
#: A larger broadcast gets a nest of its own, which can use every thread and write past the cache.
_LARGEST_SPREAD = 1 << 20
#: Tasks with more dense kernels than this between them stay apart. Done early, the later one's
#: result would take up memory through all of those.
FAR_APART = 8
#: Tasks merge only within a stretch of this many. That bounds the masks, whose memory would
#: otherwise grow with the square of a graph's length.
STRETCH = 1 << 13


@dataclass(eq=False)
class Nest:
    """Tasks that run in one loop nest. Only the `stored` values reach memory."""

    tasks: list[Task]
    arrangement: Arrangement
    stored: set[Value]
    #: Tasks that only broadcast what the nest has reduced. A thread that has finished some results
    #: goes straight on to the parts of these tasks that come from them.
    spreads: list[Task] = field(default_factory=list)
    #: The results that are written over an input, each with that input.
    reused: dict[Value, Value] = field(default_factory=dict)

    @property
    def all_tasks(self) -> list[Task]:
        return self.tasks + self.spreads

    @property
    def is_dense(self) -> bool:
        return any(task.dense for task in self.tasks)

    @property
    def count(self) -> dims.Dim:
        return dims.product(self.arrangement.axes)


@dataclass(eq=False)
class Kernel:
    """One sweep over the data, with small nests that prepare for it or finish its reductions."""

    nests: list[Nest]

    @property
    def tasks(self) -> list[Task]:
        return [task for nest in self.nests for task in nest.all_tasks]


@dataclass(eq=False)
class HostStep:
    """A node that NumPy runs. `reason` is empty for a view, which costs nothing."""

    node: Node
    reason: str


@dataclass
class Program:
    graph: Graph
    steps: list[Kernel | HostStep]
    #: For two tasks that fusion tried to merge and that ended up apart, the reason.
    refusals: dict[tuple[Task, Task], str]


@dataclass(eq=False)
class _Group:
    """A host step, or tasks that have been merged so far. Sets of groups are bit masks."""

    members: int
    ancestors: int
    sources: dict[Value, None]
    tasks: list[Task] = field(default_factory=list)
    arrangement: Arrangement | None = None
    host: HostStep | None = None
    #: The groups that have read its results.
    readers: int = 0
    #: The number of its latest member.
    last: int = 0

    @property
    def results(self) -> Iterable[Value]:
        return self.host.node.results if self.host else [task.value for task in self.tasks]


def fuse(graph: Graph, options: Options, hint: Hints) -> Program:
    boundaries = find_boundaries(graph, options, hint)
    fuser = _Fuser(hint)
    for node in graph.nodes:
        if node in boundaries.host:
            fuser.add_host_step(HostStep(node, boundaries.host[node]))
        elif node.results[0] in boundaries.roots:
            fuser.add_tasks(*make_tasks(node, boundaries))
    groups = fuser.in_order(graph.outputs)
    needed = {source for group in groups for source in group.sources}.union(graph.outputs)
    steps = [
        group.host or Nest(group.tasks, group.arrangement, needed.intersection(group.results))  # type: ignore[arg-type]
        for group in groups
    ]
    kernels = _gather_kernels(steps, hint)
    nests = [nest for kernel in kernels if isinstance(kernel, Kernel) for nest in kernel.nests]
    homes = {task: nest for nest in nests for task in nest.all_tasks}
    apart = {
        pair: why for pair, why in fuser.refusals.items() if homes[pair[0]] is not homes[pair[1]]
    }
    return Program(graph, kernels, apart)


class _Fuser:
    def __init__(self, hint: Hints) -> None:
        self.home: dict[Value, _Group] = {}
        self.refusals: dict[tuple[Task, Task], str] = {}
        self._hint = hint
        self._groups: dict[_Group, None] = {}
        self._tasks: dict[Value, Task] = {}
        self._position: dict[Task, int] = {}
        self._readers: dict[tuple[Value, Pattern], list[Task]] = {}
        self._size_definers: list[Value] = []
        self._last_collective: tuple[Value, ...] = ()
        self._count = self._dense_count = 0
        self._dense_before: dict[Task, int] = {}

    def add_host_step(self, step: HostStep) -> None:
        node = step.node
        earlier = self._last_collective if node.op.is_collective else ()
        group = self._new_group((*node.operands, *earlier), node.results)
        group.host = step
        if node.op.is_collective:
            self._last_collective = node.results[:1]
        if node.defined_size:
            self._size_definers.append(node.results[0])

    def add_tasks(self, task: Task, *others: Task) -> None:
        """Add the task of a node, and those of any further results that it has."""
        group = self._new_group(task.reads, [one.value for one in (task, *others)])
        group.tasks, group.arrangement = [task, *others], arrange([task], self._hint)
        self._dense_count += task.dense is not None
        for one in group.tasks:
            self._dense_before[one] = self._dense_count
            self._tasks[one.value], self._position[one] = one, self._count
        if task.dense:
            return
        producers = [self._tasks[source] for source in task.reads if source in self._tasks]
        producers.sort(key=lambda other: (self._hint(other.count), self._position[other]))
        siblings = []
        for source, way in _shareable_reads(task):
            readers = self._readers.setdefault((source, way), [])
            siblings += readers[: -_SIBLINGS - 1 : -1]
            readers.append(task)
        tried = set()
        for other in producers[::-1] + siblings:
            pair = self.home[other.value], self.home[task.value]
            if pair[0] is not pair[1] and pair[0] not in tried:
                tried.add(pair[0])
                try:
                    between = self._dense_count - self._dense_before[other]
                    if between > FAR_APART or not pair[0].members:
                        raise Refusal("they are far apart")
                    self._merge(*pair)
                except Refusal as refusal:
                    self.refusals[other, task] = str(refusal)

    def _new_group(self, sources: Iterable[Value], results: Iterable[Value]) -> _Group:
        if not (bit := self._count % STRETCH):
            # No path between later groups leads through these, so they need no bits.
            for closed in self._groups:
                closed.members = closed.ancestors = closed.readers = 0
        group = _Group(1 << bit, 0, dict.fromkeys(sources), last=self._count)
        # A size that depends on data is known only after the step that finds it. Any later step
        # may use it, in a shape or as a number.
        group.sources.update(dict.fromkeys(self._size_definers))
        self._count += 1
        for parent in self._parents(group):
            group.ancestors |= parent.ancestors | parent.members
            parent.readers |= group.members
        self._groups[group] = None
        self.home.update(dict.fromkeys(results, group))
        return group

    def _parents(self, group: _Group) -> Iterator[_Group]:
        return (self.home[source] for source in group.sources if source in self.home)

    def _merge(self, kept: _Group, gone: _Group) -> None:
        tasks = sorted(kept.tasks + gone.tasks, key=self._position.__getitem__)
        arrangement = arrange(tasks, self._hint)
        for early, late in ((kept, gone), (gone, kept)):
            if any(p is not early and p.ancestors & early.members for p in self._parents(late)):
                raise Refusal("another step must run between them")
        kept.tasks, kept.arrangement = tasks, arrangement
        kept.members, kept.last = kept.members | gone.members, max(kept.last, gone.last)
        # One bit of a group stands for it, so most merges tell the later groups nothing new.
        is_news = (gone.readers | gone.ancestors & ~kept.ancestors) & ~kept.members
        kept.ancestors = (kept.ancestors | gone.ancestors) & ~kept.members
        self.home.update(dict.fromkeys(gone.results, kept))
        sources = kept.sources | gone.sources
        kept.sources = {source: None for source in sources if self.home.get(source) is not kept}
        del self._groups[gone]
        kept.readers = (kept.readers | gone.readers) & ~kept.members
        for group in self._groups if is_news and kept.readers else ():
            if group.ancestors & kept.members:
                group.ancestors |= kept.members | kept.ancestors

    def in_order(self, outputs: list[Value]) -> list[_Group]:
        """The groups in program order, but with views and small preparations just before use."""
        deferred = {group for group in self._groups if group.host and not group.host.reason}
        for group in self._groups:
            deferred.update(p for p in self._parents(group) if _prepares(p.tasks, group.tasks))
        goals = [group for group in self._groups if group not in deferred]
        goals += [self.home[value] for value in outputs if value in self.home]
        ordered: dict[_Group, None] = {}
        stack = goals[::-1]
        while stack:
            waiting = [parent for parent in self._parents(stack[-1]) if parent not in ordered]
            if waiting:
                stack += sorted(set(waiting), key=lambda p: (p not in deferred, -p.last))
            else:
                ordered[stack.pop()] = None
        return list(ordered)


def _shareable_reads(task: Task) -> list[tuple[Value, Pattern]]:
    """The reads that another task could make together with `task`, those of whole tensors first.

    A broadcast counts only in elementwise work, and only if it varies along the vectors.
    """
    whole, broadcast = [], []
    for source, ways in task.reads.items():
        for way in sorted(ways - {None}, key=str):
            assert way is not None
            if patterns.is_identity(way):
                whole.append((source, way))
            elif not task.reducer and not patterns.is_along_rows(way):
                broadcast.append((source, way))
    return whole + broadcast


def _prepares(early: list[Task], late: list[Task]) -> bool:
    """Whether `early` reduces nothing, and `late` reads its results only by broadcasting them."""
    ways = [way for task in late for made in early for way in task.reads.get(made.value, ())]
    return (
        bool(ways)
        and not any(task.reducer or task.dense for task in early)
        and all(way is not None and not patterns.is_identity(way) for way in ways)
    )


def _finishes(late: Nest, kernel: Kernel) -> bool:
    """Whether `late` works on what `kernel` has reduced, and on nothing larger."""
    tasks = [task for nest in kernel.nests for task in nest.tasks]
    sizes = [dims.product(task.value.shape) for task in tasks if task.reducer]
    made = {task.value for task in tasks}
    if late.is_dense:
        return False
    return any(not made.isdisjoint(task.reads) for task in late.tasks) and any(
        dims.is_nonnegative(size - late.count) or dims.exact_divide(size, late.count) is not None
        for size in sizes
    )


def _spreads(late: Nest, early: Nest, hint: Hints) -> bool:
    """Whether `late` reads nothing but results of `early`, in order, and repeats them."""
    splits = early.arrangement.splits
    per_row = [task for task in early.tasks if task.reducer or task in early.arrangement.row_tasks]
    results = {task.value for task in splits or per_row}
    return all(
        not task.reducer
        and hint(task.count) <= _LARGEST_SPREAD
        and results.issuperset(task.reads)
        and len({source.type for source in task.reads}) == 1
        and len(ways := set().union(*task.reads.values())) == 1
        and patterns.repeats_one_run(ways.pop(), len(task.loops))
        for task in late.tasks
    )


def _gather_kernels(steps: list[Nest | HostStep], hint: Hints) -> list[Kernel | HostStep]:
    gathered: list[Kernel | HostStep] = []
    for step in steps:
        last = gathered[-1] if gathered else None
        if isinstance(step, HostStep):
            gathered.append(step)
        elif isinstance(last, Kernel) and _finishes(step, last):
            last.nests.append(step)
        elif isinstance(last, Kernel) and (
            source := next((nest for nest in last.nests if _spreads(step, nest, hint)), None)
        ):
            source.spreads += step.tasks
        else:
            kernel = Kernel([step])
            while gathered and isinstance(last := gathered[-1], Kernel):
                if not _prepares([t for nest in last.nests for t in nest.tasks], step.tasks):
                    break
                kernel.nests[:0] = last.nests
                gathered.pop()
            gathered.append(kernel)
    return gathered
