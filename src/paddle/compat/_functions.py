"""The tensor functions."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

from oarlock.base.errors import AssertedError
from paddle import linalg, tensor as T
from paddle._core.static_mode import one_op
from paddle._ops import sorting
from paddle.framework.random import Generator
from paddle.tensor._results import deliver
from paddle.tensor.tensor import Tensor
from paddle.tensor.views import split_with_sizes


class Found(NamedTuple):
    values: Tensor
    indices: Tensor


class SlogdetResult(NamedTuple):
    sign: Tensor
    logabsdet: Tensor


def _delivered(results: Sequence[Tensor], out: Any) -> list[Tensor]:
    return [
        deliver(result, place) for result, place in zip(results, out or (None, None), strict=True)
    ]


def _extreme(
    name: str, input: Tensor, out: Any, dim: Any = None, keepdim: bool = False, other: Any = None
) -> Any:
    other = dim if isinstance(dim, Tensor) else other
    if other is not None:
        return getattr(T, f"{name}imum")(input, other, out=out)
    if dim is None:
        return deliver(getattr(T, name)(input), out)
    # NaN wins, which `argmax` alone would pass over.
    is_nan = T.isnan(input)
    first = getattr(T, f"arg{name}")(input, dim, True)
    places = T.where(is_nan.any(dim, True), is_nan.astype("int32").argmax(dim, True), first)
    values = T.take_along_axis(input, places, dim) if input.ndim else input.clone()
    results = [x if keepdim else x.squeeze(dim) for x in (values, places)]
    return Found(*_delivered(results, out))


def max(input: Tensor, *args: Any, out: Any = None, **kwargs: Any) -> Any:
    """The greatest element; along a `dim`, values and indices; with `other`, `maximum`."""
    return _extreme("max", input, out, *args, **kwargs)


def min(input: Tensor, *args: Any, out: Any = None, **kwargs: Any) -> Any:
    """The least element; along a `dim`, values and indices; with `other`, `minimum`."""
    return _extreme("min", input, out, *args, **kwargs)


def median(input: Tensor, dim: int | None = None, keepdim: bool = False, *, out: Any = None) -> Any:
    """The lower middle element, and with `dim` its index too."""
    found = T.median(input, dim, keepdim, "min")
    return deliver(found, out) if dim is None else Found(*_delivered(found, out))


def nanmedian(
    input: Tensor, dim: int | None = None, keepdim: bool = False, *, out: Any = None
) -> Any:
    """`median` of the elements that are not NaN."""
    found = T.nanmedian(input, dim, keepdim, "min")
    return (
        deliver(found, out)
        if dim is None
        else Found(*_delivered([found[0], found[1].clip(0)], out))
    )


def sort(
    input: Tensor, dim: int = -1, descending: bool = False, stable: bool = False, out: Any = None
) -> Found:
    """The sorted values and their indices. It is always stable."""
    return Found(*_delivered(sorting.sort(input, dim, descending), out))


@one_op
def split(
    tensor: Tensor, split_size_or_sections: int | Sequence[int], dim: int = 0
) -> tuple[Tensor, ...]:
    """Views of pieces of one size, of which the last may be shorter, or of given sizes."""
    sizes = split_size_or_sections
    if not isinstance(sizes, Sequence):
        if sizes < 1:
            raise AssertedError(f"split: the size must be positive, but is {sizes}.")
        count, left = divmod(int(tensor.shape[dim]), sizes)
        sizes = [sizes] * count + ([left] if left or not count else [])
    return tuple(split_with_sizes(tensor, sizes, dim))


def unique(
    input: Tensor,
    sorted: bool = True,
    return_inverse: bool = False,
    return_counts: bool = False,
    dim: int | None = None,
) -> Any:
    """`paddle.unique`."""
    return T.unique(input, False, return_inverse, return_counts, dim)


def equal(input: Tensor, other: Tensor) -> bool:
    """Whether the shapes and all the elements are equal."""
    if input.dtype != other.dtype:
        input, other = input.astype("complex128"), other.astype("complex128")
    return bool(T.equal_all(input, other))


def slogdet(x: Tensor, out: Any = None) -> SlogdetResult:
    """The determinant's sign, and the logarithm of its size."""
    sign, logarithm = linalg.slogdet(x).unbind()
    return SlogdetResult(*_delivered([sign.clone(), logarithm.real().clone()], out))


def seed() -> int:
    """Seed from the system's entropy, and return that seed."""
    return Generator().seed()
