"""Every primitive that has a loop rule runs natively, and agrees with its NumPy rule."""

import importlib
import inspect
import pkgutil

import ml_dtypes
import numpy as np
import pytest

import oarlock.primitives
from native_graphs import (
    assert_identical,
    converted,
    edge_values,
    graph_of,
    run_eagerly,
    run_natively,
)
from oarlock.base import dtypes
from oarlock.base.errors import BadIndexError, IntegerDivisionError
from oarlock.core.primitive import Kind, Primitive
from oarlock.primitives import (
    arithmetic,
    conversion,
    logic,
    reduction,
    transcendental,
    trigonometric,
)
from oarlock.primitives.indexing import gather_p, normalize_p, take_along_p
from oarlock.primitives.linear import matmul
from oarlock.primitives.movement import broadcast, concat, reshape, slice_p, transpose, update_p
from oarlock.primitives.philox import random_bits_p
from oarlock.primitives.sources import full, iota
from oarlock.primitives.strided import diagonal, restride_p
from oarlock.primitives.windows import overlap_add, window_p

DTYPES = sorted(dtypes.ORDERED, key=str)
UNARY = [arithmetic.negate, arithmetic.sqrt, arithmetic.absolute, arithmetic.sign, logic.bit_not]
UNARY += [arithmetic.floor, arithmetic.ceil, arithmetic.trunc, arithmetic.rint]
BINARY = [arithmetic.add, arithmetic.subtract, arithmetic.multiply, arithmetic.divide]
BINARY += [logic.equal, logic.not_equal, logic.less, logic.less_equal]
BINARY += [logic.bit_and, logic.bit_or, logic.bit_xor, logic.shift_left, logic.shift_right]
BINARY += [arithmetic.copysign]
APPROXIMATE = [transcendental.exp, transcendental.expm1, transcendental.log, transcendental.log1p]
APPROXIMATE += [transcendental.sin, transcendental.cos, transcendental.tanh, transcendental.erf]
APPROXIMATE += [transcendental.logistic, transcendental.log2, transcendental.log10]
APPROXIMATE += [trigonometric.tan, trigonometric.asin, trigonometric.acos, trigonometric.atan]
APPROXIMATE += [trigonometric.sinh, trigonometric.cosh]
APPROXIMATE += [trigonometric.asinh, trigonometric.acosh, trigonometric.atanh]
APPROXIMATE_BINARY = [transcendental.power, transcendental.logaddexp]
APPROXIMATE_BINARY += [trigonometric.atan2, trigonometric.hypot]

#: By name: the dtypes, a function from a dtype to (function, arrays), and how to compare.
CASES = {}


def case(accepts=dtypes.ORDERED, compare=assert_identical):
    def register(make):
        CASES[make.__name__] = sorted(accepts, key=str), make, compare
        return make

    return register


def assert_equal_in_value(found, wanted):
    """NumPy's own choice between zeros of both signs depends on the processor."""
    assert (found.dtype, found.shape) == (wanted.dtype, wanted.shape)
    np.testing.assert_array_equal(*(x.astype(dtypes.computed_in(x.dtype)) for x in (found, wanted)))


def assert_within_ulps(found, wanted):
    if wanted.dtype not in dtypes.FLOATS:
        return assert_identical(found, wanted)
    assert (found.dtype, found.shape) == (wanted.dtype, wanted.shape)
    info, ulps = ml_dtypes.finfo(wanted.dtype), 1 if wanted.dtype in dtypes.HALVES else 6
    tolerances = [ulps * float(unit) for unit in (info.eps, info.smallest_subnormal)]
    np.testing.assert_allclose(*(converted(x, np.float64) for x in (found, wanted)), *tolerances)


def small(shape, dtype, low=-3, high=4):
    """Whole numbers, whose sums are exact in any order."""
    return converted(np.random.default_rng(shape).integers(low, high, shape), dtype)


def values(dtype):
    random = np.random.default_rng(0)
    if dtype in dtypes.FLOATS:
        others = converted(random.normal(size=12) * 3, dtype)
    else:
        others = random.integers(-(2**63), 2**63, 12).astype(dtype)
    return np.concatenate([edge_values(dtype), others])


def pairs(dtype, nonzero_second=False):
    x = values(dtype)
    y = x[x != 0] if nonzero_second and dtype in dtypes.INTEGERS else x
    return [np.repeat(x, len(y)), np.tile(y, len(x))]


def cube(dtype):
    return np.random.default_rng(0).choice(values(dtype), (5, 6, 37))


def each_of(primitives):
    return lambda *xs: [op(*xs) for op in primitives if xs[0].dtype in op.accepts]


@case()
def unary(dtype):
    return each_of(UNARY), [values(dtype)]


@case()
def binary(dtype):
    return each_of(BINARY), pairs(dtype)


@case(compare=assert_equal_in_value)
def extremes(dtype):
    return each_of([arithmetic.maximum, arithmetic.minimum]), pairs(dtype)


@case(dtypes.REALS)
def whole_division(dtype):
    return each_of([arithmetic.floor_divide, arithmetic.remainder]), pairs(dtype, True)


@case(dtypes.FLOATS, assert_within_ulps)
def approximate(dtype):
    return each_of(APPROXIMATE), [values(dtype)]


@case(dtypes.REALS, assert_within_ulps)
def approximate_binary(dtype):
    return each_of(APPROXIMATE_BINARY), pairs(dtype)


@case()
def cast(dtype):
    return lambda x: [conversion.cast(x, to) for to in DTYPES if to != dtype], [values(dtype)]


