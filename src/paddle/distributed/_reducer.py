"""Averages gradients over a group, in buckets that leave while the backward pass goes on.

It is written in ops, so in a whole graph it becomes part of the graph.
"""

from __future__ import annotations

import itertools
from collections import deque
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field

import numpy as np

from oarlock.autodiff.tensor_state import keep_gradient, kept_gradient
from oarlock.base import dtypes
from oarlock.base.state import state
from oarlock.collectives.exchanges import Communicator, Exchange
from oarlock.compiler.dense import stored
from oarlock.core.tape import Leaf
from oarlock.core.tensor import Tensor as EngineTensor, read
from oarlock.core.writes import write
from oarlock.primitives.collectives import Begun
from oarlock.primitives.conversion import cast, copy, widened
from oarlock.primitives.extern import checked
from oarlock.primitives.logic import equal
from oarlock.primitives.movement import concat, flattened, narrow
from oarlock.primitives.sources import zeros
from paddle.amp._decoration import has_wide_gradient
from paddle.distributed._buckets import MEGABYTE, in_buckets, pieces_of
from paddle.tensor.tensor import Tensor

#: The most buckets that are under way at once, if their gradients are given up as they leave.
_MOST_UNDER_WAY = 2
_UNEQUAL_USE = (
    "another rank has a gradient for a parameter that this rank's graph does not use. "
    "Use full_graph=False."
)
#: A graph drops a check whose result nothing uses, so that is written here.
_witness = EngineTensor(np.zeros((), np.int64))
_ages = itertools.count()


@dataclass
class _Pass:
    """One backward pass."""

    #: The buckets that have yet to leave, and the numbers that they are waiting for.
    waiting: deque[list[int]]
    unready: set[int]
    under_way: deque[tuple[list[int], Begun, list[bool]]] = field(default_factory=deque)
    #: The gradients that this rank owned when the pass began. They are averages already.
    earlier: dict[int, EngineTensor] = field(default_factory=dict)
    #: The numbers that a pass within this one has added to.
    changed: set[int] = field(default_factory=set)
    depth: int = 1


