"""Runs whole models beside the peers and prints ratios. docs/performance.md has the method."""

import argparse
import dataclasses
import statistics
import tempfile
from collections.abc import Sequence
from contextlib import ExitStack

import contenders as who
import model_cases
import numpy as np
from contenders import Contender, Process
from run import ROUNDS, row

INFERRED, TRAINED = ("resnet50", "encoder", "gpt2"), ("resnet18", "encoder")
PEERS = {"torch": who.TORCH, "torch-eager": who.TORCH_EAGER, "paddle": who.PADDLE_THREADED}
ROUND_SECONDS, TRAINING_BATCH = 0.5, 16
#: The calls whose results are checked. They are also the warm-up, and hold every compilation.
FIRST_CALLS = {"infer": 2, "train": 4}
#: How far a float may be from PyTorch's, as a share of the largest in its array. Training
#: amplifies rounding: by the fourth step PyTorch's own loss can be 5e-4 from its loss in float64.
TOLERANCES = {"infer": 1e-4, "train": 1e-3}


def started(contender: Contender, options: argparse.Namespace, **variables: str) -> Process:
    return Process(contender, options.peers, "model_worker.py", **variables)


def contenders(options: argparse.Namespace) -> list[Contender]:
    return [who.OARLOCK, *(PEERS[name] for name in options.against)]


def first_results(process: Process, task: str, model: str, batch: int) -> list[np.ndarray]:
    process.ask("load", task, model, model_cases.download(model), batch)
    with tempfile.NamedTemporaryFile(suffix=".npz") as file:
        process.ask("run", FIRST_CALLS[task], file.name)
        with np.load(file.name) as results:
            return list(results.values())


def difference(
    task: str, name: str, found: Sequence[np.ndarray], expected: Sequence[np.ndarray]
) -> float:
    """The largest, as `TOLERANCES` counts it. It raises if the results are wrong."""
    errors = []
    for a, b in zip(found, expected, strict=True):
        assert a.shape == b.shape, f"{name} gives the shape {a.shape}, not {b.shape}."
        if b.dtype.kind == "i":
            np.testing.assert_array_equal(a, b, f"{name} gives other tokens than PyTorch.")
        else:
            errors.append(np.abs(a - b).max() / np.abs(b).max())
            assert errors[-1] <= TOLERANCES[task], (
                f"{name} differs from PyTorch by {errors[-1]:.1e}."
            )
    return max(errors)


def compare(task: str, cases: list[tuple[str, int]], options: argparse.Namespace) -> None:
    """Times each case, once every contender has given the results of PyTorch eager."""
    if not cases:
        return
    print()
    row(task, *(c.name for c in contenders(options)), "our difference" * bool(options.against))
    with ExitStack() as stack:
        processes = [stack.enter_context(started(c, options)) for c in contenders(options)]
        reference = options.against and stack.enter_context(started(who.TORCH_EAGER, options))
        for model, batch in cases:
            results = {p.contender.name: first_results(p, task, model, batch) for p in processes}
            checked = ""
            if reference:
                expected = first_results(reference, task, model, batch)
                errors = [difference(task, *named, expected) for named in results.items()]
                checked = f"{errors[0]:.1e}"
            rounds = [
                [process.ask("measure", ROUND_SECONDS, 0, 1) for process in processes]
                for _ in range(ROUNDS)
            ]
            ours, *theirs = map(statistics.median, zip(*rounds, strict=True))
            cells = (f"{t * 1e3:.1f} ms {t / ours:5.2f}x" for t in theirs)
            row(f"{model}, batch {batch}", f"{ours * 1e3:.1f} ms", *cells, checked)
            if task == "train":
                losses = zip(*results.values(), strict=True)
                for number, step in enumerate(losses, 1):
                    row(f"  loss {number}", *(f"{loss:.6f}" for loss in step))


def training_cases(options: argparse.Namespace) -> list[tuple[str, int]]:
    models = [model for model in TRAINED if model in options.models]
    return [(model, batch) for model in models for batch in options.batches or [TRAINING_BATCH]]


def infer(options: argparse.Namespace) -> None:
    models = [model for model in INFERRED if model in options.models]
    compare("infer", [(m, batch) for m in models for batch in options.batches or [1, 16]], options)


def train(options: argparse.Namespace) -> None:
    compare("train", training_cases(options), options)


def memory(options: argparse.Namespace) -> None:
    """The peak of the first training steps, in a new process that lets malloc free as it likes."""

    def peak(contender: Contender, model: str, batch: int) -> list[int]:
        variables = {k: v for k, v in contender.variables.items() if k not in who.KEEP_MEMORY}
        with started(dataclasses.replace(contender, variables=variables), options) as process:
            first_results(process, "train", model, batch)
            return process.ask("memory")

    for model, batch in training_cases(options):
        print()
        row(f"{model}, batch {batch}", *(c.name for c in contenders(options)))
        peaks = zip(*(peak(c, model, batch) for c in contenders(options)), strict=True)
        for title, (ours, *theirs) in zip(("peak memory", "since imports"), peaks, strict=True):
            cells = (f"{size / 1e6:.0f} MB {size / ours:5.2f}x" for size in theirs)
            row(f"  {title}", f"{ours / 1e6:.0f} MB", *cells)


def cold(options: argparse.Namespace) -> None:
    """ResNet-50's first call, with empty caches."""

    def first_call(contender: Contender, batch: int) -> float:
        with tempfile.TemporaryDirectory() as cache:
            caches = dict.fromkeys(("OARLOCK_CACHE_DIR", "TORCHINDUCTOR_CACHE_DIR"), cache)
            with started(contender, options, **caches) as process:
                process.ask("load", "infer", "resnet50", model_cases.download("resnet50"), batch)
                return process.ask("run", 1, "")

    if "resnet50" not in options.models:
        return
    compilers = [contender for contender in contenders(options) if contender.mode == "compiled"]
    print()
    row("cold first call", *(contender.name for contender in compilers))
    for batch in options.batches or [1]:
        ours, *theirs = (first_call(contender, batch) for contender in compilers)
        cells = (f"{t:.1f} s {t / ours:5.2f}x" for t in theirs)
        row(f"resnet50, batch {batch}", f"{ours:.1f} s", *cells)


PARTS = {"infer": infer, "train": train, "memory": memory, "cold": cold}


def main() -> None:
    models = sorted({*INFERRED, *TRAINED})
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=list(PARTS))
    parser.add_argument("--models", nargs="+", choices=models, default=models)
    parser.add_argument("--batches", nargs="+", type=int, help="in place of each part's own")
    parser.add_argument("--against", nargs="+", choices=PEERS, default=["torch", "paddle"])
    parser.add_argument(
        "--alone", dest="against", action="store_const", const=[], help="no peer, and so no check"
    )
    who.add_peers_option(parser)
    options = parser.parse_args()
    if min(options.batches or [1]) < 1:
        parser.error("--batches must be at least 1.")
    if options.against:
        print("Beside a peer's figure is its ratio to Oarlock's, so above 1 Oarlock is ahead.")
    for part in options.parts:
        PARTS[part](options)


if __name__ == "__main__":
    main()
