"""Paddle's own names for the modules of a package, which programs use to reach what is in them."""

from __future__ import annotations

import sys
import types
from typing import Any


def also_under(package: str, names: str) -> None:
    """Let each of some modules of `package`, which need not exist, stand for all that it has."""
    owner = sys.modules[package]

    def find(name: str) -> Any:
        for module in [] if name.startswith("__") else _modules_of(owner):
            found = vars(module).get(name)
            if getattr(found, "__module__", "").startswith(package):
                return found
        raise AttributeError(f"{package} has nothing named {name!r}.")

    for name in names.split():
        path = f"{package}.{name}"
        module = sys.modules.setdefault(path, types.ModuleType(path))
        vars(module)["__getattr__"] = find
        vars(owner).setdefault(name, module)
    vars(owner)["__getattr__"] = find


def _modules_of(package: types.ModuleType) -> list[types.ModuleType]:
    prefix = f"{package.__name__}."
    return [
        package,
        *(module for name, module in list(sys.modules.items()) if name.startswith(prefix)),
    ]
