"""Automatic differentiation."""

from paddle.autograd._saved_hooks import saved_tensors_hooks
from paddle.autograd.autograd import hessian, jacobian
from paddle.autograd.backward_mode import backward, grad
from paddle.autograd.grad_mode import enable_grad, is_grad_enabled, no_grad, set_grad_enabled
from paddle.autograd.py_layer import Function, PyLayer, PyLayerContext

__all__ = [
    "Function",
    "PyLayer",
    "PyLayerContext",
    "backward",
    "enable_grad",
    "grad",
    "hessian",
    "is_grad_enabled",
    "jacobian",
    "no_grad",
    "saved_tensors_hooks",
    "set_grad_enabled",
]
