"""Ops that make tensors: from data, from a shape, and of the sizes of another."""

import math
from typing import Any

import numpy as np

from oarlock.base import dims, dtypes
from oarlock.base.dims import Symbolic
from oarlock.base.dtypes import Array, DType
from oarlock.base.errors import ArgumentError, PromotionError
from oarlock.base.state import state
from oarlock.core.tensor import Tensor
from oarlock.core.traced_float import TracedFloat
from oarlock.primitives import sources
from oarlock.primitives.conversion import cast, cast_p, copy, stop_gradient, transferred
from oarlock.primitives.elementwise import lift
from oarlock.primitives.movement import concat, reshape
from oarlock.runtime import buffers
from paddle._core import dtype as public
from paddle._core.handle import Handle
from paddle._ops.arguments import to_dims, to_number
from paddle._ops.table import op

_TRACED = (Handle, Tensor, Symbolic, TracedFloat)


def from_data(data: Any, dtype: DType | None = None) -> Tensor:
    """A new tensor with no history, from a tensor, an array, a number or nested lists of them."""
    if isinstance(data, Handle):
        data = data._impl
    if type(data) is Tensor:
        with state.using(device=data.device):
            return cast_p(stop_gradient(data), dtype=dtype or data.dtype)
    if type(data) in (Symbolic, TracedFloat):
        natural = dtypes.int64 if type(data) is Symbolic else public.to_engine(None)
        return copy(lift(data, (), dtype or natural))
    is_list = isinstance(data, list | tuple)
    array = None if is_list and _is_of_tensors(data) else _to_array(data, dtype)
    if array is None:
        parts = [from_data(part, dtype) for part in data]
        common = _common_dtype({part.dtype for part in parts})
        return concat([reshape(cast(part, common), (1, *part.shape)) for part in parts], 0)
    if is_list and dtype is None and array.dtype == dtypes.int32:
        dtype = dtypes.int64
    if dtype is not None and dtype != array.dtype:
        tensor = Tensor(dtypes.convert(array, dtype))
    elif isinstance(data, np.ndarray | np.generic) or array.dtype not in dtypes.INEXACT or dtype:
        tensor = Tensor(buffers.copy_of(array))
    else:
        tensor = Tensor(dtypes.convert(array, _default_for(array.dtype)))
    if not public.is_supported(tensor.dtype):
        raise ArgumentError(f"tensors cannot hold {tensor.dtype}. Give another dtype.")
    if state.device is not None:
        with state.using(trace=None):
            tensor = transferred(tensor, state.device)
    # A traced function makes the tensor anew on every call, and may write to it.
    return tensor if state.trace is None else state.trace.constant(tensor)


def _is_of_tensors(data: Any) -> bool:
    """Whether nested lists are to be stacked as tensors, not read by NumPy."""
    first, depth = data, 0
    while isinstance(first, list | tuple) and first:
        first, depth = first[0], depth + 1
        if depth > sources.MAX_RANK:
            raise ArgumentError(
                f"a tensor has at most {sources.MAX_RANK} axes, but the lists are nested deeper."
            )
    return isinstance(first, Handle | Tensor) if state.trace is None else _holds_traced(data)


def _common_dtype(kinds: set[DType]) -> DType:
    if len(kinds) > 1:
        kinds = {dtypes.computed_in(kind) for kind in kinds}
    return np.result_type(*kinds)


def _holds_traced(data: Any) -> bool:
    if isinstance(data, list | tuple):
        return any(map(_holds_traced, data))
    return type(data) in _TRACED or isinstance(data, Handle)


