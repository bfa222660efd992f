"""The modes of the current thread."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any


class ThreadState(threading.local):
    grad_enabled: bool = True
    #: The `trace.recorder.Recorder` that takes every op instead of NumPy, while tracing.
    trace: Any = None
    #: The `base.guards.SizeGuards` that settles comparisons of unknown sizes, while tracing.
    guards: Any = None
    #: The name of the public op being traced. Graph nodes carry it.
    origin: str = ""

    @contextmanager
    def using(self, **modes: Any) -> Iterator[None]:
        """Set some modes for the length of a `with` block."""
        before = {name: getattr(self, name) for name in modes}
        self.__dict__.update(modes)
        try:
            yield
        finally:
            self.__dict__.update(before)


state = ThreadState()
