"""Automatic differentiation."""

from paddle.autograd.backward_mode import backward, grad
from paddle.autograd.grad_mode import enable_grad, is_grad_enabled, no_grad, set_grad_enabled

__all__ = ["backward", "enable_grad", "grad", "is_grad_enabled", "no_grad", "set_grad_enabled"]
