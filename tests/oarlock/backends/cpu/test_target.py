"""Kernels for other processors. Those for older x86 ones run here, and ARM's are compiled."""

import re

import numpy as np
import pytest
import scipy.linalg
import scipy.special

from native_graphs import TARGETS, converted, graph_of, run_natively
from oarlock.backends.cpu import jit
from oarlock.backends.cpu.emitter import emit_routine
from oarlock.backends.cpu.pool import pool_source
from oarlock.backends.cpu.segment import schedule
from oarlock.backends.cpu.target import Target
from oarlock.base import dtypes
from oarlock.compiler.fusion import Kernel, fuse
from oarlock.compiler.options import Options
from oarlock.compiler.patterns import Hints
from oarlock.primitives.arithmetic import floor, maximum
from oarlock.primitives.conversion import cast
from oarlock.primitives.indexing import gather_p
from oarlock.primitives.linear import matmul
from oarlock.primitives.movement import concat, transpose, update_p
from oarlock.primitives.reduction import greatest, total
from oarlock.primitives.sources import full
from oarlock.primitives.transcendental import exp, sin, tanh

ARM = Target("aarch64-unknown-linux-gnu", "generic", "+neon")
SSE2 = Target("x86_64-unknown-linux-gnu", "x86-64", "+sse2")
AVX2 = Target("x86_64-unknown-linux-gnu", "x86-64-v3", "+avx,+avx2,+fma,+f16c")
AVX512 = Target("x86_64-unknown-linux-gnu", "x86-64-v4", f"{AVX2.features},+avx512f")

_random = np.random.default_rng(0)
X, Y, WEIGHT, BIAS = (
    _random.normal(size=shape).astype(np.float32)
    for shape in [(301, 203), (301, 203), (203, 77), (77,)]
)
#: Its results are too large for the caches.
HUGE = _random.random((4001, 2051), np.float32)
POSITIONS = _random.integers(-203, 203, 45)
CASTS = [dtypes.bool_, dtypes.int8, dtypes.int64, dtypes.float16, dtypes.bfloat16, dtypes.float64]


def softmax(x):
    weights = exp(x - greatest(x, [1]))
    return weights / total(weights, [1])


def wide(x):
    return x.astype(np.float64)


#: For each kernel: its function, the same in NumPy, and the arguments.
KERNELS = {
    "elementwise": (
        lambda x, y: [tanh(x) * y + exp(y), maximum(floor(x), sin(y))],
        lambda x, y: [np.tanh(x) * y + np.exp(y), np.maximum(np.floor(x), np.sin(y))],
        [X, Y],
    ),
    "large results": (lambda x: [x + 1, x * x], lambda x: [x + 1, x * x], [HUGE]),
    "row reductions": (
        lambda x: [total(x, [1]), softmax(x)],
        lambda x: [wide(x).sum(1, keepdims=True), scipy.special.softmax(x, 1)],
        [X],
    ),
    "column reductions": (
        lambda x: [total(x, [0]), greatest(x, [0])],
        lambda x: [wide(x).sum(0, keepdims=True), x.max(0, keepdims=True)],
        [X],
    ),
    "full reduction": (
        lambda x: [total(x * x, [0, 1])],
        lambda x: [(wide(x) ** 2).sum(keepdims=True)],
        [X],
    ),
    "casts": (
        lambda x, half: [*(cast(x, dtype) for dtype in CASTS), cast(half, x.dtype)],
        lambda x, half: [*(x.astype(dtype) for dtype in CASTS), half],
        [X * 20, Y.astype(np.float16)],
    ),
    "gather": (
        lambda x, positions: [gather_p(x, positions, axis=axis) for axis in (0, 1)],
        lambda x, positions: [x[positions], x[:, positions]],
        [X, POSITIONS],
    ),
    "transpose and concat": (
        lambda x, y: [transpose(x, [1, 0]) + 1, concat([x, y], 1)],
        lambda x, y: [x.T + 1, np.concatenate([x, y], 1)],
        [X, Y],
    ),
    "matmul, bias, activation": (
        lambda x, weight, bias: [tanh(matmul(x, weight) + bias)],
        lambda x, weight, bias: [np.tanh(wide(x) @ weight + bias)],
        [X, WEIGHT / 16, BIAS],
    ),
    "float64 matmul": (
        lambda x, weight, bias: [maximum(matmul(x, weight) + bias, 0)],
        lambda x, weight, bias: [np.maximum(x @ weight + bias, 0)],
        [wide(X), wide(WEIGHT), wide(BIAS)],
    ),
}


def assembly(name, target):
    function, _, arrays = KERNELS[name]
    steps = fuse(graph_of(function, *arrays), Options(), Hints({})).steps
    kernels = [step for step in steps if isinstance(step, Kernel)]
    launches = [launch for kernel in kernels for launch in schedule(kernel, target, Hints({}))]
    return "\n".join(jit.assembly(emit_routine(x.routine, target), target) for x in launches)


@pytest.mark.parametrize("target", TARGETS.values(), ids=TARGETS)
@pytest.mark.parametrize("name", KERNELS)
def test_kernel_runs_and_matches_numpy(name, target):
    function, reference, arrays = KERNELS[name]
    results = run_natively(function, *arrays, target=target)
    for found, wanted in zip(results, reference(*arrays), strict=True):
        assert found.shape == wanted.shape
        found, wanted = (converted(x, np.float64) for x in (found, wanted))
        assert (np.abs(found - wanted) <= 1e-5 + 1e-6 * np.abs(wanted)).all()


@pytest.mark.parametrize("target", TARGETS.values(), ids=TARGETS)
@pytest.mark.parametrize("dtype", ["int64", "float64", "float32", "int16"])
def test_a_load_whose_lanes_are_known_to_be_off_reads_nothing(dtype, target):
    def on_the_diagonal(*blocks):
        starts = np.cumsum([0, *(block.shape[1] for block in blocks)]).tolist()
        bands = [
            update_p(
                full((block.shape[0], starts[-1]), 0, block.dtype),
                block,
                starts=(0, start),
                steps=(1, 1),
            )
            for block, start in zip(blocks, starts, strict=False)
        ]
        return concat(bands, 0)

    for widths in ([3, 1, 2, 1], [4, 2, 1, 1], [7, 1, 5, 2], [8, 4, 3, 9]):
        # What lies before and after each block is not zero.
        memory = np.arange(1, 200).astype(dtype)
        shapes = zip((2, 1, 1, 2), widths, strict=True)
        blocks = [memory[64 : 64 + rows * width].reshape(rows, width) for rows, width in shapes]
        (found,) = run_natively(on_the_diagonal, *blocks, target=target)
        np.testing.assert_array_equal(found, scipy.linalg.block_diag(*blocks))


@pytest.mark.parametrize("name", KERNELS)
def test_kernel_compiles_for_arm_with_its_vectors(name):
    assert re.search(r"\bv\d+\.(4s|2d|16b)|\bq\d+", assembly(name, ARM))


@pytest.mark.parametrize(("target", "widest"), [(SSE2, "xmm"), (AVX2, "ymm"), (AVX512, "zmm")])
def test_kernels_use_the_widest_registers_and_no_wider(target, widest):
    for name in ("elementwise", "matmul, bias, activation"):
        assert max(re.findall(r"[xyz]mm", assembly(name, target))) == widest


@pytest.mark.parametrize(("target", "pause"), [(ARM, "isb"), (SSE2, "pause")])
def test_the_thread_pool_compiles(target, pause):
    assert re.search(rf"\b{pause}\b", jit.assembly(pool_source(target), target))
