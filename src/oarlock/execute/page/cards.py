"""What the page tells: a sheet for each plan, with a card for each step that does any work."""

from __future__ import annotations

import itertools
import math
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from oarlock.base import dims
from oarlock.compiler.fusion import HostStep, Kernel
from oarlock.compiler.tasks import Task
from oarlock.execute.measuring import Measurement, Timing
from oarlock.execute.plan import HostCall, Plan, Sizes
from oarlock.execute.report import Call, Label, describe, title_of
from oarlock.execute.timing import has_regions, name_of, nodes_of
from oarlock.ir.graph import Node, Value, with_sizes
from oarlock.loops import expressions

#: A graph with more inputs than this has cards only for the function's arguments.
_FEW_INPUTS = 6
_REGIONS = {
    "cond": "branch",
    "while": "loop",
    "while_gradient": "loop's gradient",
    "last_turn": "loop's last turn",
}

Lines = tuple[tuple[str, int], ...]


class Source(NamedTuple):
    """Where a tensor comes from."""

    name: str
    card: Card | None = None
    is_weight: bool = False


@dataclass(eq=False)
class Card:
    kind: Literal["kernel", "host", "region", "input"]
    title: str
    ops: Sequence[str] = ()
    #: A kernel's iteration space, or why a step is on the host.
    remark: str = ""
    timing: Timing | None = None
    #: In one run, if the sizes are known.
    bytes_read: int | None = None
    bytes_written: int | None = None
    #: Each with its type.
    reads: list[tuple[str, Source]] = field(default_factory=list)
    writes: list[str] = field(default_factory=list)
    is_output: bool = False
    #: The ops that come from each stack of source lines.
    lines: dict[Lines, dict[str, None]] = field(default_factory=dict)
    #: The other card, which for two nests of one kernel is this one, the parts, and the reason.
    refusals: dict[tuple[Card, str, str], None] = field(default_factory=dict)
    regions: list[Sheet] = field(default_factory=list)


@dataclass(eq=False)
class Sheet:
    title: str
    device: str | None
    #: Why nothing has been measured.
    obstacle: str
    #: The loop, branch or composite that it is a body of.
    owner: Card | None = None
    #: In the order in which they run.
    cards: list[Card] = field(default_factory=list)

    @property
    def nanoseconds(self) -> int:
        return sum(card.timing.nanoseconds for card in self.cards if card.timing)


def sheets_of(calls: Sequence[Call], asker: tuple[str, int]) -> list[Sheet]:
    forward: list[Sheet] = []
    backward: list[Sheet] = []
    for call in calls:
        executable, measured = call.replay.executable, call.replay.measurement
        labels = [label or Label(f"input {n}", False) for n, label in enumerate(call.labels)]
        named = zip(labels, call.labels, strict=True)
        inputs = [Source(x.name, None, bool(given) and not x.is_argument) for x, given in named]
        for derivation in executable.forward.derivations:
            first = inputs[derivation.sources[0]]
            inputs.append(first._replace(name=f"{first.name} (prepared)"))
        drawn = {number for number, label in enumerate(labels) if label.is_argument}
        count = len(executable.graph.outputs)
        dealer = _Dealer(measured, forward, asker)
        outputs = dealer.deal(call.forward.title, executable.forward, inputs, drawn, count)
        if call.backward is not None and call.replay.backward is not None:
            saved = [
                x._replace(name=f"{x.name} of {call.forward.title}") if x.card else x
                for x in outputs[count:]
            ]
            seeds = [Source(f"gradient of result {n}") for n in executable.taped_results]
            drawn = set(range(len(saved), len(saved) + len(seeds)))
            dealer = _Dealer(measured, backward, asker)
            dealer.deal(call.backward.title, call.replay.backward, saved + seeds, drawn)
    return forward + backward


