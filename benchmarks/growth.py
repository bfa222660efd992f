"""How time and memory grow with the size of a job. docs/limits.md has the method."""

import argparse
import functools
import itertools
import os
import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from typing import Any

import paddle
from paddle.jit import to_static


def chain(x: Any, weight: Any, count: int) -> Any:
    for step in range(count // 2):
        x = paddle.tanh(x * (1 + step * 1e-4))
    return x


def layers(x: Any, weight: Any, count: int) -> Any:
    functional = paddle.nn.functional
    for step in range(count // 8):
        mixed = x + functional.softmax(x @ weight) * (1 + step * 1e-4)
        x = functional.layer_norm(mixed, [32])
        x = x - x.mean(0) * 0.5
    return x


def fan(x: Any, weight: Any, count: int) -> Any:
    return [(x * (1 + step * 1e-4)).sum(step % 2) for step in range(count // 2)]


def writes(x: Any, weight: Any, count: int) -> Any:
    x = x.clone()
    for step in range(count // 3):
        x[step % 64] = x[(step + 1) % 64] * 0.99
    return x


def first_call(function: Callable[..., Any], mode: str, count: int) -> None:
    x, weight = paddle.randn([64, 32]), paddle.randn([32, 32])
    x.stop_gradient = mode != "backward"
    if mode == "program":
        paddle.enable_static()
        variables = paddle.static.data("x", x.shape), paddle.static.data("weight", weight.shape)
        fetches = function(*variables, count)
        paddle.static.Executor().run(feed={"x": x, "weight": weight}, fetch_list=fetches)
        return
    result = to_static(function, full_graph=mode != "segments")(x, weight, count)
    if mode == "backward":
        paddle.autograd.backward(result)


def tape(count: int) -> None:
    x = paddle.ones([4], requires_grad=True)
    (slope,) = paddle.grad(chain(x, None, count), x, create_graph=True)
    slope.backward()


def views(count: int) -> None:
    view = paddle.ones([4], requires_grad=True) * 2
    for _ in range(count):
        view = view[::-1]
    view[0] = 1
    view.backward()


def arguments(count: int) -> None:
    given = [paddle.ones([4], requires_grad=True) for _ in range(count)]
    to_static(lambda given: sum(x * x for x in given), full_graph=True)(given).backward()


def parameters(count: int) -> None:
    weights = [paddle.nn.Parameter(paddle.ones([4])) for _ in range(count)]
    optimizer = paddle.optimizer.Adam(parameters=weights)

    @to_static(full_graph=True)
    def step(x: Any) -> None:
        for weight in weights:
            x = x * weight
        x.sum().backward()
        optimizer.step()
        optimizer.clear_grad()

    step(paddle.ones([4]))


def shapes(full_graph: bool, count: int) -> None:
    function = to_static(lambda x: paddle.nn.functional.softmax(x * 2), full_graph=full_graph)
    for size in range(count):
        function(paddle.ones([2 + size % 100, 2 + size // 100]))


def branches(count: int) -> None:
    def nested(x: Any, depth: int) -> Any:
        if depth and x > 0:
            return nested(x * 1.5, depth - 1)
        return x

    to_static(nested, full_graph=True)(paddle.ones([], requires_grad=True), count).backward()


#: Each job, and the usual size. It is also measured at ten times that.
JOBS: dict[str, tuple[Callable[[int], None], int]] = {
    **{
        f"{function.__name__}-{mode}": (functools.partial(first_call, function, mode), 1_000)
        for function in (chain, layers, fan, writes)
        for mode in ("forward", "backward", "segments", "program")
    },
    "tape": (tape, 10_000),
    "views": (views, 10_000),
    "arguments": (arguments, 200),
    "parameters": (parameters, 200),
    "shapes-whole": (functools.partial(shapes, True), 2_000),
    "shapes-segments": (functools.partial(shapes, False), 2_000),
    "branches": (branches, 6),
}


def cost(name: str, count: int) -> tuple[float, int]:
    """The seconds of processor time, and the rise of the peak memory in KiB."""
    to_static(paddle.sin)(paddle.ones([4]))
    start, peak = time.process_time(), resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    JOBS[name][0](count)
    return time.process_time() - start, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - peak


def measured(name: str, count: int) -> list[float]:
    """In a new process on one thread, with an empty kernel cache."""
    with tempfile.TemporaryDirectory() as cache:
        command = [sys.executable, __file__, "--one", name, str(count)]
        environment = os.environ | {"OARLOCK_CACHE_DIR": cache, "OARLOCK_NUM_THREADS": "1"}
        return list(map(float, subprocess.check_output(command, env=environment).split()))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--jobs", nargs="+", choices=JOBS, default=list(JOBS))
    parser.add_argument("--times", nargs="+", type=int, default=[1, 10], help="of the usual size")
    parser.add_argument("--one", nargs=2, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.one:
        print(*cost(options.one[0], int(options.one[1])))
    for name in () if options.one else options.jobs:
        counts = [JOBS[name][1] * times for times in options.times]
        costs = [(count, *measured(name, count)) for count in counts]
        for (few, short, small), (many, long, large) in itertools.pairwise(costs):
            seconds = f"{long / short:.1f}x ({short:.2f} s, {long:.2f} s)"
            memory = f"{large / max(small, 1):.1f}x ({small:.0f} KiB, {large:.0f} KiB)"
            print(f"{name}, {few} to {many}: time {seconds}, memory {memory}", flush=True)
