"""Pure scalar expressions: what one element of a result is.

Expressions know nothing of vectors or threads. They are interned, so a common subexpression is one
object. Both operands of an arithmetic op have one dtype, and a Python number takes that dtype.
"""

from __future__ import annotations

import enum
import weakref
from collections.abc import Callable, Container, Iterable, Iterator, Mapping
from typing import Any

from oarlock.base import dims, dtypes
from oarlock.base.dims import Dim
from oarlock.base.dtypes import DType
from oarlock.base.forks import lock_that_forks_wait_for

_interned: weakref.WeakValueDictionary[Any, Expr] = weakref.WeakValueDictionary()
_interning = lock_that_forks_wait_for()


class Fault(enum.IntEnum):
    """What a kernel can report instead of crashing."""

    BAD_INDEX = 1
    DIVISION_BY_ZERO = 2


class Expr:
    """`op` applied to `args`. `source` and `position` say where a leaf's value comes from."""

    __slots__ = ("__weakref__", "args", "dtype", "op", "position", "source")

    op: str
    dtype: DType
    args: tuple[Expr, ...]
    source: Any
    position: Dim

    def __new__(
        cls, op: str, dtype: DType, args: tuple[Expr, ...], source: Any = None, position: Dim = 0
    ) -> Expr:
        key = (op, dtype, args, source, position)
        with _interning:
            self = _interned.get(key)
            if self is None:
                self = _interned[key] = super().__new__(cls)
                self.op, self.dtype, self.args, self.source, self.position = key
            return self

    def __add__(self, other: Operand) -> Expr:
        return apply("add", self, other)

    def __sub__(self, other: Operand) -> Expr:
        return apply("sub", self, other)

    def __rsub__(self, other: Operand) -> Expr:
        return apply("sub", other, self)

    def __mul__(self, other: Operand) -> Expr:
        return apply("mul", self, other)

    def __truediv__(self, other: Operand) -> Expr:
        return apply("div", self, other)

    def __rtruediv__(self, other: Operand) -> Expr:
        return apply("div", other, self)

    def __and__(self, other: Operand) -> Expr:
        return apply("and", self, other)

    def __or__(self, other: Operand) -> Expr:
        return apply("or", self, other)

    def __xor__(self, other: Operand) -> Expr:
        return apply("xor", self, other)

    def __lshift__(self, other: Operand) -> Expr:
        return apply("shl", self, other)

    def __rshift__(self, other: Operand) -> Expr:
        return apply("shr", self, other)

    def __neg__(self) -> Expr:
        return apply("neg", self)

    def __abs__(self) -> Expr:
        return apply("abs", self)

    def __invert__(self) -> Expr:
        return self ^ (True if self.dtype == dtypes.bool_ else -1)

    def __lt__(self, other: Operand) -> Expr:
        return compare("lt", self, other)

    def __le__(self, other: Operand) -> Expr:
        return compare("le", self, other)

    def __gt__(self, other: Operand) -> Expr:
        return compare("lt", other, self)

    def __ge__(self, other: Operand) -> Expr:
        return compare("le", other, self)

    def equals(self, other: Operand) -> Expr:
        return compare("eq", self, other)

    def differs(self, other: Operand) -> Expr:
        return compare("ne", self, other)

    def cast(self, dtype: DType) -> Expr:
        """Convert by the rule of `dtypes.convert`."""
        if dtype == self.dtype:
            return self
        if dtypes.float32 not in (dtype, self.dtype) and {dtype, self.dtype} & dtypes.HALVES:
            return self.cast(dtypes.float32).cast(dtype)
        return Expr("cast", dtype, (self,))

    def bits_as(self, dtype: DType) -> Expr:
        """The same bits, read as another dtype of the same width."""
        return Expr("bitcast", dtype, (self,))


Operand = Expr | float


def constant(value: Any, dtype: DType) -> Expr:
    return Expr("constant", dtype, (), dtypes.scalar(value, dtype).tobytes())


def _typed(operands: tuple[Operand, ...]) -> tuple[Expr, ...]:
    (dtype,) = {operand.dtype for operand in operands if isinstance(operand, Expr)}
    return tuple(x if isinstance(x, Expr) else constant(x, dtype) for x in operands)


