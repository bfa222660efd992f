"""An accelerator as the engine sees it: arrays, compiled kernels and streams, over a `Driver`."""

from __future__ import annotations

import functools
import hashlib
import math
import os
import threading
import weakref
from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from oarlock.backends.gpu import copying, faults
from oarlock.backends.gpu.allocator import Allocator
from oarlock.backends.gpu.batches import Batch, Built, Command, Place
from oarlock.backends.gpu.driver import Driver
from oarlock.backends.gpu.emitter import NAME, emit_routine
from oarlock.backends.gpu.lowering import DeviceLowering
from oarlock.backends.gpu.segment import DeviceSegment
from oarlock.backends.gpu.streams import Event, Stream
from oarlock.base import dtypes, timeline
from oarlock.base.dtypes import Array, DType
from oarlock.base.errors import DeviceError
from oarlock.compiler.fusion import Kernel
from oarlock.compiler.patterns import WORK_GROUPS, Hints
from oarlock.ir.graph import Value
from oarlock.loops.statements import Routine
from oarlock.runtime import buffers
from oarlock.runtime.device_arrays import DeviceArray, Sizes, on_host, without_repeats

_REMEMBERED_NUMBERS, _REMEMBERED_REPLAYS, _REMEMBERED_KERNELS = 1024, 16, 8192
#: Fewer launches than this cost no more than replaying them.
_WORTH_REPLAYING = 3


class _Current(threading.local):
    stream: Stream | None = None