class _Dealer:
    """Makes the sheets of one graph. Its kernels have the numbers that the text gives them."""

    def __init__(self, measured: Measurement, sheets: list[Sheet], asker: tuple[str, int]) -> None:
        self._measured, self._sheets, self._asker = measured, sheets, asker
        self._numbers = itertools.count(1)

    def deal(
        self,
        title: str,
        plan: Plan,
        inputs: Sequence[Source],
        drawn: set[int],
        result_count: int | None = None,
        owner: Card | None = None,
    ) -> list[Source]:
        """Returns the sources of the plan's outputs, of which the first are its results."""
        sheet = Sheet(title, plan.device and str(plan.device), self._measured.obstacle, owner)
        self._sheets.append(sheet)
        if owner is not None:
            owner.regions.append(sheet)
        graph = plan.program.graph
        sources = dict(zip(graph.inputs, inputs, strict=True))
        #: An input's card is dealt just before that of its first reader.
        waiting: set[Card] = set()
        for number, (value, source) in enumerate(list(sources.items())):
            if number in drawn or len(inputs) <= _FEW_INPUTS:
                card = Card("input", source.name, writes=[self._type(value)])
                card.reads = [(self._type(value), source)] * (source.card is not None)
                sources[value] = source._replace(card=card)
                waiting.add(card)
        homes: dict[Task, Card] = {}
        bodies: list[tuple[Card, HostCall]] = []
        for call, step in (
            (c, s) for c, run in zip(plan.calls, plan.runs, strict=True) for s in run
        ):
            if isinstance(step, HostStep) and not (step.reason or has_regions(step.node)):
                viewed = sources[step.node.operands[0]] if step.node.operands else None
                sources.update(dict.fromkeys(step.node.results, viewed or Source("a constant")))
                continue
            if isinstance(step, Kernel):
                card, reads, writes = self._kernel(step)
                homes.update((task, card) for nest in step.nests for task in nest.all_tasks)
            else:
                card, reads, writes = self._host_step(step)
                bodies += [(card, call)] if isinstance(call, HostCall) else []
            card.timing = self._measured.timings.get(step)
            card.reads = [(self._type(value), sources[value]) for value in reads]
            largest_first = sorted(writes, key=lambda x: -(self._bytes([(x, None)]) or 0))
            card.writes = list(map(self._type, largest_first))
            if card.kind != "region":
                card.bytes_read = self._bytes(reads.items())
                card.bytes_written = self._bytes((value, None) for value in writes)
            elif not card.lines and reads and (condition := card.reads[0][1].card):
                # A loop or a branch is no op, so it has the last line of its condition.
                card.lines = {x: {"its condition": None} for x in list(condition.lines)[-1:]}
            sources.update(dict.fromkeys(writes, Source(card.title, card)))
            for _, source in card.reads:
                if source.card in waiting:
                    waiting.remove(source.card)
                    sheet.cards.append(source.card)
            sheet.cards.append(card)
        for (first, second), reason in plan.program.refusals.items():
            a, b, subject = (
                homes[first],
                homes[second],
                f"{title_of(first)} with {title_of(second)}",
            )
            a.refusals[b, subject, reason] = b.refusals[a, subject, reason] = None
        outputs = [sources[value] for value in graph.outputs]
        outputs = [x._replace(card=None) if x.card in waiting else x for x in outputs]
        for source in outputs[:result_count]:
            if source.card is not None and source.card.kind != "input":
                source.card.is_output = True
        for card, host_call in bodies:
            for name, region in host_call.regions.items():
                operands = [Source(f"operand {n}") for n in range(len(region.program.graph.inputs))]
                self.deal(f"{title} / {card.title}: {name}", region, operands, set(), None, card)
        return outputs

    def _kernel(self, kernel: Kernel) -> tuple[Card, dict[Value, int | None], list[Value]]:
        """With the most elements that it reads of each tensor, where that may not be all."""
        about = describe(kernel)
        card = Card("kernel", f"kernel {next(self._numbers)}", about.ops, about.loops)
        card.lines = self._lines(nodes_of(kernel))
        tasks = kernel.tasks
        made = {task.value for task in tasks}
        loads, whole = Counter[Value](), set[Value]()
        for task in tasks:
            count = _evaluated(task.count, self._measured.sizes)
            if task.dense or count is None:
                whole.update(task.reads)
                continue
            for expr in expressions.walk([task.body]):
                if expr.op == "load":
                    loads[expr.source] += count
        reads = {
            value: None if value in whole else loads[value]
            for task in tasks
            for value in task.reads
            if value not in made
        }
        stored = [
            task.value
            for nest in kernel.nests
            for task in nest.all_tasks
            if task.value in nest.stored or task in nest.spreads
        ]
        return card, reads, stored

    def _host_step(self, step: HostStep) -> tuple[Card, dict[Value, int | None], list[Value]]:
        node = step.node
        if has_regions(node):
            title = _REGIONS.get(node.op.name, "whole op")
            card = Card("region", title, [str(name_of(node))])
        else:
            card = Card("host", "host step", [str(name_of(node))], step.reason)
        card.lines = self._lines([node])
        return card, dict.fromkeys(node.operands), list(node.results)

    def _lines(self, nodes: Iterable[Node]) -> dict[Lines, dict[str, None]]:
        found: dict[Lines, dict[str, None]] = {}
        for node in nodes:
            if lines := getattr(node.origin, "lines", ()):
                lines = lines[:-1] if len(lines) > 1 and lines[-1] == self._asker else lines
                found.setdefault(lines, {})[str(node.origin)] = None
        return found

    def _type(self, value: Value) -> str:
        return str(with_sizes(value.type, self._measured.sizes))

    def _bytes(self, amounts: Iterable[tuple[Value, int | None]]) -> int | None:
        total = 0
        for value, most in amounts:
            count = _evaluated(dims.product(value.shape), self._measured.sizes)
            if count is None:
                return None
            total += int(min(count, math.inf if most is None else most)) * value.dtype.itemsize
        return total


def _evaluated(size: dims.Dim, sizes: Sizes) -> int | None:
    return dims.evaluate(size, sizes) if dims.names_in([size]) <= sizes.keys() else None
