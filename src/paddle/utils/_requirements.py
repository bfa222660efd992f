"""What a library asks of its surroundings: packages, a version, and callers that move on."""

import functools
import importlib
import re
import warnings
from collections.abc import Callable
from types import ModuleType
from typing import ParamSpec, TypeVar

_P = ParamSpec("_P")
_R = TypeVar("_R")

#: The packages whose names on PyPI are not those that they are imported by.
_DISTRIBUTIONS = {"cv2": "opencv-python", "PIL": "pillow", "sklearn": "scikit-learn"}


def try_import(module_name: str, err_msg: str | None = None) -> ModuleType:
    """A module, or an `ImportError` that says how to install it."""
    try:
        return importlib.import_module(module_name)
    except ImportError as error:
        package = module_name.partition(".")[0]
        advice = f"Try `pip install {_DISTRIBUTIONS.get(package, package)}`."
        raise ImportError(
            err_msg or f"{module_name} is needed, but cannot be imported: {error}. {advice}"
        ) from error


def _numbers(version: str, name: str) -> tuple[int, ...]:
    if not isinstance(version, str):
        raise TypeError(f"{name} must be a str, but is {type(version).__name__}.")
    if not re.fullmatch(r"\d+(\.\d+){0,3}", version):
        raise ValueError(f"{name} must look like '2.6' or '3.0.1', but is {version!r}.")
    return (*map(int, version.split(".")), 0, 0, 0)[:4]


def _present() -> str:
    return importlib.import_module("paddle").__version__


def require_version(min_version: str, max_version: str | None = None) -> None:
    """Raise unless the version of Paddle's API is within these, inclusive."""
    least, present = _numbers(min_version, "min_version"), _numbers(_present(), "the version")
    most = present if max_version is None else _numbers(max_version, "max_version")
    if not least <= present <= most:
        wanted = (
            f"{min_version} or later" if max_version is None else f"{min_version} to {max_version}"
        )
        raise RuntimeError(f"Paddle {wanted} is needed, but Oarlock has the API of {_present()}.")


def deprecated(
    update_to: str = "", since: str = "", reason: str = "", level: int = 0
) -> Callable[[Callable[_P, _R]], Callable[_P, _R]]:
    """A decorator that notes in the docstring that a function should no longer be used.

    At `level` 1 a call also warns, from the version `since` on. At level 2 it raises.
    """
    if level not in (0, 1, 2):
        raise AssertionError(f"deprecated: level must be 0, 1 or 2, but is {level!r}.")

    def decorate(function: Callable[_P, _R]) -> Callable[_P, _R]:
        note = f"{function.__module__}.{function.__name__} is deprecated"
        note += f" since {since.strip()}." if since.strip() else "."
        note += f" Use {update_to.strip()} instead." if update_to.strip() else ""
        note += f" {reason.strip()}" if reason.strip() else ""
        function.__doc__ = f"{note}\n\n{function.__doc__ or ''}".strip()
        if level == 0:
            return function
        is_due = _numbers(since.strip() or "0", "since") <= _numbers(_present(), "the version")

        @functools.wraps(function)
        def call(*args: _P.args, **kwargs: _P.kwargs) -> _R:
            if level == 2:
                raise RuntimeError(note)
            if is_due:
                warnings.warn(note, DeprecationWarning, stacklevel=2)
            return function(*args, **kwargs)

        return call

    return decorate
