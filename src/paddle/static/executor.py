"""`Executor`, which compiles programs and runs them."""

from __future__ import annotations

import warnings
from collections.abc import Mapping
from typing import Any

import numpy as np

from oarlock.base import dtypes
from oarlock.base.state import state
from oarlock.core.tensor import Tensor as EngineTensor, current
from oarlock.runtime.device_arrays import copy_of, moved, on_host
from paddle._core.dtype import as_numpy, is_supported
from paddle._core.handle import Handle
from paddle._core.place import PlaceLike, making_on, place_of, to_device, to_place
from paddle._ops.creation import from_data
from paddle._tracing.build_strategy import BuildStrategy
from paddle.framework.random import seed
from paddle.static._operations import Operation, leaves
from paddle.static._prepared import Prepared
from paddle.static._program import Program, default_main_program
from paddle.static._scope import Scope, ScopeTensor, global_scope, scope_guard, store, value_in
from paddle.static._variables import Declaration, declaration_of, fits

__all__ = ["CompiledProgram", "Executor", "global_scope", "scope_guard"]

#: The most combinations of feeds and fetches for which one program stays compiled.
MAX_PREPARED = 64


class MissingFeedError(KeyError, ValueError):
    """Paddle has raised both."""

    __str__ = ValueError.__str__


class CompiledProgram:
    """A program with a `BuildStrategy`. An `Executor` compiles a bare program too."""

    def __init__(self, program_or_graph: Program, build_strategy: BuildStrategy | None = None):
        if not isinstance(program_or_graph, Program):
            found = type(program_or_graph).__name__
            raise TypeError(f"CompiledProgram: a Program is needed, but got {found}.")
        self._program, self._build_strategy = program_or_graph, build_strategy


class Executor:
    """Runs programs. The first run for some feeds and fetches compiles, and later ones reuse that.

    All ops run on `place`, or else on the default device. Values in the scope stay there.

    exe = paddle.static.Executor()
    exe.run(paddle.static.default_startup_program())
    (value,) = exe.run(feed={"x": batch}, fetch_list=[loss])
    """

    def __init__(self, place: PlaceLike | None = None) -> None:
        self.place = to_place(place)
        self._is_closed = False

    def close(self) -> None:
        """Refuse any further run."""
        self._is_closed = True

    def run(
        self,
        program: Program | CompiledProgram | None = None,
        feed: Any = None,
        fetch_list: Any = None,
        feed_var_name: str = "feed",
        fetch_var_name: str = "fetch",
        scope: Scope | None = None,
        return_numpy: bool = True,
        use_program_cache: bool = False,
        use_prune: bool = False,
    ) -> list[Any]:
        """The values of `fetch_list`, variables or their names, given those in `feed`, by name.

        Every op runs, or with `use_prune` only those that the fetches need. Persistable variables
        come from `scope` and go back to it. A run that fails leaves the scope as it was.
        """
        if self._is_closed:
            raise RuntimeError("The Executor has been closed.")
        program = _program_in(program)
        feed, scope = _feed_in(feed), scope or global_scope()
        fetches = _fetches_in(program, fetch_list)
        device = to_device(self.place)
        key = frozenset(feed), fetches, use_prune, device
        if (prepared := program.prepared.get(key)) is None:
            if len(program.prepared) >= MAX_PREPARED:
                program.changed()
            prepared = program.prepared[key] = Prepared(program, feed, fetches, use_prune)
            for name in prepared.overwritten_feeds:
                warnings.warn(
                    f"The feed {name!r} is ignored, because an op gives that variable its value. "
                    "With use_prune=True, the feed takes the place of the op.",
                    stacklevel=2,
                )

        with state.using(trace=None, guards=None, amp=None, grad_enabled=True), making_on(device):
            values = [_value_for(declared, feed, scope, device) for declared in prepared.inputs]
            if program.random_seed and (prepared.is_startup or not program.is_seeded):
                seed(program.random_seed)
                program.is_seeded = True
            with state.using(device=device):
                results = prepared(values, native=True)
        for declared, result in zip(prepared.stored, results[len(fetches) :], strict=True):
            store(scope, declared.name, EngineTensor(_own_array(result)))
        if return_numpy:
            return [as_numpy(_fetched(x)) for x in results[: len(fetches)]]
        return [ScopeTensor(EngineTensor(_own_array(x))) for x in results[: len(fetches)]]


