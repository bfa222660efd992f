"""The process's pool of native threads. `pool.ll` is the code that they run.

Threads and locks come from CPython's C API, which has them on every platform. The threads have no
Python state and never take the GIL.
"""

import ctypes
import functools
import os
import string
from collections.abc import Callable
from importlib import resources
from typing import Any

import numpy as np

from oarlock.backends.cpu import jit
from oarlock.backends.cpu.machine_code import Effort
from oarlock.backends.cpu.target import Target
from oarlock.base import dtypes
from oarlock.runtime import buffers, cores
from oarlock.runtime.locks import ProcessLock

#: How often an idle worker polls before it sleeps: for about a quarter of a millisecond.
_SPINS = 10_000
_HEADER, _LINE = 32, 8
_POINTER, _WORD = ctypes.c_void_p, ctypes.c_int64
_DRIVE = ctypes.CFUNCTYPE(_WORD, _POINTER, _POINTER, ctypes.py_object, _WORD, _WORD)


def pool_source(target: Target) -> str:
    template = string.Template(resources.files(__package__).joinpath("pool.ll").read_text())
    relax = "@llvm.x86.sse2.pause()" if target.is_x86 else "@llvm.aarch64.isb(i32 15)"
    return template.substitute(
        TUPLE_HEADER=tuple.__basicsize__,
        OBJECT_HEADER=object.__basicsize__,
        RELAX=f"call void {relax}",
    )


@functools.cache
def pool_code() -> jit.Library:
    """A segment asks for it first, so that it is compiled beside the first kernels."""
    target = jit.host_target()
    source = pool_source(target)
    request = jit.Request(source, lambda: source, ("drive", "worker"), Effort.LEAST)
    return jit.load(request, target)


def _python_api(name: str, result: Any, *arguments: Any) -> Any:
    return ctypes.PYFUNCTYPE(result, *arguments)((name, ctypes.pythonapi))


class ThreadPool:
    def __init__(self) -> None:
        self._library = pool_code()
        self.threads = cores.thread_count()
        self._memory = buffers.empty(
            (max(buffers.POOLED_BYTES, _LINE * self.threads),), dtypes.int64
        )
        self._is_started = False
        self._starting = ProcessLock()
        #: `drive(table, arrays, the scratch array's number, most threads)`. It releases the GIL.
        self.drive: Callable[..., int] = functools.partial(
            _DRIVE(self._library["drive"]), self._memory.ctypes.data
        )
        self._reset()
        # The workers use this memory and this code until the process is gone.
        _python_api("Py_IncRef", None, ctypes.py_object)((self, jit.linker()))
        if hasattr(os, "register_at_fork"):
            os.register_at_fork(after_in_child=self._reset)

    def _reset(self) -> None:
        """Have no workers. The pool counts as owned until it has some, so callers run alone."""
        self._memory[: _HEADER + _LINE * self.threads] = 0
        self._memory[0] = 1
        self._is_started = False

    def start(self) -> None:
        """Start the workers, unless this process has done so."""
        if self._is_started:
            return
        with self._starting:
            if not self._is_started and self.threads > 1:
                self._start_workers()
            self._is_started = True

    def _start_workers(self) -> None:
        new_lock = _python_api("PyThread_allocate_lock", _POINTER)
        acquire = _python_api("PyThread_acquire_lock", ctypes.c_int, _POINTER, ctypes.c_int)
        release = _python_api("PyThread_release_lock", None, _POINTER)
        start = _python_api("PyThread_start_new_thread", ctypes.c_ulong, _POINTER, _POINTER)
        functions = [ctypes.cast(function, _POINTER).value for function in (acquire, release)]
        self._memory[1:6] = np.array([self.threads, *functions, 1, _SPINS])
        for worker in range(1, self.threads):
            lock = self._memory[_HEADER + _LINE * worker + 3] = new_lock()
            acquire(lock, 1)
        # If the system refuses a thread, the others take its share.
        for _ in range(1, self.threads):
            start(self._library["worker"], self._memory.ctypes.data)
        self._memory[0] = 0


_pool: ThreadPool | None = None
_creating = ProcessLock()


def thread_pool() -> ThreadPool:
    global _pool
    with _creating:
        _pool = _pool or ThreadPool()
        return _pool
