"""Makes the calls that a program has put off, on tensors that are traced or eager.

A variable is a name for a value. An op that works in place is given a copy, which then takes the
name, so no op changes what another has seen: not a feed, a view's base, or what the tape has saved.
"""

from __future__ import annotations

import contextlib
from collections import ChainMap
from collections.abc import Collection, Iterator, Mapping, MutableMapping, Sequence
from typing import Any

from oarlock.autodiff.tensor_state import requires_grad, set_requires_grad
from oarlock.base import dtypes
from oarlock.base.dtypes import DType
from oarlock.base.errors import ArgumentError, OarlockError
from oarlock.base.state import state
from oarlock.core.tensor import Tensor
from oarlock.primitives.conversion import copy, stop_gradient, transferred
from paddle._core.dtype import set_default_dtype, to_engine
from paddle._core.trees import as_list
from paddle._ops.table import modes
from paddle.static._operations import Operation, filled, mapped
from paddle.static._program import Program


class Frame:
    """The values of a block's variables during one run."""

    def __init__(
        self,
        program: Program,
        values: MutableMapping[int, Tensor],
        watched: Collection[int] = (),
        barriers: Collection[int] = (),
    ) -> None:
        self.program, self.values = program, values
        #: The variables that gradients are taken for. With none, nothing is taped.
        self.watched = watched
        #: The variables that gradients are stopped at.
        self._barriers = barriers
        self._versions: dict[int, tuple[Tensor, ...]] = {}

    def versions(self, key: int) -> tuple[Tensor, ...]:
        """Each place on the tape that a watched variable or a barrier has had, oldest first."""
        return self._versions.get(key) or ((self.values[key],) if key in self.values else ())

    def call(self, index: int, given: Mapping[int, Tensor], wanted: Sequence[int]) -> list[Tensor]:
        """Run a block inside this one. What it defines does not show here."""
        values = ChainMap(dict(given), self.values)
        inner = Frame(self.program, values, self.watched, self._barriers)
        for key, held in self._versions.items():
            if key in values:
                inner._versions[key] = (*(x for x in held if x is not values[key]), values[key])
        for op in self.program.blocks[index].ops:
            inner.run(op)
        return [inner.values[key] for key in wanted]

    def run(self, op: Operation) -> None:
        try:
            with state.using(grad_enabled=bool(self.watched), amp=op.amp, site=op.site):
                self._run(op)
        except Exception as error:
            if isinstance(error, OarlockError):
                error.op = error.op or op.type
            if not hasattr(error, "__notes__"):
                error.add_note(f"The op {op.type} was made at {op.site}.")
            raise

    def _run(self, op: Operation) -> None:
        values = self.values
        earlier = {key: self.versions(key) for key in op.defines if self._is_followed(key)}
        for written in op.writes:
            values[written] = copy(values[written])
        arguments = filled(op.arguments, values.__getitem__)
        if state.has_devices and not op.has_effect:
            arguments = mapped(arguments, _brought)
        is_taped = state.grad_enabled and op.grad_enabled
        with state.using(grad_enabled=is_taped), _with_default(op.default_dtype):
            if op.takes_frame:
                given = op.function(self, *arguments)
            elif state.trace is None:
                given = op.function(*arguments)
            else:
                given = state.trace.apply(op.type, op.function, arguments, modes())
        operands, results = [values[key] for key in op.reads], as_list(given)
        if len(results) != len(op.results):
            raise ArgumentError(
                f"it was built with {len(op.results)} results, but has {len(results)}. "
                "Declare the size that decides their number."
            )
        for key, result in zip(op.results, results, strict=True):
            if key is not None:
                values[key] = self._settled(key, result, operands)
        for key, held in earlier.items():
            # After a write that is not taped, gradients go on to the variable's earlier place.
            is_new = is_taped or key in op.results
            self._versions[key] = (*held, values[key]) if is_new else held

    def _is_followed(self, key: int) -> bool:
        return key in self.watched or key in self._barriers

    def _settled(self, key: int, result: Tensor, operands: list[Tensor]) -> Tensor:
        """`result` with the place on the tape that its variable asks for."""
        if not self.watched or result.dtype not in dtypes.INEXACT:
            return result
        declared = self.program.declarations[key]
        if declared.stops and declared.block.idx:
            # `gradients` cannot reach a variable of an inner block to stop at it.
            return stop_gradient(result)
        if key in self.watched and not requires_grad(result):
            result = copy(result)
            set_requires_grad(result, True)
        elif (self._is_followed(key) or declared.stops) and any(result is x for x in operands):
            result = copy(result)
        return result


def _brought(item: Any) -> Any:
    """An eager tensor among an op's arguments may be anywhere."""
    return transferred(item, state.device) if type(item) is Tensor else item


@contextlib.contextmanager
def _with_default(dtype: DType) -> Iterator[None]:
    before: Any = to_engine(None)
    if before == dtype:
        yield
        return
    set_default_dtype(dtype)
    try:
        yield
    finally:
        set_default_dtype(before)
