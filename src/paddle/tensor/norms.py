"""Norms and distances."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING

from oarlock.base.errors import ArgumentError
from paddle._core.aliases import aliased
from paddle._core.blame import blamed
from paddle._core.dtype import DTypeLike
from paddle._core.handle import unwrap
from paddle._core.static_mode import one_op
from paddle._ops import matrices, norms
from paddle._ops.arguments import Axes, to_axis, to_dims
from paddle.tensor._derived import rounded_once
from paddle.tensor._results import deliver, in_place_form
from paddle.tensor.manipulation import cast, reshape, transpose

if TYPE_CHECKING:
    from paddle.tensor.tensor import Tensor

__all__ = ["cdist", "dist", "norm", "pdist", "renorm", "renorm_"]

_MATRIX_ORDERS = ("fro", "nuc", 1, -1, 2, -2, math.inf, -math.inf)


@aliased(ord="p", dim="axis")
def vector_norm(
    x: Tensor,
    p: float = 2.0,
    axis: Axes = None,
    keepdim: bool = False,
    name: str | None = None,
    *,
    dtype: DTypeLike | None = None,
    out: Tensor | None = None,
) -> Tensor:
    """`sum(abs(x) ** p) ** (1 / p)` along some axes, or all. Its gradient at zero is zero.

    `p=0` counts the elements that are not zero. `inf` gives the greatest size and `-inf` the least.
    """
    return deliver(norms.p_norm(x if dtype is None else cast(x, dtype), p, axis, keepdim), out)


@rounded_once
@one_op
def matrix_norm(
    x: Tensor,
    p: float | str = "fro",
    axis: Sequence[int] = (-2, -1),
    keepdim: bool = False,
    name: str | None = None,
) -> Tensor:
    """A norm of the matrices whose rows and columns are the two axes.

    `p` is "fro" for the 2-norm of the elements, or "nuc" for the sum of the singular values. 2
    gives the greatest singular value, 1 the greatest 1-norm of a column, and `inf` that of a row.
    Their negatives give the least.
    """
    rank = unwrap(x, "matrix_norm").ndim
    plane = [to_axis(one, rank) for one in to_dims(axis)]
    if len(plane) != 2 or plane[0] == plane[1]:
        raise blamed(ArgumentError(f"a matrix has two different axes, but they are {plane}."))
    if p not in _MATRIX_ORDERS:
        raise blamed(ArgumentError(f"p must be in {list(_MATRIX_ORDERS)} for matrices, not {p!r}."))
    if p == "fro":
        return vector_norm(x, 2, plane, keepdim)
    stack = transpose(x, [number for number in range(rank) if number not in plane] + plane)
    if p in ("nuc", 2, -2):
        sizes = matrices.svdvals(stack)
    else:
        sizes = vector_norm(stack, 1, -2 if p in (1, -1) else -1)
    result = vector_norm(sizes, 1 if isinstance(p, str) else math.copysign(math.inf, p), -1)
    kept = [1 if number in plane else size for number, size in enumerate(x.shape)]
    return reshape(result, kept) if keepdim else result


@aliased(input="x", A="x", ord="p", dim="axis")
@one_op
def norm(
    x: Tensor,
    p: float | str | None = None,
    axis: Axes = None,
    keepdim: bool = False,
    out: Tensor | None = None,
    dtype: DTypeLike | None = None,
    name: str | None = None,
) -> Tensor:
    """`matrix_norm` if there are two axes or `p` is "nuc", and otherwise `vector_norm`.

    The default is the 2-norm of the elements, which for matrices is "fro".
    """
    x = x if dtype is None else cast(x, dtype)
    if p is None or p == "fro":
        return vector_norm(x, 2, axis, keepdim, out=out)
    if isinstance(p, str) or (isinstance(axis, list | tuple) and len(axis) == 2):
        axes = range(unwrap(x, "norm").ndim) if axis is None else axis
        return deliver(matrix_norm(x, p, axes, keepdim), out)
    return vector_norm(x, p, axis, keepdim, out=out)


@rounded_once
@one_op
def cond(x: Tensor, p: float | str | None = None, name: str | None = None) -> Tensor:
    """The `matrix_norm` of `x` times that of its inverse. `p` defaults to 2.

    For 2 and -2 it is a ratio of singular values, and the matrices need not be square.
    """
    if p not in (None, 2, -2):
        return matrix_norm(x, p) * matrix_norm(matrices.inverse(x), p)
    sizes = matrices.svdvals(x)
    greatest, least = (vector_norm(sizes, order, -1) for order in (math.inf, -math.inf))
    if sizes.shape[-1] == 0:
        return greatest
    return least / greatest if p == -2 else greatest / least


def dist(x: Tensor, y: Tensor, p: float = 2, name: str | None = None) -> Tensor:
    """The `vector_norm` of all of `x - y`."""
    return norms.dist(x, y, p)


def cdist(
    x: Tensor,
    y: Tensor,
    p: float = 2.0,
    compute_mode: str = "use_mm_for_euclid_dist_if_necessary",
    name: str | None = None,
) -> Tensor:
    """The `p`-norm distance from each row of `x` to each row of `y`. Leading axes broadcast.

    For `p=2` and more than 25 rows it uses a matrix product, which is quicker but loses small
    distances to rounding. "use_mm_for_euclid_dist" always does, and
    "donot_use_mm_for_euclid_dist" never.
    """
    return norms.cdist(x, y, p, compute_mode)


def pdist(x: Tensor, p: float = 2.0, name: str | None = None) -> Tensor:
    """The distance of each row of a matrix from each later row."""
    return norms.pdist(x, p)


def renorm(x: Tensor, p: float, axis: int, max_norm: float) -> Tensor:
    """`x`, with each slice along `axis` whose norm exceeds `max_norm` scaled down to that."""
    return norms.renorm(x, p, axis, max_norm)


renorm_ = in_place_form(renorm)
