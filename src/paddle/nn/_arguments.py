"""Checks for the mistakes that are most often made with layers."""

from collections.abc import Callable
from typing import Any

from paddle._core.accidents import MissingTensorError
from paddle._core.blame import blamed
from paddle._core.handle import Handle


def require_sizes(layer: object, **sizes: Any) -> None:
    """For sizes that a layer computes with. Those that go straight to a parameter need none."""
    for name, size in sizes.items():
        if not hasattr(size, "__index__"):
            raise TypeError(f"{type(layer).__name__}: {name} must be an integer, but is {size!r}.")


def require_tensor(op: str, x: Any) -> None:
    """For code that reads an attribute of `x` first, so the error is an AttributeError too."""
    if not isinstance(x, Handle):
        raise blamed(MissingTensorError(f"a Tensor is needed, but got {type(x).__name__}."), op)


def activation_in(functions: object, layer: object, name: Any) -> Callable[..., Any]:
    """The one of the module `functions` that `layer` was given the name of."""
    owner = type(layer).__name__
    if not isinstance(name, str):
        raise TypeError(f"{owner}: the activation must be a name such as 'relu', not {name!r}.")
    if not hasattr(functions, name):
        raise AttributeError(f"{owner}: paddle.nn.functional has no activation {name!r}.")
    return getattr(functions, name)
