"""Writes LLVM instructions as text, for scalars and vectors alike."""

import itertools
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np

from oarlock.base import dtypes
from oarlock.base.dtypes import DType

_FLOAT_NAMES = {dtypes.float32: ("float", "f32"), dtypes.float64: ("double", "f64")}
_FLOAT_OPS = {"add": "fadd", "sub": "fsub", "mul": "fmul", "div": "fdiv", "rem": "frem"}
_FLOAT_INTRINSICS = {
    **{name: name for name in ("sqrt", "floor", "ceil", "trunc", "rint", "copysign")},
    **{"abs": "fabs", "fma": "fmuladd"},
}
_FLOAT_TESTS = {"eq": "oeq", "ne": "une", "lt": "olt", "le": "ole"}
_BOOL_OPS = {"add": "or", "max": "or", "mul": "and", "min": "and"}


class Register(NamedTuple):
    """An SSA value or a literal. Bool is i1 here, and a 16-bit float is its bits."""

    text: str
    dtype: DType
    lanes: int = 1

    def __str__(self) -> str:
        return f"{type_name(self.dtype, self.lanes)} {self.text}"


def type_name(dtype: DType, lanes: int = 1) -> str:
    element = _FLOAT_NAMES[dtype][0] if dtype in _FLOAT_NAMES else type_suffix(dtype)
    return element if lanes == 1 else f"<{lanes} x {element}>"


def type_suffix(dtype: DType, lanes: int = 1) -> str:
    """A type as the name of an intrinsic spells it."""
    bits = 1 if dtype == dtypes.bool_ else dtype.itemsize * 8
    element = _FLOAT_NAMES[dtype][1] if dtype in _FLOAT_NAMES else f"i{bits}"
    return element if lanes == 1 else f"v{lanes}{element}"


def literal(value: object, dtype: DType) -> Register:
    """A constant, from a Python number or from its bytes."""
    raw = value if isinstance(value, bytes) else dtypes.scalar(value, dtype).tobytes()  # type: ignore[arg-type]
    if dtype in _FLOAT_NAMES:
        with np.errstate(invalid="ignore"):
            bits = np.frombuffer(raw, dtype).astype(np.float64).view(np.uint64)[0]
        return Register(f"0x{int(bits):016X}", dtype)
    return Register(str(np.frombuffer(raw, f"i{dtype.itemsize}")[0]), dtype)


