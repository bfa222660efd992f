"""Layers of neural networks."""

from paddle.nn import functional as functional
