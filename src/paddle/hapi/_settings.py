"""Whether a step is made of Paddle's own parts alone, and what a graph of it would build in."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np

from paddle._core.dtype import DataType
from paddle.framework.param_attr import ParamAttr
from paddle.jit._static_function import StaticFunction
from paddle.nn import Layer
from paddle.tensor.tensor import Tensor

_OWN_MODULES = ("paddle.nn.", "paddle.optimizer.", "paddle.regularizer", "paddle.vision.")
#: A graph checks or follows these by itself.
_FOLLOWED = frozenset(
    {"training", "_learning_rate", "_cell", "_accumulators", "_accumulators_holder"}
    | {"_master_weights", "_loaded_keys"}
)
_VALUES = (np.generic, np.dtype, DataType, ParamAttr)


def is_own(item: Any) -> bool:
    """Whether a function, or the class of an object, is one of Paddle's parts for training."""
    return str(getattr(item, "__module__", "")).startswith(_OWN_MODULES)


class _Same:
    """Equal only for the same object, which it keeps alive."""

    def __init__(self, item: Any) -> None:
        self._item = item

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Same) and other._item is self._item


def settings_of(parts: list[Any]) -> list[Any] | None:
    """All that a graph of `parts` would have built in. None if some of the code is the user's."""
    found: list[Any] = []
    pending, seen = list(parts), set[int]()
    while pending:
        item = pending.pop()
        if isinstance(item, int | float | str | None):
            found.append(item)
        elif isinstance(item, list | tuple | set | dict):
            found.append(len(item))
            pending += item.values() if isinstance(item, dict) else item
        elif id(item) not in seen:
            seen.add(id(item))
            found.append(_Same(item))
            if isinstance(item, Tensor):
                pending += map(vars(item).get, ("regularizer", "need_clip"))
            elif isinstance(item, Layer) and (item._forward_pre_hooks or item._forward_post_hooks):
                return None
            elif _is_declared_whole(item):
                continue
            elif is_own(item) and not isinstance(item, StaticFunction):
                pending += _attributes_of(item)
            elif callable(item) or not isinstance(item, _VALUES):
                return None
    return found


def _is_declared_whole(item: Any) -> bool:
    function = item.forward if isinstance(item, Layer) else item
    return isinstance(function, StaticFunction) and function._full_graph


def _attributes_of(item: Any) -> Iterator[Any]:
    for name, value in getattr(item, "__dict__", {}).items():
        if name not in _FOLLOWED:
            yield value
