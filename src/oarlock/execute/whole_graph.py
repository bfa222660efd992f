"""Capture as one graph: the function runs once for each kind of call, and never again.

A first call is compiled for its exact sizes. A size or a float that then changes becomes unknown.
So do the elements of an integer argument that an op takes as sizes.
"""

from __future__ import annotations

import functools
import warnings
from collections.abc import Callable, Collection, Hashable, Sequence
from typing import Any

from oarlock.base.errors import OarlockError, SizeOfOneError
from oarlock.base.guards import SizeGuards
from oarlock.base.state import state
from oarlock.base.timeline import Timer, recordings, timed
from oarlock.compiler.options import Options
from oarlock.core.tensor import Tensor, current
from oarlock.execute.graph_version import Bare, Function, Place, Version, clock, facts_of
from oarlock.execute.history import History
from oarlock.execute.plan import Sizes
from oarlock.execute.repeats import Repeat
from oarlock.execute.report import is_watching
from oarlock.runtime.locks import ProcessLock

#: The caller's key, the options, the grad mode, and each argument's kind, whose parts these name.
_Key = tuple[Hashable, Options, bool, tuple[Any, ...]]
_KIND_PARTS = (
    *(
        "the dtype of argument {}",
        "the rank of argument {}",
        "whether argument {} needs a gradient",
    ),
    *("the first argument that is the same as argument {}", "whether argument {} is contiguous"),
    "the device of argument {}",
)

#: The most versions of one function that are kept. The one used longest ago goes first.
MAX_VERSIONS = 64


class WholeGraph:
    """The compiled versions of one function."""

    def __init__(self, name: str, *, takes_sizes: bool = False, is_op: bool = False) -> None:
        """With `takes_sizes`, ops may use the elements of small integer arguments as sizes.

        The calls of a function that `is_op` are no spans of their own on the timeline.
        """
        self._takes_sizes, self._is_op = takes_sizes, is_op
        self._families: dict[Hashable, _Family] = {}
        self._compiling = ProcessLock()
        self.history = History(name)
        self._last_key: _Key | None = None

    def call(
        self,
        function: Function,
        arguments: list[Any],
        key: Hashable,
        unknown: Collection[Place],
        options: Options,
    ) -> tuple[list[Any], Any]:
        """`function(arguments)`. `key` holds all else that it depends on."""
        full_key, shapes = _described(arguments, key, options)
        found = self._find(full_key, arguments, shapes)
        if found is None:
            with self._compiling:
                # Another thread may have compiled it in the meantime.
                found = self._find(full_key, arguments, shapes)
                if found is None:
                    with timed("compile", self.history.name):
                        given = full_key, function, arguments, unknown, options
                        version = state.call(functools.partial(self._compile, *given))
                    found = version, version.sizes_for(shapes, arguments)
        version, sizes = found
        assert sizes is not None
        inputs = version.inputs_for(arguments)
        if version.misses_an_alias(inputs):
            warnings.warn(
                f"{self.history.name} changes or differentiates a tensor that it also uses under "
                "another name, so this call runs without compiling.",
                stacklevel=4,
            )
            return function(arguments)
        self.history.last_run = [version.executable]
        try:
            if recordings and not self._is_op:
                with Timer("call", self.history.name):
                    return version.run(inputs, dict(sizes))
            return version.run(inputs, dict(sizes))
        except OarlockError as error:
            if type(error) is not SizeOfOneError or not self._takes_sizes or version.has_exchanges:
                self.history.sites.explain(error)
                raise
        # The graph has failed before it has changed anything.
        warnings.warn(
            f"{self.history.name} broadcasts or squeezes a size that data decides and that is 1 "
            "this time, so this call runs without compiling.",
            stacklevel=4,
        )
        return function(arguments)

    def bare(self, arguments: list[Any], key: Hashable, options: Options) -> Bare | None:
        """For a call that has been made, what it does to arrays, if that is all there is to it."""
        full_key, shapes = _described(arguments, key, options)
        version, sizes = self._find(full_key, arguments, shapes) or (None, None)
        return None if version is None or sizes is None else version.bare(sizes)

    def repeat(self, arguments: list[Tensor], key: Hashable, options: Options) -> Repeat | None:
        """For a call that has been made, how to make it with others that `describe` alike."""
        full_key, shapes = _described(arguments, key, options)
        version, sizes = self._find(full_key, arguments, shapes) or (None, None)
        if version is None or sizes is None or version.elements:
            return None
        history, ran = self.history, [version.executable]

        def again(given: list[Tensor]) -> Sequence[Any] | None:
            if recordings or not version.accepts(given, sizes):
                return None
            version.last_use, history.last_run = next(clock), ran
            try:
                if version.is_pure and not is_watching():
                    return version.executable(given + version.captured, sizes.copy())
                inputs = version.inputs_for(given)
                if version.misses_an_alias(inputs):
                    return None
                return version.run(inputs, sizes.copy())[0]
            except SizeOfOneError:
                if version.has_exchanges:
                    raise
                return None
            except OarlockError as error:
                history.sites.explain(error)
                raise

        return Repeat(again, version.rest)

    def _find(
        self, key: Hashable, arguments: Sequence[Any], shapes: Any
    ) -> tuple[Version, Sizes | None] | None:
        family = self._families.get(key)
        for version in family.versions if family else ():
            sizes = version.sizes_for(shapes, arguments)
            if sizes is not None and version.accepts(arguments, sizes):
                version.last_use = next(clock)
                return version, sizes
        return None

    def _compile(
        self,
        key: _Key,
        function: Function,
        arguments: list[Any],
        unknown: Collection[Place],
        options: Options,
    ) -> Version:
        family = self._families.get(key) or _Family(arguments, unknown)
        if family.versions:
            reason: str | None = family.versions[0].why_not(arguments)
        else:
            reason = self._last_key and _difference(self._last_key, key)
        unknown = family.generalize(arguments)
        earlier = family.versions[0].elements if family.versions else {}
        elements = earlier if self._takes_sizes else None
        given = function, arguments, unknown, elements, options, self.history.sites
        version = _traced(functools.partial(Version, *given))
        self.history.note_compile(reason)
        self._last_key = key
        family.versions = (version, *family.versions)
        self._families[key] = family
        self._evict()
        return version

    def _evict(self) -> None:
        kept = [(v, key) for key, family in self._families.items() for v in family.versions]
        if len(kept) > MAX_VERSIONS:
            oldest, key = min(kept, key=lambda pair: pair[0].last_use)
            family = self._families[key]
            family.versions = tuple(v for v in family.versions if v is not oldest)
            if not family.versions:
                del self._families[key]


