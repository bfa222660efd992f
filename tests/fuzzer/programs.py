"""A program: Python source, what it is called with, and how it is compiled."""

import linecache
import math
import zlib
from dataclasses import MISSING, dataclass, fields
from typing import NamedTuple

import ml_dtypes
import numpy as np

import paddle

#: What a program's source may use without importing it.
NAMES = {"paddle": paddle, "F": paddle.nn.functional}
_SPECIAL = [np.nan, np.inf, -np.inf, 0.0, -0.0, 1e30, 1e-40]


def is_inexact(dtype):
    return dtype.kind not in "biu"


def dtype_named(name):
    return np.dtype(ml_dtypes.bfloat16 if name == "bfloat16" else name)


def as_array(tensor):
    array = np.array(tensor.numpy())
    return array.view(ml_dtypes.bfloat16) if array.dtype == np.uint16 else array


class Input(NamedTuple):
    dtype: str
    #: A letter stands for a size that each call gives.
    shape: tuple[int | str, ...]
    #: "normal", "special" (NaN, infinity, overflow), "ties", "positions" or "count".
    elements: str = "normal"
    is_strided: bool = False
    wants_gradient: bool = False

    def array(self, sizes, random):
        shape, dtype = [sizes.get(size, size) for size in self.shape], dtype_named(self.dtype)
        is_special = self.elements == "special"
        if not is_inexact(dtype):
            usual = (-(2**63), 2**63) if is_special else (0, 2) if dtype.kind == "b" else (-8, 9)
            ends = {"positions": (-2, 2), "count": (0, 4)}.get(self.elements, usual)
            return np.asarray(random.integers(*ends, shape)).astype(dtype)
        array = random.normal(size=shape)
        if dtype.kind == "c":
            array = array + 1j * random.normal(size=shape)
        if is_special:
            chosen = random.random(shape) < 3 / (math.prod(shape) + 10)
            array = np.where(chosen, random.choice(_SPECIAL, shape), array)
        with np.errstate(all="ignore"):
            array = np.asarray(np.round(array * 2) / 2 if self.elements == "ties" else array)
            return array.astype(np.float32 if dtype.itemsize == 2 else dtype).astype(dtype)

    def tensors(self, sizes, seed):
        """A leaf, and the argument that is made from it, which may be written to."""
        array = self.array(sizes, np.random.default_rng(seed))
        is_strided = self.is_strided and array.ndim > 0
        stored = np.repeat(array.T, 2, -1) if is_strided else array
        leaf = paddle.to_tensor(stored, stop_gradient=not self.wants_gradient)
        if is_strided:
            return leaf, leaf.clone()[..., ::2].transpose(list(range(array.ndim))[::-1])
        return leaf, leaf.clone()


@dataclass(frozen=True)
class Program:
    #: Defines `program`, which takes the `inputs` in their order and returns a list of tensors.
    source: str
    inputs: dict[str, Input]
    #: The sizes of each call.
    calls: list[dict[str, int]]
    #: "whole" (`full_graph=True`), "segments" (`full_graph=False`) or "eager" (a kernel per op).
    mode: str = "whole"
    #: Whether `input_spec` declares the sizes that change. Otherwise the compiler finds them.
    declares: bool = False
    #: How many times the results are differentiated, outside the function.
    order: int = 0
    #: Whether kernels take every tensor to be too large for the cache.
    streams: bool = False
    seed: int = 0

    def function(self):
        """A new function, whose source `to_static` can find."""
        name, namespace = "<program>", dict(NAMES)
        linecache.cache[name] = len(self.source), None, self.source.splitlines(True), name
        exec(compile(self.source, name, "exec"), namespace)
        return namespace["program"]

    def tensors(self, call):
        """The leaves and the arguments of a call. They stay the same as others are taken out."""
        pairs = [
            entry.tensors(self.calls[call], [self.seed, call, zlib.crc32(name.encode())])
            for name, entry in self.inputs.items()
        ]
        return [leaf for leaf, _ in pairs], [argument for _, argument in pairs]

    def input_spec(self):
        first = self.calls[0]
        known = {k: n if all(c[k] == n for c in self.calls) else None for k, n in first.items()}
        return [
            paddle.static.InputSpec([known.get(size, size) for size in entry.shape], entry.dtype)
            for entry in self.inputs.values()
        ]

    def script(self, device="cpu"):
        """A file that checks this program, if the folder `tests` is on the path."""
        settings = [
            f"    {field.name}={getattr(self, field.name)!r},\n"
            for field in fields(self)[2:]
            if field.default is MISSING or getattr(self, field.name) != field.default
        ]
        inputs = [f"        {name!r}: Input{tuple(x)},\n" for name, x in self.inputs.items()]
        return (
            "from fuzzer.checking import check\nfrom fuzzer.programs import Input, Program\n\n"
            f'program = Program(\n    """\n{self.source.strip()}\n""",\n'
            f"    inputs={{\n{''.join(inputs)}    }},\n{''.join(settings)})\n"
            f"check(program, {device!r})\n"
        )