def apply(op: str, *operands: Operand) -> Expr:
    """An op whose result has the dtype of its operands. Integer "div" and "rem" truncate."""
    args = _typed(operands)
    return Expr(op, args[0].dtype, args)


def compare(op: str, a: Operand, b: Operand) -> Expr:
    """A comparison. With a NaN, "ne" is true and the others are false."""
    return Expr(op, dtypes.bool_, _typed((a, b)))


def select(condition: Expr, if_true: Operand, if_false: Operand) -> Expr:
    choices = _typed((if_true, if_false))
    return Expr("select", choices[0].dtype, (condition, *choices))


def index(position: Dim) -> Expr:
    """A loop index or a size, as an int64."""
    return Expr("index", dtypes.int64, (), None, position)


ALWAYS = constant(True, dtypes.bool_)
NO_SHIFT = index(0)


def both(a: Expr, b: Expr) -> Expr:
    """`a & b` for two conditions, either of which may be `ALWAYS`."""
    return b if a is ALWAYS else a if b is ALWAYS else a & b


def within(position: Dim, size: Dim) -> Expr:
    """Whether `0 <= position < size`, leaving out whichever half is provable."""
    above = ALWAYS if dims.is_nonnegative(position) else index(position) >= 0
    below = ALWAYS if dims.is_nonnegative(size - 1 - position) else index(position) < index(size)
    return both(above, below)


def load(source: Any, position: Dim, when: Expr = ALWAYS, shift: Expr = NO_SHIFT) -> Expr:
    """Element `position + shift` of `source`. Where `when` is false, zero, and no access."""
    return Expr("load", source.dtype, (when, shift), source, position)


def checked(value: Expr, valid: Expr, fault: Fault) -> Expr:
    """`value`, with the side effect that the kernel reports `fault` unless `valid`."""
    return Expr("checked", value.dtype, (value, valid), fault)


def walk(roots: Iterable[Expr], known: Container[Expr] = ()) -> Iterator[Expr]:
    """Each distinct subexpression, after its arguments. Those that are `known` are not entered."""
    seen: set[Expr] = set()
    stack = [(root, False) for root in reversed(list(roots))]
    while stack:
        expr, ready = stack.pop()
        if ready:
            yield expr
        elif expr not in seen and expr not in known:
            seen.add(expr)
            stack.append((expr, True))
            stack.extend((arg, False) for arg in reversed(expr.args))


def transform(root: Expr, change: Callable[[Expr], Expr]) -> Expr:
    """Rebuild `root` from its leaves up, passing every subexpression through `change`."""
    rebuilt: dict[Expr, Expr] = {}
    for expr in walk([root]):
        args = tuple(rebuilt[arg] for arg in expr.args)
        same = args == expr.args
        rebuilt[expr] = change(
            expr if same else Expr(expr.op, expr.dtype, args, expr.source, expr.position)
        )
    return rebuilt[root]


def replaced(root: Expr, substitutes: Mapping[Expr, Expr]) -> Expr:
    """`root` with some subexpressions swapped for others, even where one lies inside another."""
    rebuilt = dict(substitutes)
    for expr in walk([root], known=substitutes):
        args = tuple(rebuilt[arg] for arg in expr.args)
        rebuilt[expr] = Expr(expr.op, expr.dtype, args, expr.source, expr.position)
    return rebuilt[root]


def guarded(root: Expr, when: Expr) -> Expr:
    """`root`, reading memory only where `when` holds."""

    def guard(expr: Expr) -> Expr:
        if expr.op != "load":
            return expr
        args = both(expr.args[0], when), expr.args[1]
        return Expr("load", expr.dtype, args, expr.source, expr.position)

    return transform(root, guard)


def reindex(root: Expr, values: dict[str, Dim]) -> Expr:
    """`root` with some loop variables replaced."""

    def move(expr: Expr) -> Expr:
        if isinstance(expr.position, int):
            return expr
        position = dims.substitute(expr.position, values)
        return Expr(expr.op, expr.dtype, expr.args, expr.source, position)

    return transform(root, move)
