"""Turns a routine into LLVM IR with explicit vectors.

The function is `i64 run(i64* arguments, i64 begin, i64 end, i8* scratch)`. Its arguments are the
buffers' addresses, the offsets of the scratch buffers, and the sizes. It returns a `Fault`, or 0.
"""

from __future__ import annotations

from collections import ChainMap
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

from oarlock.backends.cpu import vector_math
from oarlock.backends.cpu.instructions import Function, Register, literal, type_name, type_suffix
from oarlock.backends.cpu.target import Target
from oarlock.base import dims, dtypes
from oarlock.base.dims import Dim
from oarlock.base.dtypes import DType
from oarlock.loops import statements
from oarlock.loops.expressions import ALWAYS, NO_SHIFT, Expr
from oarlock.loops.statements import Accumulator, Buffer, For, Routine, Statement

_INDEX = dtypes.int64


def emit_routine(routine: Routine, target: Target) -> str:
    scratch = [buffer for buffer, _ in routine.scratch]
    sizes = [*routine.sizes, "begin", "end"]
    emitter = _Emitter(target, sizes)
    emitter.block(routine.body)
    function = emitter.finish()

    unpack, passed = [], []
    for number, name in enumerate([b.name for b in routine.buffers + scratch] + routine.sizes):
        unpack.append(f"  %at.{name} = getelementptr i64, ptr %arguments, i64 {number}")
        if number < len(routine.buffers):
            unpack.append(f"  %{name} = load ptr, ptr %at.{name}")
        elif name in sizes:
            unpack.append(f"  %{name} = load i64, ptr %at.{name}")
        else:
            unpack.append(f"  %offset.{name} = load i64, ptr %at.{name}")
            unpack.append(f"  %{name} = getelementptr i8, ptr %scratch, i64 %offset.{name}")
    passed = [f"ptr noalias %{b.name}" for b in routine.buffers + scratch]
    parameters = ", ".join(passed + [f"i64 %{name}" for name in sizes])
    return "\n".join(
        [
            f"define internal i64 @body({parameters}) #0 {{",
            "start:",
            *function.slots,
            *function.all_lines(),
            "}",
            "define i64 @run(ptr %arguments, i64 %begin, i64 %end, ptr %scratch) #0 {",
            *unpack,
            f"  %fault = call i64 @body({parameters})",
            "  ret i64 %fault",
            "}",
            *function.declarations,
            "@nothing = internal constant [32 x i64] zeroinitializer, align 256",
            'attributes #0 = { nounwind noinline "no-builtins" "min-legal-vector-width"="512" }',
        ]
    )


class _Vector(NamedTuple):
    """The vector loop being written. Its variable's register holds the first lane's value."""

    variable: str = ""
    lanes: int = 1
    #: Which lanes are inside the loop's range, if not all.
    mask: Register | None = None


class _Outside(NamedTuple):
    """The place just before a loop, where indices that it does not change are worked out."""

    lines: list[str]
    known: ChainMap[Any, Register]


