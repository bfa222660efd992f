"""Writes random programs. Each statement is tried eagerly, with the sizes of every call."""

import math
import random
import re
import warnings

import paddle
from fuzzer import rounding
from fuzzer.programs import NAMES, Input, Program, dtype_named, is_inexact
from fuzzer.statements import CARRIERS, CONDITIONS, FORMS, SUMMARY, WEIGHTS

_FLOATS = ["float16", "bfloat16", "float32", "float64"]
_DTYPES = ["bool", "uint8", "int8", "int16", "int32", "int64", *_FLOATS, "complex64", "complex128"]
_SIZES = [1, 2, 2, 3, 3, 4, 4, 5, 6, 7, 8, 12, 16, 17, 33]
_MAX_ELEMENTS = 400_000
_VARIABLE = re.compile(r"\bv\d+\b")
_IS_STATEMENT = re.compile(r"\S [-+*]?= |;$")


def draw_program(seed, large=False):
    """With `large`, tensors are big enough to be tiled and shared among threads."""
    paddle.set_device("cpu")
    with rounding.plain(), warnings.catch_warnings(action="error"):
        return _Writer(seed, large).program()


class Blanks(dict):
    """What goes into the braces of one form. Each is drawn once, to suit the tensor `x`."""

    def __init__(self, writer):
        self.writer, self.random, self.choice = writer, writer.random, writer.random.choice
        names = writer.names
        self["x"] = self.choice(names[-2:] if writer.chance(0.65) else names)
        self.tensor = writer.scopes[0][self["x"]]
        self.shape, self.rank = self.tensor.shape, self.tensor.ndim

    def __missing__(self, name):
        self[name] = getattr(self, name)()
        return self[name]

    def y(self):
        """A tensor of the same dtype, whose shape is likely to go with that of `x`."""
        tensors = self.writer.scopes[0]
        return self.choice(
            [
                name
                for name in self.writer.names
                if tensors[name].dtype == self.tensor.dtype
                and all(
                    a == b or 1 in (a, b)
                    for a, b in zip(self.shape[::-1], tensors[name].shape[::-1], strict=False)
                )
            ]
        )

    z = y

    def other(self):
        return self.choice(self.writer.names)

    def source(self):
        """A variable that `x` has been computed from."""
        found = {self["x"]}
        for line in reversed(self.writer.lines):
            names = _VARIABLE.findall(line)
            found.update(names if names and names[0] in found else ())
        return self.choice(sorted(found.intersection(self.writer.names) - {self["x"]}))

    def number(self):
        return self.choice(
            [0, 1, 2, 3, "(-1)"] + [0.5, "(-0.0)", 0.3, 1.0] * self.writer.chance(0.7)
        )

    def operand(self):
        return self["number" if self.writer.chance(0.25) else "y"]

    def mask(self):
        if self.tensor.dtype == paddle.bool:
            return self["x"]
        return f"({self['x']} {self.choice(['<', '>', '!='])} {self.choice([0, 1, self.y()])})"

    def dtype(self):
        return repr(self.writer.dtype if self.writer.chance(0.3) else self.choice(_DTYPES))

    def axis(self):
        return self.random.randrange(self.rank or 1)

    def axes(self):
        return sorted(self.random.sample(range(self.rank), self.random.randint(1, self.rank)))

    def permutation(self):
        return self.random.sample(range(self.rank), self.rank)

    def flag(self):
        return self.writer.chance(0.5)

    def bit(self):
        return self.choice([0, 1])

    def step(self):
        return self.choice([1, 1, 2])

    def shift(self):
        return self.choice([-3, -1, 1, 2])

    def turn(self):
        return self.choice(self.writer.turns or [0, -1])

    def repeats(self):
        return [self.choice([1, 1, 2, 3]) for _ in range(self.rank or 1)]

    def widths(self):
        return [self.choice([0, 0, 1, 3]) for _ in range(2 * self.rank)]

    def window(self):
        def part(size):
            if self.writer.chance(0.15):
                return str(self.choice([0, -1, size // 2]))
            start, stop = self.choice(["", "", 1, 2, -2]), self.choice(["", "", -1, 3, size // 2])
            step = self.choice([1, 1, 1, 2, 3, -1, -2])
            ends = f"{start}:{stop}" if step > 0 else f"{stop}:{start}"
            return ":" if self.writer.chance(0.4) else ends + f":{step}" * (step != 1)

        return ", ".join(map(part, self.shape)) or "..."

    def regrouped(self):
        sizes = [f"{self['x']}.shape[{axis}]" for axis in range(self.rank)]
        axis, factor = self.axis(), self.choice([1, 2, 3, 4])
        if self.writer.chance(0.2):
            self.random.shuffle(sizes)
        elif axis + 1 < self.rank and self.writer.chance(0.6):
            sizes[axis : axis + 2] = [" * ".join(sizes[axis : axis + 2])]
        else:
            sizes[axis : axis + 1] = self.random.sample([-1, factor], 2)
        return f"[{', '.join(map(str, sizes))}]"

    def image(self):
        """`x` with four axes, of which the second is 2."""
        x, y = self["x"], self["y"]
        pair = f"paddle.stack([{x}, {x} - {y}], -3)"
        return [None, None, f"{pair}[None]", pair, f"{x}[:, :2]"][self.rank]

    def filters(self):
        return f"weights[:, :, :{self.choice([1, 2, 3, 3])}, :{self.choice([1, 3, 3])}]"

    def depthwise(self):
        return "weights[:, :1]"


class _Writer:
    def __init__(self, seed, large):
        self.seed, self.random = seed, random.Random(seed)
        self.choice = self.random.choice
        self.mode = self.choice(["whole"] * 6 + ["segments"] * 2 + ["eager"] * 2)
        self.is_differentiable = self.chance(0.25)
        inexact = [*_FLOATS, "float32", "float32", "float64", "float64", "complex64"]
        usual = _DTYPES + ["float32"] * 8 + ["int32", "int64"]
        self.dtype = self.choice(inexact if self.is_differentiable else usual)
        self.calls = self.draw_calls(large)
        self.inputs = self.draw_inputs()
        blank = Program("", self.inputs, self.calls, seed=seed)
        #: The variables of each call, as far as the program has been written.
        self.scopes = [
            dict(zip(self.inputs, blank.tensors(call)[1], strict=True))
            for call in range(len(self.calls))
        ]
        self.names = [name for name in self.inputs if _VARIABLE.match(name)]
        self.lines, self.depth, self.turns, self.count = [], 1, [], len(self.names)

        weights = dict(WEIGHTS)
        weights["gradient"] = 5 * self.is_differentiable
        weights["read"] = 2 * (self.mode == "segments")
        # Each program has a taste of its own, so that rare combinations come up.
        for kind in self.random.sample(list(weights), 3):
            weights[kind] *= 5
        if self.chance(0.12):
            # Views and writes alone, whose faults need long chains of both.
            weights |= {"view": 60, "write": 60}
        self.kinds, self.weights = list(weights), list(weights.values())
        self.branching = 0.3 * self.chance(0.25)

    def chance(self, probability):
        return self.random.random() < probability

    def draw_calls(self, large):
        letters = "abcd"[: self.choice([1, 2, 2, 2, 3, 3, 4])]

        def sizes():
            usual = _SIZES + [64, 67, 130] * (len(letters) < 3)
            found = {k: 0 if self.chance(0.01) else self.choice(usual) for k in letters}
            while large and 0 < math.prod(found.values()) < 40_000:
                letter = self.choice(letters)
                found[letter] = found[letter] * self.choice([2, 3]) + self.chance(0.2)
            return found

        first = sizes()
        if not self.chance(0.3):
            # Segments skip their tracing from the second call on, and data may take another branch.
            return [first] * (3 if self.mode == "segments" else 2 - large)
        changing = self.random.sample(letters, self.random.randint(1, len(letters)))
        later = [sizes(), sizes()]
        if self.chance(0.4):
            later.append({k: self.choice([0, 1, 1, 2]) for k in letters})
        calls = [first] + [first | {k: other[k] for k in changing} for other in later]
        calls = [call for call in calls if math.prod(call.values()) <= _MAX_ELEMENTS] or [first]
        return calls[::-1] if self.chance(0.15) else calls

    def draw_inputs(self):
        letters = tuple(self.calls[0])
        shapes = [letters, letters, tuple([self.choice([k, 1]) for k in letters])]
        shapes.append(letters[self.random.randint(0, len(letters)) :])
        turned = letters[-1], self.choice(letters)
        shapes += [turned] * all(c[turned[0]] * c[turned[1]] < _MAX_ELEMENTS for c in self.calls)
        elements = self.choice(["normal"] * 4 + ["special", "special", "ties"])
        wants = self.is_differentiable and is_inexact(dtype_named(self.dtype))
        inputs = {
            f"v{number}": Input(
                self.dtype, shape, elements, self.chance(0.15), wants and self.chance(0.8)
            )
            for number, shape in enumerate(shapes)
        }
        inputs["weights"] = Input(self.dtype, (2, 2, 3, 3), "normal", False, wants)
        inputs["positions"] = Input("int64", (self.choice([1, 3, 20]),), "positions")
        inputs["count"] = Input(self.choice(["int64", "int32"]), (), "count")
        return inputs

    def program(self):
        self.block(self.random.randint(3, 10))
        body = "\n".join(self.lines)
        read = set(_VARIABLE.findall(re.sub(r"(?m)^    v\d+ = ", "", body)))
        made = [name for name in self.names if name not in self.inputs]
        changed = set(re.findall(r"(?m)^ {8,}(v\d+)", body))
        changed.update(re.findall(r"(v\d+)(?:\[.*\] [+*]?=|\.\w+_\(| \+=)", body))
        outputs = [name for name in made if name not in read or self.chance(0.1)]
        outputs += [name for name in self.names if name in changed and name not in outputs]
        outputs = outputs or self.names[-1:]
        if self.chance(self.branching / 2):
            self.emit(f"if {self.condition()}:")
            self.emit(f"    return [{', '.join(f'{x} + {x}' for x in outputs)}]")
        self.emit(f"return [{', '.join(outputs)}]")
        body = "\n".join(self.lines)
        inputs = {k: x for k, x in self.inputs.items() if re.search(rf"\b{k}\b", body)}
        return Program(
            f"def program({', '.join(inputs)}):\n{body}\n",
            inputs,
            self.calls,
            self.mode,
            declares=self.mode == "whole" and self.chance(0.7),
            order=self.choice([0, 1, 1, 2]) * self.is_differentiable,
            streams=self.chance(0.3),
            seed=self.seed,
        )

    def emit(self, line):
        self.lines.append("    " * self.depth + line)

    def block(self, length):
        for _ in range(20 * length):
            if length <= 0:
                break
            if self.depth < 3 and self.chance(self.branching / self.depth**2):
                self.choice([self.branch, self.loop])()
                length -= 3
            else:
                (kind,) = self.random.choices(self.kinds, self.weights)
                # The tape that leads into a branch cannot be walked from inside it.
                form = self.choice(FORMS[kind])
                if kind != "gradient" or self.depth == 1:
                    length -= self.statement(form)

    def filled(self, form, **given):
        blanks = Blanks(self)
        blanks.update(given)
        try:
            return form.format_map(blanks)
        except (ValueError, IndexError):
            return None

    def statement(self, form, **given):
        """Write a statement of this form, if it can run. Gives whether it can."""
        if (text := self.filled(form, **given)) is None:
            return False
        name = None if _IS_STATEMENT.search(text) else f"v{self.count}"
        text = f"{name} = {text}" if name else text.rstrip(";")
        before = [(scope[x], scope[x]._impl) for scope in self.scopes for x in self.names]
        # In or after a graph's branch or loop, an op may not give a tensor another shape or dtype.
        has_branched = any(line.endswith(":") for line in self.lines)
        if not self.runs(text, name) or (has_branched and any(x._impl is not y for x, y in before)):
            for tensor, impl in before:
                tensor._impl = impl
            return False
        self.emit(text)
        if name:
            self.names.append(name)
            self.count += 1
        return True

    def runs(self, text, made=None):
        operands = set(_VARIABLE.findall(text)) - {made}
        # A whole graph's copy stays one where a size of 1 lets eager code make a view.
        if self.mode == "whole" and re.search("reshape|flatten|contiguous|as_complex", text):
            layouts = [[scope[x].is_contiguous() for scope in self.scopes] for x in operands]
            if any(layout != sorted(layout, reverse=True) for layout in layouts):
                return False
        code, scopes = compile(text, "<statement>", "exec"), []
        for scope in self.scopes:
            shapes = [[1] * (8 - scope[x].ndim) + scope[x].shape for x in operands]
            if math.prod(map(max, zip(*shapes, strict=True))) > _MAX_ELEMENTS:
                return False
            if re.search("@|matmul|linear|attention", text) and any(
                max(shape) > 2000 or math.prod(shape) * max(shape) > 3e7 for shape in shapes
            ):
                return False
            scopes.append(scope := dict(scope))
            try:
                exec(code, NAMES, scope)
            except Exception:
                return False
            if made and (scope[made].ndim > 5 or math.prod(scope[made].shape) > _MAX_ELEMENTS):
                return False
        if made and all(0 in scope[made].shape for scope in scopes) and self.chance(0.9):
            return False
        self.scopes = scopes
        return True

    def condition(self):
        for _ in range(10):
            text = self.filled(self.choice(CONDITIONS))
            if text and all(self.runs(f"bool({x})") for x in re.split(" and | or ", text)):
                return text
        return "count > 1"

    def inner_block(self, last=None):
        """The body of a branch or a loop. It ends by changing a variable from outside."""
        outer, start = list(self.names), len(self.lines)
        types = [{name: (s[name].shape, s[name].dtype) for name in outer} for s in self.scopes]
        self.depth += 1
        self.block(self.random.randint(1, 2))
        x = self.names[-1]
        alike = [
            name
            for name in outer
            if name != x
            and all(
                t[name] == (s[x].shape, s[x].dtype) for t, s in zip(types, self.scopes, strict=True)
            )
        ]
        if not (alike and self.statement(self.choice(CARRIERS), x=x, y=self.choice(alike))):
            self.statement(SUMMARY, x=x, y=self.choice(outer))
        if last:
            self.emit(f"if {self.condition()}:")
            self.emit(f"    {last}")
            self.statement(SUMMARY, x=x, y=self.choice(outer))
        if len(self.lines) == start:
            self.emit("pass")
        self.depth -= 1
        self.names = outer

    def branch(self):
        self.emit(f"if {self.condition()}:")
        self.inner_block()
        if self.chance(0.5):
            self.emit("else:" if self.chance(0.8) else f"elif {self.condition()}:")
            self.inner_block()

    def loop(self):
        turn, start = f"turn{self.depth}", "paddle.zeros_like(count)"
        if self.chance(0.5):
            self.emit(f"for {turn} in range({self.choice(['count', 'count', '1, count', 2])}):")
        else:
            self.emit(f"{turn} = {self.choice([start, 0])}")
            also = f" and ({self.condition()})" * self.chance(0.3)
            self.emit(f"while {turn} < count{also}:")
            self.emit(f"    {turn} = {turn} + 1")
        self.runs(f"{turn} = 1")
        self.turns.append(f"{turn} % 2")
        self.inner_block(self.choice([None, None, None, "break", "continue"]))
        self.turns.pop()
