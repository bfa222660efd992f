"""Legacy ops that make a tensor from attributes, at random, or from another's shape."""

from __future__ import annotations

from typing import Any

import numpy as np

from oarlock.base.errors import ArgumentError
from paddle import tensor as T
from paddle._core.dtype import DataType
from paddle._legacy.attributes import FP32, INT64, dtype_in, ints
from paddle._legacy.table import Ints, direct, legacy
from paddle._ops import sampling
from paddle.tensor.tensor import Tensor

_SHAPE = {"shape": "ShapeTensor ShapeTensorList*"}


def _filled(shape: Any, value: Any, text: str, dtype: Any) -> Tensor:
    """A tensor comes before the text, and that before the number."""
    try:
        chosen = value if isinstance(value, Tensor) or not text else text
        return T.full(shape, chosen.item() if isinstance(chosen, np.ndarray) else chosen, dtype)
    except ValueError as error:
        if isinstance(error, ArgumentError):
            raise
        raise ArgumentError(f"the attribute str_value must be a number, but is {text!r}.") from None


@legacy(kernel="full shape value dtype", tensors={**_SHAPE, "value": "ValueTensor"})
def fill_constant(
    *, shape: Ints = (), value: float = 0.0, str_value: str = "", dtype: Any = FP32
) -> Tensor:
    return _filled(ints(shape), value, str_value, dtype_in("dtype", dtype))


@legacy(kernel="full_batch_size_like Input shape dtype value input_dim_idx output_dim_idx")
def fill_constant_batch_size_like(
    Input: Tensor,
    *,
    shape: Ints,
    value: float = 0.0,
    str_value: str = "",
    dtype: Any = FP32,
    input_dim_idx: int = 0,
    output_dim_idx: int = 0,
) -> Tensor:
    sizes = ints(shape)
    sizes[output_dim_idx] = Input.shape[input_dim_idx]
    return _filled(sizes, value, str_value, dtype_in("dtype", dtype))


@legacy(kernel="full_like")
def fill_any_like(X: Tensor, *, value: float = 0.0, dtype: Any = -1) -> Tensor:
    return T.full_like(X, value, dtype_in("dtype", dtype, X))


@legacy(tensors=_SHAPE)
def empty(*, shape: Ints = (), dtype: Any = FP32) -> Tensor:
    return T.empty(ints(shape), dtype_in("dtype", dtype))


@legacy(kernel="assign_value shape dtype values")
def assign_value(
    *,
    shape: Ints,
    dtype: Any,
    values: Any = (),
    bool_values: Any = (),
    int32_values: Any = (),
    int64_values: Any = (),
    fp32_values: Any = (),
    fp64_values: Any = (),
) -> Tensor:
    lists = values, bool_values, int32_values, int64_values, fp32_values, fp64_values
    given = np.asarray(max(lists, key=len))
    return T.to_tensor(given, dtype_in("dtype", dtype)).reshape(ints(shape))


@legacy()
def eye(*, num_rows: int, num_columns: int = -1, dtype: Any = FP32) -> Tensor:
    is_square = not isinstance(num_columns, Tensor) and num_columns == -1
    return T.eye(num_rows, None if is_square else num_columns, dtype_in("dtype", dtype))


@legacy()
def linspace(Start: Tensor, Stop: Tensor, Num: Tensor, *, dtype: Any) -> Tensor:
    return T.linspace(Start, Stop, Num, dtype_in("dtype", dtype))


@legacy(kernel="gaussian", tensors=_SHAPE)
def gaussian_random(
    *, shape: Ints = (), mean: float = 0.0, std: float = 1.0, seed: int = 0, dtype: Any = FP32
) -> Tensor:
    return sampling.gaussian(ints(shape), dtype_in("dtype", dtype), mean, std, seed)


@legacy(kernel="uniform shape dtype min max seed", tensors=_SHAPE)
def uniform_random(
    *,
    shape: Ints = (),
    dtype: Any = FP32,
    min: float = -1.0,
    max: float = 1.0,
    seed: int = 0,
    diag_num: int = 0,
    diag_step: int = 0,
    diag_val: float = 1.0,
) -> Tensor:
    out = T.uniform(ints(shape), dtype_in("dtype", dtype), min, max, seed)
    if diag_num > 0:
        out.reshape([-1])[: diag_num * (diag_step + 1) : diag_step + 1] = diag_val
    return out


@legacy(kernel="randint low high shape dtype", tensors=_SHAPE)
def randint(*, low: int, high: int, shape: Ints = (), dtype: Any = INT64, seed: int = 0) -> Tensor:
    return sampling.randint(low, high, ints(shape), dtype_in("dtype", dtype), seed)


@legacy(kernel="randperm n dtype")
def randperm(*, n: int, dtype: Any = INT64, seed: int = 0) -> Tensor:
    return sampling.randperm(n, dtype_in("dtype", dtype), seed)


direct("assign", T.clone)
direct("share_data", T.clone)
direct("bernoulli", T.bernoulli)
direct("poisson", T.poisson)
direct("multinomial", T.multinomial, num_samples=1, replacement=False)
direct("fill_any", T.full_like, "X", "fill", value=0.0)
direct("is_empty", T.is_empty)
direct("range", lambda a, b, step: T.arange(a, b, step, a.dtype), "Start End Step", "arange")
direct("shape", lambda x: T.shape(x).astype(DataType.INT32), "Input")
direct("shape64", T.shape, "input -> out")
direct("size", T.numel, "Input", "numel")
