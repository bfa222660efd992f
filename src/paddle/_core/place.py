"""Where a tensor lives."""

from typing import TypeAlias


class Place:
    """A device. The CPU is the only one."""

    def __repr__(self) -> str:
        return "Place(cpu)"

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Place)

    def __hash__(self) -> int:
        return hash("cpu")

    def is_cpu_place(self) -> bool:
        return True

    def is_gpu_place(self) -> bool:
        return False


class CPUPlace(Place):
    """The host's processor and memory."""


PlaceLike: TypeAlias = Place | str


def require_cpu(place: PlaceLike | None) -> None:
    if not (place is None or isinstance(place, Place) or place == "cpu"):
        raise ValueError(f"The only device is 'cpu', but {place!r} was asked for.")
