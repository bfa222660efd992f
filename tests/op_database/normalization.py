"""Normalisation, and distances between vectors."""

import numpy as np

from op_database import UNCHECKED, WRONG_GRADIENT, Case, Refused, each, positive, real
from op_database.convolutions import in_any_layout

X = real(2, 4, 3, 4)
STATISTICS = real(4, grad=False), positive(4, grad=False)


def standard(x, axes, epsilon=1e-5):
    return (x - x.mean(axes, keepdims=True)) / np.sqrt(x.var(axes, keepdims=True) + epsilon)


def per_channel(vector, x):
    return np.reshape(vector, (-1, *[1] * (x.ndim - 2)))


def affine(x, weight, bias):
    return x * per_channel(weight, x) + per_channel(bias, x)


@in_any_layout
def batch_norm(x, mean, variance, weight=1, bias=0, training=False):
    if not training:
        return affine(
            (x - per_channel(mean, x)) / per_channel(variance + 1e-5, x) ** 0.5, weight, bias
        )
    axes = (0, *range(2, x.ndim))
    running = 0.9 * mean + 0.1 * x.mean(axes), 0.9 * variance + 0.1 * x.var(axes)
    return affine(standard(x, axes), weight, bias), *running


def with_statistics(op, x, mean, variance, *args):
    mean, variance = mean.clone(), variance.clone()
    return op(x, mean, variance, *args), mean, variance


@in_any_layout
def group_norm(x, groups, epsilon=1e-5, weight=1, bias=0):
    return affine(
        standard(x.reshape(len(x), groups, -1), 2, epsilon).reshape(x.shape), weight, bias
    )


def rms_norm(x, shape, weight):
    inverse = ((x * x).mean(-1) + 1e-5) ** -0.5
    return x * inverse[..., None] * weight, inverse


@in_any_layout
def local_response_norm(x, size, alpha, beta, k):
    around = [x[:, max(c - size // 2, 0) : c + (size + 1) // 2] for c in range(x.shape[1])]
    return x / (k + alpha / size * np.stack([(part**2).sum(1) for part in around], 1)) ** beta


def cosine(x, y, axis):
    return (x * y).sum(axis) / np.linalg.norm(x, axis=axis) / np.linalg.norm(y, axis=axis)


CASES = [
    Case("F.batch_norm", batch_norm, X, *STATISTICS, real(4), real(4),
         data_format=each("NCHW", "NHWC"), edges="empty"),
    Case("F.batch_norm", batch_norm, each(X, real(5, 4)), *STATISTICS, real(4), real(4), True,
         via=with_statistics, derivatives=0),
    Case("F.batch_norm", lambda *args: batch_norm(*args)[0], X, *STATISTICS, real(4), real(4), True,
         via=lambda *args: with_statistics(*args)[0]),
    Refused("F.batch_norm", ValueError, real(2, 3), *STATISTICS, differs=UNCHECKED),
    Case("F.instance_norm", lambda x, weight, bias: group_norm(x, 4, 1e-5, weight, bias), X,
         weight=real(4), bias=real(4)),
    Case("F.instance_norm", lambda x: standard(x, 2), real(2, 3, 5)),
    Case("F.group_norm", group_norm, X, each(1, 2), 1e-3, real(4), real(4),
         data_format=each("NCHW", "NHWC")),
    Case("F.group_norm", group_norm, real(3, 6), 2, differs=WRONG_GRADIENT),
    Refused("F.group_norm", ValueError, X, 3, differs=UNCHECKED),
    Case("F.rms_norm", rms_norm, real(2, 3, 5), [5], real(5), dtypes=("float32", "float64")),
    Case("F.local_response_norm", local_response_norm, X, each(2, 3), 0.5, 0.75, 2.0,
         data_format=each("NCHW", "NHWC")),
    Case("F.normalize", lambda x, p, axis: x / np.linalg.norm(x, p, axis, keepdims=True),
         real(3, 4), each(1, 2), each(0, 1)),
    Case("F.cosine_similarity", cosine, real(3, 4), each(real(3, 4), real(1, 4)), 1),
    Case("F.pairwise_distance", lambda x, y, p: np.linalg.norm(x - y + 1e-6, p, -1), real(3, 4),
         real(3, 4), each(1, 2)),
]  # fmt: skip
