"""An older path to the gradients of programs."""

from paddle.static import append_backward, gradients

calc_gradient = gradients

__all__ = ["append_backward", "calc_gradient", "gradients"]
