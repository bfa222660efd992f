"""`TestBase`, which sets a piece of a model, compiled, against the same piece run eagerly."""

from __future__ import annotations

import unittest
from collections.abc import Sequence
from typing import Any

import numpy as np

import paddle
from oarlock.base.dtypes import Array
from paddle.testing._arrays import as_values, epsilon, magnitude, require_close, widened
from paddle.testing.helpers import flags_guard

_RTOL = 1e-5


class TestBase(unittest.TestCase):
    """A subclass's `init` sets `net`, a Layer class, its `inputs`, and any other attribute here."""

    __test__ = False

    net: Any = None
    inputs: Sequence[Any] = ()
    input_specs: Sequence[Any] | None = None
    atol = train_atol = 1e-6
    with_train = with_prim = with_cinn = with_precision_compare = True

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        cls.__test__ = True

    def setUp(self) -> None:
        self.init()

    def init(self) -> None:
        raise NotImplementedError(f"{type(self).__name__} must define init.")

    def set_flags(self) -> None:
        """Called before the compiled run."""

    def _run(self, is_compiled: bool) -> tuple[list[Array], list[Array]]:
        """The outputs, and in training the gradients of the float inputs."""
        paddle.seed(123)
        net = self.net().train(self.with_train)
        if is_compiled:
            backend = "CINN" if self.with_cinn else None
            paddle.jit.to_static(net, self.input_specs, backend=backend, full_graph=True)
        inputs = [x.detach().clone() if paddle.is_tensor(x) else x for x in self.inputs]
        watched = [x for x in inputs if paddle.is_tensor(x) and x.is_floating_point()]
        for tensor in watched:
            tensor.stop_gradient = not self.with_train
        given = [x.clone() if paddle.is_tensor(x) else x for x in inputs]
        outputs = [x for x in paddle.utils.flatten(net(*given)) if paddle.is_tensor(x)]
        losses = [x.mean() for x in outputs if not x.stop_gradient]
        grads = []
        if self.with_train and losses and watched:
            found = paddle.grad(losses, watched, allow_unused=True)
            grads = [
                paddle.zeros_like(x) if g is None else g
                for x, g in zip(watched, found, strict=True)
            ]
        return [as_values(x.numpy()) for x in outputs], [as_values(x.numpy()) for x in grads]

    def test_ast_prim_cinn(self) -> None:
        expected = self._run(is_compiled=False)
        with flags_guard(FLAGS_prim_all=self.with_prim):
            self.set_flags()
            found = self._run(is_compiled=True)
        self.assertTrue(expected[0], "The net gives no tensor.")
        tolerances = {"Output": self.atol, "Gradient": self.train_atol}
        for (name, atol), ours, theirs in zip(tolerances.items(), found, expected, strict=True):
            for number, (result, wanted) in enumerate(zip(ours, theirs, strict=True)):
                limit = _allowance(wanted, atol) if self.with_precision_compare else np.inf
                require_close(f"{name} {number}, compiled,", result, wanted, _RTOL, limit)


def _allowance(wanted: Array, atol: float) -> Any:
    """A few roundings of each element. Those of a larger one count only up to a few `atol`."""
    if wanted.dtype in (np.float64, np.complex128) or not epsilon(wanted):
        return atol
    unit = 8 * epsilon(wanted)
    shared = min(unit * magnitude(wanted), max(unit, 10 * atol))
    return np.maximum(max(atol, shared), unit * np.nan_to_num(np.abs(widened(wanted)), posinf=0))
