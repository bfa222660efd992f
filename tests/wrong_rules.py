"""Faults to plant in the engine, which a harness must then find."""

import contextlib

import pytest

from oarlock.primitives.conversion import stop_gradient
from oarlock.primitives.transcendental import sin, tanh


@contextlib.contextmanager
def wrong_kernel():
    """Compiled tanh computes sin. The NumPy rule stays right."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(tanh, "loop", sin.loop)
        yield


@contextlib.contextmanager
def wrong_gradient(order=1):
    """The first or the second derivative of tanh is too large, eager and compiled alike."""

    def rule(grad, out):
        if order == 1:
            return grad * (1 - out * out) * 1.1
        return grad * (1 - out * (out * 2 - stop_gradient(out)))

    with pytest.MonkeyPatch.context() as patch:
        patch.setitem(vars(tanh), "rules", [(rule, ("grad", "out"))])
        patch.setitem(vars(tanh), "rules_take_arrays", False)
        yield
