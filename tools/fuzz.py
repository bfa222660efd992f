"""Checks random programs on kernels against the NumPy rules. See "Property tests" in testing.md.

    python tools/fuzz.py --programs 1000 --seed 0 [--large] [--device xpu]

A program depends on its number alone. Each failure is shrunk and written as a script,
which runs with the folder `tests` on PYTHONPATH. The status is 1 if there was any.
"""

import argparse
import os
import re
import sys
import tempfile
import textwrap
from collections import Counter
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parent.parent / "tests"))

from fuzzer.drawing import draw_program
from fuzzer.workers import Outcome, Worker, outcome_of, smallest


def traits(program):
    found = {
        f"mode {program.mode}": True,
        "control flow": re.search(r"\b(if|for|while)\b", program.source),
        "changing sizes": any(call != program.calls[0] for call in program.calls),
        "gradient inside": "paddle.grad" in program.source,
        f"derivative {program.order} outside": program.order,
    }
    counts = Counter(name for name, holds in found.items() if holds)
    return counts + Counter(lines=program.source.count("\n") - 2)


def report(worker, program, outcome, seed, options):
    def run(other):
        return worker.call(outcome_of, other, options.device)

    if outcome.failure != "hang" and not options.unshrunk:
        program = smallest(program, outcome.failure, run)
        outcome = again if (again := run(program)).failure else outcome
    options.failures.mkdir(parents=True, exist_ok=True)
    path = options.failures / f"program_{seed}.py"
    comment = textwrap.indent(outcome.details.strip(), "# ")
    path.write_text(f"{program.script(options.device)}\n{comment}\n", encoding="utf-8")
    print(f"{path}: {outcome.failure}", flush=True)


def fuzz(options):
    tally = Counter()
    with Worker(options.timeout) as worker:
        for seed in range(options.seed, options.seed + options.programs):
            program = worker.call(draw_program, seed, options.large)
            tally["drawn"] += 1
            if isinstance(program, Outcome):
                print(f"Drawing program {seed}: {program.details}", flush=True)
                tally["failed"] += 1
                continue
            outcome = worker.call(outcome_of, program, options.device)
            tally += outcome.tally
            if outcome.failure:
                tally["failed"] += 1
                report(worker, program, outcome, seed, options)
            elif outcome.tally["compared"]:
                tally += traits(program)
            if tally["drawn"] % 100 == 0 or tally["drawn"] == options.programs:
                print(", ".join(f"{k}: {n}" for k, n in sorted(tally.items())), flush=True)
    return tally


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--programs", type=int, default=1000, help="how many to draw")
    parser.add_argument("--seed", type=int, default=0, help="the number of the first")
    parser.add_argument("--device", choices=["cpu", "xpu", "gpu"], default="cpu")
    parser.add_argument("--large", action="store_true", help="tensors of 40,000 elements and more")
    parser.add_argument("--timeout", type=float, default=120, help="seconds that count as a hang")
    parser.add_argument("--failures", type=Path, default=Path("fuzz-failures"), help="a folder")
    parser.add_argument("--unshrunk", action="store_true", help="write failures as they are")
    options = parser.parse_args()
    # Thousands of kernels would push the user's own out of the cache.
    with tempfile.TemporaryDirectory(prefix="oarlock-fuzz-") as cache:
        os.environ.setdefault("OARLOCK_CACHE_DIR", cache)
        os.environ.setdefault("OARLOCK_DEBUG", "verify")
        return int(fuzz(options)["failed"] > 0)


if __name__ == "__main__":
    sys.exit(main())
