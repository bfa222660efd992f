"""Derivatives of functions, in both modes."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

from paddle import autograd, static, tensor as T
from paddle._core import static_mode
from paddle._core.handle import require_tensors
from paddle.autograd.autograd import Jacobian as _Rows
from paddle.tensor.tensor import Tensor

__all__ = [
    "Hessian",
    "Jacobian",
    "disable_prim",
    "enable_prim",
    "forward_grad",
    "grad",
    "jvp",
    "prim_enabled",
    "vjp",
]

Tensors: TypeAlias = Tensor | Sequence[Tensor]

_switches = {"prim": False}


def enable_prim() -> None:
    """Set what `prim_enabled` gives. Gradients are made of primitives whatever it is."""
    _switches["prim"] = True


def disable_prim() -> None:
    """Undo `enable_prim`."""
    _switches["prim"] = False


def prim_enabled() -> bool:
    """Whether `enable_prim` has been called last, and not `disable_prim`."""
    return _switches["prim"]


def _listed(tensors: Tensors) -> list[Tensor]:
    found = list(tensors) if isinstance(tensors, Sequence) else [tensors]
    require_tensors("incubate.autograd", *found)
    return found


def _shaped_as(model: Tensors, found: list[Tensor]) -> Any:
    return tuple(found) if isinstance(model, Sequence) else found[0]


def _variable(x: Tensor) -> Tensor:
    """A copy to differentiate by, so that an argument that is given twice counts as two."""
    copy = x.clone()
    copy.stop_gradient = False
    return copy


def _vectors(given: Tensors | None, tensors: list[Tensor]) -> list[Tensor]:
    if given is None:
        return [T.ones_like(x) for x in tensors]
    found, needed = ([list(x.shape) for x in each] for each in (_listed(given), tensors))
    if found != needed:
        raise RuntimeError(f"The vectors must have the shapes {needed}, but have {found}.")
    return _listed(given)


def _backward(ys: list[Tensor], xs: list[Tensor], vectors: list[Tensor]) -> list[Tensor]:
    live = [(y, v) for y, v in zip(ys, vectors, strict=True) if not y.stop_gradient]
    found: list[Any] = [None] * len(xs)
    ys, vectors = [y for y, _ in live], [v for _, v in live]
    if live and static_mode.builder():
        found = static.gradients(ys, xs, vectors)
    elif live:
        found = autograd.grad(ys, xs, vectors, create_graph=True, allow_unused=True)
    return [T.zeros_like(x) if one is None else one for x, one in zip(xs, found, strict=True)]


def _forward(ys: list[Tensor], xs: list[Tensor], vectors: list[Tensor]) -> list[Tensor]:
    """The backward pass is linear in its vectors, so its own backward pass is the forward one."""
    seeds = [_variable(T.ones_like(y)) for y in ys]
    return _backward(_backward(ys, xs, seeds), seeds, vectors)


def _evaluated(func: Callable[..., Any], xs: Tensors) -> tuple[Any, list[Tensor]]:
    variables = [_variable(x) for x in _listed(xs)]
    return func(*variables), variables


@autograd.enable_grad()
def vjp(func: Callable[..., Any], xs: Tensors, v: Tensors | None = None) -> tuple[Any, Any]:
    """`func(*xs)`, and `v` times its Jacobian, like `xs`. By default `v` is all ones."""
    result, variables = _evaluated(func, xs)
    ys = _listed(result)
    return result, _shaped_as(xs, _backward(ys, variables, _vectors(v, ys)))


@autograd.enable_grad()
def jvp(func: Callable[..., Any], xs: Tensors, v: Tensors | None = None) -> tuple[Any, Any]:
    """`func(*xs)`, and its Jacobian times `v`, like that result. By default `v` is all ones."""
    result, variables = _evaluated(func, xs)
    return result, _shaped_as(result, _forward(_listed(result), variables, _vectors(v, variables)))


def grad(outputs: Tensors, inputs: Tensors, grad_outputs: Tensors | None = None) -> Any:
    """The gradients of `outputs` by `inputs`, in reverse mode. They can be differentiated."""
    ys = _listed(outputs)
    return _shaped_as(inputs, _backward(ys, _listed(inputs), _vectors(grad_outputs, ys)))


def forward_grad(outputs: Tensors, inputs: Tensors, grad_inputs: Tensors | None = None) -> Any:
    """How fast `outputs` change as `inputs` move along `grad_inputs`, by default all ones."""
    xs = _listed(inputs)
    return _shaped_as(outputs, _forward(_listed(outputs), xs, _vectors(grad_inputs, xs)))


class Jacobian:
    """The [outputs, inputs] derivatives of `func` at `xs`, with each side flattened and joined.

    With `is_batched`, all have a first axis of independent samples. Index it to get a tensor. A row
    is computed when it is first needed.
    """

    @autograd.enable_grad()
    def __init__(self, func: Callable[..., Any], xs: Tensors, is_batched: bool = False) -> None:
        given, axis = _listed(xs), int(is_batched)

        def joined(tensors: list[Tensor]) -> Tensor:
            return T.concat([x.reshape([*x.shape[:axis], -1]) for x in tensors], axis)

        flat = _variable(joined(given))
        parts = flat.split([joined([x]).shape[axis] for x in given], axis)
        result = func(*(part.reshape(x.shape) for part, x in zip(parts, given, strict=True)))
        self._rows = _Rows(self._differentiated(joined(_listed(result)), flat), flat, is_batched)
        self.shape = tuple(self._rows.shape)

    def _differentiated(self, result: Tensor, flat: Tensor) -> Tensor:
        return result

    def __getitem__(self, indexes: Any) -> Tensor:
        return self._rows[indexes]


class Hessian(Jacobian):
    """The `Jacobian` of the gradient of a function that gives one number for each sample."""

    def _differentiated(self, result: Tensor, flat: Tensor) -> Tensor:
        if result.shape[-1] != 1:
            raise RuntimeError(f"Hessian: func must give one number, but gives {result.shape[-1]}.")
        return grad(result, flat)
