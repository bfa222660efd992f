"""Routines of host libraries such as LAPACK, which may have several results."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from oarlock.base import dtypes
from oarlock.base.dtypes import Array
from oarlock.base.errors import ArgumentError
from oarlock.base.state import state
from oarlock.core.native import native
from oarlock.core.primitive import Operator
from oarlock.core.tape import Gradients, Saved, TapeNode, attach, edges_of
from oarlock.core.tensor import Tensor, current, device_for
from oarlock.ir.graph import TensorType

Infer = Callable[..., dict[str, TensorType]]
Gradient = Callable[..., Gradients]


class Extern(Operator):
    """A function of arrays that NumPy runs, in compiled plans too. Parameters are keywords.

    `infer` names each result and gives its type. The gradient gives one tensor, or None, for each
    operand. It asks for what it needs by the names of its arguments, and the tape saves no more:
    an operand, a result, a parameter, or `grads`, which has None for a result that is not used.
    `needed` says for each operand whether its gradient is wanted.
    """

    may_fail = True

    def __init__(self, routine: Callable[..., Any], infer: Infer) -> None:
        self.name, self.routine, self.infer = routine.__name__, routine, infer
        self.gradient: Gradient | None = None

    def define_gradient(self, gradient: Gradient) -> Gradient:
        self.gradient = gradient
        return gradient

    def __call__(self, *operands: Tensor, **params: Any) -> Any:
        results = self.replay(list(operands), params)
        return results[0] if len(results) == 1 else results

    def result_types(self, types: list[TensorType], params: dict[str, Any]) -> Sequence[TensorType]:
        return list(self.infer(*types, **params).values())

    def run(self, arrays: list[Any], params: dict[str, Any]) -> Sequence[Any]:
        types = self.result_types([TensorType(a.shape, a.dtype) for a in arrays], params)
        with np.errstate(all="ignore"):
            try:
                found = self.routine(*arrays, **params)
            except np.linalg.LinAlgError as error:
                reason = str(error).lower()
                raise ArgumentError(f"a matrix cannot be factorized ({reason}).") from None
            pairs = zip(found if isinstance(found, tuple) else [found], types, strict=True)
            return [np.asarray(array, dtype, order="C") for array, (_, dtype) in pairs]

    def replay(self, operands: list[Tensor], params: dict[str, Any]) -> Sequence[Tensor]:
        operands = [current(operand) for operand in operands]
        if state.trace is None and device_for(operands) is not None:
            results = native.run_anywhere(
                self, lambda *given, **x: self.replay([*given], x), operands, params
            )
        elif state.trace is None:
            results = [Tensor(array) for array in self.run([x.value for x in operands], params)]
        else:
            results = state.trace.record(self, operands, params)
        if self.gradient and state.grad_enabled and any(x.requires_grad for x in operands):
            ExternNode(self, operands, params, results)
        return results


def extern(infer: Infer) -> Callable[[Callable[..., Any]], Extern]:
    return lambda routine: Extern(routine, infer)


@extern(lambda x, holds, *, message: {"out": x})
def checked(x: Array, holds: Array, *, message: str) -> Array:
    """A copy of `x`, or an error unless all of `holds` is true. It does not interrupt a trace."""
    if not holds.all():
        raise ArgumentError(message)
    return x.copy()


checked.define_gradient(lambda grads: (grads[0], None))


def _argument_names(function: Any) -> tuple[str, ...]:
    return function.__code__.co_varnames[: function.__code__.co_argcount]


class ExternNode(TapeNode):
    __slots__ = ("extern", "params")

    def __init__(
        self,
        extern: Extern,
        operands: Sequence[Tensor],
        params: dict[str, Any],
        results: Sequence[Tensor],
    ) -> None:
        super().__init__(edges_of(operands), len(results))
        self.extern, self.params = extern, params
        wanted = _argument_names(extern.gradient)
        named = zip(_argument_names(extern.routine), operands, strict=True)
        self.saved = {name: Saved(operand) for name, operand in named if name in wanted}
        for index, name in enumerate(extern.infer(*(x.type for x in operands), **params)):
            is_taped = results[index].dtype in dtypes.INEXACT
            if is_taped:
                attach(results[index], self, index)
            if name in wanted:
                self.saved[name] = Saved(results[index], index if is_taped else None)

    @property
    def name(self) -> str:  # type: ignore[override]
        return self.extern.name

    def backward(self, grads: Gradients, needed: Sequence[bool]) -> Gradients:
        gradient, known = self.extern.gradient, {"grads": grads, "needed": needed, **self.params}
        assert gradient is not None
        names = _argument_names(gradient)
        return gradient(*(known[name] if name in known else self.restore(name) for name in names))
