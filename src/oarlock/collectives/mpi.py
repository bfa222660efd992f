"""Exchanges over MPI. Arrays on a device go by way of the host.

Every call is a nonblocking one that is then polled, so a wait can time out, notice a rank that has
gone, and be interrupted. Beside each collective runs a sum of hashes of what the ranks have asked
for. It turns a disagreement, which MPI leaves undefined, into an error.
"""

from __future__ import annotations

import functools
import hashlib
import math
from collections.abc import Callable, Sequence
from typing import Any, NoReturn

import numpy as np

from oarlock.base import dims, dtypes
from oarlock.base.dtypes import Array
from oarlock.collectives.exchanges import CommunicationError, Communicator, Exchange, Pending
from oarlock.collectives.job import Job, Step, Transfer
from oarlock.runtime import buffers
from oarlock.runtime.device_arrays import device_of, moved, on_host

#: A reduction goes in pieces of this many bytes, which stay in the cache while they are added.
_PIECE = 1 << 20
#: Every MPI allows this many.
_TAGS = 1 << 15


@functools.lru_cache(maxsize=4096)
def _hash(*parts: object) -> int:
    return int.from_bytes(hashlib.blake2b(repr(parts).encode(), digest_size=5).digest())


def _converted(array: Array, dtype: dtypes.DType) -> Array:
    if array.dtype == dtype and array.flags.c_contiguous:
        return array
    result = buffers.empty(array.shape, dtype)
    with np.errstate(all="ignore"):
        np.copyto(result, array, "unsafe")
    return result


