"""The user's lines, for what goes wrong or is reported long after they have run."""

import sys
from types import FrameType

from oarlock.base.errors import OarlockError
from oarlock.base.state import state

#: The packages whose lines are not the user's. An API on top of the engine adds itself.
LIBRARIES = {"oarlock", "contextlib"}
_MOST_SITES = 4


def _is_library(frame: FrameType) -> bool:
    return frame.f_globals.get("__name__", "").partition(".")[0] in LIBRARIES


def user_site() -> str:
    """The innermost line on the stack that is the user's, or the one that is being replayed."""
    if state.site:
        return state.site
    frame: FrameType | None = sys._getframe(1)
    while frame and _is_library(frame):
        frame = frame.f_back
    return f'"{frame.f_code.co_filename}", line {frame.f_lineno}' if frame else "an unknown line"


def is_asked_by_user() -> bool:
    """Whether the comparison that calls this is in the user's code, and not in an op's."""
    frame: FrameType | None = sys._getframe(2)
    while frame and frame.f_code.co_name in ("__eq__", "__ne__", "__bool__"):
        frame = frame.f_back
    return frame is not None and not _is_library(frame)


class Origin(str):
    """The name of an op, which also knows where one call of it stands. It equals the bare name."""

    #: Files and line numbers, from the inside out: of the libraries' `forward`s, then the user's.
    lines: tuple[tuple[str, int], ...] = ()


def gradient_origin(origin: str) -> str:
    """The origin of the gradient of an op, which has the op's lines."""
    made = Origin(f"{origin.removesuffix('_grad')}_grad")
    made.lines = getattr(origin, "lines", ())
    return made


class Sites:
    """The first few lines from which a function has called each op."""

    def __init__(self) -> None:
        self._by_op: dict[str, dict[str, None]] = {}

    def note(self, op: str) -> Origin:
        """Take note of the call of `op` that is under way."""
        origin, lines = Origin(op), []
        frame: FrameType | None = None if state.site else sys._getframe(1)
        while frame and _is_library(frame):
            if frame.f_code.co_name == "forward":
                lines.append((frame.f_code.co_filename, frame.f_lineno))
            frame = frame.f_back
        if frame:
            origin.lines = (*lines, (frame.f_code.co_filename, frame.f_lineno))
        if len(known := self._by_op.setdefault(op, {})) < _MOST_SITES:
            known['"{}", line {}'.format(*origin.lines[-1]) if frame else user_site()] = None
        return origin

    def explain(self, error: OarlockError) -> None:
        """Add to an error from compiled code the lines that may be behind it."""
        for op in error.op.split(" or ") if not hasattr(error, "__notes__") else ():
            if known := self._by_op.get(op.removesuffix("_grad")):
                more = ", or later" * (len(known) == _MOST_SITES)
                error.add_note(f"The op {op} was called at {' or '.join(known)}{more}.")
