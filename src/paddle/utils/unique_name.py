"""Names that are unique in the process."""

from paddle._core.names import generate, guard, switch

__all__ = ["generate", "guard", "switch"]
