"""The ranks that save or load together, and fail together."""

from __future__ import annotations

import builtins
import operator
from collections.abc import Callable
from typing import Any, TypeVar

from oarlock.base.state import state
from paddle._formats.faults import FormatError, MissingFileError
from paddle.distributed.communication._objects import all_gather_object, broadcast_object_list
from paddle.distributed.communication.group import Group, _group_or_all

Result = TypeVar("Result")


class Ranks:
    def __init__(self, name: str, group: Group | None, coordinator: int) -> None:
        if state.trace is not None:
            raise RuntimeError(f"{name} cannot be called in a compiled function or a program.")
        group = self.group = _group_or_all(group)
        # The default stands for the first member.
        self._first = coordinator or group.ranks[0]
        self._is_first = group._place_of(self._first, f"{name}: coordinator_rank") == group.rank

    def each(self, work: Callable[[], Result]) -> Result:
        """This rank's result. If the work raises on any rank, this does on all."""
        if self.group.nranks == 1:
            return work()
        try:
            result = work()
        except Exception as error:
            self.gathered((_portable_kind(error), str(error.args[0] if _is_bare(error) else error)))
            raise
        for rank, failure in zip(self.group.ranks, self.gathered(None), strict=True):
            if failure is not None:
                raise failure[0](f"On rank {rank}: {failure[1]}")
        return result

    def first(self, work: Callable[[], Result]) -> Result:
        """The result of work that only the coordinator does."""
        found: list[Any] = [self.each(work if self._is_first else lambda: None)]
        if self.group.nranks > 1:
            broadcast_object_list(found, self._first, self.group)
        return found[0]

    def gathered(self, item: Result) -> list[Result]:
        if self.group.nranks == 1:
            return [item]
        all_gather_object(found := list[Result](), item, self.group)
        return found


def _is_bare(error: Exception) -> bool:
    return isinstance(error, KeyError) and len(error.args) == 1


def _portable_kind(error: Exception) -> type[Exception]:
    """The nearest class that a message is enough for."""
    kinds = (x for x in type(error).__mro__ if not issubclass(x, UnicodeError | ExceptionGroup))
    known = FormatError, MissingFileError
    return next(x for x in kinds if x in known or x is getattr(builtins, x.__name__, None))


def checked_id(unique_id: int | None) -> int | None:
    if unique_id is not None and operator.index(unique_id) < 0:
        raise ValueError(f"unique_id cannot be negative, but is {unique_id}.")
    return None if unique_id is None else operator.index(unique_id)
