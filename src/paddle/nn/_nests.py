"""Functions on every tensor in nested lists, tuples and dicts."""

from collections.abc import Callable
from typing import Any

from paddle._core import trees
from paddle._core.handle import Handle
from paddle.tensor.search import where
from paddle.tensor.tensor import Tensor


def _is_tensor(item: Any) -> bool:
    return isinstance(item, Handle)


def tensors_in(nest: Any) -> list[Tensor]:
    return trees.flatten(nest, _is_tensor)[0]


def first_tensor(op: str, nest: Any) -> Tensor:
    for tensor in tensors_in(nest):
        return tensor
    raise ValueError(f"{op}: a Tensor is needed, but got {type(nest).__name__}.")


def mapped(function: Callable[..., Any], nest: Any, *others: Any) -> Any:
    """`nest` with `function` of each tensor, and of those at its place in `others`."""
    tensors, structure = trees.flatten(nest, _is_tensor)
    groups = zip(tensors, *map(tensors_in, others), strict=True)
    return trees.unflatten(structure, (function(*group) for group in groups))


def chosen(condition: Tensor, if_true: Any, if_false: Any) -> Any:
    """`where` on two nests, with a condition on the leading axes."""

    def choose(x: Tensor, y: Tensor) -> Tensor:
        return where(condition[(..., *[None] * (x.ndim - condition.ndim))], x, y)

    return mapped(choose, if_true, if_false)
