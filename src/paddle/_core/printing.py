"""The text of a tensor's elements."""

from typing import Any

import numpy as np

from oarlock.base import dtypes
from oarlock.base.dtypes import Array

_options = {"precision": 8, "threshold": 1000, "edgeitems": 3, "sci_mode": False, "linewidth": 80}


def set_printoptions(
    precision: int | None = None,
    threshold: int | None = None,
    edgeitems: int | None = None,
    sci_mode: bool | None = None,
    linewidth: int | None = None,
) -> None:
    """Say how tensors print. Of more than `threshold` elements, only those at the edges show."""
    given = {name: value for name, value in locals().items() if value is not None}
    for name, value in given.items():
        if not isinstance(value, int) or value < 0:
            raise TypeError(f"set_printoptions: {name} must be a whole number, but is {value!r}.")
    _options.update(given)


def format_elements(array: Array, indent: int) -> str:
    """Nested brackets with aligned columns, for a line that begins `indent` characters in."""
    if array.dtype in dtypes.HALVES:
        array = array.astype(np.float32)
    shown, edge = array, _options["edgeitems"]
    if array.size > _options["threshold"]:
        ends = [np.r_[:edge, -edge:0] if n > 2 * edge else range(n) for n in array.shape]
        shown = array[np.ix_(*ends)]
    width = max((len(_text(element)) for element in shown.flat), default=0)
    has_sign = array.dtype in dtypes.REALS and bool((shown < 0).any())

    def aligned(element: Any) -> str:
        text = _text(element)
        return (" " * (has_sign and not text.startswith("-")) + text).ljust(width)

    return np.array2string(
        array,
        max_line_width=_options["linewidth"],
        separator=", ",
        prefix=" " * indent,
        formatter={"all": aligned},
        threshold=_options["threshold"],
        edgeitems=edge,
    )


def _text(element: np.generic) -> str:
    number, precision = element.item(), _options["precision"]
    if isinstance(number, complex):
        return f"({number:.{precision}{'e' if _options['sci_mode'] else 'f'}})"
    if not isinstance(number, float):
        return str(number)
    if _options["sci_mode"]:
        return f"{number:.{precision}e}"
    return f"{number:.0f}." if number.is_integer() else f"{number:.{precision}f}"
