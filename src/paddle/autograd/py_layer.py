"""`PyLayer`: an op whose forward and backward passes the user writes."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING, Any

from oarlock.base import dims, dtypes
from oarlock.base.errors import TraceError
from oarlock.base.state import state
from oarlock.composites.composite import Composite
from oarlock.core.tape import Gradients, Saved, TapeNode, attach, edges_of
from oarlock.core.tensor import Tensor as EngineTensor, current
from oarlock.core.writes import share, write
from oarlock.ir.graph import TensorType
from oarlock.primitives.conversion import cast, copy, stop_gradient, transferred
from oarlock.primitives.movement import reshape
from oarlock.primitives.sources import zeros
from paddle._core.handle import Handle, wrap
from paddle._core.trees import flatten, unflatten

if TYPE_CHECKING:
    from paddle.tensor.tensor import Tensor


class PyLayerContext:
    """What `forward` leaves for `backward`. It takes any attribute."""

    container: Any = None
    non_differentiable: tuple[Tensor, ...] = ()
    not_inplace_tensors: tuple[Tensor, ...] = ()
    materialize_grads = True

    def save_for_backward(self, *tensors: Any) -> None:
        """Keep `tensors` for `saved_tensor`, in the place of any kept before."""
        self.container = tensors

    def saved_tensor(self) -> Any:
        """The tuple that `save_for_backward` was given."""
        return self.container

    def mark_non_differentiable(self, *args: Tensor) -> None:
        """Give these results `stop_gradient=True`."""
        self.non_differentiable = args

    def mark_not_inplace(self, *args: Tensor) -> None:
        """Return these arguments as new tensors, even if `forward` has changed them in place."""
        self.not_inplace_tensors = args

    def set_materialize_grads(self, value: bool) -> None:
        """Say whether `backward` gets zeros, or None, for a result that has no gradient."""
        self.materialize_grads = value

    def set_grad_in_dtype_consistent(self, flag: bool) -> None:
        """Accepted either way. Here a gradient always has the dtype of its tensor."""


class PyLayer:
    """Define the static methods `forward(ctx, ...)` and `backward(ctx, *grads)`, and call `apply`.

        class Cube(PyLayer):
            @staticmethod
            def forward(ctx, x):
                ctx.save_for_backward(x)
                return x**3

            @staticmethod
            def backward(ctx, grad):
                (x,) = ctx.saved_tensor()
                return 3 * x**2 * grad

    `backward` takes a gradient for each result that is a tensor, and gives one for each such
    argument, or None. A list of tensors counts as one, with a list of gradients.
    """

    @staticmethod
    def forward(ctx: Any, *args: Any, **kwargs: Any) -> Any:
        """The results. Nothing that it does is recorded for gradients."""
        raise NotImplementedError("A PyLayer must define forward.")

    @staticmethod
    def backward(ctx: Any, *args: Any) -> Any:
        """The gradients of the arguments, given those of the results."""
        raise NotImplementedError("A PyLayer must define backward.")

    @classmethod
    def apply(cls, /, *args: Any, **kwargs: Any) -> Any:
        """Call `forward`, and have backward passes go through `backward`."""
        inputs = _Tensors([*args, *kwargs.values()])
        is_taped = state.grad_enabled and not all(x.stop_gradient for x in inputs.flat)
        trace = state.trace
        # Its `backward` is Python that runs on each pass, unless there must be one graph.
        if is_taped and trace is not None and trace.try_interrupt(f"{cls.__name__} is a PyLayer"):
            trace = None
        with state.using(trace=trace):
            ctx = PyLayerContext()
            versions = {id(x): _version(x) for x in inputs.flat}
            with state.using(grad_enabled=False):
                returned = cls.forward(ctx, *args, **kwargs)
            is_several = isinstance(returned, list | tuple)
            outputs = _Tensors(returned if is_several else [returned])
            if not outputs.flat:
                raise ValueError(f"{cls.__name__}.forward must return at least one Tensor.")
            if not is_taped:
                return returned
            changed = {id(x) for x in inputs.flat if _version(x) != versions[id(x)]}
            results = _record(cls, ctx, inputs, outputs, changed)
        items = outputs.with_tensors(iter(results))
        return _like(returned, items) if is_several else items[0]


Function = PyLayer


def _version(tensor: Tensor) -> int:
    return current(tensor._impl).own_storage().version


def _is_tensor(item: Any) -> bool:
    return isinstance(item, Handle)


def _like(sequence: Any, items: list[Any]) -> Any:
    return type(sequence)(*items) if hasattr(sequence, "_fields") else type(sequence)(items)


class _Tensors:
    """The tensors among some arguments or results, each by itself or in a list."""

    def __init__(self, items: Sequence[Any]) -> None:
        self._items = items
        self.flat: list[Tensor] = []
        #: For each item that has tensors: None if it is one, and otherwise how many it has.
        self.counts: list[int | None] = []
        for item in items:
            if _is_tensor(item):
                self.flat.append(item)
                self.counts.append(None)
            elif isinstance(item, list | tuple) and (found := list(filter(_is_tensor, item))):
                self.flat += found
                self.counts.append(len(found))

    def with_tensors(self, tensors: Iterator[Tensor]) -> list[Any]:
        def swapped(item: Any) -> Any:
            return next(tensors) if _is_tensor(item) else item

        return [
            _like(item, list(map(swapped, item)))
            if isinstance(item, list | tuple) and any(map(_is_tensor, item))
            else swapped(item)
            for item in self._items
        ]


def _record(
    layer: type[PyLayer], ctx: Any, inputs: _Tensors, outputs: _Tensors, changed: set[int]
) -> list[Tensor]:
    """The outputs as results of the layer. `changed` has the `id`s of inputs that were written."""
    constant = set(map(id, vars(ctx).pop("non_differentiable", ())))
    changed -= set(map(id, vars(ctx).pop("not_inplace_tensors", ())))
    rule = _Rule(layer, ctx, inputs, outputs, constant)
    operands = [current(x._impl) for x in inputs.flat]
    taped = [outputs.flat[number] for number in rule.taped]
    # An argument that comes back as it was is saved as an argument, and not as a result.
    untouched = set(map(id, inputs.flat)) - changed
    numbers = {id(x): number for number, x in enumerate(taped) if id(x) not in untouched}
    held = rule.take_tensors(lambda x: state.trace is not None or id(x) in numbers)
    places = tuple(numbers.get(id(x)) for x in held)
    if state.trace is None:
        node = _Node(rule, operands, held, places)
        made = [share(x._impl) for x in taped]
        for number, result in enumerate(made):
            attach(result, node, number)
    else:
        others = [x._impl for x in (*held, *taped)]
        made = list(_py_layer.replay(operands + others, {"rule": rule, "places": places}))
    by_number = dict(zip(rule.taped, made, strict=True))
    results = []
    for number, output in enumerate(outputs.flat):
        if number not in by_number:
            results.append(wrap(stop_gradient(output._impl)))
        elif id(output) in changed:
            write(output._impl, by_number[number], invalidates=False)
            results.append(output)
        else:
            results.append(wrap(by_number[number]))
    return results


class _Rule:
    """One call's `backward`, as a function of engine tensors. It holds no result of the call."""

    def __init__(
        self,
        layer: type[PyLayer],
        ctx: PyLayerContext,
        inputs: _Tensors,
        outputs: _Tensors,
        constant: set[int],
    ) -> None:
        self.layer, self._ctx = layer, ctx
        self._input_counts, self._output_counts = inputs.counts, outputs.counts
        #: None for an input that has no gradient.
        self.input_types = [None if x.stop_gradient else x._impl.type for x in inputs.flat]
        self._output_types = [x._impl.type for x in outputs.flat]
        self._input_devices = [x._impl.device for x in inputs.flat]
        #: The numbers of the outputs that have gradients.
        self.taped = [
            number
            for number, x in enumerate(outputs.flat)
            if x._impl.dtype in dtypes.INEXACT and id(x) not in constant
        ]

    def __repr__(self) -> str:
        return self.layer.__name__

    def take_tensors(self, must_go: Callable[[Tensor], bool]) -> list[Tensor]:
        """Take the saved tensors out of the context, and attributes with any that `must_go`."""
        attributes = vars(self._ctx)
        names = [
            name
            for name, value in attributes.items()
            if name == "container" or any(map(must_go, _Tensors([value]).flat))
        ]
        held, self._structure = flatten({name: attributes.pop(name) for name in names}, _is_tensor)
        return held

    def __call__(self, grads: Gradients, held: Sequence[Tensor]) -> Gradients:
        """The gradients of the inputs. `held` stands for what `take_tensors` gave."""
        known = dict(zip(self.taped, grads, strict=True))
        given = iter([self._given(known.get(n), type) for n, type in enumerate(self._output_types)])
        arguments = [
            next(given) if count is None else [next(given) for _ in range(count)]
            for count in self._output_counts
        ]
        attributes = unflatten(self._structure, iter(held))
        vars(self._ctx).update(attributes)
        try:
            returned = self.layer.backward(self._ctx, *arguments)
        finally:
            for name in attributes:
                vars(self._ctx).pop(name, None)
        pairs = zip(self._flat_gradients(returned), self.input_types, strict=True)
        return [self._checked(number, *pair) for number, pair in enumerate(pairs)]

    def _given(self, grad: EngineTensor | None, type: TensorType) -> Tensor | None:
        if grad is None:
            return wrap(copy(zeros(type))) if self._ctx.materialize_grads else None
        return wrap(share(grad))

    def _flat_gradients(self, returned: Any) -> list[Any]:
        items = list(returned) if isinstance(returned, list | tuple) else [returned]
        flat = []
        for item, count in zip(items, self._input_counts, strict=False):
            if count is None or item is None:
                flat += [item] * (count or 1)
            elif isinstance(item, list | tuple) and len(item) == count:
                flat += item
            else:
                raise self._error(f"a list of {count} gradients for a list of as many tensors")
        left_out = self.input_types[len(flat) :]
        if len(items) > len(self._input_counts) or any(left_out):
            raise self._error(f"{len(self._input_counts)} gradients, but returned {len(items)}")
        return flat + left_out

    def _checked(self, number: int, grad: Any, like: TensorType | None) -> EngineTensor | None:
        if grad is None:
            return None
        if not _is_tensor(grad):
            raise self._error(f"Tensors or None, but returned a {type(grad).__name__}")
        if like is None:
            raise self._error(f"None for input {number}, whose stop_gradient is True")
        if dims.product(grad._impl.shape) != dims.product(like.shape):
            raise self._error(f"{like} for input {number}, but returned {grad._impl.type}")
        found = transferred(grad._impl, self._input_devices[number])
        return cast(reshape(found, like.shape), like.dtype)

    def _error(self, needed: str) -> Exception:
        return ValueError(f"{self.layer.__name__}.backward must return {needed}.")


