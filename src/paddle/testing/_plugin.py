"""The pytest plugin that runs a file as Paddle's own runner would, for this process alone."""

from __future__ import annotations

import ast
import importlib
import importlib.abc
import importlib.machinery
import importlib.util
import inspect
import sys
from collections.abc import Iterator
from types import ModuleType
from typing import Any

import pytest

from paddle.static._builder import in_mode

#: The module of `paddle.testing` that each name stands for.
IMPORT_NAMES = {
    **{x: x for x in ("get_test_cover_info", "gradient_checker", "op_mapper_test", "op_test_xpu")},
    **dict.fromkeys(("op_test", "eager_op_test", "testsuite"), "op_test"),
    **dict.fromkeys(("utils", "decorator_helper"), "helpers"),
    "base": "sub_graphs",
}


class _Harnesses(importlib.abc.MetaPathFinder, importlib.abc.Loader):
    """These come before files of their names, which in a clone of Paddle would be its harnesses.

    A name that the harness lacks is still found in such a file, as a user's own `utils.py` needs.
    """

    def find_spec(self, fullname: str, path: Any, target: Any = None) -> Any:
        return importlib.machinery.ModuleSpec(fullname, self) if fullname in IMPORT_NAMES else None

    def exec_module(self, module: ModuleType) -> None:
        name = module.__name__
        ours = importlib.import_module(f"paddle.testing.{IMPORT_NAMES[name]}")
        vars(module).update({x: item for x, item in vars(ours).items() if not x.startswith("__")})
        theirs = importlib.machinery.PathFinder.find_spec(name)
        loaded: list[ModuleType] = []

        def from_their_file(attribute: str) -> Any:
            if attribute.startswith("__") or theirs is None or theirs.loader is None:
                raise AttributeError(f"module {name!r} has no attribute {attribute!r}")
            if not loaded:
                loaded.append(importlib.util.module_from_spec(theirs))
                theirs.loader.exec_module(loaded[0])
            return getattr(loaded[0], attribute)

        vars(module)["__getattr__"] = from_their_file


def pytest_configure(config: pytest.Config) -> None:
    finder = _Harnesses()
    sys.meta_path.insert(0, finder)
    config.add_cleanup(lambda: sys.meta_path.remove(finder))


def pytest_collection_modifyitems(items: list[pytest.Item]) -> None:
    """A test may rely on the mode that the one before it leaves, so keep `unittest`'s order."""
    files = {path: number for number, path in enumerate(dict.fromkeys(x.path for x in items))}
    items.sort(key=lambda x: (files[x.path], getattr(getattr(x, "cls", None), "__name__", "")))


@pytest.fixture(autouse=True, scope="module")
def _mode_of_the_file(request: pytest.FixtureRequest) -> Iterator[None]:
    """Many files turn static mode on only under `if __name__ == "__main__"`."""
    statements = ast.parse(inspect.getsource(request.module)).body
    mains = [x for x in statements if isinstance(x, ast.If) and "__main__" in ast.unparse(x.test)]
    is_static = any("enable_static()" in ast.unparse(main) for main in mains)
    with in_mode(static=is_static or None):
        yield
