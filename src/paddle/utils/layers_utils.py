"""Nests of lists, tuples and dicts. A dict's values come in the order of its sorted keys."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any


def is_sequence(seq: Any) -> bool:
    return isinstance(seq, list | tuple | dict)


def _parts(nest: Any) -> list[Any]:
    return [nest[key] for key in sorted(nest)] if isinstance(nest, dict) else list(nest)


def flatten(nest: Any) -> list[Any]:
    """The leaves of `nest`, in order."""
    return (
        [leaf for part in _parts(nest) for leaf in flatten(part)] if is_sequence(nest) else [nest]
    )


def _packed(nest: Any, leaves: Iterator[Any]) -> Any:
    if not is_sequence(nest):
        return next(leaves)
    parts = [_packed(part, leaves) for part in _parts(nest)]
    if isinstance(nest, dict):
        by_key = dict(zip(sorted(nest), parts, strict=True))
        return type(nest)((key, by_key[key]) for key in nest)
    return type(nest)(*parts) if hasattr(nest, "_fields") else type(nest)(parts)


def pack_sequence_as(structure: Any, flat_sequence: Sequence[Any]) -> Any:
    """A nest like `structure`, with these leaves."""
    if (count := len(flatten(structure))) != len(flat_sequence):
        raise ValueError(f"The structure has {count} leaves, but got {len(flat_sequence)}.")
    return _packed(structure, iter(flat_sequence))


def map_structure(func: Callable[..., Any], *structure: Any) -> Any:
    """A nest like the first, with `func` of the leaves that the nests have in each place."""
    groups = zip(*map(flatten, structure), strict=True)
    return pack_sequence_as(structure[0], [func(*leaves) for leaves in groups])