@case()
def choices(dtype):
    def function(mask, x, y):
        same = [conversion.copy(x), conversion.stop_gradient(x)]
        same += [conversion.overwrite(x, y), conversion.overwrite_untaped(y, x)]
        return [logic.select(mask, value, y) for value in same]

    x, y = pairs(dtype)
    return function, [small(x.shape, dtypes.bool_, 0, 2), x, y]


@case()
def sources(dtype):
    numbers = edge_values(dtype)[[0, 1, -2, -1]].tolist()
    return lambda: [iota(37), *(full((3, 7), number, dtype) for number in numbers)], []


@case()
def movement(dtype):
    def function(x):
        window = {"starts": (4, 1, 35), "steps": (-2, 3, -1)}
        part = slice_p(x, sizes=(3, 2, 30), **window)
        row = slice_p(x, starts=(0, 2, 0), sizes=(5, 1, 37), steps=(1, 1, 1))
        return [
            transpose(reshape(transpose(x, (1, 0, 2)), (10, 111)), (1, 0)),
            broadcast(row, (2, 5, 4, 37)),
            update_p(x, part, starts=(0, 5, 2), steps=(2, -1, 1)),
            concat([x, row, x], 1),
            concat([part, part], 2),
            diagonal(x, 3),
            restride_p(x, axis=2, start=1, sizes=(4, 9), steps=(5, 2)),
            window_p(x, axis=2, size=3, count=11, step=3, dilation=2),
        ]

    return function, [cube(dtype)]


@case()
def gather(dtype):
    def function(x, positions):
        found = [gather_p(x, positions, axis=axis) for axis in range(3)]
        rows = broadcast(positions, (5, 6, 19))
        return [*found, take_along_p(x, rows, axis=2), normalize_p(positions, size=5)]

    return function, [cube(dtype), small((19,), dtypes.int64, -5, 5)]


@case(dtypes.FLOATS, assert_equal_in_value)
def overlapping_windows(dtype):
    return lambda x: overlap_add(x, 1, 37, 3, 2), [small((5, 3, 11), dtype)]


def along_axes(*reductions):
    return lambda x: [op(x, axes) for op in reductions for axes in ([2], [0], [0, 1, 2])]


@case(dtypes.REALS, assert_equal_in_value)
def sums(dtype):
    return along_axes(reduction.total), [small((5, 6, 37), dtype)]


@case(dtypes.REALS)
def products(dtype):
    factors = np.random.default_rng(0).choice([1, -1, 3], (5, 6, 37), p=[0.5, 0.495, 0.005])
    return along_axes(reduction.product), [converted(factors, dtype)]


@case(compare=assert_equal_in_value)
def reduced_extremes(dtype):
    return along_axes(reduction.greatest, reduction.least), [cube(dtype)]


@case(dtypes.REALS, assert_equal_in_value)
def matrix_product(dtype):
    return matmul, [small((2, 13, 21), dtype), small((2, 21, 37), dtype)]


@case([dtypes.int64])
def random_bits(dtype):
    return lambda key: random_bits_p(key, shape=(7, 37)), [np.array([-(3**39), 2**40 + 5], dtype)]


@pytest.mark.parametrize(
    ("name", "dtype"), [(name, dtype) for name in CASES for dtype in CASES[name][0]], ids=str
)
def test_loop_rule_matches_numpy_rule(name, dtype):
    _, make, compare = CASES[name]
    function, arrays = make(dtype)
    results = run_natively(function, *arrays), run_eagerly(function, *arrays)
    outputs = graph_of(function, *arrays).outputs
    for found, wanted, output in zip(*results, outputs, strict=True):
        try:
            compare(found, wanted)
        except AssertionError as error:
            raise AssertionError(f"{output.node.op}{output.node.params}: {error}") from None


def test_every_loop_rule_has_a_case_for_each_of_its_dtypes():
    covered = set()
    for accepts, make, _ in CASES.values():
        for dtype in accepts:
            function, arrays = make(dtype)
            covered.update((node.op, dtype) for node in graph_of(function, *arrays).nodes)
    modules = pkgutil.walk_packages(oarlock.primitives.__path__, "oarlock.primitives.")
    native = {
        op
        for module in modules
        for _, op in inspect.getmembers(importlib.import_module(module.name))
        if isinstance(op, Primitive) and (op.kind is not Kind.HOST or op is matmul)
    }
    assert matmul in native
    missing = native - {op for op, _ in covered}
    assert not missing, f"Add a case for {sorted(map(str, missing))}."
    typed = {
        (op, dtype) for op in native for dtype in DTYPES if dtype in getattr(op, "accepts", ())
    }
    assert not typed - covered


@pytest.mark.parametrize("op", [arithmetic.floor_divide, arithmetic.remainder], ids=str)
@pytest.mark.parametrize("place", [0, 36])
def test_an_integer_divisor_of_zero_is_an_error(op, place):
    divisors = np.ones(37, np.int32)
    divisors[place] = 0
    with pytest.raises(IntegerDivisionError):
        run_natively(op, np.arange(37, dtype=np.int32), divisors)


@pytest.mark.parametrize("position", [37, -38, 2**62, -(2**63)])
@pytest.mark.parametrize("axis", [0, 2])
def test_a_position_out_of_range_is_an_error(position, axis):
    arrays = cube(dtypes.float32), np.array([0, position, 1])
    with pytest.raises(BadIndexError):
        run_natively(lambda x, positions: gather_p(x, positions, axis=axis), *arrays)
