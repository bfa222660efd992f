"""The text of a tensor's elements."""

from typing import Any

import numpy as np

from oarlock.base import dtypes
from oarlock.base.dtypes import Array

_PRECISION, _THRESHOLD, _EDGE_ITEMS, _LINE_WIDTH = 8, 1000, 3, 80


def format_elements(array: Array, indent: int) -> str:
    """Nested brackets with aligned columns, for a line that begins `indent` characters in."""
    if array.dtype in dtypes.HALVES:
        array = array.astype(np.float32)
    shown = array
    if array.size > _THRESHOLD:
        ends = [
            np.r_[:_EDGE_ITEMS, -_EDGE_ITEMS:0] if n > 2 * _EDGE_ITEMS else range(n)
            for n in array.shape
        ]
        shown = array[np.ix_(*ends)]
    width = max((len(_text(element)) for element in shown.flat), default=0)
    has_sign = array.dtype in dtypes.REALS and bool((shown < 0).any())

    def aligned(element: Any) -> str:
        text = _text(element)
        return (" " * (has_sign and not text.startswith("-")) + text).ljust(width)

    return np.array2string(
        array,
        max_line_width=_LINE_WIDTH,
        separator=", ",
        prefix=" " * indent,
        formatter={"all": aligned},
        threshold=_THRESHOLD,
        edgeitems=_EDGE_ITEMS,
    )


def _text(element: np.generic) -> str:
    number = element.item()
    if not isinstance(number, float):
        return str(number)
    return f"{number:.0f}." if number.is_integer() else f"{number:.{_PRECISION}f}"
