"""What the compiler did for a call, as data and as text."""

from __future__ import annotations

import threading
from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from oarlock.backends.cpu import jit
from oarlock.backends.cpu.emitter import emit_routine
from oarlock.backends.cpu.segment import schedule
from oarlock.base import dims
from oarlock.base.sites import user_site
from oarlock.compiler.fusion import HostStep, Kernel
from oarlock.compiler.pipeline import PASSES
from oarlock.compiler.tasks import Task
from oarlock.core.tensor import Tensor
from oarlock.execute.executable import Executable
from oarlock.execute.measuring import Replay
from oarlock.execute.plan import HostCall, Plan, Sizes, goes_through_host
from oarlock.execute.timing import name_of, ops_of
from oarlock.ir.printer import show_graph
from oarlock.loops.printer import show_routine

STAGES = (*PASSES, "loops", "llvm", "assembly")


class _Watching(threading.local):
    report: Report | None = None


_watching = _Watching()


@dataclass(frozen=True)
class KernelReport:
    #: The public ops that the kernel does the work of, in order and without repeats.
    ops: tuple[str, ...]
    #: Its iteration space, and the numbers of tensors that it reads and writes.
    loops: str
    reads: int
    writes: int


@dataclass(frozen=True)
class Reason:
    """Why `subject` is not in a kernel, or why the two parts of it are not in the same one."""

    subject: str
    reason: str


class GraphReport:
    """One compiled graph. Kernels in loops, branches and whole composites count as its own."""

    def __init__(
        self, title: str, plan: Plan, variants: Collection[tuple[Plan, object]] = ()
    ) -> None:
        self.title = title
        #: For a backward graph, a live view of its plans for each kind of seed.
        self._variants = variants
        self._plans = list(plan.with_regions())
        steps = [step for inner in self._plans for step in inner.program.steps]
        self.kernels = [describe(step) for step in steps if isinstance(step, Kernel)]
        #: The name of the accelerator that the graph runs on, if any.
        self.device = None if plan.device is None else str(plan.device)
        self.host_ops = [
            Reason(str(name_of(step.node)), step.reason)
            for step in steps
            if isinstance(step, HostStep) and step.reason
            if self.device is None or goes_through_host(step.node)
        ]
        refusals = (pair for inner in self._plans for pair in inner.program.refusals.items())
        self.refusals = list(
            {Reason(f"{title_of(a)} with {title_of(b)}", why): None for (a, b), why in refusals}
        )

    @property
    def native_calls(self) -> int:
        """How many times this graph's native code has been entered, over all calls so far."""
        plans = [inner for plan, _ in self._variants for inner in plan.with_regions()]
        calls = (call for plan in plans or self._plans for call in plan.calls)
        return sum(call.calls for call in calls if not isinstance(call, HostCall))

    @property
    def launches(self) -> int:
        """On a device, the launches that the kernels take. A sort's merges count as one."""
        return len(self._launches())

    def _launches(self) -> list[Any]:
        calls = (call for plan in self._plans if plan.device for call in plan.calls)
        return [launch for call in calls for launch in getattr(call, "launches", ())]

    def stage(self, name: str) -> str:
        """The graph after a pass, or its kernels as "loops", "llvm" or "assembly".

        On a device, each of the last two gives the kernels' C.
        """
        if name not in STAGES:
            raise ValueError(f"There is no stage {name!r}. The stages are {', '.join(STAGES)}.")
        if name in self._plans[0].stages:
            return show_graph(self._plans[0].stages[name])
        if self.device is not None:
            return "\n\n".join(launch.text(as_c=name != "loops") for launch in self._launches())
        target, texts = jit.host_target(), []
        for plan in self._plans:
            for kernel in (step for step in plan.program.steps if isinstance(step, Kernel)):
                for launch in schedule(kernel, target, plan.hint):
                    if name == "loops":
                        texts.append(show_routine(launch.routine))
                    else:
                        source = emit_routine(launch.routine, target)
                        texts.append(source if name == "llvm" else jit.assembly(source, target))
        return "\n\n".join(texts)

    def __str__(self) -> str:
        lines = [f"{self.title}: {counted(len(self.kernels), 'kernel')}"]
        if self.device is not None:
            lines[0] += f" on {self.device}, in {self.launches} launch{'es' * (self.launches != 1)}"
        where = "on NumPy" if self.device is None else "through the host"
        for number, kernel in enumerate(self.kernels, 1):
            lines.append(f"  kernel {number}: {', '.join(kernel.ops)}")
            lines.append(f"    over {kernel.loops}; reads {kernel.reads}, writes {kernel.writes}")
        for item, times in Counter(self.host_ops).items():
            lines.append(f"  {where}: {item.subject}{f' x{times}' * (times > 1)}, as {item.reason}")
        lines += [f"  not fused: {item.subject}, as {item.reason}" for item in self.refusals]
        return "\n".join(lines)


