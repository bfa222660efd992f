"""Where a job's ranks are, and the commands, cores and variables that each machine gives them."""

from __future__ import annotations

import os
import shutil
import sysconfig
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from oarlock.base import settings
from oarlock.runtime import cores
from oarlock.runtime.ranks import JOINING_VARIABLE
from paddle._core.place import count_of

MAX_RANKS = 1024
#: Each machine has its own Python, so mpiexec is given a command that looks it up there.
_START = ["/bin/sh", "-c", 'exec "$OARLOCK_JOB_PYTHON" "$OARLOCK_JOB_RANK"']


@dataclass(frozen=True)
class Layout:
    """`master` is where the first of several machines listens for the others."""

    ranks_here: int
    nodes: int = 1
    node: int = 0
    master: tuple[str, int] = ("", 0)
    #: The number of the accelerator of each rank here, if they are given.
    devices: Sequence[int] = ()


def _program(*names: str) -> str:
    """The extra "mpi" puts its programs beside Python's own."""
    schemes = (sysconfig.get_default_scheme(), sysconfig.get_preferred_scheme("user"))
    folders = [*(sysconfig.get_path("scripts", scheme) for scheme in schemes), *os.get_exec_path()]
    for folder in folders:
        for name in names:
            if found := shutil.which(name, path=folder):
                return found
    raise FileNotFoundError(f"There is no {names[-1]}: pip install 'oarlock[mpi]'.")


def commands_of(layout: Layout) -> list[list[str]]:
    """The last one runs this machine's ranks."""
    count = str(layout.ranks_here * layout.nodes)
    if count == "1":
        return [_START]
    if layout.nodes == 1:
        # Unlike MPICH's usual mpiexec, this one listens on no port.
        return [[_program("mpiexec.gforker", "mpiexec"), "-n", count, *_START]]
    host, port = layout.master
    proxy = [_program("hydra_pmi_proxy"), "--control-port", f"{host}:{port}", "--rmk", "user"]
    proxy += ["--launcher", "manual", "--demux", "poll", "--pgid", "0", "--usize", "-1"]
    proxy += ["--retries", "0", "--pmi-port", "0", "--gpus-per-proc", "-2"]
    proxy += ["--gpu-subdevs-per-proc", "-2", "--proxy-id", str(layout.node)]
    if layout.node:
        return [proxy]
    # Nothing is sent to these. They only tell the machines apart.
    hosts = ",".join(f"127.0.{n // 250}.{n % 250 + 1}" for n in range(layout.nodes))
    head = [_program("mpiexec.hydra"), "-launcher", "manual", "-rmk", "user", "-hosts", hosts]
    head += ["-localhost", host, "-disable-hostname-propagation", "-genvnone", "-wdir", "/"]
    return [[*head, "-ppn", str(layout.ranks_here), "-n", count, *_START], proxy]


def core_shares(count: int) -> list[list[int]]:
    """Runs of neighbouring cores, with the threads of one core together."""
    if not hasattr(os, "sched_getaffinity") or count > len(os.sched_getaffinity(0)):
        return [[]] * count
    ordered = sorted(os.sched_getaffinity(0), key=cores.neighbourhood)
    return [
        ordered[n * len(ordered) // count : (n + 1) * len(ordered) // count] for n in range(count)
    ]


def environment_of(layout: Layout, local: int, folder: Path) -> dict[str, str]:
    rank, size = layout.node * layout.ranks_here + local, layout.nodes * layout.ranks_here
    threads = settings.requested_threads() or max(cores.thread_count() // layout.ranks_here, 1)
    found: dict[str, object] = {
        **dict.fromkeys(("PADDLE_TRAINER_ID", "PADDLE_GLOBAL_RANK"), rank),
        **dict.fromkeys(("PADDLE_TRAINERS_NUM", "PADDLE_GLOBAL_SIZE"), size),
        **dict.fromkeys(("PADDLE_LOCAL_RANK", "PADDLE_RANK_IN_NODE"), local),
        "PADDLE_LOCAL_SIZE": layout.ranks_here,
        "PADDLE_NNODES": layout.nodes,
        JOINING_VARIABLE: folder / f"joining-{local}",
        "OARLOCK_NUM_THREADS": threads,
        "OMP_NUM_THREADS": os.environ.get("OMP_NUM_THREADS", threads),
    }
    if layout.nodes > 1:
        found["PADDLE_MASTER"] = "{}:{}".format(*layout.master)
    if layout.devices:
        kind = "gpu" if count_of("gpu") or not count_of("xpu") else "xpu"
        found[f"FLAGS_selected_{kind}s"] = layout.devices[local]
    return {name: str(value) for name, value in found.items()}


def device_numbers(text: str) -> list[int]:
    return [int(word) for word in text.replace(",", " ").split()]
