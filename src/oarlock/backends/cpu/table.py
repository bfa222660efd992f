"""The table from which the driver in `pool.ll` runs a segment's launches, for given sizes.

A decoder brings a new length with every call. So memory is laid out with room to grow, and new
sizes that fit change only a few words.
"""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from oarlock.backends.cpu.nest_body import Launch
from oarlock.base import dims
from oarlock.base.dims import Dim, Symbolic
from oarlock.base.dtypes import Array
from oarlock.compiler.memory import lay_out, side_by_side
from oarlock.ir.graph import Value

#: Work, in `Launch.work`'s units, that is worth waking a second thread for.
_PARALLEL_WORK = 200_000
#: The least work that a thread claims at a time, and the most claims for each thread.
_CLAIM_WORK, _CLAIMS = 50_000, 16
#: Bytes between two threads' scratch memory. Masked lanes and prefetchers reach past its ends.
_THREAD_GAP = 2048
#: The room to grow that a temporary gets once it has grown, and the most that may lie unused.
_GROWTH, _MOST_WASTE = 1.25, 8
#: The work that a thread does before Python looks for Ctrl-C: about a tenth of a second's.
PIECE_WORK = 1 << 31
#: A table with no more pieces than this is not worth cutting.
_FEW_PIECES = 4
# `pool.ll` describes the words of a table.
#: The words before the first launch, and the place among them of the item to begin at.
_HEADER, _BEGIN = 3, 2
#: The words before a launch's arguments, of two words each, and the places of three among them.
_LAUNCH, _ITEMS, _GRAIN, _ARGUMENTS = 6, 1, 2, 5


class Table(NamedTuple):
    words: Array
    scratch_bytes: int
    is_parallel: bool
    work: int


class Piece(NamedTuple):
    """Some of a table's launches, or one long one, which is then run `step` items at a time."""

    words: Array
    #: The number of its first launch.
    first: int
    step: int

    def tables(self) -> Iterator[Array]:
        if not self.step:
            yield self.words
            return
        words, items = self.words.copy(), int(self.words[_HEADER + _ITEMS])
        for begin in range(0, items, self.step):
            words[_BEGIN], words[_HEADER + _ITEMS] = begin, min(begin + self.step, items)
            yield words


class _Template(NamedTuple):
    #: The bytes that each unknown size of temporary may come to.
    room: dict[Dim, int]
    table: Table


def cut(words: Array, counts: Sequence[int]) -> list[Array]:
    """A table as several, which have these numbers of its launches and the same memory."""
    tables, end = [], _HEADER
    for count in counts:
        start = end
        for _ in range(count):
            end += _LAUNCH + 2 * int(words[end + _ARGUMENTS])
        tables.append(np.concatenate([[count, words[1], 0], words[start:end]], dtype=np.int64))
    return tables


def _bytes_of(value: Value) -> Dim:
    return dims.product(value.shape) * value.dtype.itemsize


