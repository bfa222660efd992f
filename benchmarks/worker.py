"""One contender's process. It takes a JSON request on each line of stdin, and answers on stdout."""

import importlib
import json
import os
import statistics
import sys
import time
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import workloads

#: On an accelerator, so many calls are made before each wait, as a program's would be.
QUEUED = 20


def queued(call: Callable[[], Any], wait: Callable[[], None]) -> None:
    for _ in range(QUEUED):
        call()
    wait()


class Timer:
    _call: Callable[[], Any]

    def measure(self, seconds: float, warm_ups: int = 2, fewest: int = 3) -> float:
        """The median time of the calls that fit in `seconds`, less those that warm up."""
        times: list[float] = []
        end = time.perf_counter() + seconds
        while len(times) < warm_ups + fewest or time.perf_counter() < end:
            start = time.perf_counter()
            self._call()
            times.append(time.perf_counter() - start)
        return statistics.median(times[warm_ups:])


class Worker(Timer):
    def __init__(self, framework: str, mode: str) -> None:
        self._framework, self._mode = importlib.import_module(f"with_{framework}"), mode
        device = os.environ.get("BENCHMARK_DEVICE", "cpu")
        wait = self._framework.use_device(device)
        self._wait = None if device == "cpu" else wait

    def measure(self, seconds: float, warm_ups: int = 2, fewest: int = 3) -> float:
        return super().measure(seconds, warm_ups, fewest) / (QUEUED if self._wait else 1)

    def load(self, name: str, odd: bool, path: str) -> float:
        """Make the first call, and save its results. Gives the seconds that it took."""
        workload = workloads.WORKLOADS[name]
        name = workload.like or name
        function = self._framework.FUNCTIONS.get(name) or getattr(workloads, name)
        work = workload.work(odd)
        if work.keywords:
            function = partial(function, **work.keywords)
        call = self._framework.prepare(function, work, workload.differentiated, self._mode)
        self._call = call if self._wait is None else partial(queued, call, self._wait)
        start = time.perf_counter()
        results = call()
        seconds = time.perf_counter() - start
        if path:
            listed = results if isinstance(results, list | tuple) else [results]
            np.savez(path, *(x.cpu().numpy() if hasattr(x, "numpy") else x for x in listed))
        return seconds


def serve(kind: Callable[..., Timer]) -> None:
    answers, sys.stdout = sys.stdout, sys.stderr
    worker = kind(*sys.argv[1:])
    for line in sys.stdin:
        method, *arguments = json.loads(line)
        print(json.dumps(getattr(worker, method)(*arguments)), file=answers, flush=True)


if __name__ == "__main__":
    serve(Worker)
