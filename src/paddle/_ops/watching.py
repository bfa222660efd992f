"""Letting debugging tools see what each eager op of the table gets and gives."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from oarlock.base import dtypes
from oarlock.base.dtypes import Array
from oarlock.core.tensor import Tensor, read
from paddle._core.flags import is_set

#: Each is called with the op's name, and the arrays among its operands and its results.
watchers: dict[str, Callable[[str, list[Array], list[Array]], None]] = {}


def show(name: str, operands: Sequence[Any], result: Any) -> None:
    results = result if isinstance(result, list | tuple) else [result]
    arrays = [[read(x, name) for x in side if type(x) is Tensor] for side in (operands, results)]
    for watch in list(watchers.values()):
        watch(name, *arrays)


def _refuse_nonfinite(name: str, operands: list[Array], results: list[Array]) -> None:
    for array in results:
        if array.dtype in dtypes.INEXACT and not np.isfinite(array).all():
            raise RuntimeError(f"{name} gave NaN or infinity, and FLAGS_check_nan_inf is set.")


def follow_flags() -> None:
    watchers.pop("flag", None)
    if is_set("FLAGS_check_nan_inf"):
        watchers["flag"] = _refuse_nonfinite


follow_flags()