class Tables:
    def __init__(
        self,
        launches: Sequence[Launch],
        addresses: Sequence[int],
        numbers: Mapping[Value, int],
        threads: int,
    ) -> None:
        """`numbers` are the places of values among a call's arrays. Its last array is scratch."""
        self._launches, self._addresses, self._numbers, self._threads = (
            launches,
            addresses,
            numbers,
            threads,
        )
        self._temporaries = {
            x: _bytes_of(x) for launch in launches for x in launch.arguments if x not in numbers
        }
        self._private = [
            [n * buffer.dtype.itemsize for buffer, n in launch.routine.scratch]
            for launch in launches
        ]
        needs = [*self._temporaries.values(), *(size for own in self._private for size in own)]
        self._unknown: list[Dim] = list(
            {size: None for size in needs if isinstance(size, Symbolic)}
        )
        #: The words that hold each size, and those of the items of each kind of unknown work.
        self._size_words: dict[str, list[int]] = {}
        self._item_words: dict[tuple[Dim, Dim], list[int]] = {}
        start = _HEADER
        for launch, own in zip(launches, self._private, strict=True):
            if dims.names_in(work := (launch.routine.items, launch.work)):
                self._item_words.setdefault(work, []).append(start + _ITEMS)
            start += _LAUNCH + 2 * (len(launch.arguments) + len(own))
            for name in launch.routine.sizes:
                self._size_words.setdefault(name, []).append(start + 1)
                start += 2
        self._template: _Template | None = None

    def for_sizes(self, sizes: Mapping[str, int]) -> Table:
        needs, template = (
            {size: dims.evaluate(size, sizes) for size in self._unknown},
            self._template,
        )
        if template is None or sum(template.room.values()) > _MOST_WASTE * sum(needs.values()):
            template = self._template = _Template(needs, self._build(needs))
        elif any(need > template.room[size] for size, need in needs.items()):
            room = {size: int(need * _GROWTH) for size, need in needs.items()}
            template = self._template = _Template(room, self._build(room))
        words, is_parallel = template.table.words.copy(), template.table.is_parallel
        total = template.table.work
        for name, places in self._size_words.items():
            words[places] = sizes[name]
        for unknown, places in self._item_words.items():
            items, work = (dims.evaluate(dim, sizes) for dim in unknown)
            words[places] = items
            words[_GRAIN - _ITEMS :][places] = grain = self._grain(items, work)
            is_parallel |= grain > 0
            total += items * work * len(places)
        return Table(words, template.table.scratch_bytes, is_parallel, total)

    def in_pieces(self, whole: Table, sizes: Mapping[str, int], border: int) -> list[Piece]:
        """A long table as pieces, one beginning at launch `border`. A short one has none."""
        if whole.work <= _FEW_PIECES * PIECE_WORK * self._threads:
            return []
        starts, steps, room = [], [], 0
        for number, launch in enumerate(self._launches):
            items, work = (dims.evaluate(x, sizes) for x in (launch.routine.items, launch.work))
            threads = self._threads if self._grain(items, work) else 1
            each = items * work // threads
            if each > room or number in (0, border):
                # With fewer claims than a whole launch has, threads would wait longer at the end.
                most = threads * max(_CLAIMS, PIECE_WORK // max(work, 1))
                # Steps are equal, and deal evenly to the threads.
                step = -(-items // (-(-items // most) * threads)) * threads if items > most else 0
                starts.append(number)
                steps.append((step, self._grain(step, work)))
                room = PIECE_WORK
            room -= each
        pieces = []
        tables = cut(whole.words, np.diff([*starts, len(self._launches)]).tolist())
        for table, first, (step, grain) in zip(tables, starts, steps, strict=True):
            if step and table[_HEADER + _GRAIN]:
                table[_HEADER + _GRAIN] = grain
            pieces.append(Piece(table, first, step))
        return pieces

    def _build(self, room: Mapping[Dim, int]) -> Table:
        """A table that lacks only the words that depend on unknown sizes."""
        launches, scratch = self._launches, max(self._numbers.values(), default=-1) + 1
        needs: dict[Any, Any] = {x: room.get(size, size) for x, size in self._temporaries.items()}
        private, work, known_work = [], [], 0
        for step, (launch, own) in enumerate(zip(launches, self._private, strict=True)):
            places, size = side_by_side([room.get(size, size) for size in own])
            private.append((places, size + _THREAD_GAP * bool(size)))
            items, each = launch.routine.items, launch.work
            is_known = isinstance(items, int) and isinstance(each, int)
            work.append((items, self._grain(items, each)) if is_known else (0, 0))  # type: ignore[arg-type]
            known_work += items * each if is_known else 0
            needs[step] = private[-1][1] * (1 if is_known and not work[-1][1] else self._threads)
        offsets, total = lay_out(
            [[*launch.arguments, step] for step, launch in enumerate(launches)], needs
        )
        if total >> 62:
            raise MemoryError(f"A compiled function needs {total} bytes for its temporaries.")

        words, most = [], 0
        for step, launch in enumerate(launches):
            pairs = [(self._numbers.get(x, scratch), offsets.get(x, 0)) for x in launch.arguments]
            pairs += [(-1, offset) for offset in private[step][0]] + [(-1, 0)] * len(
                launch.routine.sizes
            )
            words += [self._addresses[step], *work[step], offsets[step], private[step][1]]
            words += [len(pairs), *(number for pair in pairs for number in pair)]
            most = max(most, len(pairs))
        return Table(
            np.array([len(launches), most, 0, *words], np.int64),
            total,
            any(grain for _, grain in work),
            known_work,
        )

    def _grain(self, items: int, work: int) -> int:
        """How many items a thread claims at a time, or 0 if one thread should do them all."""
        if self._threads == 1 or items < 2 or items * work < _PARALLEL_WORK:
            return 0
        return max(1, _CLAIM_WORK // work, items // (self._threads * _CLAIMS))
