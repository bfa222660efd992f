"""How many threads this process should compute on."""

import math
import os
from pathlib import Path

from oarlock.base import settings


def thread_count(cgroup: Path = Path("/sys/fs/cgroup")) -> int:
    """The user's choice, or the cores that affinity and the container's CPU quota allow."""
    if requested := settings.requested_threads():
        return requested
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return max(1, math.floor(min(cores or 1, _quota(cgroup))))


def _quota(cgroup: Path) -> float:
    """The CPU quota in cores, from the files of cgroup version 2 or version 1."""
    for names in (["cpu.max"], ["cpu/cpu.cfs_quota_us", "cpu/cpu.cfs_period_us"]):
        try:
            quota, period = " ".join((cgroup / name).read_text() for name in names).split()
            return int(quota) / int(period) if int(quota) > 0 else math.inf
        except (OSError, ValueError):
            continue
    return math.inf
