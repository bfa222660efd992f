"""Dimensions: integers, or polynomials in sizes that are not known until a call.

The same algebra describes loop indices, whose symbols have an extent. Polynomials are kept in a
normal form and interned, so equal ones are one object. Symbols are never negative, and divisors
are positive.
"""

from __future__ import annotations

import math
import weakref
from collections.abc import Iterable, Iterator, Mapping, Sequence, Set
from typing import Any, TypeAlias

from oarlock.base.forks import lock_that_forks_wait_for
from oarlock.base.state import state

_interned: weakref.WeakValueDictionary[Any, Any] = weakref.WeakValueDictionary()
_interning = lock_that_forks_wait_for()


class Atom:
    """A factor that does not expand: a symbol, or `//` or `min` of two dimensions."""

    __slots__ = ("__weakref__", "extent", "kind", "names", "operands", "signed", "text")

    def __init__(self, kind: str, text: str, operands: Shape, extent: Dim | None) -> None:
        self.kind = kind
        self.text = text
        self.operands = operands
        #: An exclusive upper bound, for a loop variable or an atom that holds one.
        self.extent = extent
        self.signed = not all(map(is_nonnegative, operands))
        self.names: frozenset[str] = names_in(operands) if operands else frozenset({text})


class Symbolic:
    """A dimension that is not a constant.

    While a function is traced, a comparison that the algebra cannot decide is settled by the sizes
    of the present call and becomes a guard. At other times `==` means "provably equal".
    """

    __slots__ = ("__weakref__", "names", "terms")

    def __init__(self, terms: tuple[tuple[Monomial, int], ...]) -> None:
        self.terms = terms
        self.names: frozenset[str] = frozenset().union(
            *(atom.names for monomial, _ in terms for atom in monomial)
        )

    __hash__ = object.__hash__

    def __repr__(self) -> str:
        pieces = [
            "*".join([str(factor)] * (factor != 1 or not monomial) + [a.text for a in monomial])
            for monomial, factor in self.terms
        ]
        return " + ".join(pieces).replace("+ -", "- ").replace(" 1*", " ")

    def __add__(self, other: Any) -> Any:
        if not isinstance(other, int | Symbolic):
            return int(self) + other if isinstance(other, float) else NotImplemented
        if type(other) is int:
            # The commonest sum needs no sorting, as the constant comes last.
            terms, (last, constant) = self.terms, self.terms[-1]
            if not last:
                terms, other = terms[:-1], other + constant
            terms += (((), other),) * (other != 0)
            return _intern(terms, Symbolic, terms)
        return polynomial(self.terms + terms_of(other))

    def __mul__(self, other: Any) -> Any:
        if not isinstance(other, int | Symbolic):
            return int(self) * other if isinstance(other, float | list | tuple) else NotImplemented
        if type(other) is int and other:
            terms = tuple([(monomial, factor * other) for monomial, factor in self.terms])
            return _intern(terms, Symbolic, terms)
        return polynomial(
            (tuple(sorted(left + right, key=_atom_order)), a * b)
            for left, a in self.terms
            for right, b in terms_of(other)
        )

    __radd__ = __add__
    __rmul__ = __mul__

    def __neg__(self) -> Any:
        return self * -1

    def __abs__(self) -> Any:
        return maximum(self, -self)

    def __sub__(self, other: Any) -> Any:
        return self + -other

    def __rsub__(self, other: Any) -> Any:
        return -self + other

    def __floordiv__(self, other: Any) -> Any:
        if isinstance(other, Symbolic) or (isinstance(other, int) and other > 0):
            return floor_divide(self, other)
        return int(self) // other

    def __rfloordiv__(self, other: Any) -> Any:
        return floor_divide(other, self) if isinstance(other, int) else other // int(self)

    def __mod__(self, other: Any) -> Any:
        return self - self // other * other

    def __rmod__(self, other: Any) -> Any:
        return other - other // self * self

    def __truediv__(self, other: Any) -> Any:
        return int(self) / other

    def __rtruediv__(self, other: Any) -> Any:
        return other / int(self)

    def __pow__(self, other: Any) -> Any:
        if isinstance(other, int) and 0 <= other <= 8:
            return product([self] * other)
        return int(self) ** other

    def __eq__(self, other: object) -> bool:
        if self is other:
            return True
        if state.guards is None:
            return False
        if isinstance(other, float):
            return int(self) == other
        return isinstance(other, int | Symbolic) and state.guards.is_zero(self - other)

    def __ge__(self, other: Any) -> bool:
        return _holds(self - other)

    def __le__(self, other: Any) -> bool:
        return _holds(other - self)

    def __gt__(self, other: Any) -> bool:
        return not self <= other

    def __lt__(self, other: Any) -> bool:
        return not self >= other

    def __bool__(self) -> bool:
        return self != 0

    def __index__(self) -> int:
        return int(_active_guards(self).fix(self))

    def __float__(self) -> float:
        return float(int(self))


