"""Starting a function as a job of several ranks."""

from __future__ import annotations

import atexit
import multiprocessing
import multiprocessing.spawn
import os
import pickle
import queue
import shutil
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from oarlock.runtime import cores
from paddle._core.place import count_of
from paddle.distributed.launch._layout import MAX_RANKS, Layout, device_numbers
from paddle.distributed.launch._node import Node

_OPTIONS = ("gpus", "xpus", "selected_devices", "start_method", "backend", "ips", "started_port")


class MultiprocessContext:
    """A job that `spawn` has started. Once it has ended, each queue has one rank's result."""

    def __init__(self, node: Node, folder: Path, ranks: int) -> None:
        self._node: Node | None = node
        self._folder = folder
        self.return_queues = [queue.SimpleQueue[Any]() for _ in range(ranks)]

    def join(self, timeout: float | None = None) -> bool:
        """Whether the job has ended. If a rank has failed, this ends the others and raises."""
        if (node := self._node) is None:
            return True
        try:
            if not node.wait(seconds=float("inf") if timeout is None else timeout):
                return False
            if (failure := node.outcome()[1]) is not None:
                raise RuntimeError(f"{failure.summary}\n{failure.error}".rstrip())
            for rank, results in enumerate(self.return_queues):
                results.put(pickle.loads((self._folder / f"result-{rank}").read_bytes()))
        except BaseException:
            self._close()
            raise
        self._close()
        return True

    def _close(self) -> None:
        node, self._node = self._node, None
        if node is not None:
            node.close()
            shutil.rmtree(self._folder, ignore_errors=True)


def spawn(
    func: Callable[..., Any],
    args: Sequence[Any] = (),
    nprocs: int = -1,
    join: bool = True,
    daemon: bool = False,
    **options: Any,
) -> MultiprocessContext:
    """Call `func(*args)` on `nprocs` ranks: by default one for each GPU, or else for each core.

    As with `multiprocessing`, each rank imports the main module again, so call this under
    `if __name__ == "__main__":`. The option `gpus` or `xpus` names the devices, as in "0,1".
    """
    if unknown := sorted(options.keys() - _OPTIONS):
        raise ValueError(f"spawn: there is no option {unknown[0]!r}.")
    if "," in (options.get("ips") or ""):
        raise ValueError("spawn: it serves one machine. Use paddle.distributed.launch for more.")
    named = next(filter(None, map(options.get, _OPTIONS[:3])), "")
    devices = device_numbers(named)
    if nprocs == -1:
        nprocs = len(devices) or count_of("gpu") or int(os.getenv("CPU_NUM", cores.thread_count()))
    if not 1 <= nprocs <= (len(devices) or MAX_RANKS):
        raise ValueError(
            f"spawn: nprocs must be from 1 to {len(devices) or MAX_RANKS}, not {nprocs}."
        )
    preparation = multiprocessing.spawn.get_preparation_data("rank")
    preparation["authkey"] = bytes(preparation["authkey"])
    try:
        call = pickle.dumps(preparation) + pickle.dumps((func, tuple(args)))
    except (pickle.PicklingError, AttributeError, RuntimeError, TypeError) as error:
        raise TypeError(
            "spawn: the function and its arguments must be picklable. In the place of a "
            f"multiprocessing.Queue, return results or use a Manager's queue. ({error})"
        ) from error
    folder = Path(tempfile.mkdtemp(prefix="oarlock-spawn-"))
    try:
        (folder / "call").write_bytes(call)
        command = [str(Path(__file__).with_name("launch") / "_spawned.py"), str(folder)]
        node = Node(command, True, Layout(nprocs, devices=devices))
    except BaseException:
        shutil.rmtree(folder)
        raise
    context = MultiprocessContext(node, folder, nprocs)
    if join:
        context.join()
    else:
        atexit.register(context._close if daemon else context.join)
    return context
