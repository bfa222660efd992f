"""Paddle's own names for the modules of a package, which programs use to reach what is in them."""

from __future__ import annotations

import sys
import types
from collections.abc import Callable
from importlib import import_module
from importlib.util import find_spec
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


def falling_back_on(module: str, *others: str) -> Callable[[str], Any]:
    """A `__getattr__` that looks for what `module` lacks in others, which it imports on need."""

    def find(name: str) -> Any:
        # The import system asks a package for a submodule before it imports that.
        is_own = name.startswith("__") or (
            hasattr(sys.modules[module], "__path__") and find_spec(f"{module}.{name}")
        )
        for other in () if is_own else others:
            if name in vars(import_module(other)):
                return vars(sys.modules[other])[name]
        raise AttributeError(f"module {module!r} has no attribute {name!r}")

    return find


def alias_modules(package: str, **modules: types.ModuleType) -> None:
    """Let modules from elsewhere be imported as those of `package`."""
    for name, module in modules.items():
        sys.modules[f"{package}.{name}"] = vars(sys.modules[package])[name] = module
