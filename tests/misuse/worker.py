"""Runs trials in a forked process with caps, and names the one at which it dies or hangs.

The limits count processor time, so a busy machine does not change a verdict.
"""

import contextlib
import itertools
import json
import os
import resource
import signal
import tempfile
import traceback
from pathlib import Path

#: What a worker may map beyond its parent.
ROOM = 1 << 30
#: Seconds in which a worker that uses no processor time is taken to be stuck.
PATIENCE = 120
_TICK = 0.02


class Looping(BaseException):
    """Python code has run for the whole of a trial's time."""


@contextlib.contextmanager
def limit(seconds):
    """Raise `Looping` after so long in Python, and die if native code takes twice as long."""
    ticks = itertools.count(-int(seconds / _TICK))

    # A handler runs only between bytecodes, so all the ticks of one native call count as one.
    def tick(number, frame):
        if next(ticks) == 0:
            raise Looping

    signal.signal(signal.SIGPROF, tick)
    signal.setitimer(signal.ITIMER_PROF, _TICK, _TICK)
    signal.setitimer(signal.ITIMER_VIRTUAL, 2 * seconds)
    signal.alarm(PATIENCE)
    try:
        yield
    finally:
        for timer in (signal.ITIMER_PROF, signal.ITIMER_VIRTUAL, signal.ITIMER_REAL):
            signal.setitimer(timer, 0)


def outcomes(trials, judge):
    """`judge(trial)` for each trial, as JSON carries it, or a string that says how it died."""
    found = []
    while len(found) < len(trials):
        with tempfile.TemporaryFile("w+", buffering=1) as log:
            if not (worker := os.fork()):
                _work(trials[len(found) :], judge, log)
            code = os.waitstatus_to_exitcode(os.waitpid(worker, 0)[1])
            log.seek(0)
            found += map(json.loads, log)
        if len(found) < len(trials):
            found.append(signal.Signals(-code).name if code < 0 else f"exit status {code}")
    return found


def _work(trials, judge, log):
    try:
        mapped = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
        resource.setrlimit(resource.RLIMIT_AS, (mapped + ROOM, mapped + ROOM))
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        for trial in trials:
            print(json.dumps(judge(trial)), file=log)
    except BaseException:
        traceback.print_exc()
    finally:
        os._exit(1)