class Function:
    """The body of one function."""

    def __init__(self) -> None:
        self.slots: list[str] = []
        self.lines: list[Any] = []
        self.declarations: dict[str, None] = {}
        self.block = "start"
        self._numbers = itertools.count()

    def gap(self) -> list[str]:
        """A place for lines that are written later."""
        self.lines.append([])
        return self.lines[-1]

    def all_lines(self) -> list[str]:
        return [x for line in self.lines for x in ([line] if type(line) is str else line)]

    def emit(self, instruction: str) -> None:
        self.lines.append(f"  {instruction}")

    def assign(self, instruction: str) -> str:
        name = f"%t{next(self._numbers)}"
        self.lines.append(f"  {name} = {instruction}")
        return name

    def value(self, instruction: str, dtype: DType, lanes: int = 1) -> Register:
        return Register(self.assign(instruction), dtype, lanes)

    def new_slot(self, dtype: DType, lanes: int) -> str:
        """A mutable variable, which LLVM turns into registers."""
        name = f"%slot{next(self._numbers)}"
        self.slots.append(f"  {name} = alloca {type_name(dtype, lanes)}")
        return name

    def call(self, returns: str, name: str, *arguments: object) -> str:
        """Call a function, given its arguments as "type value"."""
        types = ", ".join(_type_of(str(argument)) for argument in arguments)
        self.declarations[f"declare {returns} @{name}({types})"] = None
        text = f"call {returns} @{name}({', '.join(map(str, arguments))})"
        if returns == "void":
            self.emit(text)
            return ""
        return self.assign(text)

    def label(self) -> str:
        return f"block{next(self._numbers)}"

    def enter(self, label: str) -> None:
        self.lines.append(f"{label}:")
        self.block = label

    @contextmanager
    def only_if(self, condition: Register, unlikely: bool = False) -> Iterator[None]:
        inside, after = self.label(), self.label()
        weights = ', !prof !{!"branch_weights", i32 1, i32 1000}' * unlikely
        self.emit(f"br {condition}, label %{inside}, label %{after}{weights}")
        self.enter(inside)
        yield
        self.emit(f"br label %{after}")
        self.enter(after)

    @contextmanager
    def loop(self, start: Register, stop: Register, step: int) -> Iterator[Register]:
        with self.only_if(self.compare("lt", start, stop)):
            top, after, before = self.label(), self.label(), self.block
            counter = Register(f"%i{next(self._numbers)}", dtypes.int64)
            self.emit(f"br label %{top}")
            self.enter(top)
            place = len(self.lines)
            yield counter
            following = self.value(f"add nsw {counter}, {step}", dtypes.int64)
            sources = f"[{start.text}, %{before}], [{following.text}, %{self.block}]"
            self.lines.insert(place, f"  {counter.text} = phi i64 {sources}")
            self.emit(f"br {self.compare('lt', following, stop)}, label %{top}, label %{after}")
            self.enter(after)

    def widen(self, x: Register, lanes: int) -> Register:
        """`x` in every lane, unless it is a vector already."""
        if x.lanes == lanes:
            return x
        if not x.text.startswith("%"):
            return Register(f"splat ({x})", x.dtype, lanes)
        vector = type_name(x.dtype, lanes)
        first = self.assign(f"insertelement {vector} poison, {x}, i32 0")
        spread = f"shufflevector {vector} {first}, {vector} poison, <{lanes} x i32> zeroinitializer"
        return self.value(spread, x.dtype, lanes)

    def alike(self, *operands: Register) -> list[Register]:
        lanes = max(operand.lanes for operand in operands)
        return [self.widen(operand, lanes) for operand in operands]

    def compare(self, op: str, a: Register, b: Register) -> Register:
        a, b = self.alike(a, b)
        if a.dtype in dtypes.FLOATS:
            test = f"fcmp {_FLOAT_TESTS[op]}"
        else:
            sign = "" if op in ("eq", "ne") else "s" if a.dtype in dtypes.SIGNED else "u"
            test = f"icmp {sign}{op}"
        return self.value(f"{test} {a}, {b.text}", dtypes.bool_, a.lanes)

    def select(self, condition: Register, a: Register, b: Register) -> Register:
        condition, a, b = self.alike(condition, a, b)
        return self.value(f"select {condition}, {a}, {b}", a.dtype, a.lanes)

    def any_lane(self, condition: Register) -> Register:
        if condition.lanes == 1:
            return condition
        name = f"llvm.vector.reduce.or.v{condition.lanes}i1"
        return Register(self.call("i1", name, condition), dtypes.bool_)

    def arithmetic(self, op: str, *operands: Register) -> Register:
        """Any op whose result has the type of its operands."""
        args = self.alike(*operands)
        if args[0].dtype in dtypes.FLOATS:
            return self._float_arithmetic(op, args)
        return self._integer_arithmetic(op, args)

    def _intrinsic(self, name: str, args: list[Register], *extra: str) -> Register:
        _, dtype, lanes = args[0]
        full_name = f"llvm.{name}.{type_suffix(dtype, lanes)}"
        return Register(self.call(type_name(dtype, lanes), full_name, *args, *extra), dtype, lanes)

    def _float_arithmetic(self, op: str, args: list[Register]) -> Register:
        a, b = args[0], args[-1]
        if op in _FLOAT_INTRINSICS:
            return self._intrinsic(_FLOAT_INTRINSICS[op], args)
        if op in ("max", "min"):
            # The inner choice is x86's own instruction, which gives `b` if either is NaN.
            a_wins = self.compare("lt", *((b, a) if op == "max" else (a, b)))
            return self.select(self.compare("ne", a, a), a, self.select(a_wins, a, b))
        text = f"fneg {a}" if op == "neg" else f"{_FLOAT_OPS[op]} {a}, {b.text}"
        result = self.value(text, a.dtype, a.lanes)
        # LLVM may move a mask's zeros from a quotient to its operands, which makes them 0 / 0.
        return self._fenced(result) if op == "div" and a.lanes > 1 else result

    def _fenced(self, x: Register) -> Register:
        """`x`, which LLVM cannot combine with what uses it. It costs no instruction."""
        fence = f"llvm.arithmetic.fence.{type_suffix(x.dtype, x.lanes)}"
        return x._replace(text=self.call(type_name(x.dtype, x.lanes), fence, x))

    def _integer_arithmetic(self, op: str, args: list[Register]) -> Register:
        a, b = args[0], args[-1]
        is_signed = a.dtype in dtypes.SIGNED
        if a.dtype == dtypes.bool_:
            op = _BOOL_OPS.get(op, op)
        if op == "abs":
            return self._intrinsic("abs", args, "i1 false") if is_signed else a
        if op in ("max", "min"):
            return self._intrinsic("su"[not is_signed] + op, args)
        if op == "neg":
            return self.arithmetic("sub", literal(0, a.dtype), a)
        if op in ("div", "rem"):
            op = "su"[not is_signed] + op
        elif op == "shr":
            op = "ashr" if is_signed else "lshr"
        return self.value(f"{op} {a}, {b.text}", a.dtype, a.lanes)

    def convert(self, x: Register, dtype: DType) -> Register:
        """A conversion that one instruction does. Floats must fit the integer type."""
        source, to = str(x), type_name(dtype, x.lanes)
        halves = "half" if x.lanes == 1 else f"<{x.lanes} x half>"
        if x.dtype == dtypes.float16:
            op, source = "fpext", f"{halves} {self.assign(f'bitcast {x} to {halves}')}"
        elif dtype == dtypes.float16:
            op, source = "bitcast", f"{halves} {self.assign(f'fptrunc {x} to {halves}')}"
        elif x.dtype in dtypes.FLOATS:
            is_wider = dtype.itemsize > x.dtype.itemsize
            op = "fptosi" if dtype not in dtypes.FLOATS else "fpext" if is_wider else "fptrunc"
        elif dtype in dtypes.FLOATS:
            op = "sitofp" if x.dtype in dtypes.SIGNED else "uitofp"
        elif x.dtype == dtypes.bool_ or dtype.itemsize > x.dtype.itemsize:
            op = "sext" if x.dtype in dtypes.SIGNED else "zext"
        else:
            op = "trunc" if dtype.itemsize < x.dtype.itemsize else "bitcast"
        result = self.value(f"{op} {source} to {to}", dtype, x.lanes)
        # If LLVM sees the widening, it takes `0 if x > 0 else x` for a minimum, and loses -0.
        return self._fenced(result) if op == "fpext" else result

    def fold(self, reducer: str, x: Register) -> Register:
        """Reduce the lanes pairwise, in an order that depends on nothing but their number."""
        while x.lanes > 1:
            half, pieces = x.lanes // 2, []
            for first in (0, half):
                chosen = ", ".join(f"i32 {lane}" for lane in range(first, first + half))
                shuffle = f"shufflevector {x}, {x}, <{half} x i32> <{chosen}>"
                text = shuffle if half > 1 else f"extractelement {x}, i32 {first}"
                pieces.append(self.value(text, x.dtype, half))
            x = self.arithmetic(reducer, *pieces)
        return x

    def dot_pairs(self, *operands: Register) -> Register:
        """The last operand plus both products of the pairs of bfloat16 in the first two."""
        *pairs, total = self.alike(*operands)
        halves = f"<{2 * total.lanes} x bfloat>"
        factors = [f"{halves} {self.assign(f'bitcast {x} to {halves}')}" for x in pairs]
        name = f"llvm.x86.avx512bf16.dpbf16ps.{32 * total.lanes}"
        return total._replace(text=self.call(type_name(*total[1:]), name, total, *factors))

    def zip(self, a: Register, b: Register, high: bool) -> Register:
        """The lanes of one half of `a` and of `b`, in turn."""
        half = range(a.lanes // 2 * high, a.lanes // 2 * (1 + high))
        chosen = ", ".join(f"i32 {lane}, i32 {lane + a.lanes}" for lane in half)
        return self.value(f"shufflevector {a}, {b}, <{a.lanes} x i32> <{chosen}>", *a[1:])

    def each_lane(self, name: str, args: list[Register]) -> Register:
        """Call a function of the C library for one lane after another."""
        args = self.alike(*args)
        _, dtype, lanes = args[0]
        name += "f" * (dtype == dtypes.float32)
        if lanes == 1:
            return Register(self.call(type_name(dtype), name, *args), dtype)
        slots = [self.new_slot(dtype, lanes) for _ in args]
        for arg, slot in zip(args, slots, strict=True):
            self.emit(f"store {arg}, ptr {slot}")
        with self.loop(literal(0, dtypes.int64), literal(lanes, dtypes.int64), 1) as lane:
            places = [
                self.assign(f"getelementptr {type_name(dtype)}, ptr {s}, {lane}") for s in slots
            ]
            scalars = [self.value(f"load {type_name(dtype)}, ptr {p}", dtype) for p in places]
            result = Register(self.call(type_name(dtype), name, *scalars), dtype)
            self.emit(f"store {result}, ptr {places[0]}")
        return self.value(f"load {type_name(dtype, lanes)}, ptr {slots[0]}", dtype, lanes)


def _type_of(argument: str) -> str:
    return argument[: argument.index(">") + 1] if argument[0] == "<" else argument.split()[0]
