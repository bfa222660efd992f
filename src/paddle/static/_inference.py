"""The types of an op's results, found when the op joins a program by tracing it and no more.

A trace needs answers that only a run has: how unknown sizes compare, and the elements of a tensor
that is used as a shape or an axis. Here they are guessed, and a size of a result counts as known
only if different guesses agree on it. Nothing but declared shapes rests on a guess, because each
run traces the op afresh.
"""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from oarlock.base import dims, dtypes
from oarlock.base.dims import Dim, Symbolic
from oarlock.base.dtypes import Array, DType
from oarlock.base.errors import ArgumentError
from oarlock.base.guards import Guard, SizeGuards
from oarlock.base.state import state
from oarlock.core.tensor import Tensor, current
from oarlock.ir.graph import TensorType
from oarlock.primitives.sources import MAX_RANK
from oarlock.runtime.device_arrays import device_among
from oarlock.trace.recorder import Recorder
from paddle._core.place import making_on
from paddle._core.trees import as_list
from paddle.static._operations import filled, leaves
from paddle.static._variables import Declaration

#: Larger than any window and a multiple of most group counts, so that it passes most checks.
_ROOMY = 5040
#: The values that are tried, in turn, for all that is unknown. Integer elements are symbols at
#: first. For an op that needs an array of them, they then count up by a step.
_ATTEMPTS = [*((example, None) for example in (_ROOMY, 1, 2, 3, 4, 24, 64, 0)), (1, 0), (1, 1)]
_MOST_REVERSALS = 16


@dataclass
class Signature:
    """What an op gives. -1 stands for a size that only a run knows."""

    shapes: list[tuple[int, ...]]
    dtypes: list[DType]
    #: For each result, whether gradients can flow back from it.
    differentiable: list[bool]
    #: Whether the function gives one tensor, not a list of them.
    gives_one: bool = False
    #: The variables that it changes in place, and whether it changes an eager tensor.
    writes: set[int] = field(default_factory=set)
    has_effect: bool = False


def infer(
    name: str,
    function: Callable[..., Any],
    arguments: list[Any],
    declarations: Mapping[int, Declaration],
) -> Signature:
    """The signature of `function(*arguments)`, or the error that it raises whatever is guessed."""
    found: Signature | None = None
    errors, attempt = [], functools.partial(_trace, name, function, arguments, declarations)
    for example, step in _ATTEMPTS:
        guesses = _Guesses(example, step)
        try:
            signature = guesses.settle(attempt)
        except _TooRoomyError:
            continue
        except Exception as error:
            if not guesses.examples and not guesses.is_blind:
                raise
            errors.append(error)
            continue
        if guesses.is_blind:
            return _forgetting(signature)
        if found is not None and len(found.shapes) != len(signature.shapes):
            raise ArgumentError("the number of results depends on a size that only a run knows.")
        if found is None and not guesses.has_compared:
            return signature
        if found is None:
            found = signature
        elif list(map(len, found.shapes)) == list(map(len, signature.shapes)):
            found.shapes = list(map(common_shape, found.shapes, signature.shapes))
            return _allowing_for_empty(found, attempt)
    if found is None:
        raise errors[0]
    return _forgetting(found)


def _allowing_for_empty(found: Signature, attempt: Callable[[_Guesses], Signature]) -> Signature:
    """Guesses agree on a size of 1 that is only a bound, as in `x[:1]`, unless one of them is 0."""
    if any(1 in shape for shape in found.shapes):
        # An op that refuses empty tensors has no result for them to declare.
        with contextlib.suppress(Exception):
            found.shapes = [
                tuple(-1 if m == 1 and n != 1 else m for m, n in zip(*both, strict=True))
                for both in zip(found.shapes, attempt(_Guesses(0, None)).shapes, strict=True)
            ]
    return found


def common_shape(a: tuple[int, ...], b: tuple[int, ...]) -> tuple[int, ...]:
    """The sizes on which two shapes of one rank agree."""
    return tuple(m if m == n else -1 for m, n in zip(a, b, strict=True))


def _forgetting(signature: Signature) -> Signature:
    signature.shapes = [(-1,) * len(shape) for shape in signature.shapes]
    return signature


