"""A lock that a forked child does not find held by a thread that it lacks."""

import os
import threading


class ProcessLock:
    """A reentrant lock of which each process has its own."""

    def __init__(self) -> None:
        self._locks: dict[int, threading.RLock] = {}
        self._held: list[threading.RLock] = []

    def __enter__(self) -> None:
        lock = self._locks.setdefault(os.getpid(), threading.RLock())
        lock.acquire()
        self._held.append(lock)

    def __exit__(self, *details: object) -> None:
        self._held.pop().release()
