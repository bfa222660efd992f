"""Describing the inputs and the control flow of graphs."""

from paddle.static import nn
from paddle.static.input import InputSpec

__all__ = ["InputSpec", "nn"]
