"""Seeding, and saving and restoring the state of the random numbers."""

from __future__ import annotations

import operator
import os
import secrets
from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from oarlock.backends.devices import opened
from oarlock.base.state import state as thread_state
from oarlock.core.tensor import Tensor as EngineTensor, read
from oarlock.core.writes import write
from paddle._core import static_mode
from paddle._core.place import PlaceLike, count_of, to_device
from paddle._ops.sampling import generator

__all__ = [
    "Generator",
    "get_cuda_rng_state",
    "get_rng_state",
    "manual_seed",
    "seed",
    "set_cuda_rng_state",
    "set_rng_state",
]


class GeneratorState(NamedTuple):
    """A seed, and how far its stream has been read."""

    seed: int
    offset: int

    def current_seed(self) -> int:
        return self.seed % 2**64


def _state_in(holder: EngineTensor) -> GeneratorState:
    return GeneratorState(*read(holder, "the random state is read").tolist())


def _restore_to(holder: EngineTensor, state: GeneratorState) -> None:
    if not isinstance(state, GeneratorState):
        raise TypeError(f"A state from get_state is needed, but got {type(state).__name__}.")
    write(holder, EngineTensor(np.array(state, np.int64)))


class Generator:
    """A device's source of random numbers. All that are made for one device are the same source."""

    def __init__(self, device: PlaceLike | int | None = None) -> None:
        self._device = to_device(device)

    def manual_seed(self, seed: int) -> Self:
        """Seed this device alone."""
        signed = (operator.index(seed) + 2**63) % 2**64 - 2**63
        self.set_state(GeneratorState(signed, 0))
        return self

    def seed(self) -> int:
        """Seed from the system's entropy, and return that seed."""
        return self.manual_seed(secrets.randbits(53)).initial_seed()

    def initial_seed(self) -> int:
        return self.get_state().current_seed()

    def get_state(self) -> GeneratorState:
        return _state_in(generator.state_on(self._device))

    def set_state(self, state: GeneratorState) -> None:
        _restore_to(generator.state_on(self._device), state)


def seed(seed: int) -> Generator:
    """Make the draws that follow repeatable, on every device."""
    # It is no op of a static program, which a device's state would then draw onto that device.
    with thread_state.using(trace=None if static_mode.builder() else thread_state.trace):
        generator.seed(operator.index(seed), opened.values())
    return Generator()


manual_seed = seed


def get_rng_state(device: PlaceLike | None = None) -> list[GeneratorState]:
    """The state of each generator of a kind of device."""
    return [each.get_state() for each in _generators(_kind_of(device))]


def set_rng_state(state_list: Sequence[GeneratorState], device: PlaceLike | None = None) -> None:
    """Go back to what `get_rng_state` gave."""
    _restore("set_rng_state", state_list, _kind_of(device))


def get_cuda_rng_state() -> list[GeneratorState]:
    """The state of each GPU's generator."""
    return [each.get_state() for each in _generators("gpu")]


def set_cuda_rng_state(state_list: Sequence[GeneratorState]) -> None:
    """Go back to what `get_cuda_rng_state` gave."""
    _restore("set_cuda_rng_state", state_list, "gpu")


def _kind_of(place: PlaceLike | None) -> str:
    return str(device.kind) if (device := to_device(place)) else "cpu"


def _generators(kind: str) -> list[Generator]:
    return [Generator(f"{kind}:{n}") for n in range(1 if kind == "cpu" else count_of(kind))]


def _restore(op: str, states: Sequence[GeneratorState], kind: str) -> None:
    generators = _generators(kind)
    if len(states) != len(generators):
        count = {0: "no", 1: "one"}.get(len(generators), len(generators))
        raise ValueError(
            f"{op}: each {kind.upper()} has one state, but got {len(states)} for {count} "
            f"{kind.upper()}{'s' * (len(generators) > 1)}."
        )
    for each, one in zip(generators, states, strict=True):
        each.set_state(one)


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=generator.forget_devices)
