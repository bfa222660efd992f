"""Names that exist only so that a library's import succeeds."""

from __future__ import annotations

from typing import Any, NoReturn


class _Absent(type):
    """The type of such a name. Subclassing it and `isinstance` work, as imports need them to."""

    _refusal: str

    def __call__(cls, *args: Any, **kwargs: Any) -> NoReturn:
        raise NotImplementedError(cls._refusal)


def absent(path: str, feature: str) -> Any:
    """A stand-in for the class or function at `path`, which belongs to a feature that is not built.

    Calling it, or any subclass, raises. The coverage page counts it as missing.
    """
    module, _, name = path.rpartition(".")
    refusal = f"{path} cannot be used: Oarlock does not have {feature}."
    return _Absent(name, (), {"__module__": module, "__doc__": refusal, "_refusal": refusal})


def is_absent(value: object) -> bool:
    return isinstance(value, _Absent)
