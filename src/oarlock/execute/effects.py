"""Does to a call's tensors what the traced function did to their stand-ins."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TypeVar

from oarlock.autodiff.backward import accumulate
from oarlock.autodiff.cleared import clear, cleared, is_cleared
from oarlock.autodiff.tensor_state import keep_gradient, kept_gradient, set_requires_grad
from oarlock.base.state import state
from oarlock.composites.random import owner_of
from oarlock.core.tape import Leaf, TapeNode, attach
from oarlock.core.tensor import Tensor
from oarlock.core.writes import share, write
from oarlock.execute.plan import Sizes
from oarlock.ir.graph import with_sizes
from oarlock.runtime import interrupts
from oarlock.trace.capture import Capture, LeftGradient, Recipe
from oarlock.trace.picking import PICK

_Result = TypeVar("_Result")


class _SpentNode(TapeNode):
    """Stands for a history that a backward pass inside the function has gone through."""

    __slots__ = ()

    name = "compiled function"

    def __init__(self) -> None:
        super().__init__([(Leaf(), 0)])
        self.spent = True


def set_flags(made: Capture, inputs: Sequence[Tensor]) -> None:
    """Do the part of a call's effects that comes before the graph runs."""
    for number, requires_grad in made.flags:
        if requires_grad:
            set_requires_grad(inputs[number], True)


def with_random_state(
    made: Capture, inputs: list[Tensor], run: Callable[[list[Tensor]], _Result]
) -> _Result:
    """`run(inputs)`, so that it draws other numbers than any thread does at the same time."""
    number = made.random_state
    if number is None or (owner := owner_of(inputs[number])) is None:
        return run(inputs)
    return owner.lend(
        inputs[number], lambda own: run([*inputs[:number], own, *inputs[number + 1 :]])
    )


def apply_effects(
    made: Capture, inputs: Sequence[Tensor], results: Sequence[Tensor], sizes: Sizes
) -> None:
    """Do to the inputs what the function did to their stand-ins, and finish the results."""
    if made.backward_passes:
        targets = [inputs[number] for number, _ in made.backward_passes]
        seeds = [results[result] for _, result in made.backward_passes]
        # The function may have asked to retain the history of its inputs.
        accumulate(targets, seeds, retain_graph=True)
    if made.writes or made.gradients:
        interrupts.commit()
    for left in made.gradients:
        _leave_gradient(inputs[left.input], left, results)
    for number, result, invalidates in made.writes:
        with state.using(grad_enabled=results[result].requires_grad):
            write(inputs[number], results[result], invalidates=invalidates, donates=True)
        if results[result].requires_grad and inputs[number].base is None:
            # The graph's other results may come from this one.
            inputs[number].take_history(results[result])
    for number, requires_grad in made.flags:
        set_requires_grad(inputs[number], requires_grad)
    for result, grad in made.leaves:
        attach(results[result], Leaf())
        keep_gradient(results[result], None if grad is None else results[grad])
    for result in made.spent:
        attach(results[result], _SpentNode())
    for result, recipe in made.aliases:
        view = follow(recipe, [*inputs, *results], sizes)
        view.take_history(results[result])
        results[result].become(view)


def _leave_gradient(leaf: Tensor, left: LeftGradient, results: Sequence[Tensor]) -> None:
    old = kept_gradient(leaf) if left.is_in_place else None
    if left.content is None:
        keep_gradient(leaf, None)
    elif left.content != "zeros" and old is None:
        keep_gradient(leaf, share(results[left.content]))
    elif left.content != "zeros" and old is not None:
        with state.using(grad_enabled=False):
            write(old, results[left.content], donates=True)
    elif old is None:
        keep_gradient(leaf, cleared(leaf))
    elif not is_cleared(old):
        clear(old)


def follow(
    recipe: Recipe, tensors: Sequence[Tensor], sizes: Sizes, taken: dict[int, Tensor] | None = None
) -> Tensor:
    """The tensor that `recipe` describes, among the inputs and then the results.

    `taken` keeps the taped views by their step's id, so that a view of a view is taped as one.
    """
    tensor = tensors[recipe.start]
    if recipe.steps:
        with state.using(grad_enabled=recipe.is_taped):
            views = taken if taken is not None and recipe.is_taped and tensor.requires_grad else {}
            for step in recipe.steps:
                if (key := id(step)) not in views:
                    params = with_sizes(step.params, sizes)
                    if step.primitive is PICK:
                        params = params | {"position": tensors[params["position"]]}
                    views[key] = step.primitive(tensor, **params)
                tensor = views[key]
        if recipe.history is not None:
            tensor.take_history(tensors[recipe.history])
    return tensor
