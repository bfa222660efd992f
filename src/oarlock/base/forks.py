"""Keeps a forked child from inheriting work that another thread is half way through."""

import os
import threading


def lock_that_forks_wait_for() -> "threading.RLock":
    lock = threading.RLock()
    if hasattr(os, "register_at_fork"):
        os.register_at_fork(
            before=lock.acquire, after_in_parent=lock.release, after_in_child=lock.release
        )
    return lock
