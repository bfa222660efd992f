"""Complex tensors and their parts."""

import numpy as np

from op_database import ALL, COMPLEX, WIDE, Case, Refused, each, nonzero, positive, real, values


def pairs(x):
    return np.stack([x.real, x.imag], -1)


CASES = [
    Case("real", np.real, real(3, 4), dtypes=COMPLEX, view=True, edges=True),
    Case("imag", np.imag, real(3, 4), dtypes=COMPLEX, view=True, edges=True),
    Case("as_real view_as_real", pairs, real(3, 4), dtypes=COMPLEX, view=True, edges=True),
    Case("real", np.real, real(3, 4)),
    Refused("imag as_real", RuntimeError, real(3)),
    Case("as_complex view_as_complex", lambda x: x[..., 0] + 1j * x[..., 1],
         each(real(2), real(3, 4, 2), real(0, 2)), dtypes=WIDE, view=True),
    Refused("as_complex", ValueError, each(real(), real(2, 3))),
    Case("conj", lambda x: x.conj() if x.dtype != bool else x, real(3, 4), dtypes=ALL, edges=True),
    Case("angle", np.angle, nonzero(3, 4), dtypes=WIDE + COMPLEX, edges="scalar empty"),
    Case("angle", lambda x: np.array([0, np.nan, np.pi, 0]), values([-0.0, np.nan, -1, np.inf]),
         derivatives=0),
    Case("complex", np.vectorize(complex, otypes=[complex]), real(3, 1), real(4), dtypes=WIDE,
         edges=True),
    Refused("complex", ValueError, real(3), each(real(2), real(3, dtype="float64"))),
    Refused("complex", RuntimeError, real(3), real(3), dtypes="int32"),
    Case("polar", lambda size, angle: size * np.exp(1j * angle), positive(3, 1), real(4),
         dtypes=WIDE, edges="scalar empty"),
]  # fmt: skip
