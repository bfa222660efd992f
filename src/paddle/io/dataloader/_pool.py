"""A loader's worker processes, as its own process sees them.

Batches come back through pipes, so a small `/dev/shm` is no obstacle. A thread empties each pipe.
"""

from __future__ import annotations

import collections
import itertools
import multiprocessing
import os
import queue
import signal
import sys
import threading
import weakref
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from paddle.io.dataloader.worker import Message, Recipe, WorkerInfo, work

_SECONDS_TO_END = 1.0


def _context() -> Any:
    """How workers start. On Linux they fork, unless the program has set another start method.

    Python 3.14 has another default, which fails for a script with no `__main__` guard and for a
    dataset that does not pickle. Any use of `multiprocessing` makes a default look like a choice.
    """
    default = multiprocessing.get_all_start_methods()[0]
    method = multiprocessing.get_start_method(allow_none=True) or default
    is_default_on_linux = method == default and sys.platform == "linux"
    return multiprocessing.get_context("fork" if is_default_on_linux else method)


def _collect(pipe: Any, answers: queue.SimpleQueue[Message]) -> None:
    with pipe:
        while True:
            try:
                answers.put(pipe.recv())
            except (EOFError, OSError):
                answers.put(Message("death"))
                return
            except Exception as error:
                answers.put(
                    Message("error", (RuntimeError, f"A batch did not unpickle: {error!r}"))
                )


class _Verbatim(str):
    """Text that even a KeyError shows as it is."""

    def __repr__(self) -> str:
        return str(self)


class _Worker:
    def __init__(
        self, info: WorkerInfo, recipe: Recipe, start: Callable[[int], Any] | None
    ) -> None:
        self.id, context = info.id, _context()
        self.tasks: Any = context.Queue()
        self.tasks.cancel_join_thread()
        self.answers: queue.SimpleQueue[Message] = queue.SimpleQueue()
        self.pipe, sender = context.Pipe(duplex=False)
        arguments = info, recipe, start, self.tasks, sender
        self.process = context.Process(target=work, args=arguments, daemon=True)
        with sender:
            self.process.start()

    def answer(self, timeout: float) -> Message:
        who = f"DataLoader worker {self.id}"
        try:
            message = self.answers.get(timeout=timeout or None)
        except queue.Empty:
            raise RuntimeError(f"{who} gave no batch within {timeout} s.") from None
        if message.kind == "death":
            self.process.join(_SECONDS_TO_END)
            code = self.process.exitcode or 0
            how = (
                f"was ended by {signal.Signals(-code).name}" if code < 0 else f"exited with {code}"
            )
            hint = " The system may have run out of memory." if code == -signal.SIGKILL else ""
            raise RuntimeError(f"{who} {how}.{hint}")
        if message.kind == "error":
            kind, text = message.content
            is_special = issubclass(kind, StopIteration | UnicodeError | ExceptionGroup)
            raise (RuntimeError if is_special else kind)(_Verbatim(f"{who} failed:\n{text}"))
        return message


def _end(workers: list[_Worker], owner: int) -> None:
    if os.getpid() != owner:
        return
    for worker in workers:
        worker.tasks.put(None)
        worker.tasks.close()
    for worker in workers:
        worker.process.join(_SECONDS_TO_END)
        worker.process.kill()
        worker.process.join()


class Pool:
    """The workers end when it is closed, or is no longer referred to."""

    def __init__(self, recipe: Recipe, count: int, start: Callable[[int], Any] | None) -> None:
        seed = int(np.random.randint(0, sys.maxsize))
        self._workers: list[_Worker] = []
        self.close = weakref.finalize(self, _end, self._workers, os.getpid())
        for number in range(count):
            self._workers.append(
                _Worker(WorkerInfo(number, count, recipe.dataset, seed), recipe, start)
            )
        # No thread may be running while the workers fork.
        for worker in self._workers:
            threading.Thread(
                target=_collect, args=(worker.pipe, worker.answers), daemon=True
            ).start()

    def batches(self, order: Iterator[Any] | None, ahead: int, timeout: float) -> Iterator[Any]:
        """One pass, with the workers taking turns. Without an `order`, each gives its stream."""
        waiting: collections.deque[_Worker] = collections.deque()

        def ask(worker: _Worker) -> None:
            for task in [None] if order is None else itertools.islice(order, 1):
                worker.tasks.put(Message("next" if order is None else "fetch", task))
                waiting.append(worker)

        for worker in self._workers:
            worker.tasks.put(Message("restart"))
        for worker in self._workers * ahead:
            ask(worker)
        while waiting:
            worker = waiting.popleft()
            kind, batch = worker.answer(timeout)
            if kind == "batch":
                ask(worker)
                yield batch
