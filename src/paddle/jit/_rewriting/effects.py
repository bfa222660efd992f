"""Finds what a traced branch or loop body changes, by looking at all that it can reach.

A graph can carry a variable. Any other change would happen once, whichever way a tensor decides.
"""

import collections
import functools
import gc
import itertools
import operator
import sys
import types
import zlib
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from oarlock.base.errors import TraceError
from paddle._core.handle import Handle
from paddle._tracing.joining import UNBOUND, Values
from paddle.jit._rewriting.source import codes_in, is_installed, is_library

#: Begins the name of the attribute in which an object keeps a compiled method.
METHOD_PREFIX = "_compiled_"

_ATOMS = frozenset({type(None), bool, int, float, complex, str, bytes})
_COLLECTIONS = (list, tuple, set, frozenset, collections.deque)
_WRAPPERS = (
    types.MethodType,
    types.BuiltinMethodType,
    functools.partial,
    property,
    staticmethod,
    classmethod,
)
#: The modules of library classes that hold users' data. Others hold their own, as a logger does.
_HOLDERS = ("argparse", "collections", "paddle.nn", "paddle.optimizer", "queue", "types")


def contents(cell: types.CellType) -> Any:
    try:
        return cell.cell_contents
    except ValueError:
        return UNBOUND


def _is_users(module: Any) -> bool:
    filename = vars(module).get("__file__") if module else None
    if filename is None:
        return module is None or module.__name__ not in sys.builtin_module_names
    return not is_library(filename)


@functools.lru_cache(maxsize=1024)
def _names_in(code: types.CodeType) -> frozenset[str]:
    return frozenset(name for part in codes_in(code) for name in part.co_names)


def _attributes(item: Any) -> dict[str, Any]:
    """The attributes that hold the state of an object, a class or a module."""
    if isinstance(item, types.ModuleType):
        is_open = _is_users(item) and not is_installed(vars(item).get("__file__") or "")
    else:
        kind = item if isinstance(item, type) else type(item)
        module = str(kind.__module__)
        is_open = module.startswith(_HOLDERS) or _is_users(sys.modules.get(module))
    found = dict(getattr(item, "__dict__", ())) if type(item).__dictoffset__ else {}
    if not is_open:
        return {name: found[name] for name in ("__wrapped__",) if name in found}
    for base in type(item).__mro__:
        for name, slot in vars(base).items() if "__slots__" in vars(base) else ():
            if isinstance(slot, types.MemberDescriptorType):
                found[name] = getattr(item, name, UNBOUND)
    hidden = (
        METHOD_PREFIX,
        "__warningregistry__",
        "__builtins__",
        "__slotnames__",
        "__annotations__",
    )
    return {name: value for name, value in found.items() if not str(name).startswith(hidden)}


def _state(item: Any) -> tuple[Any, list[Any]]:
    """What `item` holds: a summary to compare by value, and parts to compare by identity."""
    if isinstance(item, types.FunctionType):
        return None, [item.__defaults__, item.__kwdefaults__, vars(item)]
    if isinstance(item, _WRAPPERS):
        return None, gc.get_referents(item)
    if isinstance(item, np.ndarray | bytearray):
        return zlib.crc32(np.asarray(item).tobytes()), []
    if isinstance(item, types.GeneratorType):
        frame = item.gi_frame
        return (frame.f_lasti, list(frame.f_locals.values())) if frame else (None, [])
    if isinstance(item, itertools.count):
        return repr(item), []
    if isinstance(item, Iterator) and type(item).__module__ in ("builtins", "itertools"):
        return operator.length_hint(item), gc.get_referents(item)
    attributes = _attributes(item)
    parts = [type(item), *attributes.values()]
    if isinstance(item, type):
        parts += item.__bases__
    elif isinstance(item, dict):
        parts += [*dict.keys(item), *dict.values(item)]
    elif isinstance(item, _COLLECTIONS):
        parts += item
    return list(attributes), parts


class Snapshot:
    """The present state of all that some functions can reach. Variables go by their cell's id."""

    def __init__(self, roots: Iterable[Any]) -> None:
        self.names: dict[int, str] = {}
        self._cells: dict[int, types.CellType] = {}
        self._globals: list[tuple[dict[str, Any], str, Any]] = []
        self._objects: dict[int, tuple[Any, str, Any, list[Any]]] = {}
        pending = [(root, "") for root in roots]
        for item, name in pending:
            if type(item) in _ATOMS or id(item) in self._objects or issubclass(type(item), Handle):
                continue
            summary, parts = _state(item)
            self._objects[id(item)] = item, name, summary, parts
            pending += [(part, name) for part in parts if type(part) not in _ATOMS]
            if isinstance(item, types.FunctionType):
                pending += self._variables_of(item)
        self.before = {key: contents(cell) for key, cell in self._cells.items()}

    def _variables_of(self, function: types.FunctionType) -> Iterator[tuple[Any, str]]:
        code = function.__code__
        for name, cell in zip(code.co_freevars, function.__closure__ or (), strict=True):
            self._cells[id(cell)], self.names[id(cell)] = cell, name
            yield contents(cell), name
        for name in () if is_library(code.co_filename) else _names_in(code):
            value = function.__globals__.get(name, UNBOUND)
            self._globals.append((function.__globals__, name, value))
            yield value, name

    def objects(self) -> list[Any]:
        return [item for item, *_ in self._objects.values()]

    def changed_variables(self) -> Values:
        now = {key: contents(cell) for key, cell in self._cells.items()}
        return {key: value for key, value in now.items() if value is not self.before[key]}

    def assign(self, values: Values) -> None:
        for key, value in values.items():
            if (cell := self._cells.get(key)) is not None:
                cell.cell_contents = value
                if value is UNBOUND:
                    del cell.cell_contents

    def require_no_other_change(self) -> None:
        for namespace, name, value in self._globals:
            if namespace.get(name, UNBOUND) is not value:
                namespace[name] = value
                if value is UNBOUND:
                    del namespace[name]
                raise effect_error(f"The global {name!r} is assigned")
        for item, name, summary, parts in self._objects.values():
            new_summary, new_parts = _state(item)
            is_same = len(parts) == len(new_parts) and all(map(operator.is_, parts, new_parts))
            if summary != new_summary or not is_same:
                raise effect_error(f"A {type(item).__name__} reached through {name!r} is changed")


def effect_error(what: str) -> TraceError:
    return TraceError(
        f"{what} in a branch or a loop that depends on a tensor, which a graph cannot express. "
        "Assign to a local variable or write into a tensor instead, or use full_graph=False."
    )
