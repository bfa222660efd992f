"""The steps of a plan as they run while the timeline is recorded: each kernel is a span."""

import threading
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from oarlock.base import timeline
from oarlock.base.dtypes import Array
from oarlock.compiler.fusion import HostStep, Kernel
from oarlock.ir.graph import Graph, Node

Run = Callable[[list[Array], dict[str, int]], Sequence[Array]]

_MOST_NAMED_OPS = 6


def name_of(node: Node) -> str:
    return node.origin or node.op.name


def nodes_of(kernel: Kernel) -> Iterator[Node]:
    return (node for task in kernel.tasks for node in task.nodes)


def ops_of(kernel: Kernel) -> tuple[str, ...]:
    """The public ops that a kernel does the work of, in order and without repeats."""
    return tuple(dict.fromkeys(str(name_of(node)) for node in nodes_of(kernel)))


def has_regions(node: Node) -> bool:
    return any(isinstance(part, Graph) for part in node.params.values())


def timed_host_step(run: Run, step: HostStep) -> Run:
    """A view is left as it is, since it costs nothing."""
    if not (step.reason or has_regions(step.node)):
        return run
    kind, name = "region" if has_regions(step.node) else "host", str(name_of(step.node))

    def timed(arrays: list[Array], sizes: dict[str, int]) -> Sequence[Array]:
        with timeline.Timer(kind, name, step):
            return run(arrays, sizes)

    return timed


def timed_segment(segment: Any, kernels: Sequence[Kernel], device: str | None) -> Run:
    names = [
        ", ".join(ops[:_MOST_NAMED_OPS]) + ", ..." * (len(ops) > _MOST_NAMED_OPS) or "copy"
        for ops in map(ops_of, kernels)
    ]
    results = [
        {"results": [str(task.value.type) for task in tasks]}
        for tasks in (
            [x for nest in kernel.nests for x in nest.all_tasks if x.value in nest.stored]
            for kernel in kernels
        )
    ]

    def timed(arrays: list[Array], sizes: dict[str, int]) -> Sequence[Array]:
        outputs: Sequence[Array]
        if device is not None and not any(x.times_devices for x in tuple(timeline.recordings)):
            outputs = segment(arrays, sizes)
            return outputs
        times: list[tuple[int, int]] = []
        outputs, thread = segment(arrays, sizes, times), threading.get_native_id()
        for kernel, name, details, when in zip(kernels, names, results, times, strict=True):
            timeline.note(timeline.Span("kernel", name, *when, thread, details, device, kernel))
        return outputs

    return timed
