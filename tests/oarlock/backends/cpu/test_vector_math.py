"""The measured error of each vector function, and the conversions of 16-bit floats."""

import itertools

import numpy as np
import pytest
import scipy.special

from native_graphs import TARGETS, assert_identical, converted, edge_values, run_natively
from oarlock.base import dtypes
from oarlock.primitives import transcendental, trigonometric
from oarlock.primitives.conversion import cast

SAMPLES = 40_000


def erf(x):
    """SciPy has no long double, so this sums a series whose terms all have one sign."""
    if x.dtype == np.float64:
        return scipy.special.erf(x)
    x = np.clip(x, -7, 7)
    term, total = x, x
    for odd in range(3, 300, 2):
        term = term * 2 * x * x / odd
        total = total + term
    return total * np.exp(-x * x) / np.sqrt(np.arctan(x.dtype.type(1)))


def power(x, y):
    """For -inf to the power of -2^63, glibc's long double routine gives inf instead of zero."""
    return np.where(np.isinf(x), np.power(x.astype(np.float64), y.astype(np.float64)), x**y)


#: Each function's reference, and the error that it is allowed, in units in the last place.
FUNCTIONS = {
    "exp": (np.exp, 1.5),
    "expm1": (np.expm1, 2.5),
    "log": (np.log, 1),
    "log1p": (np.log1p, 1.5),
    "tanh": (np.tanh, 3),
    "erf": (erf, 2.5),
    "logistic": (lambda x: 1 / (1 + np.exp(-x)), 3),
    "sin": (np.sin, 2),
    "cos": (np.cos, 2),
    "power": (power, 1),
    "log2": (np.log2, 1),
    "log10": (np.log10, 2),
    "tan": (np.tan, 4),
    "asin": (np.arcsin, 4),
    "acos": (np.arccos, 4),
    "atan": (np.arctan, 3),
    "atan2": (np.arctan2, 3),
    "hypot": (np.hypot, 1),
    "sinh": (np.sinh, 3),
    "cosh": (np.cosh, 2),
    "asinh": (np.arcsinh, 3),
    "acosh": (np.arccosh, 3),
    "atanh": (np.arctanh, 3),
}
#: Where `tools/sweep_vector_math.py` finds the worst errors in float32.
WORST = [
    *(8.940697e-08, 0.062424507, 0.062474377, 0.118939094, 0.1198096, 0.12406868),
    *(0.12425315, 0.21756934, 0.2219563, 0.24940234, 0.38747272, 0.3893397),
    *(0.40706107, 0.41126618, 0.427806, 0.45806953, 0.7064308, 0.9173483),
    *(0.9232783, 1.007435, 3.9214776, 3.9265747, 5.542755, 59.91054),
    *(81.395195, 89.38432, 1511.6093, 6110.65, 119570.336, 930965.94),
]
PRIMITIVES = vars(transcendental) | vars(trigonometric)

pytestmark = pytest.mark.parametrize("target", TARGETS.values(), ids=TARGETS)


def neighbours(points, dtype):
    bits = converted(points, dtype).view(f"i{dtype.itemsize}")
    return (bits[:, None] + np.arange(-3, 4, dtype=bits.dtype)).view(dtype).ravel()


