"""Scopes, which keep the values of persistable variables by name."""

from __future__ import annotations

import contextlib
import itertools
from collections.abc import Iterator, Sequence
from typing import Any

from oarlock.base.dtypes import Array
from oarlock.base.state import state
from oarlock.core.tensor import Tensor as EngineTensor
from oarlock.primitives.conversion import transferred
from oarlock.runtime.device_arrays import on_host
from paddle._core.dtype import VAR_TYPES, VarType, as_numpy
from paddle._core.place import Place, PlaceLike, place_of, to_device
from paddle._ops.creation import from_data


class ScopeTensor:
    """A value in a scope: `paddle.base.core.DenseTensor`. `np.array` reads it.

    The elements never change in place. `set` and a run give it new ones.
    """

    def __init__(self, impl: EngineTensor | None = None) -> None:
        self._impl = impl
        self._lengths: list[list[int]] = []

    @property
    def impl(self) -> EngineTensor:
        if self._impl is None:
            raise RuntimeError("The tensor has not been given a value.")
        return self._impl

    @impl.setter
    def impl(self, impl: EngineTensor) -> None:
        self._impl = impl

    def set(self, array: Any, place: PlaceLike | None = None, zero_copy: bool = False) -> None:
        """Take a copy of an array or a tensor, whatever its shape and dtype.

        Without a `place` it is where `array` is, until a run needs it elsewhere.
        """
        with state.using(trace=None, guards=None, device=None):
            impl = array.impl if isinstance(array, ScopeTensor) else from_data(array)
            self._impl = impl if place is None else transferred(impl, to_device(place))

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        array = on_host(self.impl.refresh().value)
        return as_numpy(array.copy()) if dtype is None else array.astype(dtype)

    def shape(self) -> list[int]:
        return [] if self._impl is None else list(self._impl.value.shape)

    def _dtype(self) -> VarType:
        return VAR_TYPES[self.impl.dtype]

    def _place(self) -> Place:
        return place_of(self.impl.device if self._impl else None)

    def _is_initialized(self) -> bool:
        return self._impl is not None

    def set_recursive_sequence_lengths(self, lengths: Sequence[Sequence[int]]) -> None:
        """Note how the rows fall into sequences. No op looks at this."""
        self._lengths = [list(level) for level in lengths]

    def recursive_sequence_lengths(self) -> list[list[int]]:
        return self._lengths

    def lod(self) -> list[list[int]]:
        return [[0, *itertools.accumulate(level)] for level in self._lengths]

    def __repr__(self) -> str:
        return f"DenseTensor({'no value' if self._impl is None else self._impl.value!r})"


class ScopeVariable:
    """What `Scope.var` gives."""

    def __init__(self) -> None:
        self._tensor = ScopeTensor()

    def get_tensor(self) -> ScopeTensor:
        return self._tensor


class Scope:
    """Values by name. A name that it lacks is looked up in the scope that made it."""

    def __init__(self) -> None:
        self._variables: dict[str, ScopeVariable] = {}
        self._parent: Scope | None = None

    def var(self, name: str) -> ScopeVariable:
        """This scope's own variable `name`, which is made if there is none."""
        return self._variables.setdefault(name, ScopeVariable())

    def find_var(self, name: str) -> ScopeVariable | None:
        found = self._variables.get(name)
        return found if found is not None or self._parent is None else self._parent.find_var(name)

    def new_scope(self) -> Scope:
        child = Scope()
        child._parent = self
        return child

    def local_var_names(self) -> list[str]:
        return list(self._variables)

    def erase(self, names: Sequence[str]) -> None:
        for name in names:
            self._variables.pop(name, None)

    def size(self) -> int:
        return len(self._variables)


def value_in(scope: Scope, name: str) -> ScopeTensor | None:
    """None if there is no such variable, or it has not been given a value."""
    found = scope.find_var(name)
    return found.get_tensor() if found and found.get_tensor()._is_initialized() else None


def store(scope: Scope, name: str, impl: EngineTensor) -> None:
    """Give a variable a value, in the scope that has it, or else in `scope`."""
    (scope.find_var(name) or scope.var(name)).get_tensor().impl = impl


_scope = Scope()


def global_scope() -> Scope:
    """The scope that runs use unless they are given another."""
    return _scope


@contextlib.contextmanager
def scope_guard(scope: Scope) -> Iterator[None]:
    """Make `scope` the global scope inside a `with` block."""
    global _scope
    if not isinstance(scope, Scope):
        raise TypeError(f"scope_guard: a Scope is needed, but got {type(scope).__name__}.")
    before, _scope = _scope, scope
    try:
        yield
    finally:
        _scope = before
