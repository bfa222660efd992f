"""Ops that make evenly spaced numbers."""

from typing import Any

from oarlock.base import dims, dtypes
from oarlock.base.dims import Symbolic
from oarlock.base.dtypes import DType
from oarlock.base.errors import ArgumentError, PromotionError
from oarlock.core.tensor import Tensor
from oarlock.primitives.conversion import cast, stop_gradient
from oarlock.primitives.elementwise import lift, require_dtype
from oarlock.primitives.logic import select
from oarlock.primitives.movement import reshape
from oarlock.primitives.sources import iota
from oarlock.primitives.transcendental import power
from paddle._ops.arguments import to_dim, to_number
from paddle._ops.table import op


def _scalar(value: Any, dtype: DType) -> Tensor:
    """A float64 scalar. For an integer `dtype` it is first made an integer, as in Paddle."""
    if type(value) is Tensor:
        value = reshape(stop_gradient(value), ())
    elif not isinstance(value, int | float | Symbolic):
        raise PromotionError(f"a number or a Tensor is needed, but got {type(value).__name__}.")
    value = cast(lift(value, (), dtypes.float64), dtypes.float64)
    return cast(cast(value, dtype), dtypes.float64) if dtype in dtypes.INTEGERS else value


def _spaced(start: Any, stop: Any, count: Any, dtype: DType) -> Tensor:
    require_dtype(dtype, dtypes.REALS)
    start, stop, count = _scalar(start, dtype), _scalar(stop, dtype), to_number(count)
    count = to_dim(int(count) if isinstance(count, float) else count)
    if count < 0:
        raise ArgumentError(f"num must not be negative, but is {count}.")
    step, steps = (stop - start) / dims.maximum(count - 1, 1), cast(iota(count), dtypes.float64)
    # Each half is measured from its own end, so that both ends are exact.
    return select(steps * 2 < count, start + step * steps, stop + step * (steps - (count - 1)))


@op("linspace", tensors=0)
def linspace(start: Any, stop: Any, count: Any, dtype: DType) -> Tensor:
    return cast(_spaced(start, stop, count, dtype), dtype)


@op("logspace", tensors=0)
def logspace(start: Any, stop: Any, count: Any, base: Any, dtype: DType) -> Tensor:
    return cast(power(_scalar(base, dtype), _spaced(start, stop, count, dtype)), dtype)