Dim: TypeAlias = int | Symbolic
Shape: TypeAlias = tuple[Dim, ...]
Monomial: TypeAlias = tuple[Atom, ...]


def _active_guards(dim: Dim) -> Any:
    if state.guards is None:
        raise TypeError(f"The size {dim} is unknown outside the function that was traced with it.")
    return state.guards


def _holds(margin: Any) -> bool:
    if not isinstance(margin, Symbolic):
        return bool(margin >= 0)
    if is_nonnegative(margin) or is_nonnegative(-margin - 1):
        return is_nonnegative(margin)
    return bool(_active_guards(margin).is_nonnegative(margin))


def _atom_order(atom: Atom) -> str:
    return atom.text


def _term_order(term: tuple[Monomial, int]) -> tuple[int, list[str]]:
    return -len(term[0]), [atom.text for atom in term[0]]


def _intern(key: Any, kind: type, *arguments: Any) -> Any:
    with _interning:
        found = _interned.get(key)
        if found is None:
            found = _interned[key] = kind(*arguments)
        return found


def polynomial(terms: Iterable[tuple[Monomial, int]]) -> Dim:
    collected: dict[Monomial, int] = {}
    for monomial, factor in terms:
        collected[monomial] = collected.get(monomial, 0) + factor
    ordered = tuple(sorted((term for term in collected.items() if term[1]), key=_term_order))
    if not ordered:
        return 0
    if not ordered[0][0]:
        return ordered[0][1]
    return _intern(ordered, Symbolic, ordered)


def _atom(kind: str, text: str, operands: Shape = (), extent: Dim | None = None) -> Any:
    atom = _intern((kind, text, operands, extent), Atom, kind, text, operands, extent)
    return polynomial([((atom,), 1)])


def symbol(name: str, extent: Dim | None = None) -> Symbolic:
    """An unknown size or, with an `extent`, a loop variable that stays below it."""
    return _atom("symbol", name, (), extent)


def index_over(shape: Shape) -> Shape:
    """A loop variable for each axis, or 0 for an axis of one element."""
    return tuple(0 if size == 1 else symbol(f"i{n}", size) for n, size in enumerate(shape))


def extent_of(variable: Symbolic) -> Dim:
    """The number of values that a loop variable takes."""
    extent = variable.terms[0][0][0].extent
    assert extent is not None
    return extent


def terms_of(dim: Dim) -> tuple[tuple[Monomial, int], ...]:
    """The (monomial, factor) pairs that `dim` is the sum of."""
    return dim.terms if isinstance(dim, Symbolic) else (((), int(dim)),)


def factors_among(dim: Dim, names: Set[str]) -> dict[Monomial, Dim]:
    """`dim` as a polynomial whose factors are made of the symbols `names`, and its atoms not."""
    found: dict[Monomial, Dim] = {}
    for monomial, factor in terms_of(dim):
        rest = tuple(atom for atom in monomial if not atom.names <= names)
        own = tuple(atom for atom in monomial if atom.names <= names)
        found[rest] = found.get(rest, 0) + polynomial([(own, factor)])
    return found


def atoms_of(dim: Dim) -> Iterator[Atom]:
    """Every atom in `dim`, those inside other atoms first."""
    for monomial, _ in terms_of(dim):
        for atom in monomial:
            for operand in atom.operands:
                yield from atoms_of(operand)
            yield atom


