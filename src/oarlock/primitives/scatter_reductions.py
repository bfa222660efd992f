"""Scatters that keep the greatest, the least or the product of all that meets at a position."""

import numpy as np

from oarlock.base import dtypes
from oarlock.core.primitive import Primitive
from oarlock.core.tensor import Tensor
from oarlock.primitives.conversion import cast
from oarlock.primitives.indexing import combine_at, gather_p, scatter_add_p, scatter_type
from oarlock.primitives.logic import equal, is_chosen, select
from oarlock.primitives.sources import full


def _extreme_gradient(
    grad: Tensor, x: Tensor, positions: Tensor, new: Tensor, out: Tensor, axis: int, position: int
) -> Tensor:
    """Shared evenly by the elements that equal the result, or that made it NaN."""
    wide = dtypes.computed_in(x.dtype)
    kept, written = is_chosen(x, out), is_chosen(new, gather_p(out, positions, axis=axis))
    count = scatter_add_p(cast(kept, wide), positions, cast(written, wide), axis=axis)
    share = cast(cast(grad, wide) / count, x.dtype)
    if position == 0:
        return select(kept, share, 0)
    return select(written, gather_p(share, positions, axis=axis), 0)


def _extreme(name: str, ufunc: np.ufunc) -> Primitive:
    return Primitive(
        name,
        infer=scatter_type,
        numpy=lambda x, positions, new, *, axis: combine_at(ufunc, x, positions, new, axis),
        gradients={"x": _extreme_gradient, "positions": None, "new": _extreme_gradient},
        may_fail=True,
    )


scatter_max_p = _extreme("scatter_max", np.maximum)
scatter_min_p = _extreme("scatter_min", np.minimum)


def _factor_gradient(grad: Tensor, x: Tensor, positions: Tensor, new: Tensor, axis: int) -> Tensor:
    """The product of the other factors, found without dividing by a zero."""

    def over_others(terms: Tensor) -> Tensor:
        totals = scatter_add_p(full(x.shape, 0, terms.dtype), positions, terms, axis=axis)
        return gather_p(totals, positions, axis=axis) - terms

    is_zero = equal(new, 0)
    nonzero = select(is_zero, 1, new)
    products = gather_p(
        scatter_multiply_p(grad * x, positions, nonzero, axis=axis), positions, axis=axis
    )
    # A lone other zero stays a factor, so that the next derivative is right.
    count, lone = over_others(cast(is_zero, dtypes.int64)), over_others(select(is_zero, new, 0))
    return products / nonzero * select(equal(count, 0), 1, select(equal(count, 1), lone, 0))


scatter_multiply_p: Primitive = Primitive(
    "scatter_multiply",
    infer=scatter_type,
    numpy=lambda x, positions, new, *, axis: combine_at(np.multiply, x, positions, new, axis),
    gradients={
        "x": lambda grad, positions, new, axis: scatter_multiply_p(grad, positions, new, axis=axis),
        "positions": None,
        "new": _factor_gradient,
    },
    may_fail=True,
)
