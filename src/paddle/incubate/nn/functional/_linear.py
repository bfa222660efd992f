"""Matrix products with a bias and an activation."""

from __future__ import annotations

from collections.abc import Sequence

from paddle import tensor as T
from paddle._core.accidents import explained
from paddle._core.handle import require_tensors
from paddle.nn import functional as F
from paddle.tensor.tensor import Tensor

__all__ = ["batched_gemm", "fused_linear", "fused_linear_activation", "fused_matmul_bias"]


def fused_matmul_bias(
    x: Tensor,
    y: Tensor,
    bias: Tensor | None = None,
    transpose_x: bool = False,
    transpose_y: bool = False,
    name: str | None = None,
) -> Tensor:
    """`x @ y + bias`, with either factor transposed first."""
    require_tensors("fused_matmul_bias", x, y)
    if bias is None:
        return T.matmul(x, y, transpose_x, transpose_y)
    return F.linear(x.mT if transpose_x else x, y.mT if transpose_y else y, bias)


def fused_linear(
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    transpose_weight: bool = False,
    name: str | None = None,
) -> Tensor:
    """`x @ weight + bias`. With `transpose_weight`, that is [out_features, in_features]."""
    return fused_matmul_bias(x, weight, bias, False, transpose_weight)


def fused_linear_activation(
    x: Tensor,
    y: Tensor,
    bias: Tensor | None,
    trans_x: bool = False,
    trans_y: bool = False,
    activation: str | None = None,
) -> Tensor:
    """`fused_matmul_bias`, then "relu" or "gelu". The latter is the approximation by tanh."""
    if activation not in (None, "none", "relu", "gelu"):
        raise ValueError(
            "fused_linear_activation: the activation must be 'relu', 'gelu' or None, "
            f"but is {activation!r}."
        )
    result = fused_matmul_bias(x, y, bias, trans_x, trans_y)
    if activation == "gelu":
        return F.gelu(result, approximate=True)
    return F.relu(result) if activation == "relu" else result


@explained
def batched_gemm(
    lhs: Tensor,
    rhs: Tensor,
    batch_sizes: Sequence[int],
    trans_lhs: bool = False,
    trans_rhs: bool = False,
) -> Tensor:
    """Each run of `batch_sizes` rows of `lhs` times its own matrix of `rhs`.

    With `trans_lhs`, `rhs` has such runs too, and the products of the pairs are stacked.
    """
    require_tensors("batched_gemm", lhs, rhs)
    sizes = [int(size) for size in batch_sizes]
    rank, count = (2, sum(sizes)) if trans_lhs else (3, len(sizes))
    if (lhs.ndim, rhs.ndim, *lhs.shape[:1], *rhs.shape[:1]) != (2, rank, sum(sizes), count):
        raise ValueError(
            f"batched_gemm: runs of {sizes} do not fit {list(lhs.shape)} and {list(rhs.shape)}."
        )
    if trans_lhs and trans_rhs:
        raise ValueError("batched_gemm: only one of the factors can be transposed.")
    pairs = zip(lhs.split(sizes), rhs.split(sizes) if trans_lhs else rhs.unbind(), strict=True)
    products = [T.matmul(left, right, trans_lhs, trans_rhs) for left, right in pairs]
    return T.stack(products) if trans_lhs else T.concat(products)
