"""Random tensor programs, as text that runs on both `paddle` and `bounded_reference`.

A step is drawn blindly, and kept if the reference can run it on every set of inputs.
"""

import math
import random
import re
from dataclasses import dataclass, replace

import numpy as np

import bounded_reference as reference
import paddle
from bounded_reference import Bounded, dtype_named, is_float

DTYPES = ["bool", "uint8", "int8", "int16", "int32", "int64"]
DTYPES += ["float16", "bfloat16", "float32", "float64"]
_MAX_ELEMENTS = 400_000
_SPECIAL = [np.nan, np.inf, -np.inf, 0.0, -0.0, 1e30, 1e-40]
#: Their gradients jump, so a program that is differentiated gives them exact operands.
_KINKED = re.compile(r"\.(abs|max|min|maximum|minimum)\(")


def _written(x, index, new):
    x = x.clone()
    x[index] = new
    return x


_SHARED = {"at": np.s_, "inf": math.inf}
_PADDLE = {"paddle": paddle, "F": paddle.nn.functional, "written": _written, **_SHARED}
_REFERENCE = {"paddle": reference, "F": reference, "written": reference.written, **_SHARED}


@dataclass
class Program:
    #: The arguments of each call. A size that differs between calls is unknown to the compiler.
    calls: list[list[np.ndarray]]
    steps: dict[str, str]
    outputs: list[str]

    def __call__(self, *inputs, namespace=_PADDLE):
        values = {f"v{number}": x for number, x in enumerate(inputs)}
        for name, text in self.steps.items():
            values[name] = eval(text, namespace, values)
        return [values[name] for name in self.outputs]

    def expected(self, arrays):
        with np.errstate(all="ignore"):
            return self(*(Bounded(array, 0.0) for array in arrays), namespace=_REFERENCE)

    @property
    def input_spec(self):
        specs = []
        for arrays in zip(*self.calls, strict=True):
            sizes = zip(*(array.shape for array in arrays), strict=True)
            shape = [size[0] if len(set(size)) == 1 else None for size in sizes]
            specs.append(paddle.static.InputSpec(shape, arrays[0].dtype.name))
        return specs

    def returning(self, outputs):
        """The part of the program that computes `outputs`."""
        needed = set(outputs)
        for name, text in reversed(self.steps.items()):
            needed.update(re.findall(r"v\d+", text) if name in needed else ())
        steps = {name: text for name, text in self.steps.items() if name in needed}
        return replace(self, steps=steps, outputs=outputs)

    def __str__(self):
        lines = [
            f"v{number}: {arrays[0].dtype} {' then '.join(str(list(a.shape)) for a in arrays)}"
            for number, arrays in enumerate(zip(*self.calls, strict=True))
        ]
        lines += [f"{name} = {text}" for name, text in self.steps.items()]
        return "\n".join([*lines, f"return {', '.join(self.outputs)}"])


def as_tensor(array):
    """A tensor with the elements of `array`, and strided if that is."""
    if array.flags.c_contiguous:
        return paddle.to_tensor(array)
    order = list(range(array.ndim))[::-1]
    return paddle.to_tensor(np.repeat(array.T, 2, -1))[..., ::2].transpose(order)


def as_array(tensor):
    array = tensor.numpy()
    return array.view(dtype_named("bfloat16")) if array.dtype == np.uint16 else array


def draw_program(seed, *, large=False, unknown=False, differentiable=False):
    return _Generator(seed, large, unknown, differentiable).program()


