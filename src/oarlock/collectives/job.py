"""This process's part in an MPI job: joining it, waiting for the other ranks, and leaving it."""

from __future__ import annotations

import atexit
import ctypes
import importlib
import os
import platform
import re
import sys
import threading
import time
from collections import Counter
from collections.abc import Callable, Hashable, Sequence
from pathlib import Path
from typing import Any, NamedTuple, Protocol

from oarlock.collectives.exchanges import CommunicationError, Pending
from oarlock.runtime import ranks

#: How long a wait polls without a pause. Then it sleeps between polls, until data begins to move.
_EAGER_SECONDS, _PAUSE = 0.002, 0.0001
#: The pause between polls of exchanges that nobody is waiting for yet, and when there are none.
_BACKGROUND_PAUSE, _IDLE_PAUSE = 0.001, 0.05
#: These keep UCX, libfabric and Open MPI from listening on the network.
_ONE_MACHINE = {"UCX_TLS": "self,sm", "FI_PROVIDER": "shm", "OMPI_MCA_btl": "^tcp"}
_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3


class Step(NamedTuple):
    """An exchange needs each of `others` to have begun `number` exchanges of the kind `key`."""

    others: Sequence[int]
    key: Hashable
    number: int
    seconds: float


class Open(Protocol):
    """Work that goes on only while it is polled."""

    def poll(self) -> bool: ...

    def complete(self) -> None: ...


class Job:
    #: Whether the program is known to be ending in failure. Oarlock's launcher sets it.
    has_failed = False

    def __init__(self) -> None:
        if note := os.environ.get(ranks.JOINING_VARIABLE):
            Path(note).touch()
        self.mpi = _import_mpi()
        _keep_freed_memory()
        expected, world = ranks.placement(), self.mpi.COMM_WORLD
        if (world.rank, world.size) != expected[:2]:
            raise CommunicationError(
                f"The environment says that this is rank {expected.rank} of {expected.size}, but "
                f"MPI says {world.rank} of {world.size}. Start the job with "
                "`python -m paddle.distributed.launch`, or with the mpiexec that mpi4py belongs to."
            )
        #: How many exchanges of each kind this rank has begun.
        self.begun = Counter[Hashable]()
        #: The same of each rank that has come to the end of its program.
        self._gone: dict[int, Counter[Hashable]] = {}
        self._farewells, self._groups = world.Dup(), Counter[Hashable]()
        self.meetings = world.Dup()
        _unname_shared_memory()
        self.open: dict[Open, None] = {}
        #: What is to be done once every rank has come to the end of its program.
        self.after_farewell: list[Callable[[], None]] = []
        self.lock, self._has_work = threading.RLock(), threading.Event()
        self._process = os.getpid()
        atexit.register(self._leave)
        if self.mpi.Query_thread() == self.mpi.THREAD_MULTIPLE:
            threading.Thread(target=self._move, name="oarlock-mpi", daemon=True).start()

    def name_group(self, members: tuple[int, ...]) -> Hashable:
        """A name that the members agree on, whatever other groups each is in."""
        self._groups[members] += 1
        return members, self._groups[members]

    def require_own(self) -> None:
        if os.getpid() != self._process:
            raise CommunicationError("a process that a rank has forked cannot communicate.")

    def absentee(self, step: Step) -> int | None:
        """A rank that has gone without its part in an exchange."""
        self._hear_farewells()
        gone = self._gone
        return next((n for n in step.others if n in gone and gone[n][step.key] < step.number), None)

    def _hear_farewells(self) -> None:
        status = self.mpi.Status()
        with self.lock:
            while message := self._farewells.improbe(status=status):
                self._gone[status.source] = message.recv()

    def keep_moving(self) -> None:
        """Have the background polls come quickly for a while."""
        self._has_work.set()

    def _move(self) -> None:
        """MPI moves data only inside its calls, so this thread makes some while the program works.

        It never quite stops: an exchange can end here with its last messages still in a queue.
        """
        pause = _IDLE_PAUSE
        while True:
            if self._has_work.wait(pause):
                time.sleep(pause := _BACKGROUND_PAUSE)
            with self.lock:
                self._has_work.clear()
                self._hear_farewells()
                is_idle = all([each.poll() for each in list(self.open)])  # noqa: C419
            pause = min(2 * pause, _IDLE_PAUSE) if is_idle else _BACKGROUND_PAUSE

    def is_failing(self) -> bool:
        return self.has_failed or hasattr(sys, "last_value")

    def _leave(self) -> None:
        """Finalizing waits for all the ranks, so a failure must abort the job instead."""
        if os.getpid() != self._process or self.mpi.Is_finalized():
            return
        if not self.is_failing():
            try:
                self._say_farewell()
            except CommunicationError as error:
                print(f"An exchange was left unfinished: {error}", file=sys.stderr)
            else:
                self.lock.acquire()
                return
        self.lock.acquire()
        importlib.import_module("mpi4py.run").set_abort_status(1)

    def _say_farewell(self) -> None:
        world = self._farewells
        others = [rank for rank in range(world.size) if rank != world.rank]
        requests = [world.isend(self.begun, rank) for rank in others]
        for transfer in list(self.open):
            transfer.complete()
        while not (self.mpi.Request.Testall(requests) and len(self._gone) == len(others)):
            self._hear_farewells()
            time.sleep(10 * _BACKGROUND_PAUSE)
        for finish in self.after_farewell:
            finish()


