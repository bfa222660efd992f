"""The basic ops of neural networks."""

import numpy as np
import scipy.special

from op_database import REALS, UNCHECKED, Case, Refused, each, real, values

EXTREME = values([-1e4, -100, -20, 20, 100, 1e4])
CLAMPED = "Paddle clamps shifted logits at -64."


def gelu(x, approximate=False):
    if approximate:
        return x * (1 + np.tanh(np.sqrt(2 / np.pi) * (x + 0.044715 * x**3))) / 2
    return x * scipy.special.ndtr(x)


def softmax(x, axis=-1):
    return scipy.special.softmax(x, axis if x.ndim else None) if x.size else x


def log_softmax(x, axis=-1):
    return scipy.special.log_softmax(x, axis if x.ndim else None) if x.size else x


def layer_norm(x, shape, weight=1, bias=0, epsilon=1e-5):
    axes = tuple(range(-np.size(shape), 0))
    normal = (x - x.mean(axes, keepdims=True)) / np.sqrt(x.var(axes, keepdims=True) + epsilon)
    return normal * weight + bias


def padded(*widths):
    return lambda x, pad, value=0, **options: np.pad(x, widths, constant_values=value)


CASES = [
    Case("F.relu", lambda x: np.fmax(x, 0), real(3, 4), edges=True),
    Case("F.sigmoid", scipy.special.expit, each(real(3, 4), EXTREME), edges=True),
    Case("F.silu F.swish", lambda x: x * scipy.special.expit(x), real(3, 4), edges=True),
    Case("F.silu", lambda x: x * scipy.special.expit(x), EXTREME,
         differs="Paddle's gradient overflows to NaN."),
    Case("F.gelu", gelu, real(3, 4), each(False, True), edges=True),
    Case("F.gelu", gelu, EXTREME, each(False, True), derivatives=0),
    Refused("F.gelu", ValueError, real(3), "fast"),
    Refused("F.gelu F.silu F.swish F.softmax F.log_softmax", RuntimeError, real(3), dtypes="int64"),
    Case("F.softmax", softmax, real(3, 5), axis=each(0, -1), edges="scalar empty"),
    Case("F.log_softmax", log_softmax, real(3, 5), axis=each(0, -1), edges="scalar empty"),
    Case("F.softmax", softmax, real(2, 35, 3), axis=1),
    Case("F.softmax", lambda x, dtype: softmax(x), real(3, 5), dtype="float64"),
    Case("F.softmax", softmax, values([[0, -np.inf], [1e4, 1e4], [np.nan, 0], [-np.inf, -np.inf]]),
         derivatives=0, differs=CLAMPED),
    Case("F.log_softmax", log_softmax, values([[0, -100], [1e3, 1e3]]), differs=CLAMPED),
    Refused("F.softmax F.log_softmax", ValueError, real(3), 1),
    Case("F.linear", np.matmul, each(real(4), real(2, 3, 4)), real(4, 5)),
    Case("F.linear", lambda x, w, b: x @ w + b, real(3, 4), real(4, 5), real(5), edges="empty",
         loosen=2),
    Refused("F.linear", ValueError, real(3, 4), real(5, 4)),
    Refused("F.linear", ValueError, real(3, 4), real(4, 5), real(4)),
    Case("F.layer_norm", layer_norm, real(2, 3, 4), each(4, [3, 4]), edges="empty"),
    Case("F.layer_norm", layer_norm, real(3, 35), [35], real(35), real(35), 1e-3),
    Refused("F.layer_norm", ValueError, real(2, 3), each([2], [1, 2, 3])),
    Refused("F.layer_norm", ValueError, real(2, 3), [3], real(2)),
    Case("F.dropout", lambda x, p, axis: x, real(3, 8), 0.4, each(None, 0), random=True),
    Case("F.dropout", lambda x, p: x * (1 - p), real(3, 4), each(0.0, 1.0), edges="scalar empty"),
    Case("F.dropout", lambda x, training: x, real(3, 4), training=False),
    Case("F.dropout", lambda x, p, **options: x * (1 - p), real(3, 4), 0.25, training=False,
         mode="downscale_in_infer"),
    Refused("F.dropout", ValueError, real(3), each(-0.1, 1.5)),
    Case("F.dropout1d F.alpha_dropout F.feature_alpha_dropout", lambda x, p: x, real(2, 5, 3), 0.4,
         random=True),
    Case("F.dropout2d", lambda x, p: x, real(2, 5, 1, 3), 0.4, random=True),
    Case("F.dropout3d", lambda x, p: x, real(2, 5, 1, 3, 2), 0.4, random=True),
    Refused("F.dropout2d F.dropout3d", ValueError, real(2, 3)),
    Case("F.bilinear", lambda a, b, w, bias: np.einsum("ni,kij,nj->nk", a, w, b) + bias, real(3, 4),
         real(3, 2), real(5, 4, 2), real(1, 5), loosen=4),
    Case("F.pad", padded((1, 2), (0, 3)), real(2, 3), [1, 2, 0, 3], value=2, dtypes=REALS,
         edges="empty"),
    Case("F.pad", padded((0, 3), (1, 2)), real(2, 3), [1, 2, 0, 3], pad_from_left_axis=False),
    Case("F.pad", padded((0, 0), (0, 0), (0, 3), (1, 2)), real(2, 2, 3, 3), [1, 2, 0, 3]),
    Case("F.pad", padded((0, 0), (0, 3), (1, 2), (0, 0)), real(2, 2, 3, 3), [1, 2, 0, 3],
         data_format="NHWC"),
    Refused("F.pad", ValueError, real(2, 3), each([1], [1] * 6), differs=UNCHECKED),
]  # fmt: skip