def _to_array(data: Any, wanted: DType | None = None) -> Array:
    if not isinstance(data, np.ndarray | np.generic | list | tuple | int | float | complex):
        raise PromotionError(
            f"the data must be a number, list, array or Tensor, but is {type(data).__name__}."
        )
    try:
        array = np.asarray(data)
    except ValueError:
        raise ArgumentError(
            "the nested lists must all have the same length at each depth."
        ) from None
    if array.ndim > sources.MAX_RANK:
        sources.checked_type(array.shape, array.dtype)
    array = array.astype(array.dtype.newbyteorder("="), copy=False)
    if array.dtype not in dtypes.ALL:
        raise ArgumentError(f"the data must be numbers of at most 64 bits, but is {array.dtype}.")
    is_bits = array.dtype == dtypes.uint16 and (wanted is None or wanted == dtypes.bfloat16)
    return array.view(dtypes.bfloat16) if is_bits else array


def natural_dtype(data: Any) -> DType | None:
    """The dtype that NumPy gives nested lists, unless they hold tensors or traced numbers."""
    return None if _holds_traced(data) else _to_array(data).dtype


def _default_for(dtype: DType) -> DType:
    default = public.to_engine(None)
    if dtype in dtypes.COMPLEX:
        return dtypes.complex128 if default == dtypes.float64 else dtypes.complex64
    return default


@op("to_tensor", tensors=0)
def to_tensor(holder: Any, dtype: DType | None) -> Tensor:
    """The data comes inside a dict, so that the table leaves its types alone."""
    return from_data(holder["data"], dtype)


@op("memcpy")
def move(x: Tensor, device: Any) -> Tensor:
    """A copy on another device, which gradients flow back through."""
    return copy(x) if x.device is device else transferred(x, device)


@op("full", tensors=0)
def full(shape: Any, value: Any, dtype: DType) -> Tensor:
    if type(value) is Tensor:
        value = cast(reshape(stop_gradient(value), ()), dtype)
    elif isinstance(value, str):
        value = int(value) if value.lstrip("+-").isdecimal() else float(value)
    elif not isinstance(value, int | float | complex | Symbolic):
        raise PromotionError(f"the value must be a number, but is {type(value).__name__}.")
    return copy(lift(value, to_dims(shape), dtype))


@op("arange", tensors=0)
def arange(start: Any, end: Any, step: Any, dtype: DType | None, closed: bool = False) -> Tensor:
    start, end, step = map(to_number, (start, end, step))
    numbers = start, end, step
    if not all(isinstance(number, int | float | Symbolic) for number in numbers):
        raise PromotionError(f"start, end and step must be real numbers, but are {numbers}.")
    is_float = any(isinstance(number, float) for number in numbers)
    if any(isinstance(number, float) and not math.isfinite(number) for number in numbers):
        raise ArgumentError(f"the range must be finite, but is {start} to {end} by {step}.")
    if is_float and dtype in dtypes.INTEGERS:
        (start, end, step), is_float = map(int, numbers), False
    if step == 0:
        raise ArgumentError("the step must not be zero.")
    if is_float:
        dtype = dtype or public.to_engine(None)
        # As in Paddle, the length is worked out in the precision of the result.
        real = np.float64 if dtype == dtypes.float64 else np.float32
        with np.errstate(all="ignore"):
            span = (real(float(end)) - real(float(start))) / real(float(step))
        if not span < 2**60:
            raise MemoryError(f"The range from {start} to {end} by {step} does not fit in memory.")
        steps = math.floor(max(span, -1)) + 1 if closed else math.ceil(max(span, 0))
        return cast_p(cast(sources.iota(steps), dtypes.float64) * step + start, dtype=dtype)
    count = dims.ceil_divide((end - start if step > 0 else start - end) + closed, abs(int(step)))
    positions = sources.iota(count if count >= 0 else 0)
    if not (dims.same(start, 0) and dims.same(step, 1)):
        positions = positions * step + start
    return cast(positions, dtype or dtypes.int64)


@op("shape")
def shape(x: Tensor) -> Tensor:
    if state.trace is None or not x.ndim:
        return from_data(list(x.shape), dtypes.int64)
    # In this form `as_sizes` can tell the sizes again.
    return copy(concat([sources.full((1,), size, dtypes.int64) for size in x.shape], 0))


@op("numel")
def numel(x: Tensor) -> Tensor:
    return copy(sources.full((), dims.product(x.shape), dtypes.int64))
