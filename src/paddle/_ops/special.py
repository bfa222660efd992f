"""Special functions."""

import math
from typing import Any

from oarlock.base import dtypes
from oarlock.base.errors import ArgumentError
from oarlock.base.state import state
from oarlock.composites import pointwise
from oarlock.core.tensor import Tensor, read
from oarlock.primitives import reduction, special
from oarlock.primitives.conversion import cast, widened
from oarlock.primitives.elementwise import require_dtype
from oarlock.primitives.movement import reshape
from oarlock.primitives.sources import iota
from paddle._core.promotion import promote, to_inexact
from paddle._ops.arguments import to_dim
from paddle._ops.elementwise import Function, of_floats
from paddle._ops.table import Op, op

erfinv = of_floats("erfinv", special.erfinv)
lgamma = of_floats("lgamma", special.lgamma)
digamma = of_floats("digamma", lambda x: special.polygamma(x, order=0))
i0 = of_floats("i0", lambda x: special.bessel(x, order=0, scaled=False))
i0e = of_floats("i0e", lambda x: special.bessel(x, order=0, scaled=True))
i1 = of_floats("i1", lambda x: special.bessel(x, order=1, scaled=False))
i1e = of_floats("i1e", lambda x: special.bessel(x, order=1, scaled=True))
sinc = of_floats("sinc", pointwise.sinc)


@op("polygamma")
def polygamma(x: Tensor, n: Any) -> Tensor:
    order = int(to_dim(n))
    if order < 0:
        raise ArgumentError(f"n must not be negative, but is {order}.")
    return special.polygamma(to_inexact(x), order=order)


@op("multigammaln")
def multigammaln(x: Tensor, p: Any) -> Tensor:
    x, count = to_inexact(x), int(to_dim(p))
    if count < 1:
        raise ArgumentError(f"p must be at least 1, but is {count}.")
    column = reshape(widened(x), (*x.shape, 1))
    terms = special.lgamma(column - cast(iota(count), column.dtype) * 0.5)
    total = reduction.total(terms, [x.ndim]) + count * (count - 1) / 4 * math.log(math.pi)
    return cast(reshape(total, x.shape), x.dtype)


def _incomplete_gamma(name: str, function: Function) -> Op:
    @op(name, tensors=2)
    def apply(x: Tensor, y: Tensor) -> Tensor:
        x, y = map(to_inexact, promote(x, y))
        require_dtype(x.dtype, dtypes.FLOATS)
        # A graph has no values to check, and gives NaN instead.
        if state.trace is None and any(read(n < 0, name).any() for n in (x, y)):
            raise ArgumentError("x and y must not be negative, but an element is.")
        return function(x, y)

    return apply


gammainc = _incomplete_gamma("gammainc", special.lower_gamma)
gammaincc = _incomplete_gamma("gammaincc", special.upper_gamma)


@op("logit")
def logit(x: Tensor, eps: float | None) -> Tensor:
    return pointwise.logit(to_inexact(x), margin=float(eps or 0))
