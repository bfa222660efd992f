"""Holds Python's cycle collector back during work that makes many objects and keeps them."""

import gc
import os
from collections.abc import Iterator
from contextlib import contextmanager

#: One token for each thread that has turned the collector off.
_pausing: set[object] = set()


@contextmanager
def paused() -> Iterator[None]:
    """If the collector is off already, whoever turned it off turns it on."""
    if not gc.isenabled():
        yield
        return
    token = object()
    try:
        _pausing.add(token)
        gc.disable()
        yield
    finally:
        gc.enable()
        _pausing.discard(token)


def _resume_in_child() -> None:
    if _pausing:
        _pausing.clear()
        gc.enable()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_resume_in_child)
