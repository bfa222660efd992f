"""A run of kernels as one batch of launches."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from oarlock.backends.gpu import faults
from oarlock.backends.gpu.batches import Batch, Built, Command, Place
from oarlock.backends.gpu.body import MOST_NARROW, ForeignLaunch, Launch
from oarlock.backends.gpu.dense.body import schedule_dense
from oarlock.backends.gpu.driver import Properties
from oarlock.backends.gpu.elementwise import Elementwise
from oarlock.backends.gpu.emitter import may_fail
from oarlock.backends.gpu.reductions import reduced_axes, schedule_reduction
from oarlock.backends.gpu.streams import Event
from oarlock.base import dims, dtypes, timeline
from oarlock.base.dtypes import DType
from oarlock.compiler.arrangement import arrange
from oarlock.compiler.fusion import Kernel, Nest
from oarlock.compiler.memory import lay_out
from oarlock.compiler.patterns import Hints
from oarlock.ir.graph import Value
from oarlock.runtime.device_arrays import DeviceArray

if TYPE_CHECKING:
    from oarlock.backends.gpu.device import Device

_REMEMBERED_LAYOUTS = 64


def schedule(kernel: Kernel, properties: Properties, hint: Hints) -> list[Launch | ForeignLaunch]:
    launches: list[Launch | ForeignLaunch] = []
    for nest in kernel.nests:
        if nest.is_dense:
            launches += schedule_dense(nest, properties, hint)
        elif reduced_axes(nest):
            launches += schedule_reduction(nest, properties, hint)
        else:
            launches.append(Elementwise(nest, properties, hint).build())
        for task in nest.spreads:
            spread = Nest([task], arrange([task], hint), {task.value})
            launches.append(Elementwise(spread, properties, hint).build())
    return launches


@dataclass(frozen=True)
class _Layout:
    """A segment with its sizes known. The last array to allocate holds all the temporaries."""

    batch: Batch
    arrays: list[tuple[tuple[int, ...], DType]]


class DeviceSegment:
    """Maps the arrays of `inputs` to those of `outputs`, without waiting for the device."""

    def __init__(
        self, kernels: Sequence[Kernel], needed: set[Value], device: Device, hint: Hints
    ) -> None:
        self._device = device
        self._scheduled = [schedule(kernel, device.properties, hint) for kernel in kernels]
        self.launches = [launch for launches in self._scheduled for launch in launches]
        tasks = [task for kernel in kernels for nest in kernel.nests for task in nest.all_tasks]
        made = {task.value for task in tasks}
        self.inputs = list({s: None for task in tasks for s in task.reads if s not in made})
        self.outputs = [task.value for task in tasks if task.value in needed]
        #: How many times the segment has run.
        self.calls = 0
        self._own = [launch for launch in self.launches if isinstance(launch, Launch)]
        self._sites = {
            id(x): faults.site_of(x.nest.all_tasks) for x in self._own if may_fail(x.routine)
        }
        values = {x for launch in self.launches for x in launch.arguments}
        values.update(x for task in tasks for node in task.nodes for x in node.results)
        #: No index is larger than one of these.
        self._counts = {dims.product(x.shape) for x in values} | {task.count for task in tasks}
        names = dims.names_in([*self._counts, *(x.routine.items for x in self._own)])
        names |= dims.names_in(size for value in values for size in value.shape)
        names = names.union(*(x.sizes for x in self.launches if isinstance(x, ForeignLaunch)))
        self._size_names = sorted(names.union(*(x.routine.sizes for x in self._own)))
        self._kernels: dict[bool, dict[int, Built]] = {}
        self._layouts: dict[tuple[int | None, ...], _Layout] = {}

    def __call__(
        self,
        arrays: list[DeviceArray],
        sizes: Mapping[str, int],
        times: list[tuple[int, int]] | None = None,
    ) -> list[DeviceArray]:
        """With `times` it does wait, and adds the start and the end of each kernel."""
        device, key = self._device, tuple(map(sizes.get, self._size_names))
        layout = self._layouts.get(key)
        if layout is None:
            if len(self._layouts) >= _REMEMBERED_LAYOUTS:
                self._layouts.clear()
            layout = self._layouts[key] = self._lay_out(dict(sizes))
        made = [device.empty(shape, dtype) for shape, dtype in layout.arrays]
        if times is None:
            device.run(layout.batch, [*map(device.ready, arrays), *made])
        else:
            times += self._run_timed(layout.batch, [*map(device.ready, arrays), *made])
        self.calls += 1
        return made[: len(self.outputs)]

    def _run_timed(self, batch: Batch, arrays: list[DeviceArray]) -> list[tuple[int, int]]:
        """The device's own clock gives the lengths, which are counted back from the wait's end."""
        device, batches = self._device, [list[Command]() for _ in self._scheduled]
        for command in batch.commands:
            batches[command.kernel].append(command)
        began, events = timeline.now(), [Event(device.stream)]
        for number, commands in enumerate(batches, 1):
            device.run(Batch(commands, batch.may_fail and number == len(batches)), arrays)
            events.append(Event(device.stream))
        events[-1].wait()
        ended = timeline.now()
        before = (round(event.milliseconds_until(events[-1]) * 1e6) for event in events)
        return list(itertools.pairwise(max(began, ended - length) for length in before))

    def _lay_out(self, sizes: dict[str, int]) -> _Layout:
        def shape_of(value: Value) -> tuple[int, ...]:
            return tuple([dims.evaluate(size, sizes) for size in value.shape])

        places = {value: Place(n) for n, value in enumerate(self.inputs + self.outputs)}
        uses = [launch.arguments for launch in self.launches]
        needs = {
            value: max(1, int(dims.product(shape_of(value)))) * value.dtype.itemsize
            for values in uses
            for value in values
            if value not in places
        }
        offsets, total = lay_out(uses, needs, self._device.properties.alignment)
        places |= {x: Place(len(places), offset, needs[x]) for x, offset in offsets.items()}
        arrays = [(shape_of(value), value.dtype) for value in self.outputs]
        arrays += [((total,), dtypes.uint8)] * bool(needs)
        return _Layout(Batch(list(self._commands(places, sizes)), bool(self._sites)), arrays)

    def _commands(self, places: Mapping[Value, Place], sizes: dict[str, int]) -> Iterator[Command]:
        is_wide = any(dims.evaluate(count, sizes) > MOST_NARROW for count in self._counts)
        if is_wide not in self._kernels:
            built = self._device.build([launch.routine for launch in self._own], is_wide)
            self._kernels[is_wide] = dict(zip(map(id, self._own), built, strict=True))
        for number, launch in ((n, x) for n, own in enumerate(self._scheduled) for x in own):
            given = [places[value] for value in launch.arguments]
            if isinstance(launch, ForeignLaunch):
                yield Command(launch.prepare(sizes), given, number)
            elif dims.evaluate(launch.routine.items, sizes) > 0:
                kernel, site = self._kernels[is_wide][id(launch)], self._sites.get(id(launch))
                for more in launch.passes(sizes) if launch.passes else [{}]:
                    issue = kernel.launcher(sizes | more, site)
                    yield Command(issue, given if site is None else [*given, Place(-1)], number)
