"""An op with a name and a body."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any

from oarlock.autodiff.replay import pull_back
from oarlock.base import dims, dtypes
from oarlock.base.errors import ArgumentError, StaleTensorError
from oarlock.base.state import state
from oarlock.core.native import native
from oarlock.core.primitive import Operator
from oarlock.core.tape import Gradients, Saved, TapeNode, attach, edges_of
from oarlock.core.tensor import Storage, Tensor, current, device_for
from oarlock.core.writes import held
from oarlock.ir.graph import Graph, TensorType, key_of
from oarlock.primitives.conversion import cast, copy

_REMEMBERED_BODIES = 256


class Composite(Operator):
    """A pure function of tensors. Attributes are keyword arguments.

    Without a gradient of its own it has that of its body. A hand-written one is called as
    `gradient(grads, operands, results, **attributes)`, and gives one tensor for each operand.
    """

    def __init__(self, body: Callable[..., Any]) -> None:
        self.name = body.__name__
        self.body = body
        self.gradient: Callable[..., Gradients] | None = None
        self._covered: int | None = None
        self._bodies: dict[Any, Graph] = {}

    def define_gradient(
        self, gradient: Callable[..., Gradients], operands: int | None = None
    ) -> Callable[..., Gradients]:
        """If it is only for the first `operands`, the body serves when more are needed."""
        self.gradient, self._covered = gradient, operands
        return gradient

    def __call__(self, *operands: Tensor, **attributes: Any) -> Any:
        results = self.replay(list(operands), attributes)
        return results[0] if len(results) == 1 else results

    def expand(self, *operands: Tensor, **attributes: Any) -> Sequence[Tensor]:
        """The results of the body."""
        results = self.body(*operands, **attributes)
        return (results,) if isinstance(results, Tensor) else results

    def _whole(self, *operands: Tensor, **attributes: Any) -> Sequence[Tensor]:
        return self.replay(list(operands), attributes)

    def result_types(self, types: list[TensorType], params: dict[str, Any]) -> Sequence[TensorType]:
        if types != [value.type for value in params["body"].inputs]:
            raise ArgumentError(f"the body of {self.name} was traced for other operands.")
        return [value.type for value in params["body"].outputs]

    def run(self, arrays: list[Any], params: dict[str, Any]) -> Sequence[Any]:
        return params["body"](arrays)

    def replay(self, operands: list[Tensor], params: dict[str, Any]) -> Sequence[Tensor]:
        attributes = {name: value for name, value in params.items() if name != "body"}
        operands = [current(operand) for operand in operands]
        if state.trace is None and _is_large(operands, attributes):
            results: Sequence[Tensor] = native.run_anywhere(self, self._whole, operands, attributes)
        elif state.trace is None and self.gradient is None:
            return self.expand(*operands, **attributes)
        elif state.trace is None:
            with state.using(grad_enabled=False):
                results = self.expand(*operands, **attributes)
        else:
            body = self._traced_body([operand.type for operand in operands], attributes)
            results = state.trace.record(self, operands, {**attributes, "body": body})
        if state.grad_enabled and any(operand.requires_grad for operand in operands):
            CompositeNode(self, operands, attributes, results)
        return results

    def pull_back(
        self,
        grads: Gradients,
        operands: Sequence[Tensor],
        results: Sequence[Tensor],
        needed: Sequence[bool],
        attributes: dict[str, Any],
    ) -> Gradients:
        if self.gradient is not None and not any(needed[self._covered or len(needed) :]):
            return self.gradient(grads, operands, results, **attributes)
        body = functools.partial(self.expand, **attributes)
        return pull_back(body, list(operands), grads, needed)

    def _traced_body(self, types: list[TensorType], attributes: dict[str, Any]) -> Graph:
        function = functools.partial(self.expand, **attributes)
        # With unknown sizes the body must run each time, as it may add guards.
        if any(dims.names_in(shape) for shape, _ in types):
            return state.trace.region(function, types)
        key = (tuple(types), key_of(attributes))
        body = self._bodies.get(key)
        if body is None:
            if len(self._bodies) >= _REMEMBERED_BODIES:
                self._bodies.clear()
            body = self._bodies[key] = state.trace.region(function, types)
        return body


def rounded_once(body: Callable[..., Tensor]) -> Composite:
    """A composite whose body sees all operands in the dtype that the first is computed in."""

    @functools.wraps(body)
    def whole(first: Tensor, *others: Tensor, **attributes: Any) -> Tensor:
        wide = dtypes.computed_in(first.dtype)
        return cast(body(*(cast(x, wide) for x in (first, *others)), **attributes), first.dtype)

    return Composite(whole)


def _is_large(tensors: Sequence[Tensor], attributes: dict[str, Any]) -> bool:
    if device_for(tensors) is not None:
        return True
    size = math.prod(attributes.get("shape", ()))
    for tensor in tensors:
        size = max(size, tensor.value.size)
    return size >= native.composite_size and all(x.dtype not in dtypes.COMPLEX for x in tensors)


def _as_it_is_now(operand: Tensor) -> Tensor:
    """An operand for the body to run on again, which later writes leave alone.

    Taped op by op, the body might not have saved it at all. Weights and another library's memory
    are not worth a copy, so a change to one raises.
    """
    if operand.is_lent or (operand.requires_grad and operand.node.is_leaf):
        return operand
    kept = Tensor(operand.value if state.trace is not None else held(operand))
    kept.requires_grad, kept.node, kept.index = operand.requires_grad, operand.node, operand.index
    return kept


class CompositeNode(TapeNode):
    __slots__ = ("attributes", "composite", "is_large", "versions")

    def __init__(
        self,
        composite: Composite,
        operands: Sequence[Tensor],
        attributes: dict[str, Any],
        results: Sequence[Tensor],
    ) -> None:
        super().__init__(edges_of(operands), len(results))
        self.composite, self.attributes = composite, attributes
        self.is_large = state.trace is None and _is_large(operands, attributes)
        #: Each operand's storage and its version, if what is saved does not follow writes.
        self.versions: list[tuple[Storage, int]] = []
        if composite.gradient is None and state.pack is None:
            self.versions = [(storage := x.own_storage(), storage.version) for x in operands]
            operands = list(map(_as_it_is_now, operands))
        self.saved = {position: Saved(operand) for position, operand in enumerate(operands)}
        for index, result in enumerate(results):
            if result.dtype in dtypes.INEXACT:
                attach(result, self, index)
            self.saved["result", index] = Saved(result, result_index=index)

    @property
    def name(self) -> str:  # type: ignore[override]
        return self.composite.name

    @property
    def is_pure(self) -> bool:  # type: ignore[override]
        return self.composite.has_pure_gradient

    def release(self, grads: Gradients, for_good: bool) -> None:
        super().release(grads, for_good)
        self.versions = []

    def _spoiled(self, changed: list[int], *operands: Tensor) -> Sequence[Tensor]:
        """The body, taped so that its gradient raises if it needs an operand that has changed."""
        given = [copy(x) if n in changed else x for n, x in enumerate(operands)]
        results = self.composite.expand(*given, **self.attributes)
        for number in changed:
            given[number].own_storage().version += 1
        return results

    def backward(self, grads: Gradients, needed: Sequence[bool]) -> Gradients:
        count, attributes = len(needed), self.attributes
        operands = _OnDemand(self, range(count))
        results = _OnDemand(self, [("result", index) for index in range(self.result_count)])
        changed = [n for n, (storage, then) in enumerate(self.versions) if storage.version != then]
        if changed:
            return pull_back(
                functools.partial(self._spoiled, changed), list(operands), grads, needed
            )
        if state.trace is not None or state.grad_enabled or not self.is_large:
            return self.composite.pull_back(grads, operands, results, needed, attributes)
        try:
            given = [*operands, *results, *filter(None, grads)]
        except StaleTensorError:
            # The gradient may not need the tensor that has changed.
            return self.composite.pull_back(grads, operands, results, needed, attributes)
        seeded, composite = tuple([grad is not None for grad in grads]), self.composite

        def whole(*tensors: Tensor, **attributes: Any) -> Gradients:
            end = count + len(seeded)
            seeds = iter(tensors[end:])
            grads = [next(seeds) if is_seeded else None for is_seeded in seeded]
            found = composite.pull_back(
                grads, tensors[:count], tensors[count:end], needed, attributes
            )
            return [grad if wanted else None for grad, wanted in zip(found, needed, strict=True)]

        key = composite, seeded, tuple(needed)
        return native.run_anywhere(key, whole, [tensor.refresh() for tensor in given], attributes)


class _OnDemand(Sequence[Tensor]):
    """Saved tensors, each checked for writes only if a gradient asks for it."""

    def __init__(self, node: TapeNode, keys: Sequence[object]) -> None:
        self._node, self._keys = node, keys

    def __len__(self) -> int:
        return len(self._keys)

    def __getitem__(self, position: Any) -> Any:
        return self._node.restore(self._keys[position])