def arguments(dtype, random):
    """Every magnitude, the usual ranges, and the places where a function changes its method."""
    info = np.finfo(dtype)
    limits = np.log([float(x) for x in (info.max, info.tiny, info.smallest_subnormal)])
    quarter_turns = np.pi / 2 * np.concatenate([np.arange(1, 500), np.arange(1, 700_000, 331)])
    points = [
        *limits,
        *quarter_turns,
        *WORST,
        1,
        4,
        20,
        50,
        80,
        2.0**20,
        2.0**24,
        info.tiny,
        0.5**0.5,
        2**0.5,
    ]
    near = neighbours(np.abs(points), dtype)
    ranges = [(-1, 1), (0, 2), (-5, 5), (-25, 25), (limits[2] - 2, limits[0] + 2), (-2e6, 2e6)]
    spread = [random.uniform(*ends, SAMPLES // 2).astype(dtype) for ends in ranges]
    any_bits = np.frombuffer(random.bytes(SAMPLES * dtype.itemsize), dtype)
    return np.concatenate([edge_values(dtype), near, -near, any_bits[~np.isnan(any_bits)], *spread])


def edge_pairs(dtype):
    return np.transpose(list(itertools.product(edge_values(dtype), repeat=2)))


def power_arguments(dtype, random):
    """Results from below the subnormals to overflow, negative bases, and all pairs of edges."""
    bases = np.abs(arguments(dtype, random))
    reach = 1.25 * np.log(float(np.finfo(dtype).max))
    with np.errstate(all="ignore"):
        exponents = random.uniform(-reach, reach, len(bases)) / np.log(bases)
    negative = [-random.uniform(0, 9, 1000), random.integers(-30, 30, 1000)]
    return converted(np.concatenate([[bases, exponents], negative, edge_pairs(dtype)], 1), dtype)


def operands_of(name, dtype):
    random = np.random.default_rng(0)
    if name == "power":
        return list(power_arguments(dtype, random))
    x = arguments(dtype, random)
    if name not in ("atan2", "hypot"):
        return [x]
    return list(np.concatenate([[x, np.roll(x, 1)], edge_pairs(dtype)], 1))


def errors_in_ulps(name, operands, target):
    """The error of each result. NaN, infinity and the sign of zero are asserted to be right."""
    (found,) = run_natively(PRIMITIVES[name], *operands, target=target)
    wide = np.float64 if found.dtype == np.float32 else np.longdouble
    with np.errstate(all="ignore"):
        exact = FUNCTIONS[name][0](*(x.astype(wide) for x in operands))
        rounded = exact.astype(found.dtype)
        is_special = ~np.isfinite(rounded) | (exact == 0)
        assert_identical(found[is_special], rounded[is_special])
        below_greatest = np.nextafter(np.finfo(found.dtype).max, 0, dtype=found.dtype)
        unit = np.spacing(np.minimum(np.abs(rounded), below_greatest))
        return np.where(is_special, 0, np.abs(found - exact) / unit)


@pytest.mark.parametrize("dtype", [dtypes.float32, dtypes.float64], ids=str)
@pytest.mark.parametrize("name", FUNCTIONS)
def test_error_in_units_in_the_last_place(name, dtype, target):
    operands = operands_of(name, dtype)
    errors = errors_in_ulps(name, operands, target)
    worst = np.argmax(errors)
    assert errors[worst] <= FUNCTIONS[name][1], [x[worst] for x in operands]


def every_pattern(dtype):
    return np.arange(1 << 16, dtype=np.uint16).view(dtype)


@pytest.mark.parametrize("dtype", [dtypes.float16, dtypes.bfloat16], ids=str)
def test_every_16_bit_float_widens_exactly(dtype, target):
    narrow = every_pattern(dtype)
    (found,) = run_natively(lambda x: cast(x, dtypes.float32), narrow, target=target)
    with np.errstate(all="ignore"):
        assert_identical(found, narrow.astype(np.float32))


@pytest.mark.parametrize("dtype", [dtypes.float16, dtypes.bfloat16], ids=str)
def test_narrowing_rounds_to_nearest_even_around_every_16_bit_float(dtype, target):
    with np.errstate(all="ignore"):
        exact = every_pattern(dtype).astype(np.float32).astype(np.float64)
        halfway = [*(exact[1:] + exact[:-1]) / 2, 65520, -65520, (2 - 2**-8) * 2.0**127]
        wide = neighbours(np.concatenate([exact, halfway]), dtypes.float32)
        wide = np.concatenate([wide, edge_values(dtypes.float32)])
        (found,) = run_natively(lambda x: cast(x, dtype), wide, target=target)
        assert_identical(found, wide.astype(dtype))
