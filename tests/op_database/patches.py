"""Padding, patches, shuffles and shifts of images, and moving tokens between experts."""

import itertools

import numpy as np

from op_database import FAILS, UNCHECKED, Case, Refused, each, real, unit, values
from op_database.convolutions import in_any_layout, under_tap

MODES = {"reflect": "reflect", "replicate": "edge", "circular": "wrap", "constant": "constant"}
ROUTES = values([[1, -1], [0, 1], [0, -1]], "int32")
ROWS = values([[-1, 4], [0, 5], [1, -1]], "int32")


@in_any_layout
def pad(x, widths, mode="constant"):
    return np.pad(x, [(0, 0), (0, 0), *np.reshape(widths, (-1, 2))[::-1]], MODES[mode])


def unfold(x, kernel, strides, paddings, dilations):
    x = np.pad(x, [(0, 0), (0, 0), *np.reshape(paddings, (2, 2)).T])
    counts = (x.shape[2:] - (np.array(kernel) - 1) * dilations - 1) // strides + 1
    taps = [x[under_tap(tap, counts, strides, dilations)] for tap in np.ndindex(*kernel)]
    return np.stack(taps, 2).reshape(len(x), -1, counts.prod())


def fold(x, size, *window):
    """The transpose of `unfold`, pixel by pixel."""
    result = np.zeros((len(x), x.shape[1] // np.prod(window[0]), *size))
    for place in np.ndindex(result.shape):
        impulse = np.zeros(result.shape)
        impulse[place] = 1
        result[place] = np.vdot(unfold(impulse, *window), x)
    return result


@in_any_layout
def pixel_shuffle(x, r):
    result = np.zeros((len(x), x.shape[1] // r**2, x.shape[2] * r, x.shape[3] * r))
    for i, j in itertools.product(range(r), repeat=2):
        result[..., i::r, j::r] = x[:, i * r + j :: r * r]
    return result


@in_any_layout
def pixel_unshuffle(x, r):
    parts = [x[..., i::r, j::r] for i, j in itertools.product(range(r), repeat=2)]
    return np.stack(parts, 2).reshape(len(x), -1, *parts[0].shape[2:])


@in_any_layout
def channel_shuffle(x, groups):
    return x[:, np.arange(x.shape[1]).reshape(groups, -1).T.ravel()]


@in_any_layout
def temporal_shift(x, frames):
    clips = x.reshape(-1, frames, *x.shape[1:])
    result = clips.copy()
    result[:, :, :2] = 0
    result[:, 1:, 0], result[:, :-1, 1] = clips[:, :-1, 0], clips[:, 1:, 1]
    return result.reshape(x.shape)


def moe_permute(x, scale, routes, shares, *options):
    zero = np.zeros(x.shape[1])
    picked = [shares[1, 0], shares[2, 0], 0, 0, shares[0, 0], shares[1, 1], 0, 0]
    rows = np.array([[-1, 4], [0, 5], [1, -1]], np.int32)
    return np.array([x[1], x[2], zero, zero, x[0], x[1], zero, zero]), rows, np.c_[picked]


def moe_unpermute(x, rows, routes, shares, *counts):
    picked = [[shares[4, 0], 0], [shares[0, 0], shares[5, 0]], [shares[1, 0], 0]]
    return np.array([x[4], x[0] + x[5], x[1]]), np.array(picked)


WINDOW = [2, 3], [2, 1], [1, 0, 0, 2], [1, 2]
FORMATS = each("NCHW", "NHWC")

CASES = [
    Case("F.pad", pad, real(2, 3, 4, 3), [1, 2, 2, 0], each("reflect", "replicate", "circular"),
         data_format=FORMATS),
    Case("F.pad", pad, real(1, 2, 3), [2, 1], each("reflect", "circular")),
    Case("F.pad", pad, real(1, 1, 2, 3, 2), [1, 0, 0, 4, 1, 1], "replicate"),
    Refused("F.pad", ValueError, real(1, 1, 3), [3, 0], "reflect"),
    Case("F.zeropad2d", pad, real(2, 2, 3, 3), [1, 2, 0, 3]),
    Case("F.unfold", unfold, real(2, 2, 4, 5), *WINDOW),
    Refused("F.unfold", ValueError, real(1, 1, 2, 2), 3),
    Case("F.fold", fold, real(2, 12, 6), [4, 5], *WINDOW, loosen=2, differs=FAILS),
    Refused("F.fold", ValueError, real(1, 4, 5), [3, 3], 2),
    Case("F.pixel_shuffle", pixel_shuffle, real(2, 8, 3, 8), 2, data_format=FORMATS),
    Case("F.pixel_unshuffle", pixel_unshuffle, real(2, 2, 4, 6), 2, data_format=FORMATS),
    Case("F.channel_shuffle", channel_shuffle, real(2, 6, 2, 6), each(2, 3), data_format=FORMATS),
    Refused("F.pixel_shuffle F.pixel_unshuffle F.channel_shuffle", ValueError, real(1, 3, 3, 3),
            each(0, 2), differs=UNCHECKED),
    Case("F.temporal_shift", temporal_shift, real(6, 4, 2, 4), 3, data_format=FORMATS),
    Case("F.moe_permute", moe_permute, real(3, 5), None, ROUTES, unit(3, 2), 2, [2, 2], 4),
    Case("F.moe_unpermute", moe_unpermute, real(8, 5), ROWS, ROUTES, unit(8, 1), 3, 2),
]  # fmt: skip
