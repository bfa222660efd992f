"""Checks programs in another process, which is started again after a crash or a hang."""

import gc
import multiprocessing
import traceback
import warnings
from collections import Counter
from typing import NamedTuple

from fuzzer.checking import MismatchError, check
from fuzzer.shrinking import shrunk

#: LLVM keeps some memory for each library that it has ever loaded.
_PROGRAMS_IN_A_LIFE = 3000


class Outcome(NamedTuple):
    #: What stays the same while a failing program shrinks. None if all is well.
    failure: str | None
    details: str
    tally: Counter


def outcome_of(program, device="cpu"):
    try:
        with warnings.catch_warnings(action="error"):
            return Outcome(None, "", check(program, device))
    except MismatchError as error:
        return Outcome(error.kind, "".join(traceback.format_exception(error, limit=-6)), Counter())
    except Exception as error:
        return Outcome(f"eager {type(error).__name__}", traceback.format_exc(limit=-6), Counter())


def smallest(program, failure, outcome_of=outcome_of):
    return shrunk(program, lambda other: outcome_of(other).failure == failure)


def _serve(connection):
    gc.freeze()
    gc.set_threshold(50_000, 20, 100)
    connection.send(None)
    while True:
        function, arguments = connection.recv()
        connection.send(function(*arguments))


class Worker:
    def __init__(self, seconds):
        """A call that takes longer than `seconds` counts as a hang."""
        self.seconds, self._process, self._served = seconds, None, 0

    def __enter__(self):
        return self

    def __exit__(self, *_):
        if self._process is not None:
            self._process.kill()
            self._process.join()
            self._connection.close()
        self._process, self._served = None, 0

    def call(self, function, *arguments):
        """What the function gives, or the `Outcome` of a process that did not answer."""
        if self._served >= _PROGRAMS_IN_A_LIFE:
            self.__exit__()
        if self._process is None:
            context = multiprocessing.get_context("spawn")
            self._connection, theirs = context.Pipe()
            self._process = context.Process(target=_serve, args=[theirs], daemon=True)
            self._process.start()
            theirs.close()
            self._connection.recv()
        self._served += 1
        self._connection.send((function, arguments))
        try:
            if self._connection.poll(self.seconds):
                return self._connection.recv()
            lost = Outcome("hang", f"There was no answer in {self.seconds} s.", Counter())
        except (EOFError, ConnectionError):
            self._process.join()
            lost = Outcome(
                "crash", f"The process ended with the code {self._process.exitcode}.", Counter()
            )
        self.__exit__()
        return lost
