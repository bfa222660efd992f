"""Optimizers that wrap others, and minimisers of functions."""

from paddle.optimizer import LBFGS

__all__ = ["LBFGS"]
