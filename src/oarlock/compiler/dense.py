"""What the compiler knows of dense work. A back end lowers products and convolutions to these."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from oarlock.base.state import state
from oarlock.core.primitive import Kind, Operator, Primitive
from oarlock.core.tensor import Tensor
from oarlock.ir.graph import TensorType
from oarlock.runtime import buffers


@dataclass(eq=False, repr=False)
class Dense(Operator):
    """An op that a schedule of its own computes, from views of operands that are in memory."""

    name: str
    infer: Callable[..., Sequence[TensorType]]
    #: Whether elementwise work on the result is done before it is stored.
    has_epilogue: bool = False
    is_packing: bool = False
    may_fail: bool = False
    kind: Kind = Kind.DENSE
    reads_memory: bool = True

    def __call__(self, *operands: Tensor, **params: Any) -> list[Tensor]:
        return state.trace.record(self, operands, params)

    def result_types(self, types: list[TensorType], params: dict[str, Any]) -> Sequence[TensorType]:
        return self.infer(*types, **params)


#: The same elements, which are written to memory in this order whatever it costs to compute them.
stored = Primitive(
    "stored",
    infer=lambda x: x,
    numpy=buffers.copy_of,
    kind=Kind.ELEMENTWISE,
    loop=lambda x: x,
    is_packing=True,
)
