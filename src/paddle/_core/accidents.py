"""Says which op and which arguments an error came from, if Python or NumPy raised it by chance.

Ops do not test the type of every argument, which would slow each call that works.
"""

import dis
import functools
import reprlib
import traceback
from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeVar

from oarlock.base.errors import NotATensorError, OarlockError
from oarlock.core.tensor import Tensor
from paddle._core.blame import blamed
from paddle._core.handle import Handle

Function = TypeVar("Function", bound=Callable[..., Any])

#: What a wrong argument makes Python or NumPy raise.
ACCIDENTS = (ArithmeticError, AttributeError, IndexError, TypeError, ValueError)

_OURS = ("paddle", "oarlock")
_BENEATH = ("numpy", "scipy", "contextlib", "functools")
_NO_TENSORS = (type(None), bool, int, float, str, list, tuple)
_MOST_SHOWN = 12


def explain(
    error: Exception, op: str, args: Sequence[Any], kwargs: Mapping[str, Any] | None = None
) -> None:
    """If `error` is by chance, put the op and its arguments in it, or raise a clearer one."""
    if isinstance(error, OarlockError) or hasattr(error, "_op") or not _is_by_chance(error):
        return
    given = [*map(_shown, args), *(f"{key}={_shown(x)}" for key, x in (kwargs or {}).items())]
    got = f"The op got ({', '.join(given)})."
    if isinstance(error, AttributeError) and _wanted_a_tensor(error):
        kind = type(error.obj).__name__
        missing = MissingTensorError(f"a Tensor is needed, but got {kind}. {got}")
        raise blamed(missing, op) from error
    name = blamed(OarlockError(), op).op
    # NumPy's own types make their messages from other fields, so they get a note instead.
    if type(error).__module__ == "builtins":
        error.args = (f"{name}: an argument is not valid ({str(error).rstrip('.')}). {got}",)
    else:
        error.add_note(f"{name}: an argument is not valid. {got}")
    error._op = name  # type: ignore[attr-defined]


def explained(function: Function) -> Function:
    """`explain` the errors of a function that is no op of the table, and slow beside one call."""

    @functools.wraps(function)
    def call(*args: Any, **kwargs: Any) -> Any:
        try:
            return function(*args, **kwargs)
        except ACCIDENTS as error:
            explain(error, function.__name__, args, kwargs)
            raise

    return call  # type: ignore[return-value]


class MissingTensorError(NotATensorError, AttributeError):
    """Also what Python raised for it."""


def _wanted_a_tensor(error: AttributeError) -> bool:
    is_of_tensors = any(hasattr(kind, error.name or "") for kind in (Tensor, Handle._public_class))
    return is_of_tensors and isinstance(error.obj, _NO_TENSORS)


def _is_by_chance(error: Exception) -> bool:
    """Whether it comes neither from a `raise` of ours nor from a function of the user's."""
    steps = list(traceback.walk_tb(error.__traceback__))
    packages = [frame.f_globals.get("__name__", "").partition(".")[0] for frame, _ in steps]
    # With one step, the call did not fit the signature, and Python's message says so.
    if len(steps) < 2 or not all(package in _OURS + _BENEATH for package in packages):
        return False
    last: Any = error.__traceback__
    while last.tb_next is not None:
        last = last.tb_next
    instruction = last.tb_frame.f_code.co_code[last.tb_lasti]
    return packages[-1] in _BENEATH or instruction != dis.opmap["RAISE_VARARGS"]


def _shown(argument: Any) -> str:
    if isinstance(argument, Handle):
        tensor: Any = argument
        return f"{str(tensor.dtype).removeprefix('paddle.')}{list(tensor.shape)}"
    if isinstance(argument, list | tuple):
        rest = ["..."] * (len(argument) > _MOST_SHOWN)
        return f"[{', '.join([*map(_shown, argument[:_MOST_SHOWN]), *rest])}]"
    return reprlib.repr(argument)
