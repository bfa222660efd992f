"""Resizing and sampling, against SciPy's interpolation."""

import numpy as np
import scipy.ndimage

from op_database import OTHER_ERROR, WIDE, Case, Refused, each, real
from op_database.convolutions import in_any_layout, per_axis
from op_database.pooling import adaptive_avg_pool


def keys_cubic(distance, a=-0.75):
    d = np.abs(distance)
    return np.where(d <= 1, (a + 2) * d**3 - (a + 3) * d**2 + 1, a * (d**3 - 5 * d**2 + 8 * d - 4))


def resized(line, count, mode, align_corners, align_mode):
    new, ratio = np.arange(count), len(line) / count
    if mode == "nearest":
        return line[(new * ratio).astype(int)]
    at = new * ratio if align_mode else (new + 0.5) * ratio - 0.5
    at = np.linspace(0, len(line) - 1, count) if align_corners else at
    if mode != "bicubic":
        return np.interp(at, np.arange(len(line)), line)
    taps = np.floor(at).astype(int) + np.arange(-1, 3)[:, None]
    return (line.take(taps, mode="clip") * keys_cubic(taps - at)).sum(0)


@in_any_layout
def interpolate(x, size=None, scale_factor=None, mode="nearest", align_corners=False, align_mode=0):
    sizes = size or np.multiply(x.shape[2:], per_axis(scale_factor, x.ndim - 2)).astype(int)
    if mode == "area":
        return adaptive_avg_pool(x, list(sizes))
    for axis, count in enumerate(sizes, 2):
        x = np.apply_along_axis(resized, axis, x, count, mode, align_corners, align_mode)
    return x


def affine_grid(theta, shape, align_corners):
    units = [np.linspace(-1, 1, n) * (1 if align_corners else 1 - 1 / n) for n in shape[2:]]
    points = np.stack([*np.meshgrid(*units, indexing="ij")[::-1], np.ones(shape[2:])], -1)
    return np.einsum("nij,...j->n...i", theta, points)


def grid_sample(x, grid, mode, padding, align_corners):
    sizes, units = np.array(x.shape[2:]), grid[..., ::-1] + 1
    at = units * (sizes - 1) / 2 if align_corners else (units * sizes - 1) / 2
    reflection = "mirror" if align_corners else "reflect"
    beyond = {"zeros": "grid-constant", "border": "nearest", "reflection": reflection}[padding]
    options = {"order": int(mode == "bilinear"), "mode": beyond}
    return np.array(
        [
            [scipy.ndimage.map_coordinates(c, np.moveaxis(points, -1, 0), **options) for c in image]
            for image, points in zip(x, at, strict=True)
        ]
    )


IMAGES = real(2, 2, 4, 5)
PADDINGS = each("zeros", "border", "reflection")

CASES = [
    Case("F.interpolate F.upsample", interpolate, IMAGES, each([7, 3], [8, 10])),
    Case("F.interpolate", interpolate, IMAGES, None, each(2, [0.5, 3]),
         each("nearest", "bilinear")),
    Case("F.interpolate", interpolate, IMAGES, [7, 3], None, each("bilinear", "bicubic"),
         each(False, True), loosen=2),
    Case("F.interpolate", interpolate, IMAGES, [7, 3], mode="bilinear", align_mode=1),
    Case("F.interpolate", interpolate, IMAGES, [3, 2], mode="area"),
    Case("F.interpolate", interpolate, real(2, 4, 3, 2), [5, 6], mode="bilinear",
         data_format="NHWC"),
    Case("F.interpolate", interpolate, real(2, 2, 5), [8], mode="linear", data_format="NCW"),
    Case("F.interpolate", interpolate, real(1, 2, 2, 3, 2), [3, 2, 5],
         mode=each("nearest", "trilinear")),
    Refused("F.interpolate", ValueError, IMAGES, each(None, [0, 2], [2]), differs=OTHER_ERROR),
    Refused("F.interpolate", ValueError, IMAGES, [2, 2], mode=each("linear", "sinc")),
    Case("F.affine_grid", affine_grid, real(2, 2, 3), [2, 1, 3, 4], each(False, True), loosen=2),
    Case("F.affine_grid", affine_grid, real(1, 3, 4), [1, 1, 2, 3, 2], True, loosen=2),
    Case("F.grid_sample", grid_sample, IMAGES, real(2, 3, 2, 2), each("bilinear", "nearest"),
         PADDINGS, each(False, True), dtypes=WIDE),
    Case("F.grid_sample", grid_sample, real(1, 2, 3, 2, 4), real(1, 2, 2, 1, 3), "bilinear",
         PADDINGS, False, loosen=2),
    Refused("F.grid_sample", ValueError, IMAGES, real(2, 3, 2, 3)),
]  # fmt: skip
