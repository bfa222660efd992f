"""The compiled work on one batch, which gives what eager code would.

The Python of a user's network must run on every call, so it is captured in segments, each with a
compiled backward pass. A step that is made of Paddle's own parts has no Python effects, and is one
graph, optimizer included, for as long as their settings stay the same.
"""

from __future__ import annotations

import contextlib
import functools
import operator
from collections.abc import Callable
from typing import Any

from oarlock.base.errors import OarlockError
from paddle._core.trees import as_list
from paddle.autograd.grad_mode import no_grad
from paddle.hapi._precision import Precision
from paddle.hapi._settings import (
    settings_of,
)
from paddle.jit import to_static
from paddle.nn import Layer
from paddle.tensor.tensor import Tensor

#: Settings that change more often than this are on a schedule, which segments follow for free.
_MOST_CHANGES = 3


Results = tuple[list[Any], list[Tensor]]


class Steps:
    """Each method gives the outputs and the losses."""

    def __init__(self, network: Layer, optimizer: Any, loss: Any, precision: Precision) -> None:
        def forward(inputs: list[Any], labels: list[Any] | None, is_training: bool) -> Results:
            with precision.casting(is_training):
                outputs = as_list(network(*inputs))
                losses = [] if loss is None or labels is None else as_list(loss(*outputs, *labels))
            return outputs, losses

        def learn(losses: list[Tensor], update: bool) -> None:
            if not losses or not all(isinstance(x, Tensor) for x in losses):
                raise TypeError("The loss must give a tensor or a list of tensors.")
            total = functools.reduce(operator.add, [x.sum() if x.ndim else x for x in losses])
            (total if precision.scaler is None else precision.scaler.scale(total)).backward()
            if update:
                self.update()

        def train(inputs: list[Any], labels: list[Any], update: bool) -> Results:
            outputs, losses = forward(inputs, labels, True)
            learn(losses, update)
            return outputs, losses

        self._network, self._optimizer, self._scaler = network, optimizer, precision.scaler
        self._learn, self._in_segments = learn, to_static(forward, full_graph=False)
        self._whole_forward = _Whole(forward, [network, loss])
        self._whole_training = _Whole(train, [network, loss, optimizer])

    def train(self, inputs: list[Any], labels: list[Any], update: bool) -> Results:
        def in_segments(inputs: list[Any], labels: list[Any], update: bool) -> Results:
            outputs, losses = self._in_segments(inputs, labels, True)
            self._learn(losses, update)
            return outputs, losses

        if self._scaler is not None:
            return in_segments(inputs, labels, update)
        return self._whole_training.call_or(in_segments, inputs, labels, update)

    def infer(self, inputs: list[Any], labels: list[Any] | None) -> Results:
        """With no `labels`, the loss is not called."""
        with no_grad():
            return self._whole_forward.call_or(self._in_segments, inputs, labels, False)

    def update(self) -> None:
        """Apply the gradients so far, and clear them."""
        if self._scaler is None:
            self._optimizer.step()
        else:
            self._scaler.step(self._optimizer)
            self._scaler.update()
        self._network.clear_gradients()
        self._optimizer.clear_grad()


class _Whole:
    """A function as one graph, while it is known that its `parts` allow that."""

    def __init__(self, function: Callable[..., Results], parts: list[Any]) -> None:
        self._function, self._parts = function, parts
        self._compiled: Any = None
        self._settings: list[Any] | None = None
        self._changes_left = _MOST_CHANGES + 1

    def call_or(self, otherwise: Callable[..., Results], *arguments: Any) -> Results:
        settings = settings_of(self._parts) if self._changes_left else None
        if settings is None:
            return otherwise(*arguments)
        if settings != self._settings:
            self._compiled = to_static(self._function, full_graph=True)
            self._settings, self._changes_left = settings, self._changes_left - 1
        # A call that fails has changed nothing. If the fault is the batch's, it is raised again.
        with contextlib.suppress(OarlockError, ValueError):
            return self._compiled(*arguments)
        results = otherwise(*arguments)
        self._changes_left, self._compiled = 0, None
        return results
