"""Finds the op that the user called, so that an error names it and not one that it is built on."""

import re
import sys
from types import FrameType
from typing import TypeVar

from oarlock.base.errors import OarlockError
from oarlock.base.sites import LIBRARIES

LIBRARIES.add("paddle")

Error = TypeVar("Error", bound=OarlockError)

_OP_MODULE = re.compile(r"paddle\.(tensor|linalg|fft|signal|sparse|nn\.functional)(\.[a-z]\w*)*")
_PUBLIC_FUNCTION = re.compile(r"(Tensor\.)?[a-z]\w*")


def blamed(error: Error, otherwise: str = "") -> Error:
    """`error`, named after the outermost public op on the stack. A call that works pays nothing."""
    name = otherwise
    frame: FrameType | None = sys._getframe(1)
    while frame and (module := frame.f_globals.get("__name__", "")).startswith("paddle."):
        if _OP_MODULE.fullmatch(module) and _PUBLIC_FUNCTION.fullmatch(frame.f_code.co_qualname):
            name = frame.f_code.co_name
        frame = frame.f_back
    error.op = error.op or name
    return error
