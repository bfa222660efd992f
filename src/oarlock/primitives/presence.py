"""Gradients that only some runs of a graph have, such as that of a branch's operand.

Where eager code has no gradient it computes nothing. A graph cannot just go on with zeros, as an
infinite derivative would turn them into NaN. So it goes on with anything, and drops the outcome.
"""

import functools
import operator
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from oarlock.base import dtypes
from oarlock.base.state import state
from oarlock.core.primitive import Primitive, bind
from oarlock.core.tensor import Tensor, read
from oarlock.ir.graph import TensorType
from oarlock.primitives.conversion import copy
from oarlock.primitives.logic import select
from oarlock.primitives.sources import full, zeros

#: 0-d bools, of which at least one must hold.
Flags = tuple[Tensor, ...]


class Conditional(NamedTuple):
    """A gradient that is absent, whatever `tensor` holds, unless one of `flags` is true."""

    tensor: Tensor
    flags: Flags

    @property
    def value(self) -> Any:
        return self.tensor.value


def either(gradients: Sequence[Any]) -> Flags | None:
    """The flags of a sum of gradients. None if it is always there."""
    if not all(type(grad) is Conditional for grad in gradients):
        return None
    return tuple(dict.fromkeys(flag for grad in gradients for flag in grad.flags))


def have_same_flags(gradients: Sequence[Any]) -> bool:
    flags = either(gradients)
    return flags is not None and all(len(grad.flags) == len(flags) for grad in gradients)


def is_present(grad: Tensor | Conditional | None) -> Tensor:
    """A 0-d bool."""
    if isinstance(grad, Conditional):
        return functools.reduce(operator.or_, grad.flags)
    return full((), grad is not None, dtypes.bool_)


def only_if(grad: Tensor | Conditional, flags: Flags | None) -> Tensor | Conditional:
    if flags is None:
        return grad
    if not isinstance(grad, Conditional):
        return Conditional(grad, flags)
    both = is_present(grad) & is_present(Conditional(grad.tensor, flags))
    return Conditional(grad.tensor, (both,))


def added(x: Any, y: Any) -> Tensor | Conditional:
    are_alike = have_same_flags([x, y])
    return only_if(x.tensor + y.tensor if are_alike else settled(x) + settled(y), either([x, y]))


def settled(grad: Any) -> Any:
    """A gradient with zeros where it is absent."""
    if type(grad) is not Conditional:
        return grad
    if state.grad_enabled and grad.tensor.requires_grad:
        return gate_p(is_present(grad), grad.tensor)
    return select(is_present(grad), grad.tensor, 0)


class _Gate(Primitive):
    def replay(self, operands: list[Tensor], params: dict[str, Any]) -> Sequence[Tensor]:
        if state.trace is not None:
            return [bind(self, operands, params)]
        flag, x = operands
        return [copy(x) if read(flag, "a gradient may be absent") else zeros(x)]


def _gate_gradient(grad: Tensor, flag: Tensor) -> Any:
    return Conditional(grad, (flag,))


#: `x` if the 0-d `flag` holds, and otherwise zeros. Unlike a select, it then sends no gradient.
gate_p: Primitive = _Gate(
    "gate",
    infer=lambda flag, x: x,
    numpy=lambda flag, x: np.where(flag, x, np.zeros((), x.dtype)),
    gradients={"flag": None, "x": _gate_gradient},
)

#: Whether a backward pass has been given this seed. It is decided before the pass is compiled.
is_seeded_p = Primitive(
    "is_seeded", infer=lambda seed: TensorType((), dtypes.bool_), numpy=lambda seed: np.True_
)
