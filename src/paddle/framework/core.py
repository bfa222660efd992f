"""Flags, places and sizes."""

from paddle._core.flags import get_flags, set_flags
from paddle._core.place import CPUPlace
from paddle._core.size import Size

__all__ = ["CPUPlace", "Size", "get_flags", "set_flags"]
