"""What a compiled function remembers for its user: its compilations, its last run and its lines."""

import sys
from collections import deque
from collections.abc import Callable

from oarlock.base import settings
from oarlock.base.sites import Sites
from oarlock.execute.executable import Executable

_REMEMBERED_REASONS = 64

#: Each is called with a message whenever a function is compiled again.
listeners: list[Callable[[str], None]] = []


class History:
    def __init__(self, name: str) -> None:
        self.name = name
        self.compile_count = 0
        #: Why the latest compilations, but for those of the first call, were needed.
        self.recompiles: deque[str] = deque(maxlen=_REMEMBERED_REASONS)
        self.last_run: list[Executable] = []
        self.sites = Sites()

    def note_compile(self, reason: str | None) -> None:
        self.compile_count += 1
        if reason is None:
            return
        self.recompiles.append(reason)
        message = f"Compiling {self.name} again: {reason}."
        if settings.debugging("recompiles"):
            print(message, file=sys.stderr)
        for listen in listeners:
            listen(message)