class _Generator:
    def __init__(self, seed, large, unknown, differentiable):
        self.random, self.data = random.Random(seed), np.random.default_rng(seed)
        self.choice, self.differentiable = self.random.choice, differentiable
        self.dtype = self.choice(
            ["float32", "float64"] if differentiable else DTYPES + ["float32"] * 8 + ["int32"]
        )
        self.has_special = not differentiable and self.chance(0.25)
        sizes = self.draw_sizes(large)
        self.sizes = [sizes]
        if unknown:
            changing = self.random.sample(range(len(sizes)), self.random.randint(1, len(sizes)))
            for others in (self.draw_sizes(large, len(sizes)), self.data.integers(0, 3, 4)):
                self.sizes.append([others[n] if n in changing else s for n, s in enumerate(sizes)])
        self.calls = [[] for _ in self.sizes]
        self.values = [{} for _ in self.sizes]
        self.steps = {}

    def chance(self, probability):
        return self.random.random() < probability

    def draw_sizes(self, large, rank=None):
        rank = rank or self.choice([1, 2, 2, 2, 3, 3, 3, 4])
        small = [1, 2, 2, 3, 4, 4, 5, 6, 7, 8, 12, 16, 17, 33] + [64, 67, 130] * (rank < 3)
        sizes = [0 if self.chance(0.01) else self.choice(small) for _ in range(rank)]
        while large and 0 < math.prod(sizes) < 40_000:
            axis = self.random.randrange(rank)
            sizes[axis] = sizes[axis] * self.choice([2, 3]) + self.chance(0.2)
        return sizes

    def add_input(self, shapes, dtype, make=None):
        name, is_strided = f"v{len(self.calls[0])}", self.chance(0.15)
        for call, values, shape in zip(self.calls, self.values, shapes, strict=True):
            array = np.asarray((make or self.elements)(shape, dtype_named(dtype)))
            call.append(np.asarray(array, order="F") if is_strided else array)
            values[name] = Bounded(array, 0.0)
        return name

    def elements(self, shape, dtype):
        if not is_float(dtype):
            limit = 2**63 if self.has_special else 2 if dtype.kind == "b" else 9
            return self.data.integers(-limit + 1, limit, shape).astype(dtype)
        array = self.data.normal(size=shape)
        if self.has_special:
            is_special = self.data.random(shape) < 3 / (math.prod(shape) + 10)
            array = np.where(is_special, self.data.choice(_SPECIAL, shape), array)
        return np.asarray(array).astype(np.float32 if dtype.itemsize == 2 else dtype).astype(dtype)

    def program(self):
        with np.errstate(all="ignore"):
            self.draw_inputs()
            kinds = [self.unary] * 3 + [self.binary] * 5 + [self.reduction] * 3
            kinds += [self.normalization, self.spread, self.cast, self.where, self.matmul]
            kinds += [self.reshape] * 2 + [self.transpose, self.index, self.join, self.write]
            kinds += [self.gather, self.expand]
            # Each program has a taste of its own, so that rare combinations come up.
            kinds += self.random.sample(kinds, 3) * 5
            wanted = self.random.randint(2, 14)
            for _ in range(200):
                if len(self.steps) < wanted:
                    x = self.operand()
                    self.attempt(self.choice(kinds)(x, self.values[0][x]))
        used = set(re.findall(r"v\d+", " ".join(self.steps.values())))
        outputs = [name for name in self.steps if name not in used or self.chance(0.15)]
        return Program(self.calls, self.steps, outputs)

    def draw_inputs(self):
        rank = len(self.sizes[0])
        layouts = [range(rank)] * 2
        layouts.append([self.choice([axis, None]) for axis in range(rank)])
        layouts.append(range(self.random.randint(0, rank), rank))
        layouts.append([rank - 1, self.random.randrange(rank)])
        for layout in layouts:
            shapes = [[1 if a is None else int(sizes[a]) for a in layout] for sizes in self.sizes]
            if max(map(math.prod, shapes)) <= _MAX_ELEMENTS:
                self.add_input(shapes, self.dtype)
        if not self.calls[0]:
            self.add_input([sizes[:1] for sizes in self.sizes], self.dtype)
        self.names = list(self.values[0])
        count = self.choice([1, 3, 20])
        self.positions = self.add_input(
            [[count]] * len(self.sizes), "int64", lambda shape, _: self.data.integers(-2, 2, shape)
        )

    def operand(self):
        return self.choice(self.names[-2:] if self.chance(0.6) else self.names)

    def partner(self, x):
        """A value that is likely to go with `x` in an elementwise op."""
        if self.chance(0.15):
            numbers = [0, 1, 2, 3] + [-1, 0.5, -0.0, 0.3] * is_float(self.values[0][x].dtype)
            return f"paddle.full_like({x}, {self.choice(numbers)})"
        return self.choice(self.names)

    def attempt(self, text):
        if text is None:
            return
        if self.differentiable and _KINKED.search(text):
            operands = [values[n] for values in self.values for n in re.findall(r"v\d+", text)]
            if any(x.bound.any() for x in operands):
                return
        if not self.is_affordable(text):
            return
        try:
            results = [eval(text, _REFERENCE, values) for values in self.values]
        except (ValueError, IndexError, TypeError):
            return
        if any(x.value.size > _MAX_ELEMENTS or x.ndim > 5 for x in results):
            return
        if any(2 * np.isinf(x.bound).sum() > x.value.size for x in results[:2]):
            return
        if self.differentiable and not all(np.isfinite(x.wide + x.bound).all() for x in results):
            return
        name = f"v{len(self.values[0])}"
        self.steps[name] = text
        self.names.append(name)
        for values, result in zip(self.values, results, strict=True):
            values[name] = result

    def is_affordable(self, text):
        """Whether broadcasting or multiplying the operands gives no huge result."""
        for values in self.values:
            shapes = [values[name].shape for name in re.findall(r"v\d+", text)]
            ranked = [(1,) * (6 - len(shape)) + shape for shape in shapes]
            if math.prod(map(max, zip(*ranked, strict=True))) > 4 * _MAX_ELEMENTS:
                return False
        return True

    def axes(self, value):
        return sorted(self.random.sample(range(value.ndim), self.random.randint(1, value.ndim)))

    def unary(self, x, value):
        names = ["bitwise_not"] if value.dtype.kind == "b" else ["neg", "abs", "sign", "square"]
        if is_float(value.dtype):
            if self.chance(0.2):
                return f"F.{self.choice(['gelu', 'silu', 'sigmoid'])}({x})"
            names += ["exp", "expm1", "log", "log1p", "tanh", "erf", "sin", "cos", "sqrt"]
            names += ["floor", "ceil", "trunc", "round", "isnan"]
        return f"paddle.{self.choice([*names, 'logical_not'])}({x})"

    def binary(self, x, value):
        names = ["equal", "not_equal", "less_than", "greater_equal", "logical_and"]
        if value.dtype.kind != "b":
            names += ["add", "subtract", "multiply"] * 5 + ["maximum", "minimum"]
            names += ["floor_divide", "remainder"]
        bits = ["bitwise_and", "bitwise_or", "bitwise_xor"]
        names += ["divide"] * 3 if is_float(value.dtype) else bits
        operands = self.random.sample([x, self.partner(x)], 2)
        return f"paddle.{self.choice(names)}({', '.join(operands)})"

    def cast(self, x, value):
        dtypes = [self.dtype] if self.differentiable or self.chance(0.3) else DTYPES
        return f"paddle.cast({x}, {self.choice(dtypes)!r})"

    def where(self, x, value):
        condition = f"paddle.less_than({self.choice(self.names)}, {self.choice(self.names)})"
        return f"paddle.where({condition}, {x}, {self.partner(x)})"

    def reduction(self, x, value, keepdim=None):
        if value.ndim == 0:
            return None
        names = ["sum", "sum", "max", "min", "all", "any"]
        names += ["prod", "argmax"] * (value.dtype.kind != "b")
        names += ["sum", "mean", "mean", "var", "logsumexp"] * is_float(value.dtype)
        name, axes = self.choice(names), self.axes(value)
        axis = axes[0] if name == "argmax" else axes
        return f"paddle.{name}({x}, axis={axis}, keepdim={keepdim or self.chance(0.5)})"

    def spread(self, x, value):
        if value.ndim == 0 or value.dtype.kind == "b":
            return None
        return f"paddle.subtract({self.operand()}, {self.reduction(x, value, keepdim=True)})"

    def normalization(self, x, value):
        if value.ndim == 0:
            return None
        name, axis = self.choice(["softmax", "log_softmax", None]), self.choice(self.axes(value))
        return f"F.{name}({x}, {axis})" if name else f"F.layer_norm({x}, {x}.shape[{axis}:])"

    def matmul(self, x, value):
        y = self.choice(self.names)
        other = self.values[0][y]
        if value.dtype.kind == "b" or 0 in (value.ndim, other.ndim):
            return None
        if any(v[x].value.size * v[y].value.size > 10**9 for v in self.values):
            return None
        if other.ndim > 1 and self.chance(0.5):
            order = [*range(other.ndim - 2), other.ndim - 1, other.ndim - 2]
            y = f"paddle.transpose({y}, {order})"
        return f"paddle.matmul({x}, {y})"

    def reshape(self, x, value):
        sizes = [f"{x}.shape[{axis}]" for axis in range(value.ndim)]
        if value.ndim == 0 or self.chance(0.3):
            return f"paddle.reshape({x}, {self.choice(self.names)}.shape)"
        axis, factor = self.random.randrange(value.ndim), self.choice([1, 2, 3, 4])
        if self.chance(0.2):
            self.random.shuffle(sizes)
        elif axis + 1 < value.ndim and self.chance(0.6):
            sizes[axis : axis + 2] = [" * ".join(sizes[axis : axis + 2])]
        else:
            sizes[axis : axis + 1] = self.random.sample([f"{sizes[axis]} // {factor}", factor], 2)
        return f"paddle.reshape({x}, [{', '.join(map(str, sizes))}])"

    def transpose(self, x, value):
        if value.ndim > 0 and self.chance(0.2):
            return f"paddle.flip({x}, {self.axes(value)})"
        return f"paddle.transpose({x}, {self.random.sample(range(value.ndim), value.ndim)})"

    def window(self, value):
        def part(size):
            if self.chance(0.15):
                return str(self.choice([0, -1, size // 2]))
            ends = [self.choice(["", "", "", 1, 2, -1, -2, size // 2]) for _ in range(2)]
            step = self.choice([1, 1, 1, 2, 3, -1, -2])
            return ":" if self.chance(0.4) else f"{ends[0]}:{ends[1]}:{step}"

        return ", ".join(map(part, value.shape)) or "..."

    def index(self, x, value):
        text = f"{x}[{self.window(value)}]"
        return text if self.chance(0.1) or self.is_filled(text) else None

    def is_filled(self, text):
        try:
            return eval(text, _REFERENCE, self.values[0]).value.size > 0
        except IndexError:
            return False

    def write(self, x, value):
        window, y = self.window(value), self.partner(x)
        return f"written({x}, at[{window}], {y}{self.choice(['', f'[{window}]'])})"

    def join(self, x, value):
        if value.ndim == 0:
            return None
        if self.chance(0.3) and is_float(value.dtype):
            widths = [self.choice([0, 0, 1, 3]) for _ in range(2 * value.ndim)]
            return f"F.pad({x}, {widths}, value={self.choice([0.0, 1.5])})"
        parts = [x] + [self.partner(x) for _ in range(self.choice([1, 1, 2]))]
        name, axis = self.choice(["concat", "concat", "stack"]), self.random.randrange(value.ndim)
        return f"paddle.{name}([{', '.join(parts)}], {axis})"

    def gather(self, x, value):
        if value.ndim == 0:
            return None
        return f"paddle.gather({x}, {self.positions}, {self.random.randrange(value.ndim)})"

    def expand(self, x, value):
        repeats = [self.choice([1, 1, 2, 3]) for _ in range(value.ndim or 1)]
        return self.choice(
            [
                f"paddle.tile({x}, {repeats})",
                f"paddle.unsqueeze({x}, {self.random.randint(0, value.ndim)})",
                f"paddle.broadcast_to({x}, {self.choice(self.names)}.shape)",
            ]
        )
