"""The compiled work on one batch, which gives what eager code would.

The Python of a user's network must run on every call, so it is captured in segments, each with a
compiled backward pass. A step that is made of Paddle's own parts has no Python effects, and is one
graph, optimizer included, for as long as their settings stay the same.
"""

from __future__ import annotations

import contextlib
import functools
import operator
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from oarlock.base.errors import OarlockError
from paddle._core.dtype import DataType
from paddle._core.trees import as_list
from paddle.amp import GradScaler, auto_cast
from paddle.autograd.grad_mode import no_grad
from paddle.framework.param_attr import ParamAttr
from paddle.jit import to_static
from paddle.jit._static_function import StaticFunction
from paddle.nn import Layer
from paddle.tensor.tensor import Tensor

_OWN_MODULES = ("paddle.nn.", "paddle.optimizer.", "paddle.regularizer", "paddle.vision.")
#: A graph checks or follows these by itself.
_FOLLOWED = frozenset(
    {"training", "_learning_rate", "_cell", "_accumulators", "_accumulators_holder"}
    | {"_master_weights", "_loaded_keys"}
)
#: Settings that change more often than this are on a schedule, which segments follow for free.
_MOST_CHANGES = 3
_VALUES = (np.generic, np.dtype, DataType, ParamAttr)

_CASTING = ("custom_white_list", "custom_black_list", "dtype")
_SCALING = (
    *("init_loss_scaling", "incr_ratio", "decr_ratio", "incr_every_n_steps"),
    *("decr_every_n_nan_or_inf", "use_dynamic_loss_scaling"),
)

Results = tuple[list[Any], list[Tensor]]


def is_own(item: Any) -> bool:
    """Whether a function, or the class of an object, is one of Paddle's parts for training."""
    return str(getattr(item, "__module__", "")).startswith(_OWN_MODULES)


class Precision:
    """What `amp_configs` asks for."""

    def __init__(self, configs: str | dict[str, Any] | None) -> None:
        if not isinstance(configs, str | dict | None):
            raise TypeError(f"prepare: amp_configs must be a str or a dict, but is {configs!r}.")
        given = dict[str, Any](configs if isinstance(configs, dict) else {"level": configs or "O0"})
        self.level = given.pop("level", "O1")
        if self.level not in ("O0", "O1", "O2"):
            raise ValueError(f"prepare: the AMP level must be O0, O1 or O2, but is {self.level!r}.")
        if unknown := sorted(given.keys() - {*_CASTING, *_SCALING}):
            raise ValueError(f"prepare: amp_configs has no option {unknown[0]!r}.")
        self.dtype = given.get("dtype", "float16")
        self._casting = {name: given[name] for name in _CASTING if name in given}
        scaling = {name: given[name] for name in _SCALING if name in given}
        self.scaler = None if self.level == "O0" else GradScaler(**scaling)

    def casting(self, is_training: bool) -> contextlib.AbstractContextManager[None]:
        """Outside training, only a network whose weights have been converted needs casts."""
        if self.level == "O2" or (self.level == "O1" and is_training):
            return auto_cast(level=self.level, **self._casting)
        return contextlib.nullcontext()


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
        settings = _settings_of(self._parts) if self._changes_left else None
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


class _Same:
    """Equal only for the same object, which it keeps alive."""

    def __init__(self, item: Any) -> None:
        self._item = item

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Same) and other._item is self._item


def _settings_of(parts: list[Any]) -> list[Any] | None:
    """All that a graph of `parts` would have built in. None if some of the code is the user's."""
    found: list[Any] = []
    pending, seen = list(parts), set[int]()
    while pending:
        item = pending.pop()
        if isinstance(item, int | float | str | None):
            found.append(item)
        elif isinstance(item, list | tuple | set | dict):
            found.append(len(item))
            pending += item.values() if isinstance(item, dict) else item
        elif id(item) not in seen:
            seen.add(id(item))
            found.append(_Same(item))
            if isinstance(item, Tensor):
                pending += map(vars(item).get, ("regularizer", "need_clip"))
            elif isinstance(item, Layer) and (item._forward_pre_hooks or item._forward_post_hooks):
                return None
            elif _is_declared_whole(item):
                continue
            elif is_own(item) and not isinstance(item, StaticFunction):
                pending += _attributes_of(item)
            elif callable(item) or not isinstance(item, _VALUES):
                return None
    return found


def _is_declared_whole(item: Any) -> bool:
    function = item.forward if isinstance(item, Layer) else item
    return isinstance(function, StaticFunction) and function._full_graph


def _attributes_of(item: Any) -> Iterator[Any]:
    for name, value in getattr(item, "__dict__", {}).items():
        if name not in _FOLLOWED:
            yield value
