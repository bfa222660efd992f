"""One step of a program: a call that has been put off, with variables among its arguments."""

from __future__ import annotations

import enum
from collections.abc import Callable, Hashable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from oarlock.base.dtypes import DType


@dataclass(frozen=True)
class Use:
    """Among an op's arguments, the value that a variable has when the op runs."""

    key: int


class Role(enum.Enum):
    FORWARD = enum.auto()
    BACKWARD = enum.auto()
    OPTIMIZE = enum.auto()


@dataclass(frozen=True, eq=False)
class Operation:
    """`function(*arguments)` gives engine tensors. It never changes, so clones share it."""

    type: str
    function: Callable[..., Any]
    arguments: list[Any]
    #: The variables whose values it takes, and those among them that it changes in place.
    reads: tuple[int, ...]
    writes: frozenset[int]
    #: The variable that each result goes to, or None to drop it.
    results: tuple[int | None, ...]
    #: The results and written variables that gradients can flow back from.
    differentiable: frozenset[int]
    role: Role
    grad_enabled: bool
    amp: Hashable
    default_dtype: DType
    #: Where the user's code made it.
    site: str
    #: Whether `function` takes the `Frame` before the arguments, to run inner blocks in it.
    takes_frame: bool = False
    #: Whether it matters even if nothing reads what it gives.
    has_effect: bool = False
    #: For a legacy op, the names in each slot, and the attributes.
    inputs: Mapping[str, list[str]] = field(default_factory=dict)
    outputs: Mapping[str, list[str]] = field(default_factory=dict)
    attributes: Mapping[str, Any] = field(default_factory=dict)

    @property
    def defines(self) -> set[int]:
        return {key for key in self.results if key is not None} | self.writes

    def name(self) -> str:
        return f"pd_op.{self.type}"

    @property
    def input_names(self) -> list[str]:
        return list(self.inputs)

    @property
    def output_names(self) -> list[str]:
        return list(self.outputs)

    @property
    def input_arg_names(self) -> list[str]:
        return [name for names in self.inputs.values() for name in names]

    @property
    def output_arg_names(self) -> list[str]:
        return [name for names in self.outputs.values() for name in names]

    def input(self, name: str) -> list[str]:
        return list(self.inputs.get(name, ()))

    def output(self, name: str) -> list[str]:
        return list(self.outputs.get(name, ()))

    def has_attr(self, name: str) -> bool:
        return name in self.attributes

    def attr(self, name: str) -> Any:
        if name not in self.attributes:
            raise ValueError(f"{self.type} has no attribute {name!r}.")
        return self.attributes[name]

    def all_attrs(self) -> dict[str, Any]:
        return dict(self.attributes)

    attrs = all_attrs


def mapped(item: Any, function: Callable[[Any], Any]) -> Any:
    """`item` with `function` applied to everything inside its lists, tuples, dicts and slices."""
    kind = type(item)
    if kind is slice:
        return slice(*mapped((item.start, item.stop, item.step), function))
    if isinstance(item, list):
        return [mapped(part, function) for part in item]
    if isinstance(item, tuple):
        parts = [mapped(part, function) for part in item]
        return kind(*parts) if hasattr(kind, "_fields") else tuple(parts)
    if kind is dict:
        return {name: mapped(part, function) for name, part in item.items()}
    return function(item)


def leaves(item: Any) -> Iterator[Any]:
    found: list[Any] = []
    mapped(item, found.append)
    return iter(found)


def filled(arguments: Any, value_of: Callable[[int], Any]) -> Any:
    """`arguments` with a value for each variable."""
    return mapped(arguments, lambda item: value_of(item.key) if type(item) is Use else item)
