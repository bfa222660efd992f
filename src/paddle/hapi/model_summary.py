"""`paddle.summary`."""

from __future__ import annotations

import math
import numbers
from collections.abc import Sequence
from typing import Any

from paddle._core.dtype import DTypeLike
from paddle._tracing.input_spec import InputSpec
from paddle.hapi._batches import arguments_of, as_tensors
from paddle.hapi._eager import eagerly
from paddle.hapi._tables import shapes_of, table, watch_call
from paddle.nn import Layer, LayerList, Sequential
from paddle.nn.layer.rnn import RNNBase
from paddle.tensor.creation import zeros
from paddle.tensor.tensor import Tensor
from paddle.utils import flatten

__all__ = ["summary"]

_MEGABYTE = 1 << 20
#: The estimates take every number for a float32.
_BYTES = 4


@eagerly
def summary(
    net: Layer,
    input_size: Any = None,
    dtypes: DTypeLike | Sequence[DTypeLike] | None = None,
    input: Any = None,
) -> dict[str, int]:
    """Print each layer that a call goes through, with its shapes and its number of parameters.

    The call takes `input`, or else tensors of `input_size`: a shape or an `InputSpec`, or a list
    with one for each argument. Returns the "total_params" and the "trainable_params" of the rows.
    """
    if not isinstance(net, Layer):
        raise TypeError(f"summary: net must be a Layer, but is {type(net).__name__}.")
    if input is not None:
        arguments = _arguments(net, input)
    elif input_size is not None:
        arguments = _examples(input_size, dtypes)
    else:
        raise ValueError("summary: input_size or input must be given.")
    rows: dict[Layer, tuple[Any, Any]] = {}
    sizes: dict[Layer, int] = {}

    def note(layer: Layer, inputs: Any, outputs: Any) -> None:
        rows[layer], sizes[layer] = (shapes_of(inputs), shapes_of(outputs)), _count(outputs)

    watch_call(net, _shown(net) or [net], note, lambda: net(*arguments))
    owned = {x: x.parameters(include_sublayers=isinstance(x, RNNBase)) for x in rows}
    total = sum(map(_count, owned.values()))
    trainable = _count([x for each in owned.values() for x in each if not x.stop_gradient])
    # The outputs count twice, for their gradients.
    memory = [n * _BYTES / _MEGABYTE for n in (_count(arguments), 2 * sum(sizes.values()), total)]
    print(
        table(
            ["Layer (type)", "Input Shape", "Output Shape", "Param #"],
            [[_title(x), *shapes, f"{_count(owned[x]):,}"] for x, shapes in rows.items()],
            [
                f"Total params: {total:,}",
                f"Trainable params: {trainable:,}",
                f"Non-trainable params: {total - trainable:,}",
            ],
            [
                f"Input size (MB): {memory[0]:.2f}",
                f"Forward/backward pass size (MB): {memory[1]:.2f}",
                f"Params size (MB): {memory[2]:.2f}",
                f"Estimated Total Size (MB): {sum(memory):.2f}",
            ],
        ),
        end="\n\n",
    )
    return {"total_params": total, "trainable_params": trainable}


def _shown(net: Layer) -> list[Layer]:
    """The sublayers that get a row. A recurrent network has one, and containers have none."""
    layers = net.sublayers(include_self=True)
    inner = {part for x in layers if isinstance(x, RNNBase) for part in x.sublayers()}
    return [
        x
        for x in layers[1:]
        if x not in inner and (isinstance(x, RNNBase) or not isinstance(x, Sequential | LayerList))
    ]


def _title(layer: Layer) -> str:
    number = layer.full_name().rpartition("_")[2]
    return type(layer).__name__ + (f"-{int(number) + 1}" if number.isdecimal() else "")


def _count(item: Any) -> int:
    return sum(math.prod(x.shape) for x in flatten(item) if isinstance(x, Tensor))


def _arguments(net: Layer, given: Any) -> list[Any]:
    """A list is one argument, unless `forward` needs several."""
    if isinstance(given, list | tuple) and arguments_of(net)[1] > 1:
        return list(given)
    return as_tensors([given])


def _is_shape(item: Any) -> bool:
    return isinstance(item, list | tuple) and all(
        size is None or isinstance(size, numbers.Integral) for size in item
    )


def _examples(sizes: Any, dtypes: Any) -> list[Any]:
    """Tensors of zeros, which are valid indices too."""
    if isinstance(sizes, InputSpec) or _is_shape(sizes):
        sizes = [sizes]
    if not isinstance(sizes, list | tuple):
        raise TypeError(f"summary: input_size must be shapes or InputSpecs, but has {sizes!r}.")
    kinds = dtypes if isinstance(dtypes, list | tuple) else [dtypes] * len(sizes)
    if len(kinds) != len(sizes):
        raise ValueError(f"summary: there are {len(sizes)} inputs, but {len(kinds)} dtypes.")
    examples: list[Any] = []
    for size, kind in zip(sizes, kinds, strict=True):
        if isinstance(size, InputSpec):
            examples.append(_example(size.shape, size.dtype if kind is None else kind))
        else:
            examples.append(_example(size, kind) if _is_shape(size) else _examples(size, kind))
    return examples


def _example(shape: Sequence[int | None], dtype: Any) -> Tensor:
    if sum(size is None or size == -1 for size in shape) > 1:
        raise ValueError(f"summary: only the batch size may be unknown, but a shape is {shape}.")
    return zeros([1 if size is None or size == -1 else size for size in shape], dtype)