def _trace(
    name: str,
    function: Callable[..., Any],
    arguments: list[Any],
    declarations: Mapping[int, Declaration],
    guesses: _Guesses,
) -> Signature:
    with state.using(trace=None):
        recorder = _Scratch(guesses)
    eager = [item for item in leaves(arguments) if type(item) is Tensor]
    # Types are the same on every device, and the run decides which that is.
    device = device_among(tensor.value for tensor in eager)
    with state.using(trace=recorder, guards=guesses, origin=name, device=device), making_on(device):
        stand_ins = {}
        for key, declared in declarations.items():
            shape = tuple(guesses.new_size() if size < 0 else size for size in declared.shape)
            is_float = declared.dtype in dtypes.INEXACT
            stand_ins[key] = recorder.add_input(
                TensorType(shape, declared.dtype), is_float, device=device
            )
        given = function(*filled(arguments, stand_ins.__getitem__))
        results = [current(result) for result in as_list(given)]
    is_guessed = guesses.has_compared or guesses.is_blind
    return Signature(
        [tuple(_declared(size, is_guessed) for size in result.shape) for result in results],
        [result.dtype for result in results],
        # With other guesses the op may take another course, so a gradient is never ruled out.
        [x.dtype in dtypes.INEXACT if is_guessed else x.requires_grad for x in results],
        type(given) is Tensor,
        {key for key, entry in zip(stand_ins, recorder.inputs, strict=False) if entry.is_written},
        any(map(recorder.has_written, eager)),
    )


def _declared(size: Dim, is_guessed: bool) -> int:
    """All unknowns are guessed to be equal, so what lies between two of them seems to be empty."""
    return size if isinstance(size, int) and (size or not is_guessed) else -1


class _TooRoomyError(BaseException):
    """An op wants a size as a number, perhaps to loop over, so a small example serves better."""


class _Guesses(SizeGuards):
    """Answers as if every unknown were `example`, but for the answers that it has reversed."""

    def __init__(self, example: int, step: int | None) -> None:
        super().__init__()
        self.example, self.step = example, step
        self._reversed: set[Guard] = set()
        #: The last answer that could be reversed.
        self._doubted: Guard | None = None
        #: The symbols that stand for elements, not for sizes.
        self._elements: set[str] = set()
        #: Whether another example could give other sizes, and whether anything could.
        self.has_compared = self.is_blind = False

    def settle(self, attempt: Callable[[_Guesses], Signature]) -> Signature:
        """Make the attempt. While it fails, reverse the last answer that it was given."""
        first: Exception | None = None
        while True:
            self._count, self._doubted = 0, None
            try:
                return attempt(self)
            except Exception as error:
                first = first or error
                if self._doubted is None or len(self._reversed) >= _MOST_REVERSALS:
                    raise first from None
                self._reversed.add(self._doubted)

    def new_size(self, example: int | None = None) -> Symbolic:
        return super().new_size(self.example)

    def new_element(self) -> Symbolic:
        element = self.new_size()
        self._elements |= element.names
        return element

    def is_zero(self, margin: Dim) -> bool:
        if isinstance(margin, int):
            return margin == 0
        claim = Guard(min(margin, -margin, key=str), "==")
        if claim in self._reversed or self._example(margin) == 0:
            return True
        # That something is empty is never what an op insists on.
        if not (dims.is_nonnegative(margin) or dims.is_nonnegative(-margin)):
            self._doubted = claim
        return False

    def is_nonnegative(self, margin: Dim) -> bool:
        self.has_compared, claim = True, Guard(margin, ">=")
        if claim not in self._reversed:
            self._doubted = claim
        return (self._example(margin) >= 0) != (claim in self._reversed)

    def fix(self, dim: Dim) -> int:
        if self.example == _ROOMY:
            raise _TooRoomyError
        self.has_compared = True
        self.is_blind |= not self._elements.isdisjoint(dims.names_in([dim]))
        return self._example(dim)


class _Scratch(Recorder):
    """Makes up the elements that an op asks for."""

    def __init__(self, guesses: _Guesses) -> None:
        super().__init__()
        self._guesses = guesses

    def known_elements(self, tensor: Tensor) -> Array:
        guesses, tensor = self._guesses, current(tensor)
        if not dims.names_in(tensor.shape):
            if (known := super().known_elements(tensor)) is not None:
                return known
            count = int(dims.product(tensor.shape))
            if tensor.dtype in dtypes.INTEGERS and guesses.step is not None:
                guesses.is_blind = True
                return (np.arange(count, dtype=tensor.dtype) * guesses.step).reshape(
                    tensor.value.shape
                )
            if tensor.dtype in dtypes.INTEGERS and count <= MAX_RANK:
                elements = np.empty(count, object)
                elements[:] = [guesses.new_element() for _ in range(count)]
                return elements.reshape(tensor.value.shape)
        guesses.is_blind = True
        return np.full([int(size) for size in tensor.shape], min(guesses.example, 1), tensor.dtype)
