"""Records the inside of a branch or a loop, and what it does to the tensors around it."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from contextlib import AbstractContextManager
from typing import Any

from oarlock.base import dtypes
from oarlock.base.state import state
from oarlock.core.tape import Leaf
from oarlock.core.tensor import Storage, Tensor, current
from oarlock.ir.graph import Graph, TensorType
from oarlock.trace import aliases
from oarlock.trace.recorder import Boundary, Input, Recorder

Tensors = Sequence[Tensor]

#: How deep regions may nest, and how many of those may be loops. Each takes a dozen of Python's
#: frames, and each loop traces what is inside it at least twice.
MAX_NESTING, MAX_NESTED_LOOPS = 64, 12


class Region(Recorder):
    """Records a branch or a loop's body. A body's first inputs are the loop's variables."""

    def __init__(self, variables: Iterable[tuple[TensorType, Any]] = ()) -> None:
        """Each variable has a type and a device."""
        super().__init__()
        self.variables = [
            self.add_input(type, type.dtype in dtypes.INEXACT, device=device)
            for type, device in variables
        ]
        depth, loops = self.parent._nesting if isinstance(self.parent, Region) else (0, 0)
        self._nesting: tuple[int, int] = depth + 1, loops + bool(self.variables)
        if self._nesting[0] > MAX_NESTING:
            self.interrupt(f"branches and loops on tensors nest more than {MAX_NESTING} deep")
        if self._nesting[1] > MAX_NESTED_LOOPS:
            self.interrupt(f"loops on tensors nest more than {MAX_NESTED_LOOPS} deep")

    def entered(self) -> AbstractContextManager[None]:
        return state.using(trace=self, origin="")

    def interrupts_for_gradients(self, outputs: Tensors, targets: Tensors | None) -> bool:
        for output in outputs:
            self.localize(output)
        # The way to a target may lead through the history of another input, which ends here.
        outside = {id(current(x)) for x in targets or () if self.comes_from_outside(x)}
        for entry in self.inputs if outside else ():
            is_leaf = entry.captured and isinstance(entry.captured.node, Boundary | Leaf)
            if entry.required_grad and not is_leaf and outside != {id(entry.stand_in)}:
                self.interrupt("a gradient is taken across the start of a branch or a loop")
        return False

    def close(self, results: Tensors) -> Graph:
        """Like `finish`, but refuses the effects on outer tensors that a region cannot have."""
        for entry in self.inputs:
            if entry.boundary and entry.boundary.kept and entry.boundary.kept[0]:
                self.interrupt("backward() is called under a condition that depends on a tensor")
            if entry.is_written and entry.value in self.known:
                self.interrupt("Python reads a tensor that a branch or a loop changes")
            is_flag_changed = entry.stand_in.requires_grad != entry.required_grad
            if entry.captured and is_flag_changed and not entry.is_written:
                self.interrupt("stop_gradient is set under a condition that depends on a tensor")
        aliases.check(self, map(self.localize, results))
        return self.finish(results)

    def outer_storages(self, tensor: Tensor) -> set[Storage]:
        """The storages that `tensor` may have, with those of outer tensors for their stand-ins."""
        found: set[Storage] = set()
        for storage in aliases.family(self, self.localize(tensor)):
            entry = self.input_of.get(storage)
            outer = entry.captured if entry else None
            found |= aliases.family(state.trace, outer) if outer else {storage}
        return found


def has_new_history(entry: Input) -> bool:
    return entry.stand_in.refresh().node is not entry.boundary


def require_separate(written: Iterable[bool], storages: Sequence[set[Storage]]) -> None:
    """A region takes its inputs to be separate, so none may overlap with one that it writes."""
    for number, is_written in enumerate(written):
        if is_written and sum(bool(storages[number] & other) for other in storages) > 1:
            raise aliases.shared_write_error()


def link_results(results: Tensors, storages: list[set[Storage]], written: list[bool]) -> None:
    for number, result in enumerate(results):
        outer = [s for s in storages[number] if s.value.trace is state.trace]
        aliases.link(state.trace, result, outer, written[number])
        twins = [results[n].own_storage() for n in range(number) if storages[n] & storages[number]]
        aliases.link(state.trace, result, twins, False)
