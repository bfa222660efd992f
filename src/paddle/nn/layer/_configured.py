"""The base of layers that call one function with the settings that they were given."""

from __future__ import annotations

import inspect
from typing import ClassVar

from paddle.nn.layer.layers import Layer

_OLDER_NAMES = {"kernel_size": "ksize"}


class Configured(Layer):
    """Each argument of `__init__` is kept under its name, with or without an underscore."""

    #: The settings that the layer prints. None means all.
    _shown: ClassVar[tuple[str, ...] | None] = None

    def __init__(self, name: str | None = None) -> None:
        super().__init__()
        self._name = name

    def extra_repr(self) -> str:
        kept = vars(self)
        shown = inspect.signature(type(self)).parameters if self._shown is None else self._shown
        return ", ".join(
            f"{name}={kept[key]}"
            for name in dict.fromkeys([*shown, "name"])
            for key in kept.keys() & {name, f"_{name}", _OLDER_NAMES.get(name, "")}
            if name != "name" or kept[key]
        )
