"""One machine's part of a job: starting its ranks under mpiexec, watching them, and ending them."""

from __future__ import annotations

import contextlib
import json
import os
import shutil
import signal
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

from paddle.distributed.launch import _rank
from paddle.distributed.launch._layout import Layout, commands_of, core_shares, environment_of

#: How long a rank that has failed may take to clean up, and then the others to end when asked.
_GRACE_SECONDS = 2.0
_POLL_SECONDS = 0.02
#: How long a machine goes on trying to reach the first one, and the proxy's status if it cannot.
_JOINING_SECONDS, _NO_CONNECTION = 600.0, 5


class Failure(NamedTuple):
    #: As a shell gives it: above 128 for a signal.
    status: int
    summary: str
    #: The place on this machine of the rank that failed first, and its traceback.
    local_rank: int | None = None
    error: str = ""


class Node:
    """`logs` has a file for each rank's output, or is empty to leave that on the terminal."""

    def __init__(
        self, command: Sequence[str], is_python: bool, layout: Layout, logs: Sequence[Path] = ()
    ) -> None:
        commands = commands_of(layout)
        self._layout, self._folder = layout, Path(tempfile.mkdtemp(prefix="oarlock-job-"))
        ranks = [
            {
                "environment": environment_of(layout, n, self._folder),
                "cores": own,
                "log": logs and str(logs[n]),
            }
            for n, own in enumerate(core_shares(layout.ranks_here))
        ]
        terminal = [] if logs else [os.dup(number) for number in (1, 2)]
        job = {"command": list(command), "is_python": is_python, "directory": os.getcwd()}
        job |= {"ranks": ranks, "first": layout.node * layout.ranks_here}
        job |= {"folder": str(self._folder), "terminal": terminal}
        environment = os.environ | {
            _rank.VARIABLE: json.dumps(job),
            "OARLOCK_JOB_PYTHON": sys.executable,
            "OARLOCK_JOB_RANK": _rank.__file__,
            "PYTHONUNBUFFERED": "1",
        }
        if layout.nodes > 1:
            environment["MPIEXEC_PORT_RANGE"] = f"{layout.master[1]}:{layout.master[1]}"
        elif layout.ranks_here == 1:
            environment["PMI_RANK"] = "0"
        #: What mpiexec itself has to say. It is shown only if no rank explains a failure.
        self._chatter, self._environment = self._folder / "mpiexec", environment
        self._processes = [self._start(words, terminal) for words in commands]
        self._began = self._last_try = time.monotonic()
        for number in terminal:
            os.close(number)

    def _start(self, words: Any, terminal: Sequence[int] = ()) -> subprocess.Popen[bytes]:
        # The parent that Linux means is the thread, and any other may end before the job.
        is_main = threading.current_thread() is threading.main_thread()
        with self._chatter.open("wb") as chatter:
            return subprocess.Popen(
                words,
                env=self._environment,
                stdin=subprocess.DEVNULL,
                stdout=chatter,
                stderr=chatter,
                pass_fds=terminal,
                start_new_session=True,
                preexec_fn=_rank.die_with_parent if is_main else None,
            )

    def _is_still_joining(self) -> bool:
        """The machines may be started in any order, so one that finds nobody there tries again."""
        *head, proxy = self._processes
        now = time.monotonic()
        if (
            self._layout.nodes == 1
            or proxy.poll() != _NO_CONNECTION
            or self._read("group", 0) is not None
            or any(process.poll() is not None for process in head)
            or now - self._began > _JOINING_SECONDS
        ):
            return False
        if now - self._last_try > 0.5:
            self._processes[-1], self._last_try = self._start(proxy.args), now
        return True

    def _read(self, name: str, local: int) -> str | None:
        with contextlib.suppress(FileNotFoundError):
            return (self._folder / f"{name}-{local}").read_text()
        return None

    def process_ids(self) -> list[int]:
        """Of the ranks here that are running."""
        found = (self._read("group", n) for n in range(self._layout.ranks_here))
        return [int(text) for text in found if text]

    def _first_failure(self) -> Failure | None:
        files = sorted(self._folder.glob("status-*"), key=lambda path: path.stat().st_mtime_ns)
        for path in files:
            local, status = int(path.name.partition("-")[2]), int(path.read_text())
            if status > 0:
                how = f"failed with status {status}"
            elif status < 0:
                how, status = f"was killed ({signal.strsignal(-status)})", 128 - status
            elif self._read("joining", local) is None and any(self._folder.glob("joining-*")):
                how, status = "has ended without joining the job, and others wait for it", 1
            else:
                continue
            rank = self._layout.node * self._layout.ranks_here + local
            return Failure(status, f"Rank {rank} {how}.", local, self._read("error", local) or "")
        return None

    def outcome(self) -> tuple[bool, Failure | None]:
        """Whether the job has ended, and if it has failed, how."""
        statuses = [process.poll() for process in self._processes]
        if failure := self._first_failure():
            return True, failure
        if (None in statuses and not any(statuses)) or self._is_still_joining():
            return False, None
        has_finished = len(list(self._folder.glob("status-*"))) == self._layout.ranks_here
        if has_finished and not any(statuses):
            return True, None
        summary = "mpiexec has failed."
        if self._layout.nodes > 1 and self._read("group", 0) is not None:
            summary = "The job has failed on another machine, or has lost it."
        status = next(filter(None, statuses), 1)
        chatter = "" if "another" in summary else self._chatter.read_text(errors="replace")
        return True, Failure(status if status > 0 else 1, summary, None, chatter)

    def wait(self, meanwhile: Any = lambda: None, seconds: float = float("inf")) -> bool:
        """Whether the job has ended in time. `meanwhile` is called again and again."""
        end = time.monotonic() + seconds
        while not self.outcome()[0]:
            if time.monotonic() > end:
                return False
            meanwhile()
            time.sleep(_POLL_SECONDS)
        return True

    def _signal_ranks(self, number: int) -> None:
        for group in self.process_ids():
            with contextlib.suppress(OSError):
                os.killpg(group, number)

    def _wait_briefly(self, ranks: Sequence[int]) -> None:
        def is_running(local: int) -> bool:
            try:
                os.kill(int(self._read("group", local) or ""), 0)
            except (OSError, ValueError):
                return False
            return True

        end = time.monotonic() + _GRACE_SECONDS
        while time.monotonic() < end and any(map(is_running, ranks)):
            time.sleep(_POLL_SECONDS)

    def close(self, asking: int = signal.SIGTERM) -> None:
        """End whatever is still running. It is first sent the signal `asking`."""
        try:
            if (failure := self._first_failure()) and failure.local_rank is not None:
                self._wait_briefly([failure.local_rank])
            self._signal_ranks(asking)
            self._wait_briefly(range(self._layout.ranks_here))
        finally:
            self._signal_ranks(signal.SIGKILL)
            for process in self._processes:
                process.kill()
                process.wait()
            shutil.rmtree(self._folder, ignore_errors=True)
