"""How the time of a first call grows with the ops. docs/performance.md has the method."""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from typing import Any

COUNTS = 1_000, 10_000


def chain(paddle: Any, x: Any, weight: Any, count: int) -> Any:
    for step in range(count // 2):
        x = paddle.tanh(x * (1 + step * 1e-4))
    return x


def layers(paddle: Any, x: Any, weight: Any, count: int) -> Any:
    functional = paddle.nn.functional
    for step in range(count // 8):
        mixed = x + functional.softmax(x @ weight) * (1 + step * 1e-4)
        x = functional.layer_norm(mixed, [32])
        x = x - x.mean(0) * 0.5
    return x


def fan(paddle: Any, x: Any, weight: Any, count: int) -> Any:
    return [(x * (1 + step * 1e-4)).sum(step % 2) for step in range(count // 2)]


def writes(paddle: Any, x: Any, weight: Any, count: int) -> Any:
    x = x.clone()
    for step in range(count // 3):
        x[step % 64] = x[(step + 1) % 64] * 0.99
    return x


FUNCTIONS: dict[str, Callable[..., Any]] = {f.__name__: f for f in (chain, layers, fan, writes)}
MODES = "forward", "backward", "program"


def first_call(name: str, mode: str, count: int) -> float:
    import paddle  # noqa: PLC0415

    function, x, weight = FUNCTIONS[name], paddle.randn([64, 32]), paddle.randn([32, 32])
    paddle.jit.to_static(paddle.sin)(x)
    x.stop_gradient = mode != "backward"
    start = time.perf_counter()
    if mode == "program":
        paddle.enable_static()
        variables = paddle.static.data("x", x.shape), paddle.static.data("weight", weight.shape)
        fetches = function(paddle, *variables, count)
        paddle.static.Executor().run(feed={"x": x, "weight": weight}, fetch_list=fetches)
    else:
        result = paddle.jit.to_static(function, full_graph=True)(paddle, x, weight, count)
        if mode == "backward":
            paddle.autograd.backward(result)
    return time.perf_counter() - start


def measured(name: str, mode: str, count: int) -> float:
    """In a new process, with an empty kernel cache."""
    with tempfile.TemporaryDirectory() as cache:
        command = [sys.executable, __file__, "--one", name, mode, str(count)]
        environment = os.environ | {"OARLOCK_CACHE_DIR": cache}
        return float(subprocess.check_output(command, env=environment))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--functions", nargs="+", choices=FUNCTIONS, default=list(FUNCTIONS))
    parser.add_argument("--one", nargs=3, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.one:
        print(first_call(*options.one[:2], int(options.one[2])))
    for name in () if options.one else options.functions:
        for mode in MODES:
            short, long = (measured(name, mode, count) for count in COUNTS)
            print(f"{name}, {mode}: {short:.1f} s, {long:.1f} s, {long / short:.1f}x", flush=True)