class MpiCommunicator(Communicator):
    def __init__(self, job: Job, handle: Any, ranks: Sequence[int], seconds: float) -> None:
        super().__init__(ranks, handle.rank)
        self._job, self._handle, self._seconds = job, handle, seconds
        self._name = job.name_group(self.ranks)

    def __reduce__(self) -> NoReturn:
        raise TypeError("A group of ranks cannot be pickled. Of a model, save the state_dict().")

    def close(self) -> None:
        self._handle.Free()

    def _require_usable(self) -> None:
        if not self._handle:
            raise CommunicationError("the group has been destroyed.")
        self._job.require_own()

    def begin(self, exchange: Exchange, array: Any) -> Pending:
        self._require_usable()
        device, dtype = device_of(array), array.dtype
        shape = exchange.result_shape(array.shape, dtype, self)
        # 16-bit floats are reduced in float32, and rounded once.
        wide = dtypes.computed_in(dtype) if exchange.reducer else dtype
        given = _converted(on_host(array), wide)
        made = buffers.empty(tuple(map(int, shape)), wide)
        what = f"{exchange.kind} of {dtype}{dims.show(array.shape)}"
        if exchange.kind in ("send", "recv"):
            transfer = self._between_two(exchange, given, made, what)
        else:
            transfer = self._among_all(exchange, given, made, what, dtype)
        transfer.then(lambda: moved(_converted(made, dtype), device))
        return transfer

    def arrival(self, exchange: Exchange, given: Any, made: Any, what: str) -> Transfer:
        """It ends once the ranks have come and agree. The elements are to go by another way."""
        if exchange.kind in ("send", "recv"):
            return self._between_two(exchange, given, made, what, carries=False)
        return self._among_all(exchange, given, made, what, given.dtype, carries=False)

    def _meet(self, ranks: Sequence[int]) -> None:
        """Wait for those of the job's `ranks` that are to make a group, which MPI does blindly."""
        job, key = self._job, ("meeting", tuple(ranks))
        job.begun[key] += 1
        nothing, tag = np.empty(0, np.uint8), _hash(key) % _TAGS
        starts = job.meetings.Irecv, job.meetings.Isend
        requests = [start(nothing, rank, tag) for start in starts for rank in ranks]
        step = Step(ranks, key, job.begun[key], self._seconds)
        Transfer(job, f"making a group of {list(ranks)}", step, requests, lambda: None).complete()

    def _step(self, others: Sequence[int], own: object, theirs: object) -> Step:
        """Count an exchange. The job can then tell whether a rank that has gone took part in it."""
        self._job.begun[self._name, own] += 1
        count = self._job.begun[self._name, own]
        return Step(others, (self._name, theirs), count, self._seconds)

    def _between_two(
        self, exchange: Exchange, given: Array, made: Array, what: str, carries: bool = True
    ) -> Transfer:
        """A hash of the type goes ahead of the elements."""
        peer, is_sending = exchange.peer, exchange.kind == "send"
        opposite = "recv" if is_sending else "send"
        step = self._step([self.ranks[peer]], (exchange.kind, peer), (opposite, self.rank))
        asked = _hash(given.dtype.name, given.size, carries)
        header = np.array([asked], np.int64)

        def check() -> None:
            if header[0] != asked:
                raise CommunicationError(
                    f"{what}: rank {self.ranks[peer]} has another size or dtype, or only one of "
                    "the two has its tensor on a GPU."
                )

        send, receive = self._handle.Isend, self._handle.Irecv
        if carries:
            start, elements = (send, given) if is_sending else (receive, made)
            requests = [start(header, peer, 0), start(buffers.bytes_of(elements), peer, 0)]
        else:
            # The receiver sends one too, with another tag, so that each knows the other has come.
            sent = send(header.copy(), peer, not is_sending)
            requests = [receive(header, peer, is_sending), sent]
        return Transfer(self._job, what, step, requests, check)

    def _among_all(
        self,
        exchange: Exchange,
        given: Array,
        made: Array,
        what: str,
        dtype: dtypes.DType,
        carries: bool = True,
    ) -> Transfer:
        # A part's shape is the same on every rank, unlike that of the operand.
        part = made.shape if exchange.kind == "scatter" else given.shape[bool(exchange.sent) :]
        asked = _hash(exchange.kind, exchange.reducer, exchange.peer, dtype.name, part, carries)
        # What one rank sends and another expects cancels out, if they agree.
        balance = sum(_hash(self.rank, *pair) for pair in enumerate(exchange.sent))
        balance -= sum(_hash(n, self.rank, rows) for n, rows in enumerate(exchange.received))
        total = np.array([asked + balance], np.int64)

        def check() -> None:
            if total[0] != asked * self.size:
                raise CommunicationError(
                    f"{what}: another of the {self!r} has asked for something else. All must make "
                    "the same calls in the same order, with the same shapes, dtypes and roots, "
                    "and on GPUs if any does."
                )

        requests = [self._handle.Iallreduce(self._job.mpi.IN_PLACE, total)]
        requests += self._requests(exchange, given, made) if carries else []
        return Transfer(self._job, what, self._step(self.ranks, "all", "all"), requests, check)

    def _requests(self, exchange: Exchange, given: Array, made: Array) -> list[Any]:
        handle, root = self._handle, exchange.peer
        if exchange.reducer:
            return self._reductions(exchange, given.reshape(-1), made.reshape(-1))
        source, target = buffers.bytes_of(given), buffers.bytes_of(made)
        match exchange.kind:
            case "broadcast":
                if root == self.rank:
                    np.copyto(target, source)
                return [handle.Ibcast(target, root)]
            case "all_gather":
                return [handle.Iallgather(source, target)]
            case "gather":
                return [handle.Igather(source, target if root == self.rank else None, root)]
            case "scatter":
                return [handle.Iscatter(source if root == self.rank else None, target, root)]
            case "all_to_all":
                row = math.prod(given.shape[1:]) * given.itemsize
                sent, received = ([n * row for n in x] for x in (exchange.sent, exchange.received))
                return [handle.Ialltoallv([source, sent], [target, received])]
        assert exchange.kind == "barrier"
        return []

    def _reductions(self, exchange: Exchange, given: Array, made: Array) -> list[Any]:
        handle, name = self._handle, exchange.reducer.upper()
        if given.dtype == dtypes.bool_:
            name = "LOR" if name in ("SUM", "MAX") else "LAND"
        op = getattr(self._job.mpi, name)
        if exchange.kind == "reduce_scatter":
            return [handle.Ireduce_scatter_block(given, made, op)]
        reduce: Callable[[Array, Array], Any] = functools.partial(handle.Iallreduce, op=op)
        if exchange.kind == "reduce":
            is_root = exchange.peer == self.rank

            def reduce(source: Array, target: Array) -> Any:
                return handle.Ireduce(source, target if is_root else None, op, exchange.peer)

        step = max(_PIECE // given.itemsize, len(given) // 64)
        return [reduce(given[n : n + step], made[n : n + step]) for n in range(0, len(given), step)]