class _Node(TapeNode):
    __slots__ = ("originals", "rule")

    def __init__(
        self,
        rule: _Rule,
        operands: list[EngineTensor],
        held: list[Tensor],
        places: tuple[int | None, ...],
    ) -> None:
        """`places` says which result each held tensor is, if any."""
        super().__init__(edges_of(operands), len(rule.taped))
        self.rule = rule
        self.saved = {n: Saved(current(x._impl), places[n]) for n, x in enumerate(held)}
        #: `backward` gets the very objects that were saved, with their attributes, where it can.
        self.originals = [
            x if place is None and state.pack is None else None
            for x, place in zip(held, places, strict=True)
        ]

    @property
    def name(self) -> str:  # type: ignore[override]
        return self.rule.layer.__name__

    def backward(self, grads: Gradients, needed: Sequence[bool]) -> Gradients:
        held = []
        with state.using(grad_enabled=True):
            for number, original in enumerate(self.originals):
                restored = self.restore(number)
                held.append(wrap(restored) if original is None else original)
        return self.rule(grads, held)

    def release(self, grads: Gradients, for_good: bool) -> None:
        super().release(grads, for_good)
        self.originals = [None] * len(self.originals)


@Composite
def _py_layer(*operands: EngineTensor, rule: _Rule, places: Any) -> Sequence[EngineTensor]:
    """Of the inputs, the held tensors and the outputs, it gives the last, with a new gradient."""
    return [copy(x) for x in operands[len(rule.input_types) + len(places) :]]


_py_layer.has_pure_gradient = False


@_py_layer.define_gradient
def _py_layer_gradient(
    grads: Gradients,
    operands: Sequence[EngineTensor],
    results: Sequence[EngineTensor],
    *,
    rule: _Rule,
    places: tuple[int | None, ...],
) -> Gradients:
    first = len(rule.input_types)
    held = [operands[first + n] if at is None else results[at] for n, at in enumerate(places)]
    known = 0 if state.trace is None else len(state.trace.inputs)
    with state.using(amp=None):
        found = rule(grads, [wrap(x) for x in held])
    if state.trace is not None and len(state.trace.inputs) > known:
        raise TraceError(
            f"In one graph, {rule}.backward can use only the tensors that forward has left in ctx. "
            "Save the others too, or use full_graph=False."
        )
    return [*found, *[None] * (len(operands) - first)]
