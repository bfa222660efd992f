"""Prints the coefficients in `oarlock/backends/cpu/vector_math.py`, lowest power first.

Each polynomial is a weighted minimax fit, found by Lawson's iteration on a dense grid.
"""

import math
from collections.abc import Callable

import numpy as np
import scipy.special

Function = Callable[[np.ndarray], np.ndarray]


def fit(name: str, target: Function, weight: Function, low: float, high: float, terms: int) -> None:
    """Minimise the greatest `weight(x) * |polynomial(x) - target(x)|` between `low` and `high`."""
    x = low + (high - low) * (1 - np.cos(np.linspace(0, np.pi, 4001)[1:])) / 2
    x = x[np.abs(x) > 1e-3]
    basis, wanted = np.vander(x, terms, increasing=True) * weight(x)[:, None], target(x) * weight(x)
    emphasis = np.ones_like(x)
    for _ in range(300):
        root = np.sqrt(emphasis)
        coefficients = np.linalg.lstsq(basis * root[:, None], wanted * root, rcond=None)[0]
        error = np.abs(basis @ coefficients - wanted)
        emphasis *= error / (emphasis @ error)
    rounded = ", ".join(str(np.float32(c)) for c in coefficients)
    print(f"{name} = ({rounded})  # relative error {error.max():.1e}")


def main() -> None:
    half_ln2, quarter_pi = math.log(2) / 2 * 1.001, math.pi / 4 * 1.001
    erf, erfc = scipy.special.erf, scipy.special.erfc
    fit(
        "_EXPM1",
        lambda r: (np.expm1(r) - r) / r**2,
        lambda r: np.abs(r**2 / np.expm1(r)),
        *(-half_ln2, half_ln2, 5),
    )
    fit(
        "_LOG1P",
        lambda f: (np.log1p(f) - f + f**2 / 2) / f**3,
        lambda f: np.abs(f**3 / np.log1p(f)),
        *(math.sqrt(0.5) - 1, math.sqrt(2) - 1, 8),
    )
    fit(
        "_ERF",
        lambda x: np.log(erfc(x)) / x,
        lambda x: x * erfc(x) / erf(x),
        *(0, 4, 9),
    )
    fit(
        "_SIN",
        lambda z: (np.sin(z**0.5) / z**0.5 - 1) / z,
        lambda z: z,
        *(0, quarter_pi**2, 3),
    )
    fit(
        "_COS",
        lambda z: (np.cos(z**0.5) - 1) / z,
        lambda z: z / np.cos(z**0.5),
        *(0, quarter_pi**2, 4),
    )


if __name__ == "__main__":
    main()
