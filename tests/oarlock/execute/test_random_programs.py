"""Seeded random programs of views and writes, in every mode, against NumPy.

NumPy gives the values and the aliasing. It gives gradients too, by a complex step: for a function
that is real on the reals, the imaginary part of f(x + ih) is h times its derivative.
"""

import contextlib
import random

import numpy as np
import pytest

import paddle

STEP = 1e-30
SHAPE = (2, 3)


def reshaped(x, shape):
    """Paddle's reshape: a view of what is contiguous, and otherwise a copy."""
    if isinstance(x, np.ndarray) and not x.flags.c_contiguous:
        x = x.copy()
    return x.reshape(shape)


def fresh(x):
    return np.array(x, order="C") if isinstance(x, np.ndarray | np.generic) else x


def apply(name, a, b):
    """One instruction, on arrays or on tensors. A write gives None."""
    is_numpy = isinstance(a, np.ndarray)
    match name:
        case "sin":
            return fresh(np.sin(a)) if is_numpy else a.sin()
        case "clone":
            return a.copy() if is_numpy else a.clone()
        case "add":
            return fresh(a + (b if a.shape == b.shape else b.mean()))
        case "multiply":
            return fresh(a * b.mean())
        case "transpose":
            return a.T
        case "row":
            return a[-1, ...] if a.ndim else a[None]
        case "tail":
            return a[..., a.shape[-1] // 2 :] if a.ndim else a[None]
        case "reverse":
            return a[::-1] if a.ndim else a[None]
        case "flatten":
            return reshaped(a, [-1])
        case "detach":
            return a[...] if is_numpy else a.detach()
        case "fill":
            a[...] = 0.25
        case "assign":
            a[...] = b if a.shape == b.shape else b.mean()
        case "assign_row":
            a[0 if a.ndim else ...] = b.mean() * 0.5
        case "add_" if is_numpy:
            a += b.mean()
        case "add_":
            a.add_(b.mean())
        case "multiply_" if is_numpy:
            a *= np.sin(b if a.shape == b.shape else b.mean())
        case "multiply_":
            a.multiply_((b if a.shape == b.shape else b.mean()).sin())
    return None


MAKERS = ["sin", "clone", "add", "multiply", "transpose", "row", "tail", "reverse", "flatten"]
WRITES = ["fill", "assign", "assign_row", "add_", "multiply_"]


class Program:
    def __init__(self, seed, cuts_tape):
        draw = random.Random(seed)
        self.lines, count = [], 3
        for _ in range(draw.randint(2, 10)):
            name = draw.choice(MAKERS + WRITES + ["read"] + ["detach"] * 2 * cuts_tape)
            is_untaped = cuts_tape and draw.random() < 0.15
            self.lines.append((name, draw.randrange(count), draw.randrange(count), is_untaped))
            count += name not in [*WRITES, "read"]
        self.returned = [draw.randrange(count) for _ in range(draw.randint(1, 4))]

    def __call__(self, *inputs, reads=False):
        variables = list(inputs)
        for name, a, b, is_untaped in self.lines:
            if name == "read":
                if reads:
                    variables[a].numpy()
                continue
            with paddle.no_grad() if is_untaped else contextlib.nullcontext():
                result = apply(name, variables[a], variables[b])
            variables += [] if result is None else [result]
        return [variables[number] for number in self.returned]

    def __repr__(self):
        return f"{self.lines} -> {self.returned}"


def loss_of(tensors):
    return sum((x * 1.0 * (x + number)).sum() for number, x in enumerate(tensors))


def start():
    return list(np.random.default_rng(0).uniform(-1, 1, (3, *SHAPE)))


def overwrite_in_turn(tensors, values_of):
    """The values of all after a write to each, which shows which of them share elements."""
    seen = []
    for number, tensor in enumerate(tensors):
        tensor[...] = 10.0 + number
        seen += [values_of(other) for other in tensors]
    return seen


def on_numpy(program):
    inputs = start()
    arrays = program(*inputs) + inputs
    values = [array.copy() for array in arrays]
    grads = np.zeros((2, *SHAPE))
    for number, *index in np.ndindex(grads.shape):
        inputs = [array.astype(complex) for array in start()]
        inputs[number][tuple(index)] += STEP * 1j
        grads[number, *index] = loss_of(program(*inputs) + inputs).imag / STEP
    return values + overwrite_in_turn(arrays, np.copy), grads


def on_paddle(function, **options):
    """The values, the gradients (None if a saved tensor was overwritten) and the flags."""
    leaves = [paddle.to_tensor(x, stop_gradient=number == 2) for number, x in enumerate(start())]
    inputs = [leaf * 1 for leaf in leaves]
    tensors = function(*inputs, **options) + inputs
    values = [tensor.numpy() for tensor in tensors]
    flags = [tensor.stop_gradient for tensor in tensors]
    try:
        found = paddle.grad(loss_of(tensors), leaves[:2], allow_unused=True)
        grads = [np.zeros(SHAPE) if grad is None else grad.numpy() for grad in found]
    except RuntimeError as error:
        assert "changed in place" in str(error)
        grads = None
    with paddle.no_grad():
        return values + overwrite_in_turn(tensors, paddle.Tensor.numpy), grads, flags


def check(seed, cuts_tape, backend):
    program = Program(seed, cuts_tape)
    values, grads = on_numpy(program)
    eager = on_paddle(program)
    whole = paddle.jit.to_static(program, backend=backend, full_graph=True)
    lazy = paddle.jit.to_static(program, backend=backend)
    if cuts_tape:
        grads = eager[1]
    runs = {
        "eager": lambda: eager,
        "whole": lambda: on_paddle(whole),
        "whole again": lambda: on_paddle(whole),
        "lazy": lambda: on_paddle(lazy, reads=True),
        "lazy again": lambda: on_paddle(lazy, reads=True),
        "lazy, third call": lambda: on_paddle(lazy, reads=True),
    }
    for mode, run in runs.items():
        got_values, got_grads, flags = run()
        context = f"seed {seed}, {mode}: {program}"
        for got, expected in zip(got_values, values, strict=True):
            assert got.shape == expected.shape and abs(got - expected).max() < 1e-9, context
        assert flags == eager[2], f"flags, {context}"
        assert got_grads is not None or eager[1] is None, f"stale, {context}"
        if got_grads is not None and grads is not None:
            assert np.allclose(got_grads, grads, rtol=1e-9, atol=1e-9), f"gradients, {context}"


@pytest.mark.parametrize("cuts_tape", [False, True])
def test_graphs_on_numpy(cuts_tape):
    for seed in range(120):
        check(seed, cuts_tape, None)


@pytest.mark.parametrize("cuts_tape", [False, True])
def test_native_kernels(cuts_tape):
    for seed in range(1000, 1010):
        check(seed, cuts_tape, "CINN")


@pytest.mark.parametrize(("backend", "count"), [(None, 40), ("CINN", 2)])
def test_inputs_whose_memory_another_library_has(backend, count, pytestconfig):
    for seed in range(count * (20 if pytestconfig.getoption("matrix") else 1)):
        program = Program(seed, cuts_tape=False)
        compiled = [
            paddle.jit.to_static(program, None, None, backend, full_graph=x) for x in (0, 1)
        ]
        for function in (program, *compiled, *compiled):
            arrays, foreign = start(), start()
            expected, found = program(*arrays), function(*map(paddle.from_dlpack, foreign))
            assert np.allclose(foreign, arrays), program
            for array in arrays + foreign:
                array += 1
            for got, wanted in zip(found, expected, strict=True):
                assert np.allclose(got.numpy(), wanted), program
