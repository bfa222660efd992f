"""A sweep's dealings with main memory: what it fetches ahead, and what it writes past the cache."""

from collections.abc import Iterable

from oarlock.backends.cpu.target import Target
from oarlock.backends.cpu.tiling import Tiling
from oarlock.base import dims
from oarlock.base.dims import Dim
from oarlock.compiler.fusion import Nest
from oarlock.compiler.patterns import Hints
from oarlock.ir.graph import Value
from oarlock.loops import expressions
from oarlock.loops.expressions import Expr
from oarlock.loops.statements import Buffer, For, Prefetch, Statement, Store

_LINE = 64
#: A nest that touches more bytes than this finds none of them in a core's own caches.
_PREFETCHING_BYTES = 2 << 20
#: One that touches more than this would flush the shared cache before its results are read.
_STREAMING_BYTES = 12 << 20
#: A smaller result is better left in the cache, whatever else the nest touches.
_SMALLEST_STREAMED = 1 << 18
#: A shorter run of a result has too few whole cache lines to stream.
_SHORTEST_STREAM = 8 * _LINE
#: How far ahead to fetch, in bytes, over all the operands and at least for each.
_LEAD, _LEAST_LEAD = 4096, 512


class Traffic:
    def __init__(self, nest: Nest, tiling: Tiling, target: Target, hint: Hints) -> None:
        self._tiling, self._hint = tiling, hint
        made = {task.value for task in nest.tasks}
        touched = {source for task in nest.tasks for source in task.reads} - made | nest.stored
        size = sum(hint(dims.product(value.shape)) * value.dtype.itemsize for value in touched)
        self._fetches_ahead = size >= _PREFETCHING_BYTES and not tiling.across_rows
        #: The results that are written past the cache.
        self.streamed: set[Value] = set()
        if target.is_x86 and size >= _STREAMING_BYTES and not tiling.across_rows:
            self.streamed = {
                task.value
                for task in nest.tasks
                if task.value in nest.stored
                and task.value not in nest.reused
                and not (task.reducer or task in nest.arrangement.row_tasks)
                and hint(dims.product(task.value.shape)) * task.value.dtype.itemsize
                >= _SMALLEST_STREAMED
                and hint(tiling.room) * task.value.dtype.itemsize >= _SHORTEST_STREAM
            }

    def streams_among(self, loads: Iterable[Expr]) -> list[Expr]:
        """The loads that go straight through a tensor as large as the iteration space."""
        tiling = self._tiling
        moving = dims.names_in(tiling.index)
        return [
            load
            for load in loads
            if self._fetches_ahead
            and load.args == (expressions.ALWAYS, expressions.NO_SHIFT)
            and dims.stride_of(load.position, str(tiling.inner)) == 1
            and dims.names_in([load.position]) >= moving
        ]

    def prefetches(self, streams: list[Expr], whole_rows: bool) -> list[Statement]:
        """Fetch `streams` ahead. With `whole_rows`, what a later row needs at the same place."""
        lead = max(_LEAD // max(len(streams), 1), _LEAST_LEAD)
        ahead = self._hint(self._tiling.room) if whole_rows else 0
        return [
            Prefetch(load.source, load.position + max(ahead, lead // load.dtype.itemsize))
            for load in streams
        ]

    def fills_lines(self, buffer: Buffer, position: Dim) -> bool:
        """Whether the vector loop's stores at `position` are whole, aligned cache lines."""
        tiling = self._tiling
        return tiling.lanes * buffer.dtype.itemsize >= _LINE and all(
            dims.exact_divide(dim, tiling.lanes) is not None
            for dim in (tiling.at_start(position), tiling.room)
        )

    def fetch_edge(self, buffer: Buffer, position: Dim) -> Statement:
        """The last line of a ragged run goes through the cache. Waiting for it would stall."""
        return Prefetch(buffer, self._tiling.at_start(position) + self._tiling.length)

    def write_out(self, buffer: Buffer, position: Dim, staged: Expr) -> Statement:
        """Stream a run of `buffer` from scratch memory, a line at a time, however it is aligned."""
        tiling, lanes = self._tiling, _LINE // buffer.dtype.itemsize
        store = Store(buffer, position, staged, streaming=True)
        return For(str(tiling.inner), 0, tiling.length, [store], lanes, tiling.at_start(position))
