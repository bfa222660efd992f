"""`paddle.nn.Layer`."""

from __future__ import annotations

import re
import textwrap
import types
from collections import OrderedDict
from collections.abc import Callable, Sequence
from typing import Any, Self

from oarlock.base.state import state
from paddle._core import names
from paddle._core.dtype import DTypeLike, get_default_dtype
from paddle._core.place import PlaceLike, making_at
from paddle.framework.param_attr import ParamAttrLike
from paddle.framework.parameter import EagerParamBase as Parameter
from paddle.nn.initializer._defaults import parameter_for
from paddle.nn.layer._state import HookRemoveHelper, State
from paddle.tensor.creation import zeros
from paddle.tensor.tensor import Tensor

__all__ = ["Layer", "Module", "Parameter"]

Hook = Callable[..., Any]


def in_declarative_mode() -> bool:
    """Whether a function is being traced."""
    return state.trace is not None and not state.trace.defers_calls


def _snake_case(name: str) -> str:
    """`Conv2DTranspose` gives `conv2d_transpose`, and `ReLU` gives `re_lu`."""
    return re.sub(r"(?<=.)(?=[A-Z][a-z])|(?<=[a-z])(?=[A-Z])", "_", name).lower()


class Layer(State):
    """A part of a network. A subclass calls `super().__init__()` and defines `forward`.

    The parameters, tensors and layers that it assigns to attributes become its members.
    """

    #: Layers that are written after Paddle's own ask this for the default dtype.
    _helper: Any = types.SimpleNamespace(get_default_dtype=get_default_dtype)

    def __init__(self, name_scope: str | None = None, dtype: DTypeLike = "float32") -> None:
        super().__init__(dtype)
        self.training = True
        self._full_name = names.generate(name_scope or _snake_case(type(self).__name__))
        self._forward_pre_hooks: OrderedDict[int, Hook] = OrderedDict()
        self._forward_post_hooks: OrderedDict[int, Hook] = OrderedDict()
        self._hooks_with_kwargs: OrderedDict[int, bool] = OrderedDict()
        self._hooks_always_called: OrderedDict[int, bool] = OrderedDict()

    def full_name(self) -> str:
        """The name that is unique to this layer, such as `linear_0`."""
        return self._full_name

    # Calling

    def forward(self, *inputs: Any, **kwargs: Any) -> Any:
        """What the layer computes. Call the layer itself, so that its hooks run too."""
        raise NotImplementedError(f"{type(self).__name__} must define forward.")

    def backward(self, *inputs: Any) -> Any:
        raise ValueError("A Layer has no backward of its own. Call backward() on the loss.")

    def __call__(self, /, *inputs: Any, **kwargs: Any) -> Any:
        if self._forward_pre_hooks or self._forward_post_hooks:
            return self._call_with_hooks(inputs, kwargs)
        return self.forward(*inputs, **kwargs)

    def _for_saving(self) -> Layer:
        """The layer that a saved model is made from. A wrapper for training gives what it wraps."""
        return self

    def _call_with_hooks(self, inputs: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        outputs = None
        waiting = dict(self._forward_post_hooks)

        def call_after(number: int) -> Any:
            keywords = (kwargs,) if self._hooks_with_kwargs.get(number) else ()
            return waiting.pop(number)(self, inputs, *keywords, outputs)

        try:
            for number, hook in list(self._forward_pre_hooks.items()):
                if not self._hooks_with_kwargs.get(number):
                    if (result := hook(self, inputs)) is not None:
                        inputs = result if isinstance(result, tuple) else (result,)
                elif (result := hook(self, inputs, kwargs)) is not None:
                    if not isinstance(result, tuple) or len(result) != 2:
                        raise RuntimeError("A hook with kwargs must return None or (args, kwargs).")
                    inputs, kwargs = result
            outputs = self.forward(*inputs, **kwargs)
            for number in list(waiting):
                if (result := call_after(number)) is not None:
                    outputs = result
        except Exception:
            for number in filter(self._hooks_always_called.get, list(waiting)):
                call_after(number)
            raise
        return outputs

    def _add_hook(
        self, hooks: OrderedDict[int, Hook], hook: Hook, prepend: bool, *flags: bool
    ) -> HookRemoveHelper:
        tables: Any = hooks, self._hooks_with_kwargs, self._hooks_always_called
        handle = HookRemoveHelper(*tables)
        for table, entry in zip(tables, (hook, *flags), strict=True):
            table[handle._hook_id] = entry
        hooks.move_to_end(handle._hook_id, last=not prepend)
        return handle

    def register_forward_pre_hook(
        self, hook: Hook, *, prepend: bool = False, with_kwargs: bool = False
    ) -> HookRemoveHelper:
        """Call `hook(layer, inputs)` before `forward`. What it returns replaces the inputs.

        `with_kwargs` makes it `hook(layer, inputs, kwargs)`, which returns both or None.
        """
        return self._add_hook(self._forward_pre_hooks, hook, prepend, with_kwargs, False)

    def register_forward_post_hook(
        self,
        hook: Hook,
        *,
        prepend: bool = False,
        with_kwargs: bool = False,
        always_call: bool = False,
    ) -> HookRemoveHelper:
        """Call `hook(layer, inputs, outputs)` after `forward`. It may return other outputs.

        `with_kwargs` adds them after the inputs, and `always_call` calls it after an error too.
        """
        return self._add_hook(self._forward_post_hooks, hook, prepend, with_kwargs, always_call)

    register_forward_hook = register_forward_post_hook

    # Making tensors

    def create_parameter(
        self,
        shape: Sequence[int],
        attr: ParamAttrLike = None,
        dtype: DTypeLike | None = None,
        is_bias: bool = False,
        default_initializer: Any = None,
        device: PlaceLike | None = None,
    ) -> Any:
        """A new parameter named after this layer, or None if `attr` is False.

        It is Xavier-uniform, or zero if it is a bias. Assign it to an attribute to hold it.
        """
        attr = None if isinstance(attr, str) and not attr else attr
        with making_at(device):
            return parameter_for(self._full_name, shape, dtype, attr, is_bias, default_initializer)

    def create_tensor(
        self,
        name: str | None = None,
        persistable: bool | None = None,
        dtype: DTypeLike | None = None,
    ) -> Tensor:
        """An empty tensor named after this layer, for `paddle.assign` to fill."""
        tensor: Any = zeros([0], dtype)
        owner = self._full_name
        tensor.name = f"{owner}.{name}" if name else names.generate(f"{owner}._generated_var")
        tensor.persistable = bool(persistable)
        return tensor

    create_variable = create_tensor

    # The whole tree

    def train(self, mode: bool = True) -> Self:
        """Have this layer and all inside it behave as in training, or with False as after it."""
        if not isinstance(mode, bool):
            raise ValueError(f"train: the mode must be a bool, but is {type(mode).__name__}.")
        for layer in self.sublayers(include_self=True):
            layer.training = mode
        return self

    def eval(self) -> Self:
        """Have this layer and all inside it behave as after training."""
        # A subclass may have overridden `train` with one that takes no mode.
        return Layer.train(self, False)

    def apply(self, fn: Callable[[Layer], Any]) -> Self:
        """Call `fn` on every layer inside this one, children first, and then on this one."""
        for layer in self.children():
            layer.apply(fn)
        fn(self)
        return self

    def clear_gradients(self, set_to_zero: bool = True) -> None:
        """Fill the gradients of the trainable parameters with zeros, or make them None."""
        for parameter in self.parameters():
            if parameter.trainable:
                parameter.clear_gradient(set_to_zero)

    def zero_grad(self, set_to_none: bool = True) -> None:
        """Make the gradients of the parameters None, or fill them with zeros."""
        for parameter in self.parameters():
            parameter.clear_gradient(not set_to_none)

    def requires_grad_(self, requires_grad: bool = True) -> Self:
        """Make every parameter trainable, or none."""
        for parameter in self.parameters():
            parameter.stop_gradient = not requires_grad
        return self

    # Printing

    def extra_repr(self) -> str:
        """The settings that `repr` shows between the brackets."""
        return ""

    def _get_name(self) -> str:
        return type(self).__name__

    def __repr__(self) -> str:
        settings = self.extra_repr()
        children = [f"({name}): {layer!r}" for name, layer in self._sub_layers.items()]
        if "\n" in settings:
            settings, children = "", [settings, *children]
        body = "\n" + textwrap.indent("\n".join(children), "  ") + "\n" if children else ""
        return f"{self._get_name()}({settings}{body})"


Module = Layer
