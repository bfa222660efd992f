"""The 3 by 3 matrices that take a point (x, y, 1) of a result back to its source."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from oarlock.base.dtypes import Array


def shift(x: float, y: float) -> Array:
    return np.array([[1, 0, x], [0, 1, y], [0, 0, 1]], float)


def affine(
    center: Sequence[float],
    angle: float,
    translate: Sequence[float] = (0, 0),
    scale: float = 1,
    shear: Sequence[float] = (0, 0),
) -> Array:
    """Undoes a shear, a clockwise turn and a scaling about `center`, which a move follows."""
    turn, slant_x, slant_y = map(math.radians, (angle, *shear))
    cos, sin = math.cos(turn), math.sin(turn)
    undone = (
        np.array([[1, math.tan(slant_x), 0], [0, 1, 0], [0, 0, 1]])
        @ np.array([[1, 0, 0], [math.tan(slant_y), 1, 0], [0, 0, 1]])
        @ np.array([[cos / scale, sin / scale, 0], [-sin / scale, cos / scale, 0], [0, 0, 1]])
    )
    return shift(*center) @ undone @ shift(-center[0] - translate[0], -center[1] - translate[1])


def rotation(
    height: int, width: int, angle: float, expand: bool, center: Any, *, is_even: bool = False
) -> tuple[Array, int, int]:
    """That of a turn anticlockwise, and the height and width of the result.

    With `is_even`, an expanded result has whole pixels on each side of its middle.
    """
    matrix = affine((width / 2, height / 2) if center is None else center, -angle)
    if not expand:
        return matrix, height, width
    corners = (matrix @ [[0, width, width, 0], [0, 0, height, height], [1, 1, 1, 1]])[:2]
    if is_even:
        corners -= [[width / 2], [height / 2]]
    if angle % 90 == 0:
        # A quarter turn loses and gains nothing.
        corners -= corners.min(1, keepdims=True)
    corners = corners.round(9)
    new_width, new_height = map(int, np.ceil(corners.max(1)) - np.floor(corners.min(1)))
    return matrix @ shift((width - new_width) / 2, (height - new_height) / 2), new_height, new_width


def perspective(startpoints: Any, endpoints: Any) -> Array:
    starts, ends = np.asarray(startpoints, float), np.asarray(endpoints, float)
    if starts.shape != (4, 2) or ends.shape != (4, 2):
        raise ValueError(
            "perspective: startpoints and endpoints must each be four points (x, y), but their "
            f"shapes are {list(starts.shape)} and {list(ends.shape)}."
        )
    equations = [
        row
        for (u, v), (x, y) in zip(starts, ends, strict=True)
        for row in ([x, y, 1, 0, 0, 0, -u * x, -u * y], [0, 0, 0, x, y, 1, -v * x, -v * y])
    ]
    return np.append(np.linalg.lstsq(equations, starts.ravel())[0], 1).reshape(3, 3)