class Label(NamedTuple):
    """What the user knows a tensor as."""

    name: str
    is_argument: bool


class Call(NamedTuple):
    """One run of a compiled graph."""

    replay: Replay
    forward: GraphReport
    backward: GraphReport | None
    #: For each input.
    labels: list[Label | None]


@dataclass
class Report:
    forward: list[GraphReport] = field(default_factory=list)
    backward: list[GraphReport] = field(default_factory=list)
    #: Why one graph had to end and the next begin.
    breaks: list[str] = field(default_factory=list)
    #: The user's line at each break.
    break_sites: list[str] = field(default_factory=list)
    #: Why the function has been compiled again, in this call or an earlier one.
    recompiles: list[str] = field(default_factory=list)
    #: The stages that the text includes.
    shown_stages: tuple[str, ...] = ()
    _calls: list[Call] = field(default_factory=list, init=False)
    #: Only while it is watching.
    _labels: Mapping[Tensor, Label] = field(default_factory=dict, init=False)

    @property
    def kernels(self) -> list[KernelReport]:
        """The kernels of the forward pass."""
        return [kernel for graph in self.forward for kernel in graph.kernels]

    def __str__(self) -> str:
        parts = []
        for graph in self.forward + self.backward:
            parts.append(str(graph))
            parts += [
                f"--- {graph.title}, {name}\n{graph.stage(name)}" for name in self.shown_stages
            ]
        pairs = zip(self.breaks, self.break_sites, strict=True)
        parts += [f"graph break: {reason}, at {site}" for reason, site in pairs]
        parts += [f"compiled again: {reason}" for reason in self.recompiles]
        return "\n".join(parts) or "Nothing was compiled."

    __repr__ = __str__


@contextmanager
def watching(report: Report, labels: Mapping[Tensor, Label]) -> Iterator[None]:
    """Have `report` take note of what this thread runs."""
    before, _watching.report = _watching.report, report
    report._labels = labels
    try:
        yield
    finally:
        _watching.report, report._labels = before, {}


def is_watching() -> bool:
    return _watching.report is not None


def note_call(executable: Executable, inputs: Sequence[Tensor], sizes: Sizes) -> None:
    """`executable` is about to be called with these."""
    if (report := _watching.report) is not None:
        number = f" {len(report.forward) + 1}" * bool(report.forward)
        report.forward.append(GraphReport(f"forward{number}", executable.forward))
        plan = None
        if executable.taped_results:
            seeded, needed = (
                (True,) * len(executable.taped_results),
                (True,) * len(executable.differentiated),
            )
            plan, _ = executable.backward_plan(seeded, needed)
            variants = executable.backward_plans.values()
            report.backward.append(GraphReport(f"backward{number}", plan, variants))
        graphs = report.forward[-1], None if plan is None else report.backward[-1]
        labels = [report._labels.get(tensor) for tensor in inputs]
        report._calls.append(Call(Replay(executable, plan, inputs, sizes), *graphs, labels))


def note_break(reason: str) -> None:
    if _watching.report is not None:
        _watching.report.breaks.append(reason)
        _watching.report.break_sites.append(user_site())


def title_of(task: Task) -> str:
    return f"{name_of(task.nodes[-1])} ({task.value.type})"


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


def describe(kernel: Kernel) -> KernelReport:
    tasks = kernel.tasks
    sources = {source for task in tasks for source in task.reads} - {task.value for task in tasks}
    return KernelReport(
        ops=ops_of(kernel),
        loops=", then ".join(dims.show(nest.arrangement.axes) for nest in kernel.nests),
        reads=len(sources),
        writes=sum(len(nest.stored) + len(nest.spreads) for nest in kernel.nests),
    )
