"""Finds and fills the dataclass that a pickle names, without running any code of that class.

A file chooses the class among all that are imported, and its attributes. So the class must not be
able to pass for a function, a container or an array, and nothing may use the instance while the
file is read: only a file's outermost object may be one, and it is made last.
"""

import inspect
import sys
import types
from typing import Any

#: The special methods that `dataclass` writes, and others that only a class's own users call.
_ORDINARY = frozenset(
    f"__{name}__"
    for name in (
        *("init", "post_init", "replace", "repr", "str", "setattr", "delattr"),
        *("eq", "lt", "le", "gt", "ge", "hash", "annotate", "annotate_func", "doc"),
    )
)


def _is_special(name: str, value: Any) -> bool:
    if not name.startswith("__") or name in _ORDINARY or inspect.isgetsetdescriptor(value):
        return False
    return name == "__slots__" or callable(value) or hasattr(type(value), "__get__")


def find(module: str, name: str) -> type | None:
    """The class, if it is imported, and its instances are only their attributes."""
    # A look at a lazy module, at a proxy or at a class with a metaclass could run code.
    home = sys.modules.get(module)
    kind = vars(home).get(name) if type(home) is types.ModuleType else None
    if type(kind) is not type or "__dataclass_fields__" not in vars(kind):
        return None
    members = (member for base in kind.__mro__[:-1] for member in vars(base).items())
    return None if any(_is_special(*member) for member in members) else kind


def may_set(kind: type, name: str) -> bool:
    """Whether an attribute of this name would leave the class's own behaviour as it is."""
    is_free = all(name not in vars(base) for base in kind.__mro__)
    return not name.startswith("__") and (is_free or name in vars(kind)["__dataclass_fields__"])


def instance(kind: type, attributes: dict[str, Any]) -> Any:
    item: Any = object.__new__(kind)
    vars(item).update(attributes)
    return item