class Reducer:
    """With `owners`, each gradient goes to one rank, and the others give theirs up.

    `limits` are the bytes in the bucket of the first parameters, which leaves last, and in others.
    Unless it `expects_unused`, a parameter that a pass does not reach holds its bucket to the end.
    So ranks differ in when a bucket leaves, and one that watches needs a `group` to itself.
    """

    def __init__(
        self,
        parameters: Sequence[Tensor],
        group: Communicator,
        limits: Sequence[float] = (MEGABYTE, 25 * MEGABYTE),
        owners: Sequence[int] | None = None,
        expects_unused: bool = False,
    ) -> None:
        self._parameters, self._group, self._limits = parameters, group, limits
        self._owners, self._expects_unused = owners, expects_unused
        self.age, self.is_on = next(_ages), True
        #: Whether a forward pass has been made while it was on, and its backward pass has not.
        self._is_due = False
        self._pass: _Pass | None = None
        self._layout: tuple[object, list[list[int]]] = None, []

    def watch(self) -> None:
        """Have backward passes report here. A parameter that has been converted needs it again."""
        for number, parameter in enumerate(self._parameters):
            impl = parameter._impl
            impl.node = impl.node or Leaf()
            if type(impl.node) is Leaf:
                impl.node.watcher = self, number

    def before_forward(self) -> None:
        self.watch()
        self._is_due = self.is_on and state.grad_enabled

    def note_switch(self) -> None:
        """Have a whole graph serve only while `is_on` is as it is now."""
        if state.trace is not None:
            state.trace.assume(self, lambda: self.is_on)

    def _buckets(self) -> list[list[int]]:
        impls = [x._impl for x in self._parameters]
        key = [x.requires_grad and x.dtype in dtypes.INEXACT and x.dtype.name for x in impls]
        if key != self._layout[0]:
            trained, owners = [n for n, dtype in enumerate(key) if dtype], self._owners
            buckets = in_buckets(impls, trained, self._limits, lambda n: owners and owners[n])
            self._layout = key, buckets[::-1]
        return self._layout[1]

    def reduce_now(self) -> None:
        self.begin(())
        self.end(False)

    def begin(self, reached: Collection[int]) -> None:
        self.note_switch()
        if self._pass is not None:
            self._pass.depth += 1
            self._pass.changed.update(reached)
            return
        is_due, self._is_due = self._is_due, False
        if not (self.is_on or is_due):
            return
        unready = reached if self._expects_unused else range(len(self._parameters))
        this = self._pass = _Pass(deque(self._buckets()), set(unready))
        for number, owner in enumerate(self._owners or ()):
            impl = self._parameters[number]._impl
            if owner == self._group.rank and (grad := kept_gradient(impl)) is not None:
                this.earlier[number] = grad
                keep_gradient(impl, None)

    def ready(self, number: int) -> None:
        if (this := self._pass) is None or this.depth > 1:
            return
        this.unready.discard(number)
        # The order must be the same on every rank, whatever order the gradients come in.
        while this.waiting and this.unready.isdisjoint(this.waiting[0]):
            self._send(this, this.waiting.popleft())

    def end(self, has_failed: bool) -> None:
        if (this := self._pass) is None:
            return
        this.depth -= 1
        if this.depth:
            return
        self._pass = None
        if has_failed:
            for number, grad in this.earlier.items():
                keep_gradient(self._parameters[number]._impl, grad)
            return
        sent = (x for x in self._buckets() if x not in this.waiting)
        for bucket in [*this.waiting, *(x for x in sent if not this.changed.isdisjoint(x))]:
            self._send(this, bucket)
        while this.under_way:
            self._take(this, *this.under_way.popleft())
        for number, grad in this.earlier.items():
            keep_gradient(self._parameters[number]._impl, grad)

    def _send(self, this: _Pass, bucket: list[int]) -> None:
        """After the gradients comes a flag for each, so that one that no rank has stays None."""
        impls = [self._parameters[number]._impl for number in bucket]
        grads = list(map(kept_gradient, impls))
        has = [grad is not None for grad in grads]
        flags = EngineTensor(np.array(has, dtypes.computed_in(impls[0].dtype)))
        with state.using(grad_enabled=False, amp=None, device=impls[0].device):
            # A sum of 16-bit floats could overflow where their mean does not.
            parts = [widened(x or zeros(like)) for x, like in zip(grads, impls, strict=True)]
            if state.trace is not None:
                # A graph may hold a gradient transposed, which a concatenation reads slowly.
                parts, flags = list(map(stored, parts)), state.trace.constant(flags)
            flat = concat([*map(flattened, parts), flags], 0)
        exchange = Exchange("all_reduce", "sum")
        if self._owners is not None:
            exchange = Exchange("reduce", "sum", self._owners[bucket[0]])
            for impl in impls:
                keep_gradient(impl, None)
            if len(this.under_way) >= _MOST_UNDER_WAY:
                self._take(this, *this.under_way.popleft())
        this.under_way.append((bucket, Begun(flat, self._group, exchange), has))

    def _take(self, this: _Pass, bucket: list[int], begun: Begun, has: list[bool]) -> None:
        total = begun.result()
        if self._owners is not None and self._owners[bucket[0]] != self._group.rank:
            return
        impls = [self._parameters[number]._impl for number in bucket]
        with state.using(grad_enabled=False, amp=None, device=impls[0].device):
            if not all(has):
                has = _anywhere(total, has)
            means = pieces_of(total * (1 / self._group.size), impls)
            for number, impl, wide, is_used in zip(bucket, impls, means, has, strict=True):
                if not is_used:
                    continue
                mean = wide if has_wide_gradient(impl) else cast(wide, impl.dtype)
                if self._owners is not None and number not in this.earlier:
                    this.earlier[number] = copy(mean)
                elif self._owners is not None:
                    write(this.earlier[number], this.earlier[number] + mean, donates=True)
                elif (grad := kept_gradient(impl)) is None:
                    keep_gradient(impl, copy(mean))
                else:
                    write(grad, mean, donates=True)


def _anywhere(total: EngineTensor, has: list[bool]) -> list[bool]:
    """Which gradients any rank has. A graph must assume that they are those that this one has."""
    flags = narrow(total, 0, total.shape[0] - len(has), len(has))
    if state.trace is None:
        return (read(flags, "") != 0).tolist()
    lacking = concat([narrow(flags, 0, n, 1) for n, own in enumerate(has) if not own], 0)
    write(_witness, checked(_witness, equal(lacking, zeros(lacking)), message=_UNEQUAL_USE))
    return has
