"""A lock that neither a fork nor Ctrl-C leaves held."""

import os
import threading
from collections.abc import Callable


class ProcessLock:
    """A reentrant lock of which each process has its own.

    `with` is given the methods of that lock, as Ctrl-C could cut short any written in Python.
    """

    def __init__(self) -> None:
        self._locks: dict[int, threading.RLock] = {}

    def _own(self) -> "threading.RLock":
        process = os.getpid()
        return self._locks.get(process) or self._locks.setdefault(process, threading.RLock())

    @property
    def __enter__(self) -> Callable[[], bool]:
        return self._own().__enter__

    @property
    def __exit__(self) -> Callable[..., None]:
        return self._own().__exit__
