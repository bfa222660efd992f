"""Letting debugging tools and profilers see each eager op of the table."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from oarlock.base import dtypes, timeline
from oarlock.base.dtypes import Array
from oarlock.core.tape import TapeNode
from oarlock.core.tensor import Tensor, read
from paddle._core.flags import is_set

#: Each is called with the op's name, and the arrays among its operands and its results.
#: A profiler's entry is None, which only keeps ops from their shortcuts.
watchers: dict[str, Callable[[str, list[Array], list[Array]], None] | None] = {}


class Watch:
    """An op that is about to run."""

    def __init__(self, name: str, operands: Sequence[Any]) -> None:
        self._name, self._operands, self._timer = name, operands, None
        if recordings := tuple(timeline.recordings):
            self._age = TapeNode().age
            tensors = _tensors(operands) if any(x.keeps_shapes for x in recordings) else None
            details = {} if tensors is None else _described(tensors)
            self._timer = timeline.Timer("op", name)
            self._timer.details = details

    def show(self, result: Any) -> None:
        name, results = self._name, result if isinstance(result, list | tuple) else [result]
        if self._timer is not None:
            self._timer.end()
            self._name_nodes(_tensors([*results, *self._operands[:1]]))
        if watching := [watch for watch in list(watchers.values()) if watch is not None]:
            sides = self._operands, results
            arrays = [[read(x, name) for x in side if type(x) is Tensor] for side in sides]
            for watch in watching:
                watch(name, *arrays)

    def _name_nodes(self, tensors: list[Tensor]) -> None:
        """Have the op's part of the tape go by the op's name in the backward pass."""
        pending = [tensor.node for tensor in tensors if tensor.node is not None]
        while pending:
            node = pending.pop()
            if node.age > self._age and not node.origin:
                node.origin = self._name
                pending += [edge[0] for edge in node.edges if edge is not None]


def _tensors(items: Sequence[Any]) -> list[Tensor]:
    parts = (item if isinstance(item, list | tuple) else [item] for item in items)
    return [x for part in parts for x in part if type(x) is Tensor]


def _described(tensors: list[Tensor]) -> dict[str, Any]:
    return {"shapes": [list(x.shape) for x in tensors], "dtypes": [x.dtype.name for x in tensors]}


def _refuse_nonfinite(name: str, operands: list[Array], results: list[Array]) -> None:
    for array in results:
        if array.dtype in dtypes.INEXACT and not np.isfinite(array).all():
            raise RuntimeError(f"{name} gave NaN or infinity, and FLAGS_check_nan_inf is set.")


def follow_flags() -> None:
    watchers.pop("flag", None)
    if is_set("FLAGS_check_nan_inf"):
        watchers["flag"] = _refuse_nonfinite


follow_flags()