def _traced(trace: Callable[[SizeGuards], Version]) -> Version:
    guards = SizeGuards(checks_late=True, prefers_known=True)
    while True:
        try:
            return trace(guards)
        except (OarlockError, ValueError):
            if (others := guards.second_guess()) is None:
                raise
            guards = others


def _described(arguments: Sequence[Any], key: Hashable, options: Options) -> tuple[_Key, Any]:
    """The kind of a call, and the shapes of its arguments."""
    kinds, shapes, seen = list[Any](), list[Any](), dict[int, int]()
    for number, argument in enumerate(arguments):
        if type(argument) is float:
            kinds.append(None)
            shapes.append(())
            continue
        array = current(argument).value
        first = seen.setdefault(id(argument), number)
        is_dense, device = array.flags.c_contiguous, array.device
        kinds.append((array.dtype, array.ndim, argument.requires_grad, first, is_dense, device))
        shapes.append(array.shape)
    return (key, options, state.grad_enabled, tuple(kinds)), tuple(shapes)


def _difference(old: _Key, new: _Key) -> str:
    """Why a call of a new kind cannot use the version that was compiled last."""
    if old[1] != new[1]:
        return "a flag has changed"
    if old[2] != new[2]:
        return f"gradients are now {'on' if new[2] else 'off'}"
    for number, kinds in enumerate(zip(old[3], new[3], strict=False)):
        for name, was, now in zip(_KIND_PARTS, *(kind or () for kind in kinds), strict=False):
            if was != now:
                return f"{name.format(number)} has changed from {was} to {now}"
    return (
        "the default dtype or device, the AMP mode, the buffers that are assigned, or an argument "
        "that is no tensor or float has changed"
    )


class _Family:
    """The versions for calls that differ only in sizes and floats."""

    def __init__(self, arguments: Sequence[Any], unknown: Collection[Place]) -> None:
        #: The newest first. Replaced whole, as threads read it without a lock.
        self.versions: tuple[Version, ...] = ()
        self._first = facts_of(arguments)
        self._unknown = set(unknown)

    def generalize(self, arguments: Sequence[Any]) -> set[Place]:
        """The places that have ever differed from the first call."""
        self._unknown.update(p for p, fact in facts_of(arguments).items() if fact != self._first[p])
        return self._unknown
