"""Compiling functions."""

from paddle.jit.api import enable_to_static, explain, to_static

__all__ = ["enable_to_static", "explain", "to_static"]
