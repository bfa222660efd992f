"""Making `import torch` give Paddle, with the forms of `paddle.compat` in front."""

from __future__ import annotations

import functools
import importlib.abc
import importlib.machinery
import importlib.util
import sys
import types
from collections.abc import Iterable
from typing import Any

from oarlock.base.errors import AssertedError


def _is_within(name: str, packages: Iterable[str]) -> bool:
    return any(name == package or name.startswith(f"{package}.") for package in packages)


def _imported(name: str) -> types.ModuleType | None:
    try:
        return importlib.import_module(name)
    except ModuleNotFoundError:
        return None


class _Proxy(types.ModuleType):
    def __getattr__(self, name: str) -> Any:
        path = self.__name__.removeprefix("torch")
        preferred = _imported(f"paddle.compat{path}")
        if name in getattr(preferred, "__all__", ()):
            return getattr(preferred, name)
        found = getattr(importlib.import_module(f"paddle{path}"), name)
        is_module = isinstance(found, types.ModuleType) and not callable(found)
        return _proxy(f"{self.__name__}.{name}") if is_module else found


_proxy = functools.cache(_Proxy)


class _Finder(importlib.abc.MetaPathFinder, importlib.abc.Loader):
    """Stands first on `sys.meta_path` while any import of torch is to give a proxy."""

    def __init__(self) -> None:
        self.is_global = False
        self.scopes: set[str] = set()
        self.blocked: set[str] = set()

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> Any:
        if _is_within(name, ["torch"]):
            exists = self.is_global and _imported(f"paddle{name.removeprefix('torch')}")
            return importlib.machinery.ModuleSpec(name, self, is_package=True) if exists else None
        if not _is_within(name, self.scopes | self.blocked):
            return None
        others = (finder for finder in sys.meta_path if finder is not self)
        spec: Any = next(
            filter(None, (finder.find_spec(name, path, target) for finder in others)), None
        )
        if spec is not None and spec.loader is not None:
            spec.loader = _Switching(spec.loader, not _is_within(name, self.blocked))
        return spec

    def create_module(self, spec: importlib.machinery.ModuleSpec) -> types.ModuleType:
        return _proxy(spec.name)

    def exec_module(self, module: types.ModuleType) -> None:
        vars(module)["__path__"] = []


class _Switching:
    """A loader under which torch is Paddle, or is not, while its module runs."""

    def __init__(self, loader: Any, is_on: bool) -> None:
        self._loader, self._is_on = loader, is_on

    def __getattr__(self, name: str) -> Any:
        return getattr(self._loader, name)

    def exec_module(self, module: types.ModuleType) -> None:
        before = _finder.is_global
        _switch(self._is_on)
        try:
            self._loader.exec_module(module)
        finally:
            _switch(before)


_finder = _Finder()
#: The modules named torch that are out of use: the real ones while proxies are in, and vice versa.
_set_aside: dict[str, types.ModuleType] = {}


def _switch(is_on: bool) -> None:
    global _set_aside
    if is_on != _finder.is_global:
        leaving = {
            name: sys.modules.pop(name) for name in list(sys.modules) if _is_within(name, ["torch"])
        }
        sys.modules.update(_set_aside)
        _set_aside, _finder.is_global = leaving, is_on


def enable_compat(
    *,
    scope: str | Iterable[str] | None = None,
    blocked_modules: str | Iterable[str] | None = None,
    backend: str = "torch",
    silent: bool = False,
) -> None:
    """Have `import torch` give Paddle, or only while the modules of `scope` are imported.

    `blocked_modules` get the real torch.
    """
    if backend != "torch":
        raise AssertedError(f"enable_compat: the only backend is 'torch', but got {backend!r}.")
    for names, given in ((_finder.scopes, scope), (_finder.blocked, blocked_modules)):
        names.update([given] if isinstance(given, str) else given or ())
    if _finder not in sys.meta_path:
        sys.meta_path.insert(0, _finder)
    _switch(_finder.is_global or scope is None)


def disable_compat() -> None:
    """Undo `enable_compat`."""
    _switch(False)
    _finder.scopes.clear()
    _finder.blocked.clear()
    if _finder in sys.meta_path:
        sys.meta_path.remove(_finder)
