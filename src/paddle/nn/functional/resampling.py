"""Resizing images, and sampling them at given points."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from paddle._core.aliases import input_alias
from paddle._ops import resampling
from paddle._ops.arguments import ShapeLike

if TYPE_CHECKING:
    from paddle.tensor.tensor import Tensor

__all__ = ["affine_grid", "grid_sample", "interpolate", "upsample"]

_INTERPOLATIONS = {
    "nearest": resampling.nearest_interp,
    "linear": resampling.linear_interp,
    "bilinear": resampling.bilinear_interp,
    "trilinear": resampling.trilinear_interp,
    "bicubic": resampling.bicubic_interp,
}


@input_alias
def interpolate(
    x: Tensor,
    size: ShapeLike = None,
    scale_factor: Any = None,
    mode: str = "nearest",
    align_corners: bool = False,
    align_mode: int = 0,
    data_format: str | None = None,
    recompute_scale_factor: bool | None = None,
    antialias: bool = False,
    name: str | None = None,
) -> Tensor:
    """Resize images with one, two or three axes of space to `size`, or by `scale_factor`.

    `mode` is "nearest", "linear", "bilinear", "trilinear", "bicubic" or "area". The outer edges of
    the old and the new image line up, unless `align_corners` lines up the centres of their corner
    pixels or, in the linear modes, `align_mode=1` lines up those of their first pixels.

    PyTorch's order, with `recompute_scale_factor` and `antialias` after `align_corners`, works too.
    """
    flags: tuple[Any, Any] = (align_mode, data_format)
    if flags[0] is None or isinstance(flags[0], bool):
        recompute_scale_factor, align_mode = recompute_scale_factor or flags[0], 0
    if isinstance(flags[1], bool):
        antialias, data_format = flags[1], None
    mode = str(mode).lower()
    if mode != "area" and mode not in _INTERPOLATIONS:
        modes = ", ".join([*_INTERPOLATIONS, "area"])
        raise ValueError(f"interpolate: mode must be one of {modes}, but is {mode!r}.")
    if align_mode not in (0, 1):
        raise ValueError(f"interpolate: align_mode must be 0 or 1, but is {align_mode}.")
    if align_corners and mode in ("nearest", "area"):
        raise ValueError(f"interpolate: align_corners must be False in the mode {mode!r}.")
    if antialias and mode not in ("bilinear", "bicubic"):
        raise ValueError(f"interpolate: antialias needs bilinear or bicubic, not {mode!r}.")
    if recompute_scale_factor and size is not None:
        raise ValueError("interpolate: recompute_scale_factor needs scale_factor, not size.")
    if mode == "area":
        return resampling.area_interp(x, size, scale_factor, data_format)
    aligns = "origins" if align_mode == 1 and mode.endswith("linear") else "edges"
    return _INTERPOLATIONS[mode](
        *(x, size, scale_factor, data_format),
        *("corners" if align_corners else aligns, bool(recompute_scale_factor), bool(antialias)),
    )


def upsample(
    x: Tensor,
    size: ShapeLike = None,
    scale_factor: Any = None,
    mode: str = "nearest",
    align_corners: bool = False,
    align_mode: int = 0,
    data_format: str | None = None,
    name: str | None = None,
) -> Tensor:
    """`interpolate`, by its older name."""
    return interpolate(x, size, scale_factor, mode, align_corners, align_mode, data_format)


def affine_grid(
    theta: Tensor, out_shape: ShapeLike, align_corners: bool = True, name: str | None = None
) -> Tensor:
    """The grid for `grid_sample` that moves each pixel of `out_shape` by a matrix of `theta`."""
    return resampling.affine_grid(theta, out_shape, align_corners)


def grid_sample(
    x: Tensor,
    grid: Tensor,
    mode: str = "bilinear",
    padding_mode: str = "zeros",
    align_corners: bool = True,
    name: str | None = None,
) -> Tensor:
    """Read images at the (x, y) or (x, y, z) points of `grid`, which span them from -1 to 1.

    Beyond an image lie "zeros", its "border", or its "reflection".
    """
    return resampling.grid_sample(x, grid, mode, padding_mode, align_corners)
