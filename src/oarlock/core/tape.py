"""The nodes that ops leave behind for a backward pass. `oarlock.autodiff` walks them."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Collection, Iterable, Sequence
from typing import Any, Protocol, TypeAlias

from oarlock.base.errors import SpentTapeError, StaleTensorError
from oarlock.base.state import state
from oarlock.core.tensor import Tensor

#: A result of a node: where the gradient of an operand goes.
Edge: TypeAlias = tuple["TapeNode", int]
Gradients: TypeAlias = Sequence[Tensor | None]
Hook: TypeAlias = Callable[[Tensor], Tensor | None]

_sequence = itertools.count()


class Watcher(Protocol):
    """Is told how far a backward pass has come with the gradients of some leaves, by number."""

    #: A pass begins and ends with its watchers in an order that depends only on this.
    age: int

    def begin(self, reached: Collection[int]) -> None: ...

    def ready(self, number: int) -> None: ...

    def end(self, has_failed: bool) -> None: ...


class TapeNode:
    """One differentiable step. A node is always younger than those that its edges lead to."""

    __slots__ = ("age", "edges", "hooks", "kept", "origin", "result_count", "saved", "spent")

    name = "leaf"
    is_leaf = False
    #: Whether `backward` only computes, so that nothing else is lost if its results are dropped.
    is_pure = False
    #: Whether `backward` can be given gradients that only some runs of a graph have.
    takes_conditionals = False
    #: Of a leaf: who watches it, and under which number.
    watcher: tuple[Watcher, int] | None = None

    def __init__(self, edges: Sequence[Edge | None] = (), result_count: int = 1) -> None:
        self.age: float = next(_sequence)
        self.edges = edges
        self.result_count = result_count
        self.origin = state.origin
        self.saved: dict[object, Saved] | None = {}
        self.spent = False
        #: For each result that has any, the functions to call with its gradient.
        self.hooks: dict[int, dict[int, Hook]] | None = None
        #: For each result that keeps one, its accumulated gradient.
        self.kept: dict[int, Tensor | None] | None = None

    def backward(self, grads: Gradients, needed: Sequence[bool]) -> Gradients:
        """The gradient for each needed edge, given those of the results. None stands for zero."""
        raise NotImplementedError

    def gradient_at(self, index: int, grads: Gradients) -> Tensor | None:
        """The whole gradient of one result. It differs if other results are computed from it."""
        return grads[index]

    def latest_first(self, indices: Iterable[int]) -> list[int]:
        """Some results, each before those that it is computed from."""
        return list(indices)

    def release(self, grads: Gradients, for_good: bool) -> None:
        """Let go of what a pass with `grads` has used. `for_good` refuses another `backward()`."""
        self.spent |= for_good
        if self.saved:
            self.saved = None

    def restore(self, key: object) -> Tensor:
        """The tensor that was saved under `key`."""
        if self.saved is None:
            raise spent_error(self)
        return self.saved[key].restore(self)


class Leaf(TapeNode):
    """Where the gradient of a tensor with no history ends up."""

    __slots__ = ("watcher",)

    is_leaf = True

    def __init__(self) -> None:
        super().__init__()
        self.watcher = None
        self.kept = {0: None}


class Saved:
    """A tensor as it was when an op ran."""

    __slots__ = ("index", "node", "requires_grad", "tensor", "version")

    def __init__(self, tensor: Tensor, result_index: int | None = None) -> None:
        self.tensor: Any = tensor.twin() if state.pack is None else state.pack(tensor)
        self.version = tensor.own_storage().version
        # A node's own result is saved without the node, which would otherwise never be freed.
        is_result = result_index is not None
        self.requires_grad = is_result or tensor.requires_grad
        self.node = None if is_result else tensor.node
        self.index = tensor.index if result_index is None else result_index

    def restore(self, owner: TapeNode) -> Tensor:
        saved = self.tensor
        if type(saved) is not Tensor:
            saved = saved()
        elif (version := saved.own_storage().version) != self.version:
            raise StaleTensorError(
                f"The gradient of {owner.name} needs a {saved.type} tensor that has since "
                f"been changed in place (it was at version {self.version}, and is at {version}). "
                "Change a clone instead."
            )
        if not (self.requires_grad and state.grad_enabled):
            return saved
        tensor = saved.twin()
        tensor.requires_grad, tensor.node, tensor.index = True, self.node or owner, self.index
        return tensor


def edges_of(operands: Sequence[Tensor]) -> list[Edge | None]:
    return [(x.node, x.index) if x.requires_grad else None for x in operands]


def attach(result: Tensor, node: TapeNode, index: int = 0) -> None:
    """Make `result` a result of `node`."""
    result.requires_grad, result.node, result.index = True, node, index


def spent_error(node: TapeNode) -> Exception:
    return SpentTapeError(
        f"A backward pass has already gone through this {node.name} and released what it saved. "
        "Pass retain_graph=True to the earlier pass to go through it again."
    )
