"""Seeded random programs of views and writes, run eagerly, against NumPy.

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
            name = draw.choice(MAKERS + WRITES + ["detach"] * 2 * cuts_tape)
            is_untaped = cuts_tape and draw.random() < 0.15
            self.lines.append((name, draw.randrange(count), draw.randrange(count), is_untaped))
            count += name not in WRITES
        self.returned = [draw.randrange(count) for _ in range(draw.randint(1, 4))]

    def __call__(self, *inputs):
        variables = list(inputs)
        for name, a, b, is_untaped in self.lines:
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


def on_paddle(function):
    """The values, and the gradients unless a saved tensor was overwritten."""
    leaves = [paddle.to_tensor(x, stop_gradient=number == 2) for number, x in enumerate(start())]
    inputs = [leaf * 1 for leaf in leaves]
    tensors = function(*inputs) + inputs
    values = [tensor.numpy() for tensor in tensors]
    try:
        found = paddle.grad(loss_of(tensors), leaves[:2], allow_unused=True)
        grads = [np.zeros(SHAPE) if grad is None else grad.numpy() for grad in found]
    except RuntimeError as error:
        assert "changed in place" in str(error)
        grads = None
    with paddle.no_grad():
        return values + overwrite_in_turn(tensors, paddle.Tensor.numpy), grads


@pytest.mark.parametrize("cuts_tape", [False, True])
def test_eager_code_has_numpys_values_sharing_and_gradients(cuts_tape):
    for seed in range(120):
        program = Program(seed, cuts_tape)
        (values, grads), (found, found_grads) = on_numpy(program), on_paddle(program)
        context = f"seed {seed}: {program}"
        for got, expected in zip(found, values, strict=True):
            assert got.shape == expected.shape and abs(got - expected).max() < 1e-9, context
        # A complex step knows nothing of `detach` and `no_grad`.
        if found_grads is not None and not cuts_tape:
            assert np.allclose(found_grads, grads, rtol=1e-9, atol=1e-9), context
