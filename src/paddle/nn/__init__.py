"""Neural networks."""

from paddle.nn import functional

__all__ = ["functional"]
