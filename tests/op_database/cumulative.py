"""Running results, differences and trapezoids."""

import numpy as np
import scipy.integrate

from op_database import COMPLEX, FLOATS, Case, Refused, each, nonzero, real, values

AXES = each(None, 0, -1)


def running(ufunc):
    return lambda x, axis: ufunc.accumulate(x.ravel() if axis is None else x, axis or 0)


def running_extreme(ufunc):
    def reference(x, axis):
        x, axis = (x.ravel(), 0) if axis is None else (x, axis)
        found, places = ufunc.accumulate(x, axis), np.indices(x.shape)[axis]
        return found, np.maximum.accumulate(places * (found == x), axis)

    return reference


CASES = [
    Case("cumsum", np.cumsum, real(3, 4), AXES, dtypes=(*FLOATS, *COMPLEX, "int32", "int64"),
         edges="empty nonfinite"),
    Case("cumsum", np.cumsum, real(3, 4), 1, dtype="float64"),
    Refused("cumsum", IndexError, real(3), 1),
    Case("cumprod", np.cumprod, nonzero(3, 4), each(0, -1), dtypes=(*FLOATS, *COMPLEX, "int64")),
    Case("cumprod", np.cumprod, values([2, 0, 3, 0, 4]), 0),
    Case("cummax", running_extreme(np.maximum), real(3, 4), AXES, dtypes=(*FLOATS, "int64")),
    Case("cummin", running_extreme(np.minimum), real(3, 4), AXES, dtypes=(*FLOATS, "int64")),
    Case("logcumsumexp", running(np.logaddexp), each(real(3, 4), values([[900, 901]])), AXES,
         loosen=2),
    Case("diff", np.diff, real(3, 5), each(1, 2), each(0, -1), dtypes=(*FLOATS, "int64", "bool")),
    Case("diff", np.diff, real(2, 3), prepend=real(2, 1), append=real(2, 2)),
    Case("trapezoid", scipy.integrate.trapezoid, real(3, 4), dx=0.5, axis=each(0, -1)),
    Case("trapezoid", scipy.integrate.trapezoid, real(3, 4), each(real(4), real(3, 4)), loosen=2),
    Case("cumulative_trapezoid", scipy.integrate.cumulative_trapezoid, real(3, 4), real(4),
         loosen=2),
    Case("vander", np.vander, nonzero(4), each(None, 3), each(False, True),
         dtypes=(*FLOATS, "int64")),
]  # fmt: skip
