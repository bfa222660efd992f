"""Convolutions and their transposes, against sums over the taps."""

import numpy as np

from op_database import UNCHECKED, Case, Refused, each, real


def per_axis(value, rank):
    return list(value) if isinstance(value, list | tuple) else [value] * rank


def pairs_of(padding, space, spans, strides):
    if padding == "same":
        totals = [
            max((-(-size // step) - 1) * step + span - size, 0)
            for size, span, step in zip(space, spans, strides, strict=True)
        ]
        return [(total // 2, total - total // 2) for total in totals]
    widths = per_axis(0 if padding == "valid" else padding, len(space))
    return np.reshape(widths, (len(space), -1))[:, [0, -1]].tolist()


def in_any_layout(function):
    """Lets a reference for channels first take `data_format`."""

    def call(x, *args, data_format="NC", **kwargs):
        if data_format.startswith("NC"):
            return function(x, *args, **kwargs)
        return np.moveaxis(function(np.moveaxis(x, -1, 1), *args, **kwargs), 1, -1)

    return call


def under_tap(tap, counts, strides, dilations):
    places = zip(tap, counts, strides, dilations, strict=True)
    return (..., *(slice(t * d, t * d + (n - 1) * s + 1, s) for t, n, s, d in places))


def with_bias(y, bias):
    return y if bias is None else y + bias.reshape(-1, *[1] * (y.ndim - 2))


@in_any_layout
def conv(x, w, bias=None, stride=1, padding=0, dilation=1, groups=1):
    strides, dilations = per_axis(stride, x.ndim - 2), per_axis(dilation, x.ndim - 2)
    spans = (np.array(w.shape[2:]) - 1) * dilations + 1
    x = np.pad(x, [(0, 0), (0, 0), *pairs_of(padding, x.shape[2:], spans, strides)])
    counts = (x.shape[2:] - spans) // strides + 1
    parts = [
        sum(
            np.einsum(
                "nc...,oc->no...", part[under_tap(tap, counts, strides, dilations)], f[..., *tap]
            )
            for tap in np.ndindex(w.shape[2:])
        )
        for part, f in zip(np.split(x, groups, 1), np.split(w, groups), strict=True)
    ]
    return with_bias(np.concatenate(parts, 1), bias)


@in_any_layout
def conv_transpose(
    x, w, bias=None, stride=1, padding=0, output_padding=0, groups=1, dilation=1, output_size=None
):
    rank = x.ndim - 2
    strides, dilations = per_axis(stride, rank), per_axis(dilation, rank)
    whole = (np.array(x.shape[2:]) - 1) * strides + (np.array(w.shape[2:]) - 1) * dilations + 1
    parts = []
    for part, f in zip(np.split(x, groups, 1), np.split(w, groups), strict=True):
        parts.append(np.zeros((len(x), w.shape[1], *whole + strides)))
        for tap in np.ndindex(w.shape[2:]):
            spread = np.einsum("nc...,co->no...", part, f[..., *tap])
            parts[-1][under_tap(tap, x.shape[2:], strides, dilations)] += spread
    before, after = np.transpose(pairs_of(padding, x.shape[2:], None, None))
    sizes = whole - before - after + output_padding if output_size is None else output_size
    return with_bias(np.concatenate(parts, 1)[..., *map(slice, before, before + sizes)], bias)


CASES = [
    Case("F.conv1d", conv, real(2, 4, 9), real(3, 4, 3), real(3), each(1, 2), each(0, [2, 1]),
         loosen=4),
    Case("F.conv1d", conv, real(2, 7, 4), real(4, 2, 2), groups=2, dilation=2, data_format="NLC",
         loosen=4),
    Case("F.conv2d", conv, real(2, 3, 6, 5), real(4, 3, 3, 2), real(4), each(1, [2, 1]),
         each("same", "valid", [1, 0, 2, 1]), loosen=4),
    Case("F.conv2d", conv, real(2, 4, 5, 5), real(6, 4, 1, 1), stride=each(1, 2), edges="empty",
         loosen=4),
    Case("F.conv2d", conv, real(1, 4, 7, 6), real(8, 1, 3, 3), padding=2, dilation=2, groups=4,
         loosen=4),
    Case("F.conv2d", conv, real(2, 5, 6, 4), real(4, 2, 3, 3), real(4), padding=1, groups=2,
         data_format="NHWC", loosen=4),
    Case("F.conv3d", conv, real(1, 2, 4, 5, 3), real(3, 2, 2, 3, 1), real(3), [1, 2, 1], 1,
         loosen=4),
    Refused("F.conv2d", ValueError, real(1, 1, 2, 2), real(1, 1, 5, 5), differs="Paddle crashes."),
    Refused("F.conv2d", ValueError, real(1, 3, 5, 5), real(2, 2, 3, 3)),
    Refused("F.conv2d", ValueError, real(1, 2, 5, 5), real(2, 2, 3, 3), stride=0,
            differs=UNCHECKED),
    Case("F.conv1d_transpose", conv_transpose, real(2, 4, 5), real(4, 3, 3), real(3), 2, 1,
         each(0, 1), loosen=4),
    Case("F.conv2d_transpose", conv_transpose, real(2, 4, 3, 4), real(4, 3, 3, 2), real(6),
         stride=[2, 1], padding=each(0, [1, 0]), groups=2, dilation=[1, 2], loosen=4),
    Case("F.conv2d_transpose", conv_transpose, real(1, 3, 3, 2), real(2, 3, 3, 3), stride=3,
         output_size=[10, 11], data_format="NHWC", loosen=4),
    Case("F.conv3d_transpose", conv_transpose, real(1, 2, 2, 3, 2), real(2, 2, 2, 2, 3), stride=2,
         loosen=4),
    Refused("F.conv2d_transpose", ValueError, real(1, 2, 3, 3), real(2, 2, 3, 3), stride=2,
            output_size=[20, 20]),
]  # fmt: skip
