"""What a trace has assumed about its unknown sizes."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

from oarlock.base import dims
from oarlock.base.dims import Dim, Symbolic
from oarlock.base.errors import TraceError
from oarlock.base.sites import is_asked_by_user


@dataclass(frozen=True)
class Guard:
    """The claim that `margin` is zero ("=="), is not ("!="), or is not negative (">=")."""

    margin: Dim
    relation: str

    def holds(self, sizes: Mapping[str, int]) -> bool:
        margin = dims.evaluate(self.margin, sizes)
        return margin >= 0 if self.relation == ">=" else (margin == 0) == (self.relation == "==")

    def __str__(self) -> str:
        return f"{self.margin} {self.relation} 0"


class SizeGuards:
    """Settles comparisons by the sizes of the call being traced, and remembers having done so."""

    def __init__(
        self, checks_late: bool = False, prefers_known: bool = False, settles_flow: bool = False
    ) -> None:
        #: Whether an op may leave it to a run to check a size that data decides.
        self.checks_late = checks_late
        #: Whether such a size gives way to a known one in a broadcast, and whether one has.
        self.prefers_known, self.has_preferred_known = prefers_known, False
        #: Whether a condition that sizes decide is a guard instead of a branch or a loop of the
        #: graph, and whether any condition has gone into the graph.
        self.settles_flow, self.has_flow = settles_flow, False
        #: Each symbol's value in the present call. Sizes that depend on data have none.
        self.examples: dict[str, int] = {}
        #: Symbols that an equality has expressed in other terms. Graphs are rewritten with these.
        self.solved: dict[str, Dim] = {}
        #: Symbols that stand for quotients of earlier ones, and so are no size of an argument.
        self.derived: dict[str, Dim] = {}
        self.guards: dict[Guard, None] = {}
        self._count = 0

    def second_guess(self) -> "SizeGuards | None":
        """Fresh guards, with which a trace that has failed under these may succeed."""
        if self.has_preferred_known:
            # What has been broadcast may have to fit the size that data decides, not the other.
            return SizeGuards(self.checks_late, False, self.settles_flow)
        if self.has_flow and not self.settles_flow:
            # A graph needs the paths alike, but sizes may leave only one to be taken.
            return SizeGuards(self.checks_late, True, True)
        return None

    def new_size(self, example: int | None = None) -> Symbolic:
        """A fresh symbol: for a size of an argument or, with no example, one that data decides."""
        name = f"s{self._count}"
        self._count += 1
        if example is not None:
            self.examples[name] = example
        return dims.symbol(name)

    def completed(self, sizes: Mapping[str, int]) -> dict[str, int]:
        """The sizes of a call's arguments, and the derived ones."""
        found = dict(sizes)
        for name, quotient in self.derived.items():
            found[name] = dims.evaluate(quotient, found)
        return found

    def is_zero(self, margin: Dim) -> bool:
        """Decide `margin == 0`.

        To an op, a size that data decides equals nothing but itself, so it takes the general
        path. A user's code could then take a wrong one, and so is refused.
        """
        margin = dims.substitute(margin, self.solved)
        if isinstance(margin, int):
            return margin == 0
        provably_not = dims.is_nonnegative(margin - 1) or dims.is_nonnegative(-margin - 1)
        if provably_not or not (self.is_known(margin) or is_asked_by_user()):
            return False
        answer = self._example(margin) == 0
        self.guards[Guard(margin, "==" if answer else "!=")] = None
        if answer:
            self._solve(margin)
        return answer

    def is_nonnegative(self, margin: Dim) -> bool:
        """Decide `margin >= 0`."""
        answer = self._example(margin) >= 0
        self.guards[Guard(margin if answer else -margin - 1, ">=")] = None
        return answer

    def fix(self, dim: Dim) -> int:
        """Give up generality: the graph will serve only the present value of `dim`."""
        value = self._example(dim)
        self.is_zero(dim - value)
        return value

    def is_known(self, dim: Dim) -> bool:
        """Whether the shapes of the arguments decide `dim`."""
        return dims.names_in([dim]) <= self.examples.keys()

    def _example(self, dim: Dim) -> int:
        if not self.is_known(dim):
            found = min(dims.names_in([dim]) - self.examples.keys())
            raise TraceError(
                f"The size {found} depends on a tensor's values, so Python cannot use it while the "
                "function is traced. Use full_graph=False."
            )
        return dims.evaluate(dim, self.examples)

    def _solve(self, margin: Symbolic) -> None:
        """Eliminate symbols until `margin` is zero in form as well as in value."""
        found = self._solution(margin) or self._as_multiples(margin)
        found = found or {name: self.examples[name] for name in margin.names}
        for name, value in found.items():
            # This says more than `margin == 0` does if a factor that was divided out can be zero.
            difference = dims.symbol(name) - value
            if not (dims.same(difference, margin) or dims.same(difference, -margin)):
                self.guards[Guard(difference, "==")] = None
        self.solved = {name: dims.substitute(dim, found) for name, dim in self.solved.items()}
        self.solved.update(found)
        if isinstance(rest := dims.substitute(margin, found), Symbolic):
            self._solve(rest)

    def _as_multiples(self, margin: Symbolic) -> dict[str, Dim]:
        """Each symbol that `margin` divides, as a multiple of all its divisors and a remainder.

        An image that is halved five times and doubled again keeps its size if that is `32 * n`.
        """
        found: dict[str, Dim] = {}
        for name in sorted(margin.names):
            period = _period(margin, name)
            count, remainder = divmod(self.examples[name], period)
            # Behind a minimum or an unknown divisor, a division stays as it is.
            multiple = {name: dims.symbol(name) * period + remainder}
            if _period(dims.substitute(margin, multiple), name) < period:
                quotient = self.new_size(count)
                self.derived[str(quotient)] = dims.symbol(name) // period
                found[name] = quotient * period + remainder
        return found

    def _solution(self, margin: Symbolic) -> dict[str, Dim]:
        """One symbol in terms of the others, if that takes no fraction."""
        for name in sorted(margin.names, reverse=True):
            slope = dims.stride_of(margin, name)
            if slope is not None and self._example(slope) != 0:
                value = dims.exact_divide(-dims.substitute(margin, {name: 0}), slope)
                if value is not None:
                    return {name: value}
        return {}


def _period(dim: Dim, name: str) -> int:
    """A step of the symbol `name` that every division by a number in `dim` takes evenly."""
    periods = [
        _period(atom.operands[0], name) * divisor
        for monomial, _ in dims.terms_of(dim)
        for atom in monomial
        if atom.kind == "//" and name in atom.names and type(divisor := atom.operands[1]) is int
    ]
    return math.lcm(*periods)
