"""Keeps a forked child from inheriting work that another thread is half way through."""

import os
import threading
from collections.abc import Callable


def lock_that_forks_wait_for(then: Callable[[], None] | None = None) -> "threading.RLock":
    """Once a fork has the lock, it calls `then`."""
    lock = threading.RLock()
    if hasattr(os, "register_at_fork"):
        if then is not None:
            # What is registered last is called first.
            os.register_at_fork(before=then)
        os.register_at_fork(
            before=lock.acquire, after_in_parent=lock.release, after_in_child=lock.release
        )
    return lock
