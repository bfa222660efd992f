"""For functions with no Python effects: one graph if that can be, and otherwise segments."""

import contextlib
from collections.abc import Collection, Hashable
from typing import Any

from oarlock.base.errors import OarlockError
from oarlock.compiler.options import Options
from oarlock.execute.graph_version import Function, Place
from oarlock.execute.history import History
from oarlock.execute.segments import Segments
from oarlock.execute.whole_graph import WholeGraph


class EitherCapture:
    def __init__(self, name: str, may_be_whole: bool = True) -> None:
        self._whole = WholeGraph(name) if may_be_whole else None
        self._segments = Segments(name)

    @property
    def history(self) -> History:
        return (self._whole or self._segments).history

    def call(
        self,
        function: Function,
        arguments: list[Any],
        key: Hashable,
        unknown: Collection[Place],
        options: Options,
    ) -> tuple[list[Any], Any]:
        """As `WholeGraph.call`."""
        if (whole := self._whole) is not None:
            # If the fault is the function's or the arguments', the segments raise it again.
            with contextlib.suppress(OarlockError, ValueError):
                return whole.call(function, arguments, key, unknown, options)
        results = self._segments.call(lambda: function(arguments), options)
        self._whole = None
        return results
