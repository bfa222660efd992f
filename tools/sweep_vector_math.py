"""Measures the float32 functions of the CPU's kernels against float64, over all bit patterns.

The patterns are cut into 65,536 blocks. One pattern in 16 of every block is tried, and then every
pattern of the worst blocks and of those around the places where a function changes its method.
A function of two arguments is tried on a grid. docs/numerics.md has the results.
"""

import argparse
import sys
import time
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
import scipy.special

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from native_graphs import TARGETS, edge_values, graph_of
from oarlock.compiler.options import Options
from oarlock.compiler.patterns import Hints
from oarlock.execute.plan import Plan
from oarlock.primitives import arithmetic, transcendental, trigonometric

BLOCK, STRIDE, WORST_BLOCKS = 1 << 16, 16, 256
#: The elements of one call. Their float64 temporaries stay in the second cache.
CHUNK = 1 << 14
GRID = 1 << 13

UNARY = {
    **{name: getattr(np, name) for name in ("exp", "expm1", "log", "log1p", "log2", "log10")},
    **{name: getattr(np, name) for name in ("sin", "cos", "tan", "sinh", "cosh", "tanh", "sqrt")},
    **{f"a{name}": getattr(np, f"arc{name}") for name in ("sin", "cos", "tan")},
    **{f"a{name}": getattr(np, f"arc{name}") for name in ("sinh", "cosh", "tanh")},
    "erf": scipy.special.erf,
    "logistic": lambda x: 1 / (1 + np.exp(-x)),
}
BINARY = {"power": np.power, "atan2": np.arctan2, "hypot": np.hypot}
PRIMITIVES = vars(arithmetic) | vars(transcendental) | vars(trigonometric)

_INFO = np.finfo(np.float32)
_BOUNDARIES = [
    *(0, _INFO.tiny, _INFO.max, np.inf, 0.5**0.5, 2**0.5, 2**0.5 - 1, 1 - 0.5**0.5),
    *(1, 4, 20, 50, 80, 2**20, 2**24, 2**60, 2**126, np.log(2 * float(_INFO.max))),
    *np.log(2) * np.array([0.25, 0.5, 125, 126, 128, 149, 150]),
    *np.pi / 4 * np.arange(1, 17),
]


class Worst(NamedTuple):
    error: float
    arguments: tuple[float, ...]


def errors_in_ulps(found: np.ndarray, exact: np.ndarray) -> np.ndarray:
    """Infinite where a NaN, an infinity, an exact zero or a sign is wrong."""
    binade = (exact.view(np.int64) & 0x7FF << 52).view(np.float64)
    errors = np.abs(found - exact) / np.maximum(binade, float(_INFO.tiny)) * 2.0**23
    if not errors.max() < 1:
        agree = (found == exact.astype(np.float32)) & np.isinf(found)
        agree |= np.isnan(found) & np.isnan(exact)
        errors[np.isnan(errors)] = np.inf
        errors[agree] = 0
    is_wrong = (np.signbit(found) != np.signbit(exact)) | (exact == 0) & (found != 0)
    errors[is_wrong & ~np.isnan(exact)] = np.inf
    return errors


def measurer(name: str, target: str) -> Callable[..., Worst]:
    reference = (UNARY | BINARY)[name]
    examples = [np.empty(CHUNK, np.float32)] * (1 + (name in BINARY))
    plan = Plan(graph_of(PRIMITIVES[name], *examples), Options(), Hints({}), TARGETS[target])

    def measure(*operands: np.ndarray) -> Worst:
        (found,) = plan(operands, {})
        errors = errors_in_ulps(found, reference(*(x.astype(np.float64) for x in operands)))
        place = errors.argmax()
        return Worst(float(errors[place]), tuple(float(x[place]) for x in operands))

    return measure


def block_of(number: float) -> int:
    return int(np.float32(number).view(np.uint32)) // BLOCK


def whole(blocks: Iterable[int]) -> Iterator[np.ndarray]:
    steps = np.arange(CHUNK, dtype=np.uint32)
    for block in blocks:
        for start in range(block * BLOCK, (block + 1) * BLOCK, CHUNK):
            yield (steps + np.uint32(start)).view(np.float32)


def near_quarter_turns() -> Iterator[np.ndarray]:
    """The floats beside each multiple of pi / 2 that kernels reduce by themselves."""
    nearest = (np.arange(1, 41 * CHUNK + 1) * (np.pi / 2)).astype(np.float32).view(np.int32)
    for step in (-1, 0, 1):
        yield from (nearest + step).view(np.float32).reshape(-1, CHUNK)


def sweep_unary(measure: Callable[..., Worst], every_pattern: bool) -> Worst:
    if every_pattern:
        return max(map(measure, whole(range(BLOCK))))
    steps = np.arange(CHUNK, dtype=np.uint32)
    # The last bits take every value too.
    steps = steps * STRIDE + steps % STRIDE
    starts = range(0, 1 << 32, CHUNK * STRIDE)
    coarse = sorted(measure((steps + np.uint32(start)).view(np.float32)) for start in starts)
    points = [x.arguments[0] for x in coarse[-WORST_BLOCKS:]]
    blocks = {block_of(x) for x in points}
    for boundary in _BOUNDARIES:
        blocks |= {(block_of(x) + n) % BLOCK for x in (boundary, -boundary) for n in (-1, 0)}
    return max(coarse[-1], *map(measure, whole(blocks)), *map(measure, near_quarter_turns()))


def sweep_binary(measure: Callable[..., Worst], name: str) -> Worst:
    """Every magnitude with every other, and with those that give results of every size."""
    random, edges = np.random.default_rng(0), edge_values(np.dtype(np.float32))

    def axis(count: int) -> np.ndarray:
        step = (1 << 32) // count
        bits = np.arange(count) * step + random.integers(0, step, count)
        spread = bits.astype(np.uint32).view(np.float32)
        # C leaves open what a signalling NaN gives, where a quiet one is ignored.
        spread[np.isnan(spread)] = np.nan
        spread[random.choice(count, len(edges), replace=False)] = edges
        return spread

    found, columns = [], axis(CHUNK)
    for row in axis(GRID // 2):
        found.append(measure(columns, np.full(CHUNK, row)))
        x = axis(CHUNK)
        if name == "power":
            x = np.abs(x)
            y = random.uniform(-110, 95, CHUNK) / np.log(x, dtype=np.float64)
        else:
            y = x * np.tan(random.uniform(-np.pi / 2, np.pi / 2, CHUNK))
        found.append(measure(x, y.astype(np.float32)))
    return max(found)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--functions", nargs="+", choices=UNARY | BINARY, default=UNARY | BINARY)
    parser.add_argument("--target", choices=TARGETS, default="host")
    parser.add_argument("--every-pattern", action="store_true", help="try all 2**32")
    options = parser.parse_args()
    np.seterr(all="ignore")
    for name in options.functions:
        measure, start = measurer(name, options.target), time.process_time()
        if name in BINARY:
            worst = sweep_binary(measure, name)
        else:
            worst = sweep_unary(measure, options.every_pattern)
        place = ", ".join(str(np.float32(x)) for x in worst.arguments)
        seconds = time.process_time() - start
        print(f"{name}: {worst.error:.3f} at {place} ({seconds:.0f} s)", flush=True)


if __name__ == "__main__":
    main()
