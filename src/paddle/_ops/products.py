"""Products of vectors and matrices."""

import itertools
from collections.abc import Sequence
from typing import Any

from oarlock.base import dims, dtypes
from oarlock.base.dims import Dim
from oarlock.base.errors import ArgumentError, BadIndexError, PreconditionError
from oarlock.base.state import state
from oarlock.core.tensor import Tensor
from oarlock.primitives import linear, reduction, strided
from oarlock.primitives.conversion import cast, widened
from oarlock.primitives.elementwise import require_dtype
from oarlock.primitives.logic import select
from oarlock.primitives.movement import broadcast, concat, narrow, reshape
from oarlock.primitives.sources import full
from paddle._ops.arguments import to_axis, to_dim, to_number, to_tensors
from paddle._ops.reduction import matrix_product
from paddle._ops.table import Op, op

#: What a size that depends on data is taken to be, when an order of products is chosen.
_GUESSED_SIZE = 16


def shapes_error(needed: str, *tensors: Tensor, kind: type[Exception] = ArgumentError) -> Exception:
    return kind(f"{needed}, but got {' and '.join(dims.show(x.shape) for x in tensors)}.")


def require_one_dtype(first: Tensor, *others: Tensor) -> None:
    for other in others:
        if other.dtype != first.dtype:
            raise ArgumentError(f"the dtypes must match, but got {first.dtype} and {other.dtype}.")


def likely_size(size: Dim) -> int:
    """A size's value in the present call. It adds no guard, so only speed may depend on it."""
    if isinstance(size, int):
        return size
    known = state.guards.examples if state.guards else {}
    return dims.evaluate(size, dict.fromkeys(dims.names_in([size]), _GUESSED_SIZE) | known)


def _batched_product(x: Tensor, y: Tensor, rank: int) -> Tensor:
    if x.ndim != rank or y.ndim != rank or x.shape[:-2] != y.shape[:-2]:
        needed = "two matrices" if rank == 2 else "two stacks of as many matrices"
        raise shapes_error(f"{needed} are needed", x, y)
    return linear.matmul(x, y)


bmm = op("bmm", tensors=2)(lambda x, y: _batched_product(x, y, 3))


@op("mv", tensors=2)
def mv(x: Tensor, vector: Tensor) -> Tensor:
    if x.ndim != 2 or vector.ndim != 1:
        raise shapes_error("a matrix and a vector are needed", x, vector)
    return matrix_product(x, vector)


@op("dot", tensors=2)
def dot(x: Tensor, y: Tensor) -> Tensor:
    if x.ndim not in (1, 2) or x.shape != y.shape:
        needed = "two vectors, or two matrices, of one shape are needed"
        raise shapes_error(needed, x, y, kind=PreconditionError)
    require_one_dtype(x, y)
    total = reduction.total(widened(x) * widened(y), [x.ndim - 1])
    return reshape(cast(total, x.dtype), x.shape[:-1])


def _added_product(name: str, rank: int) -> Op:
    @op(name, tensors=3)
    def apply(start: Tensor, x: Tensor, y: Tensor, beta: Any, alpha: Any) -> Tensor:
        require_one_dtype(start, x, y)
        require_dtype(x.dtype, dtypes.INEXACT)
        beta, alpha = to_number(beta), to_number(alpha)
        product = _batched_product(widened(x), widened(y), rank)
        added = broadcast(widened(start), product.shape)
        product = product if alpha == 1 else product * alpha
        if beta == 0:
            # As in BLAS, what `start` holds does not matter then, even if it is NaN.
            added = select(full((), False, dtypes.bool_), added, 0)
        return cast(product + (added if beta in (0, 1) else added * beta), x.dtype)

    return apply


addmm = _added_product("addmm", 2)
baddbmm = _added_product("baddbmm", 3)


@op("kron", tensors=2)
def kron(x: Tensor, y: Tensor) -> Tensor:
    require_one_dtype(x, y)
    pairs = list(itertools.zip_longest(x.shape[::-1], y.shape[::-1], fillvalue=1))[::-1]
    left = reshape(x, [size for outer, _ in pairs for size in (outer, 1)])
    right = reshape(y, [size for _, inner in pairs for size in (1, inner)])
    return reshape(left * right, [outer * inner for outer, inner in pairs])


@op("cross", tensors=2)
def cross(x: Tensor, y: Tensor, axis: Any) -> Tensor:
    require_one_dtype(x, y)
    require_dtype(x.dtype, dtypes.NUMBERS)
    axes = range(x.ndim) if axis is None or x.ndim == 0 else [to_axis(axis, x.ndim)]
    along = next((number for number in axes if x.shape[number] == 3), None)
    if along is None or x.shape != y.shape:
        raise shapes_error("the shapes must match, and have size 3 along the axis", x, y)
    a, b = ([narrow(whole, along, i, 1) for i in range(3)] for whole in (widened(x), widened(y)))
    parts = [a[i] * b[j] - a[j] * b[i] for i, j in ((1, 2), (2, 0), (0, 1))]
    return cast(concat(parts, along), x.dtype)


@op("trace")
def trace(x: Tensor, offset: Any, axis1: Any, axis2: Any) -> Tensor:
    if x.ndim < 2:
        raise shapes_error("x needs two axes", x, kind=BadIndexError)
    plane, offset = (to_axis(axis1, x.ndim), to_axis(axis2, x.ndim)), int(to_dim(offset))
    if plane[0] == plane[1]:
        raise ArgumentError(f"the two axes must differ, but both are {plane[0]}.")
    diagonal = strided.diagonal(x, offset, plane)
    return reshape(reduction.total(diagonal, [x.ndim - 2]), diagonal.shape[:-1])


def _cheapest_splits(sizes: Sequence[int]) -> dict[tuple[int, int], int]:
    """Where to split each run of a chain in which matrix `i` is `sizes[i]` by `sizes[i + 1]`."""
    costs = {(start, start + 1): 0 for start in range(len(sizes))}
    splits = {}
    for length in range(2, len(sizes)):
        for start in range(len(sizes) - length):
            stop = start + length
            costs[start, stop], splits[start, stop] = min(
                (costs[start, at] + costs[at, stop] + sizes[start] * sizes[at] * sizes[stop], at)
                for at in range(start + 1, stop)
            )
    return splits


@op("multi_dot", tensors=0)
def multi_dot(factors: Any) -> Tensor:
    first, *others = factors = to_tensors(factors)
    last = factors[-1]
    if not others or {first.ndim, last.ndim} - {1, 2} or any(x.ndim != 2 for x in others[:-1]):
        needed = "two or more matrices are needed, of which only the ends may be vectors"
        raise shapes_error(needed, *factors)
    require_one_dtype(*factors)
    sizes = [dims.product(first.shape[:-1]), *(x.shape[0] for x in others)]
    splits = _cheapest_splits([*map(likely_size, [*sizes, dims.product(last.shape[1:])])])

    def product(start: int, stop: int) -> Tensor:
        if stop - start == 1:
            return widened(factors[start])
        at = splits[start, stop]
        return matrix_product(product(start, at), product(at, stop))

    return cast(product(0, len(factors)), first.dtype)
