"""Random tensors. Eager and compiled code draw the same numbers, which are not Paddle's."""

from __future__ import annotations

import operator
from typing import TYPE_CHECKING

from oarlock.base import dtypes
from oarlock.composites.random import Generator
from oarlock.primitives.movement import common_shape
from paddle._core.dtype import DTypeLike, to_engine
from paddle._core.handle import Handle
from paddle._core.place import PlaceLike
from paddle._ops import creation as ops
from paddle._ops.arguments import ShapeLike
from paddle.tensor._results import created, deliver

if TYPE_CHECKING:
    from paddle.tensor.tensor import Tensor

__all__ = ["normal", "rand", "randint", "randn", "seed", "uniform"]


def seed(seed: int) -> Generator:
    """Make the draws that follow repeatable."""
    ops.generator.seed(operator.index(seed))
    return ops.generator


def rand(
    shape: ShapeLike,
    dtype: DTypeLike | None = None,
    name: str | None = None,
    *,
    out: Tensor | None = None,
    device: PlaceLike | None = None,
    requires_grad: bool = False,
    pin_memory: bool = False,
) -> Tensor:
    """Uniform values from 0 up to, but never at, 1."""
    return created(ops.uniform(shape, to_engine(dtype), 0, 1, 0), out, device, requires_grad)


def uniform(
    shape: ShapeLike,
    dtype: DTypeLike | None = None,
    min: float = 0,
    max: float = 1.0,
    seed: int = 0,
    name: str | None = None,
    *,
    out: Tensor | None = None,
    device: PlaceLike | None = None,
    requires_grad: bool = False,
) -> Tensor:
    """Uniform values from `min` to `max`. A `seed` other than 0 gives the same ones each time."""
    return created(ops.uniform(shape, to_engine(dtype), min, max, seed), out, device, requires_grad)


def randn(
    shape: ShapeLike,
    dtype: DTypeLike | None = None,
    name: str | None = None,
    *,
    out: Tensor | None = None,
    device: PlaceLike | None = None,
    requires_grad: bool = False,
    pin_memory: bool = False,
) -> Tensor:
    """Normal values with mean 0 and deviation 1."""
    return created(ops.gaussian(shape, to_engine(dtype), 0, 1), out, device, requires_grad)


def normal(
    mean: float | Tensor = 0.0,
    std: float | Tensor = 1.0,
    shape: ShapeLike | None = None,
    name: str | None = None,
    *,
    out: Tensor | None = None,
) -> Tensor:
    """Normal values. If `mean` or `std` is a tensor, it gives the shape and the dtype."""
    tensors = [x._impl for x in (mean, std) if isinstance(x, Handle)]
    if tensors:
        shape = common_shape(*(tensor.shape for tensor in tensors))
    elif shape is None:
        raise ValueError("normal: a shape is needed when mean and std are numbers.")
    dtype = tensors[0].dtype if tensors else to_engine(None)
    return deliver(ops.gaussian(shape, dtype, mean, std), out)


def randint(
    low: int = 0,
    high: int | None = None,
    shape: ShapeLike = (1,),
    dtype: DTypeLike | None = None,
    name: str | None = None,
) -> Tensor:
    """Integers from `low` up to, but never at, `high`. Given one bound, it is the upper."""
    low, high = (0, low) if high is None else (low, high)
    return ops.randint(low, high, shape, to_engine(dtype, dtypes.int64))
