"""Legacy activations, softmax and dropout."""

from __future__ import annotations

from typing import Any

from paddle import tensor as T
from paddle._legacy.attributes import activated, along_channels, number, one_of
from paddle._legacy.table import Ints, direct, legacy, widened
from paddle.nn import functional as F
from paddle.tensor.tensor import Tensor

for _name in ("relu", "sigmoid", "silu", "softsign"):
    direct(_name, getattr(F, _name))
direct("logsigmoid", F.log_sigmoid)
direct("tanh_shrink", F.tanhshrink)
direct("brelu", F.hardtanh, "X", "hardtanh", t_min=0.0, t_max=24.0)
direct("celu", F.celu, alpha=1.0)
direct("elu", F.elu, alpha=1.0)
direct("gelu", lambda x, approximate: F.gelu(x, bool(approximate)), approximate=False)
direct("gumbel_softmax", F.gumbel_softmax, temperature=1.0, hard=False, axis=-1)
direct("hard_shrink", F.hardshrink, "X", "hardshrink", threshold=0.5)
direct("hard_sigmoid", F.hardsigmoid, "X", "hardsigmoid", slope=0.2, offset=0.5)
direct("leaky_relu", F.leaky_relu, alpha=0.02)
direct("log_softmax", F.log_softmax, axis=-1)
direct("maxout", F.maxout, groups=int, axis=1)
direct("mish", lambda x, threshold: x * F.softplus(x, 1.0, threshold).tanh(), threshold=20.0)
direct("selu", F.selu, scale=1.0507009873554805, alpha=1.6732632423543772)
direct("soft_relu", lambda x, most: x.clip(-most, most).exp().log1p(), threshold=40.0)
direct("softmax", F.softmax, axis=-1)
direct("softplus", F.softplus, beta=1.0, threshold=20.0)
direct("softshrink", F.softshrink, **{"lambda": 0.5})
direct("stanh", T.stanh, scale_a=0.67, scale_b=1.7159)
direct("swiglu", F.swiglu, "x y? -> out")
direct("thresholded_relu", F.thresholded_relu, threshold=1.0, value=0.0)


@legacy(kernel="relu6 X")
def relu6(X: Tensor, *, threshold: float = 6.0) -> Tensor:
    return F.relu6(X) if threshold == 6 else F.hardtanh(X, 0.0, threshold)


@legacy(kernel="swish X")
def swish(X: Tensor, *, beta: float = 1.0) -> Tensor:
    return F.swish(X) if beta == 1 else X * F.sigmoid(X * beta)


@legacy(kernel="hardswish X")
def hard_swish(
    X: Tensor, *, threshold: float = 6.0, scale: float = 6.0, offset: float = 3.0
) -> Tensor:
    if (threshold, scale, offset) == (6, 6, 3):
        return F.hardswish(X)
    return X * F.hardtanh(X + offset, 0.0, threshold) / scale


@legacy()
def fused_softplus(
    X: Tensor,
    *,
    beta: float = 1.0,
    threshold: float = 20.0,
    fuse_activation: str = "",
    fuse_alpha: float = 0.0,
    fuse_beta: float = 0.0,
) -> Tensor:
    return activated(F.softplus(X, beta, threshold), fuse_activation, fuse_alpha, fuse_beta)


@legacy()
def prelu(X: Tensor, Alpha: Tensor, *, data_format: str = "NCHW", mode: str = "all") -> Tensor:
    if one_of("mode", mode, "all", "channel", "element") == "channel":
        slope = along_channels(Alpha, X, data_format)
    else:
        slope = Alpha.astype(X.dtype).reshape([] if mode == "all" else X.shape[1:])
    return T.where(X > 0, X, X * slope)


@legacy("Out Mask~", type="dropout_nd")
@legacy(
    "Out Mask~",
    kernel="dropout X Seed dropout_prob is_test dropout_implementation seed fix_seed",
)
def dropout(
    X: Tensor,
    Seed: Tensor | None = None,
    *,
    dropout_prob: float = 0.5,
    is_test: bool = False,
    dropout_implementation: str = "downgrade_in_infer",
    seed: int = 0,
    fix_seed: bool = False,
    axis: Ints = (),
) -> Any:
    """With an `axis`, a choice holds for all positions on the other axes."""
    choices = "upscale_in_train", "downgrade_in_infer", "downscale_in_infer"
    upscales = one_of("dropout_implementation", dropout_implementation, *choices) == choices[0]
    rate = number(dropout_prob)
    if is_test:
        # A clone for testing keeps the op's outputs, so there is a mask here too.
        out = F.dropout(X, rate, training=False, mode=choices[0 if upscales else 2])
        return out, T.ones_like(X, "uint8")
    fixed = number(Seed) if Seed is not None else seed if fix_seed else None
    # A seed of zero asks `uniform` for fresh numbers.
    shape = [size if not axis or n in axis else 1 for n, size in enumerate(X.shape)]
    draws = T.uniform(shape, "float32", 0.0, 1.0, 0 if fixed is None else fixed or 1)
    is_kept = draws >= rate
    scaled = widened(X) / (1 - rate) if upscales and rate < 1 else X
    return T.where(is_kept, scaled.astype(X.dtype), T.zeros_like(X)), is_kept.astype("uint8")


@legacy("Out Noise~")
def rrelu(X: Tensor, *, lower: float = 1 / 8, upper: float = 1 / 3, is_test: bool = False) -> Any:
    return F.rrelu(X, lower, upper, not is_test), None