def names_in(dims: Iterable[Dim]) -> frozenset[str]:
    """The names of the symbols that `dims` depend on."""
    return frozenset().union(*(dim.names for dim in dims if isinstance(dim, Symbolic)))


def same(a: Dim, b: Dim) -> bool:
    """Whether two dimensions are provably equal. Unlike `==`, this never adds a guard."""
    return a is b or (isinstance(a, int) and isinstance(b, int) and a == b)


def depends_on_data(dim: Dim) -> bool:
    """Whether only a run of the graph that is being traced can know `dim`."""
    guards = state.guards
    return isinstance(dim, Symbolic) and guards is not None and not guards.is_known(dim)


def falls_short(size: Dim, least: Dim) -> bool:
    """`size < least`, for a type rule's check. Once tracing has guarded against it, it is false."""
    return (state.guards is not None or isinstance(size - least, int)) and size < least


def product(dims: Iterable[Dim]) -> Dim:
    """The number of elements in a shape."""
    return math.prod(dims)


def _least(dim: Dim) -> Dim | None:
    """A lower bound of `dim` that holds no loop variable."""
    total: Dim = 0
    for monomial, factor in terms_of(dim):
        term: Dim = factor
        for atom in monomial:
            if atom.signed:
                return None
            if atom.extent is None:
                term *= polynomial([((atom,), 1)])
            else:
                term *= 0 if factor > 0 else atom.extent - 1
        total += term
    return total


def _greatest(dim: Dim) -> Dim | None:
    """An upper bound of `dim` that holds no loop variable."""
    negated = _least(-dim)
    return None if negated is None else -negated


def _holds_loop_variable(dim: Dim) -> bool:
    return any(atom.extent is not None for atom in atoms_of(dim))


def is_nonnegative(dim: Dim) -> bool:
    """Whether `dim >= 0` is provable."""
    if isinstance(dim, int):
        return dim >= 0
    least = _least(dim)
    return least is not None and all(
        factor >= 0 and not any(atom.signed for atom in monomial)
        for monomial, factor in terms_of(least)
    )


def _without(monomial: Monomial, factors: Monomial) -> Monomial | None:
    remaining = list(monomial)
    for atom in factors:
        if atom not in remaining:
            return None
        remaining.remove(atom)
    return tuple(remaining)