class Device:
    def __init__(self, kind: str, index: int, driver: Driver) -> None:
        self.kind, self.index, self.driver = kind, index, driver
        self.properties = driver.properties
        self.machine = WORK_GROUPS._replace(has_float64=self.properties.has_float64)
        self.allocator = Allocator(driver, str(self), self.empty_cache)
        #: How many "launches", "uploads", "downloads" and "builds" of kernels there have been.
        self.counts: Counter[str] = Counter()
        self.default_stream = Stream(driver, driver.new_stream())
        self._streams = weakref.WeakSet([self.default_stream])
        self._current = _Current()
        self._process = os.getpid()
        self._issuing, self._building = threading.RLock(), threading.RLock()
        self._kernels: dict[str, Any] = {}
        self._status = driver.status()
        #: The streams that have had a kernel that may fail since the status was read.
        self._unchecked: set[Stream] = set()
        self._number = functools.lru_cache(_REMEMBERED_NUMBERS)(self._new_number)
        self._copier = functools.cache(self._new_copier)
        self._zeros: dict[int, DeviceArray] = {}

    def __repr__(self) -> str:
        return f"{self.kind}:{self.index}"

    # Arrays

    def empty(self, shape: Sizes, dtype: DType, is_counted: bool = True) -> DeviceArray:
        self._require_own_process()
        array = DeviceArray(self, None, shape, dtype)
        array.memory = self.allocator.take(array.nbytes, is_counted)
        return array

    def bring(self, array: Any) -> DeviceArray:
        """An array from anywhere, on this device. It may be shared, and keeps any repeats."""
        if type(array) is DeviceArray and array.device is self:
            return array
        if not array.size:
            return self.empty(array.shape, array.dtype)
        core = np.ascontiguousarray(on_host(without_repeats(array)))
        if core.size == 1:
            memory, strides = self._number(core.tobytes()), (0,) * array.ndim
            return DeviceArray(self, memory, array.shape, array.dtype, strides, writeable=False)
        found = self.empty(core.shape, core.dtype)
        with self._issuing:
            stream = self._claim([found])
            self.driver.upload(stream.handle, found.memory.block.buffer, buffers.bytes_of(core))
            self.counts["uploads"] += 1
        if core.size == array.size:
            return found
        return found.viewed(lambda x: np.broadcast_to(x, array.shape))

    def ready(self, array: Any) -> DeviceArray:
        """`bring`, in the form that kernels take: contiguous and aligned."""
        array = self.bring(array)
        is_ready = array.flags.c_contiguous and not array.offset % self.properties.alignment
        return array if is_ready else self.copy_of(array)

    def copy_of(self, array: DeviceArray) -> DeviceArray:
        copy = self.empty(array.shape, array.dtype)
        self.assign(copy, array)
        return copy

    def assign(self, target: DeviceArray, source: Any) -> None:
        """Write an array of the same type over `target`. Either may have any strides."""
        if not target.size:
            return
        source = self.bring(source)
        if source.memory is target.memory:
            source = self.copy_of(source)
        form, sizes = copying.plan_copy(target, source)
        self._run_alone(form, sizes, [target, source])

    def to_host(self, array: DeviceArray) -> Array:
        """A copy of the elements, once all the work that they come from is done."""
        self._require_own_process()
        result = buffers.empty(array.shape, array.dtype)
        if array.size:
            array = self.ready(array)
            with self._issuing:
                stream = self._claim([array])
                buffer = self.allocator.part(array.memory.block, array.offset)
                self.driver.download(stream.handle, buffer, buffers.bytes_of(result))
                self.counts["downloads"] += 1
        self.raise_any_fault()
        return result

    def zeros(self, shape: Sizes, dtype: DType) -> DeviceArray:
        """Zeros that cannot be written, in memory that all of a like size share."""
        bits = _bits_for(math.prod(shape) * dtype.itemsize)
        if (shared := self._zeros.get(bits)) is None:
            shared = self._zeros[bits] = self._filled(1 << bits, bytes(16))
        return DeviceArray(self, shared.memory, shape, dtype, writeable=False)

    def holds_zeros(self, array: DeviceArray) -> bool:
        """Whether `array` is from `zeros`."""
        shared = self._zeros.get(_bits_for(array.nbytes))
        return shared is not None and shared.memory is array.memory

    def empty_cache(self) -> None:
        """Give the driver back all the memory that no tensor holds."""
        self._require_own_process()
        self._number.cache_clear()
        self._zeros.clear()
        self.allocator.release_spare()

    def _new_number(self, bits: bytes) -> Any:
        return self._filled(16, bits.ljust(16, b"\0")).memory

    def _filled(self, size: int, pattern: bytes) -> DeviceArray:
        """The 16 bytes go to the device as the arguments of a kernel, which is not a transfer."""
        array = self.empty((size,), dtypes.uint8, is_counted=False)
        self._run_alone(None, copying.plan_fill(size, pattern), [array])
        return array

    def _new_copier(self, form: copying.Form | None) -> Built:
        routine = copying.fill_routine() if form is None else copying.copy_routine(form)
        return self.build([routine], is_wide=form is None or form.is_wide)[0]

    def _run_alone(
        self, form: copying.Form | None, sizes: dict[str, int], arrays: list[DeviceArray]
    ) -> None:
        issue = self._copier(form).launcher(sizes)
        places = [Place(number, -array.offset) for number, array in enumerate(arrays)]
        self.run(Batch([Command(issue, places)]), arrays)

    # Kernels

    def lowering(self, hint: Hints) -> DeviceLowering:
        return DeviceLowering(self.driver, hint)

    def segment(self, kernels: Sequence[Kernel], needed: set[Value], hint: Hints) -> DeviceSegment:
        return DeviceSegment(kernels, needed, self, hint)

    def build(self, routines: Sequence[Routine], is_wide: bool) -> list[Built]:
        """Compile those routines that no earlier one had the text of, all together."""
        self._require_own_process()
        sources = [emit_routine(routine, is_wide) for routine in routines]
        names = [f"k{hashlib.sha256(x.text.encode()).hexdigest()[:24]}" for x in sources]
        with self._building:
            if len(self._kernels) > _REMEMBERED_KERNELS:
                self._kernels.clear()
            missing = {
                name: source.text.replace(NAME, name)
                for name, source in zip(names, sources, strict=True)
                if name not in self._kernels
            }
            if not self.properties.has_float64 and any("f64" in x for x in missing.values()):
                raise DeviceError(f"{self} ({self.properties.name}) cannot compute in float64.")
            if missing:
                with timeline.timed("compile", f"build kernels for {self}"):
                    self._kernels.update(self.driver.build(missing))
                self.counts["builds"] += len(missing)
            return [
                Built(self.driver, self._kernels[name], routine, source.sizes)
                for name, routine, source in zip(names, routines, sources, strict=True)
            ]

    def run(self, batch: Batch, arrays: Sequence[DeviceArray]) -> None:
        """Put the commands on the current stream."""

        def buffer_at(number: int, offset: int, size: int) -> Any:
            if number < 0:
                return self._status
            array = arrays[number]
            return self.allocator.part(array.memory.block, array.offset + offset, size)

        def issue(stream: Any) -> None:
            for command in batch.commands:
                command.issue(stream, [buffer_at(*place) for place in command.places])

        self._require_own_process()
        with self._issuing:
            stream = self._claim(arrays)
            replay = None
            if len(batch.commands) >= _WORTH_REPLAYING:
                replay = self._replay_for(batch, arrays, stream, issue)
            (replay or issue)(stream.handle)
            self.counts["launches"] += len(batch.commands)
            if batch.may_fail:
                self._unchecked.add(stream)
                if not self.driver.defers_faults:
                    self.raise_any_fault()

    def _replay_for(
        self,
        batch: Batch,
        arrays: Sequence[DeviceArray],
        stream: Stream,
        issue: Callable[[Any], None],
    ) -> Callable[[Any], None] | None:
        """In a loop the allocator hands out the same blocks again, so addresses soon repeat."""
        address = self.driver.address
        key = tuple([address(x.memory.block.buffer) + x.offset for x in arrays])
        if key not in batch.replays:
            if len(batch.replays) >= _REMEMBERED_REPLAYS:
                del batch.replays[next(iter(batch.replays))]
            batch.replays[key] = None
        elif batch.replays[key] is None:
            batch.replays[key] = self.driver.replayable(stream.handle, issue)
        return batch.replays[key]

    # Streams

    @property
    def stream(self) -> Stream:
        """The one that this thread's work goes to."""
        return self._current.stream or self.default_stream

    @stream.setter
    def stream(self, stream: Stream) -> None:
        self._current.stream = stream

    def new_stream(self, is_urgent: bool = False) -> Stream:
        self._require_own_process()
        stream = Stream(self.driver, self.driver.new_stream(is_urgent))
        self._streams.add(stream)
        return stream

    def synchronize(self, stream: Stream | None = None) -> None:
        """Wait for all the work on a stream, or on every stream."""
        self._require_own_process()
        for each in [stream] if stream else list(self._streams):
            Event(each).wait()
        self.raise_any_fault()

    def finish(self) -> None:
        """At exit. A driver that is still at work can crash, and a fault must not go unseen."""
        if os.getpid() == self._process:
            self.synchronize()

    def raise_any_fault(self) -> None:
        with self._issuing:
            streams, self._unchecked = self._unchecked, set()
            found = [self.driver.take_status(stream.handle) for stream in streams]
        if any(found):
            raise faults.error_of(max(found))

    def _claim(self, arrays: Sequence[DeviceArray]) -> Stream:
        """The current stream, after it has been put behind any other that used `arrays` last."""
        stream, waited = self.stream, set()
        for array in arrays:
            block = array.memory.block
            if block.stream is not stream:
                if block.stream is not None and block.stream not in waited:
                    stream.hold_until(Event(block.stream))
                    waited.add(block.stream)
                block.stream = stream
        return stream

    def _require_own_process(self) -> None:
        if os.getpid() != self._process:
            raise DeviceError(
                f"{self} was opened before this process was forked, so the process cannot use it. "
                "Keep a worker's tensors on the CPU, or start it with the method 'spawn'."
            )


def _bits_for(size: int) -> int:
    return max(4, (size - 1).bit_length())
