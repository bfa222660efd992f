"""A layer or a function as a `Model`, for `jit.save` and `onnx.export`."""

from __future__ import annotations

import inspect
import itertools
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from oarlock.base.dims import Symbolic
from oarlock.core.tensor import Tensor
from paddle._core import trees
from paddle._core.dtype import to_engine
from paddle._core.handle import Handle, wrap
from paddle._export.capture import Model, Port, WeightName, capture
from paddle._export.lowering import unused_name
from paddle._ops.creation import from_data
from paddle._tracing.input_spec import InputSpec
from paddle.jit._rewriting import functions
from paddle.jit._rewriting.effects import METHOD_PREFIX
from paddle.jit._static_function import StaticFunction
from paddle.jit.translated_layer import TranslatedLayer
from paddle.nn.layer.layers import Layer


def methods_of(target: Any, caller: str) -> dict[str, Any]:
    """What is saved of a layer or a function, by name."""
    if not isinstance(target, Layer):
        if not (isinstance(target, StaticFunction) or inspect.isroutine(target)):
            found = type(target).__name__
            raise TypeError(f"{caller}: a Layer or a function is needed, but got {found}.")
        return {"forward": target}
    owners = [target, *type(target).__mro__]
    names = [k for x in owners for k, v in vars(x).items() if isinstance(v, StaticFunction)]
    # A subclass may have put a plain method in the place of a compiled one.
    names = [k for k in names if isinstance(inspect.getattr_static(target, k), StaticFunction)]
    names += target._programs if isinstance(target, TranslatedLayer) else []
    return {k: getattr(target, k) for k in ["forward", *names] if not k.startswith(METHOD_PREFIX)}


def model_of(
    target: Any,
    name: str,
    input_spec: Sequence[Any] | None,
    output_spec: Sequence[Any] | None,
    caller: str,
) -> Model:
    """The method `name` of a layer, or a function."""
    method = methods_of(target, caller)[name]
    plain = method.dygraph_function if isinstance(method, StaticFunction) else method
    layer = target if isinstance(target, Layer) else getattr(plain, "__self__", None)
    args, kwargs = _arguments(target, name, method, input_spec, caller)
    ports = _ports(plain, args, kwargs)
    _, structure = trees.flatten((args, kwargs), _is_input)
    called = target if isinstance(target, Layer) and name == "forward" else plain

    def function(inputs: list[Tensor]) -> tuple[list[Tensor], dict[Tensor, Tensor]]:
        given_args, given_kwargs = trees.unflatten(structure, map(wrap, inputs))
        returned, layers = functions.trace(called, given_args, given_kwargs, {})
        pairs = [(slot.get(), new) for slot, new in layers.assignments.items()]
        assigned = {
            old._impl: new._impl
            for old, new in pairs
            if isinstance(old, Handle) and isinstance(new, Handle)
        }
        return _chosen(list(_outputs(returned)), output_spec, caller), assigned

    return capture(function, ports, _names_in(layer) if isinstance(layer, Layer) else {})


def _is_input(item: Any) -> bool:
    return isinstance(item, InputSpec | Handle | np.ndarray)


def _arguments(
    target: Any, name: str, method: Any, input_spec: Sequence[Any] | None, caller: str
) -> tuple[Sequence[Any], dict[str, Any]]:
    if input_spec is not None:
        if not isinstance(input_spec, list | tuple):
            found = type(input_spec).__name__
            raise TypeError(f"{caller}: input_spec must be a list, but is {found}.")
        return input_spec, {}
    if isinstance(method, StaticFunction) and (known := method.known_arguments()) is not None:
        return known
    if isinstance(target, TranslatedLayer):
        return target._input_spec(name), {}
    try:
        inspect.signature(method).bind()
    except TypeError:
        raise ValueError(
            f"{caller}: the inputs of {name} are not known. Give input_spec, here or to "
            "to_static, or call the compiled function first."
        ) from None
    return (), {}


def _ports(function: Callable[..., Any], args: Sequence[Any], kwargs: dict[str, Any]) -> list[Port]:
    """An input is named by its spec, or else after its parameter."""
    parameters = list(inspect.signature(function).parameters.values())
    names = [x.name for x in parameters if x.kind <= x.VAR_POSITIONAL]
    padded = itertools.chain(names, itertools.repeat(names[-1] if names else "x"))
    ports, taken = [], set[str]()
    for name, argument in [*zip(padded, args, strict=False), *kwargs.items()]:
        for number, given in enumerate(trees.flatten(argument, _is_input)[0]):
            spec = given
            if not isinstance(given, InputSpec):
                spec = InputSpec(given.shape, given.dtype, getattr(given, "_name", None))
            if spec.name in taken:
                raise ValueError(f"Two inputs have the name {spec.name!r}.")
            own = spec.name or (name if given is argument else f"{name}_{number}")
            type = spec.shape, to_engine(spec.dtype)
            ports.append(Port(unused_name(own, taken), *type, spec.stop_gradient))
    return ports


def _outputs(item: Any) -> Iterator[Tensor]:
    """As in Paddle, a dict's are in the order of their keys, and Python's own are dropped."""
    if isinstance(item, dict):
        for key in sorted(item, key=lambda key: (isinstance(key, str), key)):
            yield from _outputs(item[key])
    elif isinstance(item, Handle | Symbolic):
        yield item._impl if isinstance(item, Handle) else from_data(item)
    elif trees.is_container(item):
        for part in trees.flatten(item, lambda inner: inner is not item)[0]:
            yield from _outputs(part)


def _chosen(outputs: list[Tensor], output_spec: Sequence[Any] | None, caller: str) -> list[Tensor]:
    if output_spec is not None:
        if not isinstance(output_spec, list | tuple):
            found = type(output_spec).__name__
            raise TypeError(f"{caller}: output_spec must be a list, but is {found}.")
        count = len(outputs)
        if all(type(x) is int and -count <= x < count for x in output_spec):
            outputs = [outputs[position] for position in output_spec]
        elif len(output_spec) != count or not all(isinstance(x, Handle) for x in output_spec):
            raise ValueError(f"{caller}: output_spec must list positions among {count} outputs.")
    if not outputs:
        raise ValueError(f"{caller}: the model gives no tensor.")
    return outputs


def _names_in(layer: Layer) -> dict[Tensor, WeightName]:
    """A loaded model's weights go back to the names that they had in its file."""
    names: dict[Tensor, WeightName] = {}
    for part in layer.sublayers(include_self=True):
        loaded = part._attribute_of if isinstance(part, TranslatedLayer) else {}
        earlier = {key: name for name, key in loaded.items()}
        for key, tensor in (*part._parameters.items(), *part._buffers.items()):
            if tensor is not None:
                named = WeightName(earlier.get(key) or tensor.name, not tensor.stop_gradient)
                names.setdefault(tensor._impl, named)
    return names
