"""The launcher's command line, with Paddle's flags and the variables that stand for them."""

from __future__ import annotations

import argparse
import contextlib
import os
import shutil
import signal
import socket
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import NoReturn

from paddle._core.place import count_of
from paddle.distributed.launch._layout import MAX_RANKS, Layout, device_numbers
from paddle.distributed.launch._node import Failure, Node

_PORT = 6070
_SHOWN_BYTES = 4000


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        "python -m paddle.distributed.launch",
        description="Start a script as a job of several ranks. Run it once on each machine.",
        allow_abbrev=False,
    )

    def add(*flags: str, variable: str, default: object = None, **details: object) -> None:
        parser.add_argument(*flags, default=os.environ.get(variable) or default, **details)  # type: ignore[arg-type]

    add("--nproc_per_node", variable="PADDLE_NPROC_PER_NODE", type=int, help="ranks on a machine")
    add(
        *("--devices", "--gpus", "--xpus", "--selected_gpus"),
        variable="PADDLE_DEVICES",
        type=device_numbers,
        help="an accelerator for each rank, as in 0,1",
    )
    add("--nnodes", variable="PADDLE_NNODES", type=int, help="how many machines")
    add("--ips", variable="PADDLE_TRAINERS", help="the machines' addresses, with commas")
    add("--master", variable="PADDLE_MASTER", help="HOST:PORT of the first machine")
    add("--rank", variable="PADDLE_RANK", type=int, default=-1, help="this machine's number")
    add("--start_port", variable="PADDLE_START_PORT", type=int, default=_PORT, help="with --ips")
    add("--log_dir", variable="PADDLE_LOG_DIR", default="log", help="where workerlog.N go")
    add("--log_overwrite", variable="PADDLE_LOG_OVERWRITE", default="false", help="true or false")
    parser.add_argument("--run_mode", choices=["collective"], help=argparse.SUPPRESS)
    for flag in ("--job_id", "--log_level", "--host", "--enable_gpu_log"):
        parser.add_argument(flag, help="has no effect")
    parser.add_argument("training_script", help="a .py file, or any program")
    parser.add_argument("training_script_args", nargs=argparse.REMAINDER)
    return parser


def _is_here(host: str) -> bool:
    with socket.socket() as probe, contextlib.suppress(OSError):
        probe.bind((host, 0))
        return True
    return False


def _layout(options: argparse.Namespace) -> Layout:
    devices = options.devices or []
    ranks = options.nproc_per_node
    ranks = (len(devices) or count_of("gpu") or 1) if ranks is None else ranks
    if not 1 <= ranks <= MAX_RANKS:
        raise ValueError(f"--nproc_per_node must be from 1 to {MAX_RANKS}, but is {ranks}.")
    if devices and len(devices) < ranks:
        raise ValueError(f"--devices names {len(devices)}, which are too few for {ranks} ranks.")
    hosts = (options.ips or "").replace(",", " ").split()
    nodes = (len(hosts) or 1) if options.nnodes is None else options.nnodes
    if nodes < 1 or (hosts and len(hosts) != nodes):
        raise ValueError(f"--nnodes is {nodes}, but must be positive and the number of --ips.")
    if nodes == 1:
        return Layout(ranks, devices=devices)
    if not (options.master or hosts):
        raise ValueError("Several machines need --ips, or --master and --rank.")
    host, _, port = (options.master or hosts[0]).removeprefix("http://").partition(":")
    if not (port or "0").isdecimal() or int(port or options.start_port) > 65535:
        raise ValueError(f"--master must be HOST:PORT, but is {options.master!r}.")
    node = options.rank
    if node < 0:
        here = [number for number, name in enumerate(hosts or [host]) if _is_here(name)]
        if len(here) != 1 and (hosts or nodes > 2):
            raise ValueError("Which of the machines is this? Say so with --rank.")
        node = here[0] if here else 1
    if node >= nodes:
        raise ValueError(f"--rank is {node}, but there are {nodes} machines.")
    return Layout(ranks, nodes, node, (host, int(port or options.start_port)), devices)


def _explain(failure: Failure, logs: Sequence[Path], starts: Sequence[int]) -> None:
    """The first rank's output has been shown already."""
    lines, local = [failure.summary], failure.local_rank
    if local is None:
        lines.insert(0, failure.error)
    else:
        lines[0] += f" Its output is in {logs[local]}."
    if local:
        with logs[local].open("rb") as log:
            log.seek(max(starts[local], log.seek(0, os.SEEK_END) - _SHOWN_BYTES))
            lines.insert(0, failure.error or log.read().decode(errors="replace"))
    print("\n".join(line.rstrip() for line in lines).strip(), file=sys.stderr)


class _Interrupted(BaseException):
    """Its argument is the signal."""


def _interrupt(number: int, frame: object) -> NoReturn:
    raise _Interrupted(number)


def _run(options: argparse.Namespace) -> int:
    layout, script = _layout(options), options.training_script
    is_python = script.endswith((".py", ".pyc", ".pyz"))
    if not (os.path.isfile(script) if is_python else shutil.which(script)):
        raise ValueError(f"There is no {'file' if is_python else 'program'} {script!r}.")
    folder = Path(options.log_dir).absolute()
    folder.mkdir(parents=True, exist_ok=True)
    first = layout.node * layout.ranks_here
    logs = [folder / f"workerlog.{first + number}" for number in range(layout.ranks_here)]
    for log in logs:
        log.open("wb" if options.log_overwrite.lower() in ("true", "1") else "ab").close()
    starts = [log.stat().st_size for log in logs]
    if layout.nodes > 1:
        print(
            f"This is machine {layout.node} of {layout.nodes}. The job needs all.", file=sys.stderr
        )
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, _interrupt)
    node = Node([script, *options.training_script_args], is_python, layout, logs)
    asking = signal.SIGTERM
    with logs[0].open("rb") as shown:
        shown.seek(starts[0])

        def show() -> None:
            sys.stdout.buffer.write(shown.read())
            sys.stdout.buffer.flush()

        try:
            node.wait(show)
            failure = node.outcome()[1]
        except _Interrupted as interruption:
            asking = signal.Signals(interruption.args[0])
            failure = Failure(128 + asking, f"The job was stopped by {asking.name}.")
        finally:
            node.close(asking)
        show()
    if failure is not None:
        _explain(failure, logs, starts)
    return 0 if failure is None else failure.status


def launch() -> NoReturn:
    """Run the job that the command line describes, and exit with its status."""
    parser = _parser()
    try:
        sys.exit(_run(parser.parse_args()))
    except (ValueError, OSError) as error:
        parser.exit(2, f"error: {error}\n")
    except _Interrupted as interruption:
        sys.exit(128 + interruption.args[0])
