"""Random tensors. Each is a pure function of a key, and a `Generator` hands out the keys."""

import math
import os
import secrets
import threading
import weakref
from collections.abc import Callable, Iterable
from typing import Any, TypeVar

import numpy as np

from oarlock.base import dtypes
from oarlock.base.dims import Shape
from oarlock.base.dtypes import DType
from oarlock.base.state import state
from oarlock.composites.composite import Composite
from oarlock.core.tensor import Tensor
from oarlock.core.writes import write
from oarlock.primitives.arithmetic import remainder, sqrt
from oarlock.primitives.conversion import cast, copy
from oarlock.primitives.logic import bit_and
from oarlock.primitives.philox import random_bits_p
from oarlock.primitives.sources import iota
from oarlock.primitives.transcendental import cos, log
from oarlock.runtime.device_arrays import moved
from oarlock.runtime.locks import ProcessLock

_Result = TypeVar("_Result")

_SIGNIFICAND_BITS = {dtypes.bfloat16: 8, dtypes.float16: 11, dtypes.float32: 24, dtypes.float64: 53}
#: No op makes more draws than this from one key.
_DRAWS_PER_KEY = 4


class Generator:
    """The state (seed, draw) is an ordinary tensor, so a trace reads and writes it like any.

    Each device has a state of its own. After one seed, all draw the same numbers.
    """

    def __init__(self, seed: int | None = None) -> None:
        self._seed = secrets.randbits(64) if seed is None else seed
        self._states: dict[Any, Tensor] = {}
        self._lock = ProcessLock()
        #: The process and the thread whose compiled call has yet to store the state.
        self._user: tuple[int, int] | None = None
        self._spares = 0

    def state_on(self, device: Any) -> Tensor:
        with self._lock:
            if device not in self._states:
                self._states[device] = Tensor(moved(_state_for(self._seed).value, device))
                _owners[self._states[device]] = weakref.ref(self)
            return self._states[device]

    def seed(self, seed: int, devices: Iterable[Any] = ()) -> None:
        """Seed the host and `devices`. Outside a trace, also any device that is opened later."""
        with self._lock:
            self._seed = seed if state.trace is None else self._seed
            for device in {None, *devices} if state.trace else [*self._states]:
                write(self.state_on(device), _state_for(seed))

    def is_state(self, tensor: Tensor) -> bool:
        return any(tensor is own for own in self._states.values())

    def forget_devices(self) -> None:
        """For a forked process, which cannot use its parent's accelerators."""
        self._states = {device: own for device, own in self._states.items() if device is None}

    def next_key(self) -> Tensor:
        with self._lock, state.using(origin=state.origin and "random_state"):
            own = self.state_on(state.device)
            if self._user is not None and state.trace is None and self._is_taken():
                return self._spare(own)
            key = copy(own)
            write(own, _later(key, _DRAWS_PER_KEY), donates=True)
        return key

    def lend(self, own: Tensor, run: Callable[[Tensor], _Result]) -> _Result:
        """`run(own)`, which reads a state and writes it much later.

        Meanwhile other threads do not wait, but draw from far ahead in the stream.
        """
        is_first = False
        try:
            with self._lock:
                if self._is_taken():
                    own = self._spare(own)
                elif is_first := self._user != (user := (os.getpid(), threading.get_ident())):
                    self._user = user
            return run(own)
        finally:
            if is_first:
                self._user = None

    def _is_taken(self) -> bool:
        process, thread = self._user or (None, None)
        return process == os.getpid() and thread != threading.get_ident()

    def _spare(self, own: Tensor) -> Tensor:
        self._spares += 1
        with state.using(device=own.device):
            return _later(Tensor(own.own_storage().value), self._spares % 2**30 * 2**32 + 2**62)


_owners: weakref.WeakKeyDictionary[Tensor, weakref.ref[Generator]] = weakref.WeakKeyDictionary()


def owner_of(tensor: Tensor) -> Generator | None:
    """The generator whose state `tensor` is."""
    owner = _owners.get(tensor)
    return None if owner is None else owner()


def _state_for(seed: int) -> Tensor:
    return Tensor(np.array([seed % 2**64, 0], np.uint64).astype(np.int64))


def _later(key: Tensor, draws: int) -> Tensor:
    return key + iota(2) * draws


def _bits(key: Tensor, shape: Shape, count: int) -> Tensor:
    """Integers of `count` random bits, which takes two draws if there are more than 31."""
    low = random_bits_p(key, shape=shape)
    if count <= 31:
        return cast(bit_and(low, 2**count - 1), dtypes.int32)
    high = cast(random_bits_p(_later(key, 1), shape=shape), dtypes.int64)
    return bit_and(high * 2**32 + cast(low, dtypes.int64), 2**count - 1)


@Composite
def uniform(key: Tensor, *, shape: Shape, dtype: DType) -> Tensor:
    """Evenly spaced values from 0 up to, but never at, 1."""
    count = _SIGNIFICAND_BITS[dtype]
    return cast(cast(_bits(key, shape, count), dtypes.computed_in(dtype)) * 2.0**-count, dtype)


@Composite
def normal(key: Tensor, *, shape: Shape, dtype: DType) -> Tensor:
    """Standard normal values, by Box and Muller's transform."""
    wide = dtypes.computed_in(dtype)
    radius = sqrt(log(1 - uniform(key, shape=shape, dtype=wide)) * -2)
    angle = uniform(_later(key, 2), shape=shape, dtype=wide) * (2 * math.pi)
    return cast(radius * cos(angle), dtype)


@Composite
def integers(key: Tensor, *, shape: Shape, span: int) -> Tensor:
    """int64 values from 0 up to, but never at, `span`."""
    return remainder(_bits(key, shape, 63), span)