def _long_division(a: Dim, b: Dim) -> tuple[Dim, Dim]:
    """Write `a` as `quotient * b + rest`, where no term of `rest` is a multiple of b's first."""
    leading, scale = terms_of(b)[0]
    quotient: Dim = 0
    while True:
        for monomial, factor in terms_of(a):
            if factor and factor % scale == 0 and (rest := _without(monomial, leading)) is not None:
                step = polynomial([(rest, factor // scale)])
                quotient, a = quotient + step, a - step * b
                break
        else:
            return quotient, a


def exact_divide(a: Dim, b: Dim) -> Dim | None:
    """`a / b` if `b` provably divides `a`, and otherwise None."""
    if same(b, 0):
        return None
    quotient, rest = _long_division(a, b)
    return quotient if same(rest, 0) else None


def floor_divide(a: Dim, b: Dim) -> Dim:
    """`a // b` for a positive `b`. Dividing by zero gives zero: only empty tensors do it."""
    if isinstance(b, int) and (b == 0 or isinstance(a, int)):
        return a // b if b else 0
    quotient, rest = _long_division(a, b)
    if is_nonnegative(rest) and (same(rest, 0) or is_nonnegative(b - 1 - rest)):
        return quotient
    if isinstance(rest, int) and (rest == -1 or isinstance(b, int)):
        return quotient + (rest // b if isinstance(b, int) else -1)
    if is_nonnegative(a) and not is_nonnegative(rest):
        quotient, rest = 0, a
    if isinstance(b, int) and (coarse := _without_low_digits(rest, b)):
        return quotient + floor_divide(*coarse)
    bound = _greatest(rest) if _holds_loop_variable(rest) else None
    extent = None if bound is None else floor_divide(bound, b) + 1
    return quotient + _atom("//", f"(({rest})//({b}))", (rest, b), extent)


def _without_low_digits(a: Dim, b: int) -> tuple[Dim, int] | None:
    """`(q, b / g)` if `a` is `q * g + r` for a factor `g` of `b`, and `0 <= r < g` is provable."""
    for factor in sorted({math.gcd(b, factor) for _, factor in terms_of(a)} - {1, b}, reverse=True):
        high, low = _long_division(a, factor)
        if _holds_loop_variable(low) and is_nonnegative(low) and is_nonnegative(factor - 1 - low):
            return high, b // factor
    return None


def ceil_divide(a: Dim, b: int) -> Dim:
    """`a / b`, rounded up."""
    return floor_divide(a + (b - 1), b)


def minimum(a: Dim, b: Dim) -> Dim:
    """The lesser dimension, without a guard."""
    if is_nonnegative(b - a):
        return a
    if is_nonnegative(a - b):
        return b
    a, b = sorted((a, b), key=str)
    extent = None
    if _holds_loop_variable(a) or _holds_loop_variable(b):
        bounds = [bound for bound in map(_greatest, (a, b)) if bound is not None]
        extent = minimum(bounds[0], bounds[-1]) + 1 if bounds else None
    return _atom("min", f"min({a}, {b})", (a, b), extent)


def maximum(a: Dim, b: Dim) -> Dim:
    """The greater dimension, without a guard."""
    return a + b - minimum(a, b)


def substitute(dim: Dim, values: Mapping[str, Dim]) -> Dim:
    """`dim` with the named symbols replaced, all at once."""
    if not isinstance(dim, Symbolic) or dim.names.isdisjoint(values):
        return dim
    total: Dim = 0
    for monomial, factor in dim.terms:
        term: Dim = factor
        for atom in monomial:
            if atom.names.isdisjoint(values):
                term *= polynomial([((atom,), 1)])
            elif atom.kind == "symbol":
                term *= values[atom.text]
            else:
                combine = floor_divide if atom.kind == "//" else minimum
                term *= combine(*(substitute(operand, values) for operand in atom.operands))
        total += term
    return total


def evaluate(dim: Dim, sizes: Mapping[str, int]) -> int:
    """The value of `dim`, all of whose symbols `sizes` names."""
    if not isinstance(dim, Symbolic):
        return dim
    total = 0
    for monomial, term in dim.terms:
        for atom in monomial:
            if atom.kind == "symbol":
                term *= sizes[atom.text]
            else:
                a, b = (evaluate(operand, sizes) for operand in atom.operands)
                term *= min(a, b) if atom.kind == "min" else a // b if b else 0
        total += term
    return total


def stride_of(dim: Dim, name: str) -> Dim | None:
    """How much `dim` grows when the symbol `name` grows by one, or None if that varies."""
    if not isinstance(dim, Symbolic) or name not in dim.names:
        return 0
    terms = []
    for monomial, factor in dim.terms:
        holders = [atom for atom in monomial if name in atom.names]
        if len(holders) > 1 or (holders and holders[0].kind != "symbol"):
            return None
        if holders:
            terms.append((tuple(atom for atom in monomial if atom is not holders[0]), factor))
    return polynomial(terms)


def strides(shape: Sequence[Dim]) -> list[Dim]:
    """The number of elements in `shape`, and then the row-major stride of each of its axes."""
    return [product(shape[start:]) for start in range(len(shape) + 1)]


def ravel(index: Iterable[Dim], shape: Iterable[Dim]) -> Dim:
    """The row-major offset of `index` in `shape`."""
    offset: Dim = 0
    for position, size in zip(index, shape, strict=True):
        offset = offset * size + position
    return offset


def unravel(offset: Dim, shape: Shape) -> Shape:
    """The index in `shape` that has the row-major `offset`."""
    index = []
    for size in shape[:0:-1]:
        rows = floor_divide(offset, size)
        index.append(offset - rows * size)
        offset = rows
    return (offset, *reversed(index)) if shape else ()


def show(shape: Iterable[Dim]) -> str:
    """A shape as error messages print it."""
    return str(list(shape))
