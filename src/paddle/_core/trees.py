"""Nested lists, tuples, dicts and dataclasses as a flat list of leaves and a structure."""

import dataclasses
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

MAX_DEPTH = 100


class Structure(NamedTuple):
    """A container (`kind`, with `keys` and `children`), a leaf, or some other value as it is."""

    kind: Any
    keys: Any = None
    children: tuple["Structure", ...] = ()


LEAF = Structure("leaf")


def flatten(tree: Any, is_leaf: Callable[[Any], bool]) -> tuple[list[Any], Structure]:
    leaves: list[Any] = []
    return leaves, _visit(tree, is_leaf, leaves, 0)


def _visit(item: Any, is_leaf: Callable[[Any], bool], leaves: list[Any], depth: int) -> Structure:
    """Not a closure: one that calls itself is a cycle, which would keep the leaves alive."""
    if is_leaf(item):
        leaves.append(item)
        return LEAF
    if not is_container(item):
        return Structure("value", item)
    if depth > MAX_DEPTH:
        raise ValueError(f"Containers are nested more than {MAX_DEPTH} deep, or in a cycle.")
    keys: Any
    if isinstance(item, list | tuple):
        keys, parts = None, item
    elif isinstance(item, dict):
        keys, parts = tuple(item), [item[key] for key in item]
    else:
        keys = tuple(field.name for field in dataclasses.fields(item))
        parts = [getattr(item, name) for name in keys]
    return Structure(
        type(item), keys, tuple([_visit(x, is_leaf, leaves, depth + 1) for x in parts])
    )


def unflatten(structure: Structure, leaves: Iterator[Any]) -> Any:
    kind, keys, children = structure
    if structure is LEAF:
        return next(leaves)
    if kind == "value":
        return keys
    items = [unflatten(child, leaves) for child in children]
    if keys is None:
        return kind(*items) if hasattr(kind, "_fields") else kind(items)
    rebuilt = kind.__new__(kind)
    for key, item in zip(keys, items, strict=True):
        if isinstance(rebuilt, dict):
            rebuilt[key] = item
        else:
            object.__setattr__(rebuilt, key, item)
    return rebuilt


def is_container(item: Any) -> bool:
    """Whether `flatten` can look inside `item`."""
    return isinstance(item, list | tuple | dict) or (
        dataclasses.is_dataclass(item) and not isinstance(item, type)
    )


def as_list(given: Any) -> list[Any]:
    """None, one item or several, as a list."""
    return [] if given is None else list(given) if isinstance(given, list | tuple) else [given]