class _Emitter:
    def __init__(self, target: Target, sizes: list[str]) -> None:
        self._target = target
        self._out = Function()
        self._vector = _Vector()
        #: The register of each variable, index and expression that the present block can use.
        self._known: ChainMap[Any, Register] = ChainMap(
            {n: Register(f"%{n}", _INDEX) for n in sizes}
        )
        self._slots: dict[Accumulator, str] = {}
        #: The loops around the present block, and for each variable how many are around it.
        self._outside: list[_Outside] = []
        self._depths: dict[str, int] = {}
        self._has_streamed = False
        self._fault = self._out.new_slot(_INDEX, 1)
        self._out.emit(f"store i64 0, ptr {self._fault}")

    def finish(self) -> Function:
        if self._has_streamed:
            self._out.call("void", "llvm.x86.sse.sfence")
        self._out.emit(f"ret i64 {self._out.assign(f'load i64, ptr {self._fault}')}")
        return self._out

    @contextmanager
    def _scope(self, vector: _Vector | None = None, /, **variables: Register) -> Iterator[None]:
        before = self._known, self._vector
        self._known, self._vector = self._known.new_child(variables), vector or self._vector
        yield
        self._known, self._vector = before

    def block(self, body: list[Statement]) -> None:
        for statement in body:
            match statement:
                case For():
                    self._loop(statement)
                case statements.Bind(variable, position):
                    find: Any = self._value if isinstance(position, Expr) else self._index
                    self._introduce(variable)
                    self._known[variable] = find(position)
                case statements.Let(value):
                    self._value(value)
                case statements.Store(buffer, position, value, streaming):
                    self._store(buffer, position, self._value(value), streaming)
                case statements.Reset(total):
                    empty = literal(statements.identity(total.reducer, total.dtype), total.dtype)
                    self._assign(total, self._out.widen(empty, total.lanes))
                case statements.Accumulate(total, value):
                    self._accumulate(total, value)
                case statements.Prefetch(buffer, position, far):
                    self._prefetch(buffer, position, far)

    def _loop(self, loop: For) -> None:
        start, stop = self._index(loop.start), self._index(loop.stop)
        self._outside.append(_Outside(self._out.gap(), self._known))
        self._introduce(loop.variable)
        self._turns(loop, start, stop)
        self._outside.pop()

    def _introduce(self, variable: str) -> None:
        # Indices are remembered by their variables' names, so a name has one meaning at a time.
        assert variable not in self._known, variable
        self._depths[variable] = len(self._outside)

    def _turns(self, loop: For, start: Register, stop: Register) -> None:
        out, lanes = self._out, loop.lanes
        if lanes == 1:
            with out.loop(start, stop, 1) as counter, self._scope(None, **{loop.variable: counter}):
                self.block(loop.body)
            return
        length = loop.stop - loop.start
        lead: Dim = 0 if loop.phase is None else -(loop.phase + loop.start)
        lead -= dims.floor_divide(lead, lanes) * lanes
        head = dims.minimum(lead, length) if lead != 0 else 0
        whole = dims.floor_divide(length - head, lanes) * lanes
        first, last = self._index(loop.start + head), self._index(loop.start + head + whole)
        if dims.same(whole, lanes):
            with self._scope(_Vector(loop.variable, lanes), **{loop.variable: first}):
                self.block(loop.body)
        elif whole != 0:
            with (
                out.loop(first, last, lanes) as counter,
                self._scope(_Vector(loop.variable, lanes), **{loop.variable: counter}),
            ):
                self.block(loop.body)
        if head != 0:
            # Even a lane that is masked off fetches its cache line, so these are in phase too.
            self._partial_vector(loop, self._index(loop.start + lead - lanes), start, first)
        if whole != length:
            self._partial_vector(loop, last, last, stop)

    def _partial_vector(self, loop: For, base: Register, start: Register, stop: Register) -> None:
        """The vector that begins at `base`, with only the lanes from `start` up to `stop`."""
        out, numbers = self._out, _lane_numbers(loop.lanes, dtypes.int32)

        def lane(position: Register) -> Register:
            return out.convert(out.arithmetic("sub", position, base), dtypes.int32)

        with out.only_if(out.compare("lt", start, stop)):
            mask = out.compare("lt", numbers, lane(stop))
            if start is not base:
                mask = out.arithmetic("and", mask, out.compare("le", lane(start), numbers))
            with self._scope(_Vector(loop.variable, loop.lanes, mask), **{loop.variable: base}):
                self.block(loop.body)

    def _index(self, position: Dim, every_lane: bool = False) -> Register:
        """The value of `position` in the first lane, or in every lane."""
        if isinstance(position, int):
            return literal(position, _INDEX)
        every_lane = every_lane and self._vector.variable in position.names
        key = (position, every_lane)
        if key not in self._known:
            depth = self._depth_of(position.names)
            if depth < len(self._outside):
                with self._before_loop(depth):
                    return self._index(position, every_lane)
            self._known[key] = self._sum(position, every_lane)
        return self._known[key]

    def _depth_of(self, names: Iterable[str]) -> int:
        return max([self._depths.get(name, 0) for name in names], default=0)

    @contextmanager
    def _before_loop(self, depth: int) -> Iterator[None]:
        before = self._out.lines, self._known, self._outside
        (self._out.lines, self._known), self._outside = self._outside[depth], self._outside[:depth]
        yield
        self._out.lines, self._known, self._outside = before

    def _sum(self, position: dims.Symbolic, every_lane: bool) -> Register:
        """The constant comes last, so that neighbours share the rest, and outer terms first."""
        constant = dict(position.terms).get((), 0)
        if constant:
            rest = self._index(position - constant, every_lane)
            return self._out.arithmetic("add", rest, literal(constant, _INDEX))
        depth = len(self._outside)
        inner = [
            (monomial, factor)
            for monomial, factor in position.terms
            if any(self._depth_of(atom.names) == depth for atom in monomial)
        ]
        if len(inner) < len(position.terms):
            part = dims.polynomial(inner)
            both = self._index(position - part, every_lane), self._index(part, every_lane)
            return self._out.arithmetic("add", *both)
        total = None
        for monomial, factor in reversed(inner):
            term = literal(factor, _INDEX)
            for atom in monomial:
                if (atom, every_lane) not in self._known:
                    self._known[atom, every_lane] = self._atom(atom, every_lane)
                term = self._combine("mul", term, self._known[atom, every_lane])
            total = term if total is None else self._combine("add", total, term)
        assert total is not None
        return total

    def _combine(self, op: str, a: Register, b: Register) -> Register:
        return b if (op, a.text) == ("mul", "1") else self._out.arithmetic(op, a, b)

    def _atom(self, atom: dims.Atom, every_lane: bool) -> Register:
        out = self._out
        if atom.kind == "symbol":
            if every_lane and atom.text == self._vector.variable:
                numbers = _lane_numbers(self._vector.lanes, _INDEX)
                return out.arithmetic("add", self._known[atom.text], numbers)
            return self._known[atom.text]
        a, b = (self._index(operand, every_lane) for operand in atom.operands)
        if atom.kind == "min":
            return out.arithmetic("min", a, b)
        divisor = atom.operands[1]
        if isinstance(divisor, int) and divisor.bit_count() == 1:
            return out.arithmetic("shr", a, literal(divisor.bit_length() - 1, _INDEX))
        b = out.arithmetic("max", b, literal(1, _INDEX))
        # Flipping the bits of a negative number before and after dividing rounds down.
        sign = out.arithmetic("shr", a, literal(63, _INDEX)) if atom.signed else literal(0, _INDEX)
        unsigned = [x._replace(dtype=dtypes.uint64) for x in (out.arithmetic("xor", a, sign), b)]
        quotient = out.arithmetic("div", *unsigned)._replace(dtype=_INDEX)
        if not isinstance(divisor, int):
            # If LLVM's loop passes can see a division that might trap, they work out whatever
            # depends on it anew in each turn of the innermost loop.
            quotient = out.value(f"freeze {quotient}", _INDEX, quotient.lanes)
        return out.arithmetic("xor", quotient, sign)

    def _value(self, expr: Expr) -> Register:
        # Arguments are evaluated from an explicit stack, as expressions can be deep.
        stack = [expr]
        while stack:
            top = stack[-1]
            if top in self._known:
                stack.pop()
                continue
            needed = top.args[::2] if top.op == "rarely" else top.args
            waiting = [arg for arg in needed if arg not in self._known]
            if waiting:
                stack += reversed(waiting)
            else:
                self._known[top] = self._compute(top, [self._known[arg] for arg in needed])
        return self._known[expr]

    def _compute(self, expr: Expr, args: list[Register]) -> Register:
        out = self._out
        if simpler := vector_math.expand(expr, self._target.converts_float16):
            return self._value(simpler)
        match expr.op:
            case "constant":
                return literal(expr.source, expr.dtype)
            case "index":
                return self._index(expr.position, every_lane=True)
            case "load":
                return self._load(expr, *args)
            case "accumulator":
                return self._read(expr.source)
            case "fold":
                return out.fold(expr.source.reducer, self._read(expr.source))
            case "eq" | "ne" | "lt" | "le":
                return out.compare(expr.op, *args)
            case "select":
                return out.select(*args)
            case "cast" | "to_integer":
                return out.convert(args[0], expr.dtype)
            case "bitcast":
                to = type_name(expr.dtype, args[0].lanes)
                return out.value(f"bitcast {args[0]} to {to}", expr.dtype, args[0].lanes)
            case "zip_low" | "zip_high":
                a, b = (out.widen(arg, self._vector.lanes) for arg in args)
                return out.zip(a, b, high=expr.op == "zip_high")
            case "library":
                return out.each_lane(expr.source, args)
            case "rarely":
                return self._rarely(expr.args[1], *args)
            case "checked":
                failed = self._active(out.arithmetic("xor", args[1], literal(True, dtypes.bool_)))
                with out.only_if(out.any_lane(failed), unlikely=True):
                    out.emit(f"store i64 {int(expr.source)}, ptr {self._fault}")
                return args[0]
        return out.arithmetic(expr.op, *args)

    def _active(self, condition: Register) -> Register:
        mask = self._vector.mask
        return condition if mask is None else self._out.arithmetic("and", condition, mask)

    def _rarely(self, slow: Expr, condition: Register, usual: Register) -> Register:
        out = self._out
        needed = out.any_lane(self._active(condition))
        before = out.block
        with out.only_if(needed, unlikely=True), self._scope():
            mended, inside = out.select(condition, self._value(slow), usual), out.block
        choices = f"[{usual.text}, %{before}], [{mended.text}, %{inside}]"
        return out.value(f"phi {type_name(usual.dtype, usual.lanes)} {choices}", *usual[1:])

    def _address(self, buffer: Buffer, offset: Register) -> str:
        element = type_name(_in_memory(buffer.dtype))
        pointer = "ptr" if offset.lanes == 1 else f"<{offset.lanes} x ptr>"
        address = self._out.assign(f"getelementptr {element}, ptr %{buffer.name}, {offset}")
        return f"{pointer} {address}"

    def _load(self, load: Expr, when: Register, shift: Register) -> Register:
        out, dtype, lanes = self._out, _in_memory(load.dtype), self._vector.lanes
        stride = dims.stride_of(load.position, self._vector.variable)
        is_uniform = stride == 0 and shift.lanes == when.lanes == 1
        is_contiguous = stride == 1 and shift.lanes == 1
        offset = self._index(load.position, every_lane=not is_contiguous)
        if load.args[1] is not NO_SHIFT:
            offset = out.arithmetic("add", offset, shift)
        if not (is_uniform or is_contiguous):
            offset = out.widen(offset, lanes)
        address = self._address(load.source, offset)
        is_guarded = load.args[0] is not ALWAYS
        if is_uniform:
            if is_guarded:
                address = self._or_nothing(address, when)
            result = out.value(
                f"load {type_name(dtype)}, {address}, align {load.source.dtype.itemsize}", dtype
            )
        elif is_contiguous and not is_guarded and self._vector.mask is None:
            text = f"load {type_name(dtype, lanes)}, {address}, align {dtype.itemsize}"
            result = out.value(text, dtype, lanes)
        else:
            kind = "load.{}.p0" if is_contiguous else f"gather.{{}}.v{lanes}p0"
            mask, zeros = (out.widen(x, lanes) for x in (self._active(when), literal(0, dtype)))
            if is_guarded and is_contiguous:
                # Lanes that are off still fetch their lines, and take long if no page is there.
                wanted = when if when.lanes == 1 else out.any_lane(mask)
                address, mask = self._or_nothing(address, wanted), self._hidden(mask)
            name = "llvm.masked." + kind.format(type_suffix(dtype, lanes))
            text = out.call(type_name(dtype, lanes), name, address, "i32 1", mask, zeros)
            result = Register(text, dtype, lanes)
        return result if dtype == load.dtype else out.compare("ne", result, literal(0, dtype))

    def _or_nothing(self, address: str, wanted: Register) -> str:
        return f"ptr {self._out.assign(f'select {wanted}, {address}, ptr @nothing')}"

    def _hidden(self, mask: Register) -> Register:
        """`mask`, with no lane that LLVM can tell the value of.

        For AVX, LLVM may take a mask that it has folded to all false for one whose first and last
        lanes are true, and load the whole vector. For AVX-512, where it knows that a store has one
        lane, it forgets to narrow an integer, and writes past the element.
        """
        never = self._out.compare("lt", self._known["begin"], literal(0, _INDEX))
        return self._out.arithmetic("xor", mask, never)

    def _store(self, buffer: Buffer, position: Dim, value: Register, streaming: bool) -> None:
        out, (variable, lanes, mask) = self._out, self._vector
        assert lanes == 1 or dims.stride_of(position, variable) == 1
        dtype = _in_memory(buffer.dtype)
        value = out.widen(value if dtype == value.dtype else out.convert(value, dtype), lanes)
        address = self._address(buffer, self._index(position))
        if mask is not None:
            if self._target.has("avx512f") and dtype != dtypes.float32 and dtype.itemsize < 8:
                mask = self._hidden(mask)
            name = f"llvm.masked.store.{type_suffix(dtype, lanes)}.p0"
            out.call("void", name, value, address, "i32 1", mask)
        elif streaming:
            self._has_streamed = True
            alignment = min(64, lanes * dtype.itemsize)
            out.emit(f"store {value}, {address}, align {alignment}, !nontemporal !{{i32 1}}")
        else:
            out.emit(f"store {value}, {address}, align {dtype.itemsize}")

    def _prefetch(self, buffer: Buffer, position: Dim, far: bool) -> None:
        if self._vector.mask is None:
            lanes = self._vector.lanes if self._vector.variable in dims.names_in([position]) else 1
            for line in range(0, lanes, 64 // buffer.dtype.itemsize):
                address = self._address(buffer, self._index(position + line))
                self._out.call(
                    "void", "llvm.prefetch.p0", address, "i32 0", f"i32 {3 - far}", "i32 1"
                )

    def _read(self, total: Accumulator) -> Register:
        text = f"load {type_name(total.dtype, total.lanes)}, ptr {self._slots[total]}"
        return self._out.value(text, total.dtype, total.lanes)

    def _assign(self, total: Accumulator, value: Register) -> None:
        if total not in self._slots:
            self._slots[total] = self._out.new_slot(total.dtype, total.lanes)
        self._out.emit(f"store {value}, ptr {self._slots[total]}")

    def _accumulate(self, total: Accumulator, term: Expr) -> None:
        out = self._out
        if total.reducer == "add" and term.op == "mul" and term.dtype in dtypes.FLOATS:
            op, terms = "fma", [self._value(factor) for factor in term.args]
        elif term.op == "dot_pairs":
            op, terms = term.op, [self._value(factor) for factor in term.args]
        else:
            op, terms = total.reducer, [self._value(term)]
        before = self._read(total)
        after = (
            out.dot_pairs(*terms, before)
            if op == "dot_pairs"
            else out.arithmetic(op, *terms, before)
        )
        mask = self._vector.mask
        self._assign(total, after if mask is None else out.select(mask, after, before))


def _in_memory(dtype: DType) -> DType:
    return dtypes.uint8 if dtype == dtypes.bool_ else dtype


def _lane_numbers(lanes: int, dtype: DType) -> Register:
    numbers = ", ".join(f"{type_name(dtype)} {lane}" for lane in range(lanes))
    return Register(f"<{numbers}>", dtype, lanes)
