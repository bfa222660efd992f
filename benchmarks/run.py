"""Runs the workloads beside the peers and prints ratios. docs/performance.md has the method."""

import argparse
import collections
import json
import os
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path

import contenders as who
import numpy as np
from contenders import Contender, Process
from fma_peak import fma_peak
from workloads import WORKLOADS

ROUNDS, ROUND_SECONDS = 5, 0.12
#: All that has been measured, by contender and sizes, and then by workload.
RATIOS: dict[str, dict[str, float]] = collections.defaultdict(dict)


def memory_bandwidth(size: int) -> float:
    """Bytes a second: the better of copying and of reading `size` bytes in all, on every core."""
    threads = len(os.sched_getaffinity(0))
    sources = [np.ones(size // 4 // threads, np.int32) for _ in range(threads)]
    halves = list(zip(*(np.array_split(source, 2) for source in sources), strict=True))

    def rate(work: Callable[..., object], *arrays: Sequence[np.ndarray]) -> float:
        start = time.perf_counter()
        list(pool.map(work, *arrays))
        return size / (time.perf_counter() - start)

    def copy(target: np.ndarray, source: np.ndarray) -> None:
        np.copyto(target[: len(source)], source)

    with ThreadPoolExecutor(threads) as pool:
        return max(max(rate(copy, *halves), rate(np.max, sources)) for _ in range(20))


def check_results(ours: Path, theirs: Path) -> None:
    with np.load(ours) as found, np.load(theirs) as expected:
        assert found.files == expected.files
        for key in found.files:
            a, b = found[key], expected[key]
            assert a.shape == b.shape, f"{key} of {ours.stem} is {a.shape}, not {b.shape}."
            error = np.abs(a - b).max() / np.abs(b).max()
            assert error <= 1e-4, f"{key} of {ours.stem} is off by {error:.1e}."


def race(processes: Sequence[Process], name: str, odd: bool) -> dict[Contender, float]:
    """Each contender's time for one call, once all have given the last one's results."""
    with tempfile.TemporaryDirectory() as directory:
        paths = [Path(directory, f"{process.contender.name}.npz") for process in processes]
        for process, path in zip(processes, paths, strict=True):
            process.ask("load", name, odd, str(path))
        for path in paths[:-1]:
            check_results(path, paths[-1])
    rounds = [[p.ask("measure", ROUND_SECONDS) for p in processes] for _ in range(ROUNDS)]
    medians = map(statistics.median, zip(*rounds, strict=True))
    return dict(zip((process.contender for process in processes), medians, strict=True))


def row(*cells: str) -> None:
    print(f"{cells[0]:<24}" + "".join(f"{cell:>18}" for cell in cells[1:]), flush=True)


def compare(
    group: str, ours: list[Contender], peers: list[Contender], options: argparse.Namespace
) -> None:
    names = [name for name in options.workloads if WORKLOADS[name].group == group]
    if not names:
        return
    computes = group == "dense"
    peak = fma_peak() if computes else 0
    limit = f"of {peak / 1e9:.0f} GFLOP/s" if computes else "of bandwidth" * (group == "fusion")
    is_on_cpu = "BENCHMARK_DEVICE" not in ours[0].variables
    with ExitStack() as stack:
        processes = [stack.enter_context(Process(c, options.peers)) for c in ours + peers]
        for odd in (False, True):
            print()
            title = f"{group}, {'odd' if odd else 'given'} sizes"
            row(title, *(c.name for c in ours + peers), limit * is_on_cpu)
            ratios: dict[Contender, list[float]] = {contender: [] for contender in ours}
            for name in names:
                shares = name == "swish_grads" and who.OARLOCK in ours
                with ExitStack() as extra:
                    unshared = (
                        [extra.enter_context(Process(who.OARLOCK_UNSHARED, options.peers))]
                        if shares
                        else []
                    )
                    times = race(unshared + processes, name, odd)
                best = min(times[peer] for peer in peers)
                for contender in ours:
                    ratios[contender].append(best / times[contender])
                RATIOS[f"{ours[0].name}, {'odd' if odd else 'given'}"][name] = ratios[ours[0]][-1]
                cells = {
                    c: f"{t * 1e3:.3f} ms" + f" {best / t:5.2f}x" * (c not in peers)
                    for c, t in times.items()
                }
                workload = WORKLOADS[name]
                amount = workload.work(odd).flops if computes else workload.bytes_moved(odd)
                share = 0.0
                if amount and is_on_cpu:
                    share = amount / times[ours[0]] / (peak or memory_bandwidth(amount))
                row(name, *(cells[c] for c in ours + peers), f"{share:.0%}" if share else "")
                if shares:
                    row("  outputs not shared", cells[who.OARLOCK_UNSHARED])
            row(
                "geometric mean", *(f"{statistics.geometric_mean(r):.2f}x" for r in ratios.values())
            )


def compiled(options: argparse.Namespace) -> None:
    compare("fusion", [who.OARLOCK, who.OARLOCK_SEGMENTS], [who.TORCH, who.JAX], options)


def tiny(options: argparse.Namespace) -> None:
    compare("tiny", [who.OARLOCK, who.OARLOCK_SEGMENTS], [who.TORCH, who.JAX], options)


def eager(options: argparse.Namespace) -> None:
    compare("fusion", [who.OARLOCK_EAGER], [who.TORCH_EAGER], options)
    for group in ("tiny", "small"):
        compare(group, [who.OARLOCK_EAGER], [who.PADDLE_EAGER], options)


def dense(options: argparse.Namespace) -> None:
    compare("dense", [who.OARLOCK, who.OARLOCK_SEGMENTS], [who.TORCH, who.JAX], options)
    compare("dense", [who.OARLOCK_EAGER], [who.TORCH_EAGER], options)


def accelerator(options: argparse.Namespace) -> None:
    """PyTorch has no OpenCL, so beside an XPU it runs on the CPU."""
    ours = [who.on_device(x, options.device) for x in (who.OARLOCK, who.OARLOCK_SEGMENTS)]
    peer = who.on_device(who.TORCH, "gpu") if options.device == "gpu" else who.TORCH
    for group in ("fusion", "dense"):
        compare(group, ours, [peer], options)


def start(options: argparse.Namespace) -> None:
    """The first call in a new process, and the import."""

    def first_calls(name: str, odd: bool) -> list[float]:
        times = []
        with tempfile.TemporaryDirectory() as cache:
            for contender in (who.OARLOCK, who.OARLOCK, who.JAX):
                with Process(contender, options.peers, OARLOCK_CACHE_DIR=cache) as process:
                    times.append(process.ask("load", name, odd, ""))
        return times

    def import_time(contender: Contender) -> float:
        code = "import time; t = time.perf_counter(); import paddle; print(time.perf_counter() - t)"
        command = [contender.python(options.peers), "-W", "ignore", "-c", code]
        return float(subprocess.check_output(command, stderr=subprocess.DEVNULL))

    names = [name for name in options.workloads if not WORKLOADS[name].like]
    for odd in (False, True) if names else ():
        title = f"first call, {'odd' if odd else 'given'}"
        print()
        row(title, "cold cache", "warm cache", "jax.jit", "cold")
        ratios = RATIOS[title]
        for name in names:
            times = np.median([first_calls(name, odd) for _ in range(3)], axis=0)
            ratios[name] = times[2] / times[0]
            row(name, *(f"{t * 1e3:.0f} ms" for t in times), f"{ratios[name]:.2f}x")
        row("geometric mean", "", "", "", f"{statistics.geometric_mean(ratios.values()):.2f}x")
    pairs = [(import_time(who.OARLOCK), import_time(who.PADDLE_EAGER)) for _ in range(ROUNDS)]
    ours, theirs = np.median(pairs, axis=0)
    print(f"\nimport paddle: {ours * 1e3:.0f} ms, {ours / theirs:.2f} of PaddlePaddle's time")


PARTS = {"compiled": compiled, "eager": eager, "dense": dense, "tiny": tiny, "start": start}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=list(PARTS))
    parser.add_argument("--workloads", nargs="+", choices=WORKLOADS, default=list(WORKLOADS))
    parser.add_argument("--device", choices=["gpu", "xpu"], help="run there, in place of the parts")
    parser.add_argument("--save", type=Path, help="write the ratios there, for chart.py")
    who.add_peers_option(parser)
    options = parser.parse_args()
    for part in [accelerator] if options.device else map(PARTS.get, options.parts):
        part(options)
    if options.save:
        options.save.write_text(json.dumps(RATIOS, indent=1))


if __name__ == "__main__":
    main()