def _program_in(given: Any) -> Program:
    if isinstance(given, CompiledProgram):
        return given._program
    if not isinstance(given, Program | None):
        raise TypeError(f"Executor.run: a Program is needed, but got {type(given).__name__}.")
    return given or default_main_program()


def _feed_in(given: Any) -> Mapping[str, Any]:
    # A loader gives a list with a dict for each device.
    feed = given[0] if isinstance(given, list | tuple) and len(given) == 1 else given
    if not isinstance(feed, Mapping | None):
        raise TypeError(f"Executor.run: feed must be a dict, but is {type(given).__name__}.")
    return feed or {}


def _fetches_in(program: Program, fetch_list: Any) -> tuple[int, ...]:
    keys = []
    for item in () if fetch_list is None else leaves(fetch_list):
        if isinstance(item, Operation):
            continue
        if not isinstance(item, str) and declaration_of(item) is None:
            found = type(item).__name__
            raise TypeError(f"Executor.run: a fetch must be a variable or a name, but is {found}.")
        declared = program.own(item)
        if declared.block.idx:
            raise ValueError(f"{declared.name!r} is inside a branch or a loop, so it has no value.")
        keys.append(declared.key)
    return tuple(keys)


def _value_for(
    declared: Declaration, feed: Mapping[str, Any], scope: Scope, device: Any
) -> EngineTensor:
    name = declared.name
    if name in feed:
        return _fed(declared, feed[name], device)
    is_kept = declared.persistable or not declared.is_data
    if is_kept and (kept := value_in(scope, name)) is not None:
        if kept.impl.device is not device:
            kept.set(kept, place_of(device))
        return kept.impl
    if declared.is_data:
        raise MissingFeedError(
            f"The program needs a feed for {name!r}, but was fed only {sorted(feed)}."
        )
    hint = "Run the startup program first" if declared.persistable else "No op gives it one"
    raise RuntimeError(f"The variable {name!r} has no value. {hint}.")


def _fed(declared: Declaration, given: Any, device: Any) -> EngineTensor:
    if isinstance(given, ScopeTensor):
        array = given.impl.value
    elif isinstance(given, Handle):
        array = current(given._impl).value
    elif isinstance(given, np.ndarray) and given.dtype.isnative and is_supported(given.dtype):
        array = given.view(dtypes.bfloat16) if given.dtype == dtypes.uint16 else np.asarray(given)
    else:
        try:
            array = from_data(
                given, None if isinstance(given, np.ndarray) else declared.dtype
            ).value
        except (TypeError, ValueError) as error:
            raise ValueError(f"The feed {declared.name!r} is not an array: {error}") from None
    if array.dtype != declared.dtype:
        raise ValueError(
            f"The feed {declared.name!r} must be {declared.dtype}, but is {array.dtype}."
        )
    if declared.checks_feed and not fits(array.shape, declared.shape):
        warnings.warn(
            f"The feed {declared.name!r} is declared as {list(declared.shape)}, but is "
            f"{list(array.shape)}. Declare a size that changes as -1.",
            stacklevel=4,
        )
    if type(array) is np.ndarray and not array.flags.aligned:
        array = array.copy()
    return EngineTensor(moved(array, device))


def _fetched(result: EngineTensor) -> Any:
    return _own_array(result) if result.device is None else on_host(result.refresh().value)


def _own_array(result: EngineTensor) -> Any:
    """The elements of a result, in memory that no feed, scope or other result has."""
    array = result.refresh().value
    is_shared = result.storage is not None and (result.storage.shared or result.step is not None)
    return copy_of(array) if is_shared else array