def _keep_freed_memory() -> None:
    """Each reduction allocates. If glibc gave that back, page faults would triple its time."""
    if platform.libc_ver()[0] == "glibc" and "MALLOC_TRIM_THRESHOLD_" not in os.environ:
        for option, size in ((_M_MMAP_THRESHOLD, 32 << 20), (_M_TRIM_THRESHOLD, 256 << 20)):
            ctypes.CDLL(None).mallopt(option, size)


def _unname_shared_memory() -> None:
    """Once every rank has mapped MPICH's memory, it needs no name, and can go with the ranks.

    MPICH removes it only when a job ends well, and names it after the process id of mpiexec. What a
    failed job left would be taken by a later one with that id, which then cannot start.
    """
    if sys.platform == "linux":
        mapped = Path("/proc/self/maps").read_bytes()
        for path in re.findall(rb" (/dev/shm/mpich_shm_\w+)$", mapped, re.MULTILINE):
            Path(os.fsdecode(path)).unlink(missing_ok=True)


def _import_mpi() -> Any:
    unset = {k: v for k, v in _ONE_MACHINE.items() if k not in os.environ}
    unset = unset if ranks.is_on_one_machine() else {}
    os.environ.update(unset)
    try:
        return importlib.import_module("mpi4py.MPI")
    except (ImportError, RuntimeError) as error:
        raise CommunicationError(
            f"A job of several processes needs MPI: pip install 'oarlock[mpi]'. ({error})"
        ) from error
    finally:
        for name in unset:
            del os.environ[name]


class Transfer(Pending):
    """The first of the `requests` ends once all ranks have come. `check` is then called."""

    def __init__(
        self,
        job: Job,
        what: str,
        step: Step,
        requests: list[Any],
        check: Callable[[], None],
    ) -> None:
        self._job, self._what, self._step, self._check = job, what, step, check
        self._first, *self._rest = self._requests = requests
        self._error: Exception | None = None
        with job.lock:
            job.open[self] = None

    def then(self, result: Callable[[], Any]) -> None:
        self._result = result

    def poll(self) -> bool:
        """Whether it has ended, for good or ill."""
        job = self._job
        with job.lock:
            if self not in job.open:
                return True
            try:
                if self._first and self._first.Test():
                    self._check()
                if self._first or not job.mpi.Request.Testall(self._rest):
                    return False
            except job.mpi.Exception as error:
                cause = job.mpi.Get_error_string(error.Get_error_class())
                self._fail(CommunicationError(f"{self._what}: {cause.strip().lower()}."))
            except CommunicationError as error:
                self._fail(error)
            job.open.pop(self, None)
            return True

    def _fail(self, error: Exception) -> None:
        self._error = error
        self._job.open.pop(self, None)
        # MPI may yet write to the arrays, and cannot be finalized with these requests open.
        _abandoned.append(self)
        self._job.has_failed |= any(self._requests)

    def is_done(self) -> bool:
        if self.poll():
            return True
        self._job.keep_moving()
        return False

    def complete(self) -> None:
        start = looked = time.monotonic()
        while not self.poll():
            now = time.monotonic()
            if now - looked > 0.1:
                looked = now
                self._look_for_trouble(now - start)
            if self._first and now - start > _EAGER_SECONDS:
                time.sleep(_PAUSE if now - start < 1 else _BACKGROUND_PAUSE)
            else:
                os.sched_yield()
        if len(self._rest) > 1:
            self._job.keep_moving()
        if self._error is not None:
            raise self._error

    def _look_for_trouble(self, waited: float) -> None:
        with self._job.lock:
            if (absentee := self._job.absentee(self._step)) is not None:
                cause = f"rank {absentee} has ended without taking part"
            elif waited > self._step.seconds:
                cause = f"the other ranks have not answered in {self._step.seconds:g} seconds"
            else:
                return
            self._fail(CommunicationError(f"{self._what}: {cause}."))

    def wait(self) -> Any:
        self.complete()
        return self._result()


_abandoned: list[Transfer] = []
