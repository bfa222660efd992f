"""Narrows what `paddle.device` has to one kind of device."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any, Protocol, TypeVar

from paddle._core.place import count_of, device_of_kind, place_of
from paddle.device._choice import DeviceLike
from paddle.framework.random import Generator

Result_co = TypeVar("Result_co", covariant=True)


class OfDevice(Protocol[Result_co]):
    def __call__(self, device: DeviceLike = None) -> Result_co: ...


def place_of_kind(kind: str, device: DeviceLike) -> Any:
    return place_of(device_of_kind(kind, device))


def only_for(kind: str, function: Callable[[DeviceLike], Result_co]) -> OfDevice[Result_co]:
    """`function`, for which a number, or None, stands for a device of `kind`."""

    @functools.wraps(function)
    def call(device: DeviceLike = None) -> Result_co:
        return function(place_of_kind(kind, device))

    return call


def generator_of_kind(kind: str, device: DeviceLike) -> Generator:
    """As in Paddle, the CPU's stands in on a machine with no such device."""
    is_absent = device is None and not count_of(kind)
    return Generator("cpu" if is_absent else place_of_kind(kind, device))
