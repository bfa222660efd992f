"""Checks a compiled program of `random_programs` against its references."""

from functools import partial

import numpy as np

import paddle
from random_programs import as_array, as_tensor


def _compiled(program):
    def run(*inputs):
        return program(*inputs)

    return paddle.jit.to_static(run, input_spec=program.input_spec, full_graph=True)


def compare(program, arrays, found):
    """Assert that the arrays `found` are the program's results, within the rounding bounds."""
    for name, actual, wanted in zip(program.outputs, found, program.expected(arrays), strict=True):
        assert (actual.shape, actual.dtype) == (wanted.shape, wanted.dtype), name
        with np.errstate(all="ignore"):
            wrong = wanted.mismatches(actual)
        assert not wrong.any(), (
            f"{name} is wrong in {wrong.sum()} of {wrong.size} places: {actual[wrong][:3]} "
            f"for {wanted.value[wrong][:3]} within {wanted.bound[wrong][:3]}"
        )


def check_values(program):
    compiled = _compiled(program)
    for arrays in program.calls:
        inputs = [as_tensor(array) for array in arrays]
        compare(program, arrays, [as_array(result) for result in compiled(*inputs)])
        for tensor, array in zip(inputs, arrays, strict=True):
            assert as_array(tensor).tobytes() == array.tobytes(), "An input was changed."


def _nudged(x, random):
    epsilon = np.finfo(x.dtype).eps
    return np.asarray(x * (1 + 4 * epsilon * random.normal(size=x.shape)), x.dtype)


def _gradients(function, arrays, change_seed=lambda seed: seed):
    inputs = [as_tensor(array).detach() for array in arrays]
    leaves = [tensor for tensor in inputs if tensor.numpy().dtype.kind == "f"]
    for leaf in leaves:
        leaf.stop_gradient = False
    results, random, loss = function(*inputs), np.random.default_rng(0), 0
    for result in results:
        if (dtype := result.numpy().dtype).kind == "f":
            weights = change_seed(np.asarray(random.normal(size=list(result.shape)), dtype))
            loss = loss + (result * paddle.to_tensor(weights)).sum()
    loss = loss + leaves[0].sum()
    grads = paddle.grad(loss, leaves, allow_unused=True)
    pairs = zip(leaves, grads, strict=True)
    return results, [(paddle.zeros_like(x) if grad is None else grad).numpy() for x, grad in pairs]


def check_gradients(program):
    """Compiled and eager gradients may differ as much as moving the inputs a little changes them.

    That is backward stability: rounding acts like a few ulps on the inputs and on the seeds.
    """
    compiled, nudge = _compiled(program), partial(_nudged, random=np.random.default_rng(1))
    for arrays in program.calls:
        results, found = _gradients(compiled, arrays)
        compare(program, arrays, [as_array(result) for result in results])
        epsilon = np.finfo(arrays[0].dtype).eps
        wanted = _gradients(program, arrays)[1]
        near = _gradients(program, [*map(nudge, arrays[:-1]), arrays[-1]], nudge)[1]
        for number, (actual, eager, other) in enumerate(zip(found, wanted, near, strict=True)):
            finite = np.isfinite(eager) & np.isfinite(other)
            sensitivity = np.abs(eager[finite] - other[finite]).max(initial=0)
            scale = np.abs(eager[finite]).max(initial=1)
            tolerance = 32 * sensitivity + 256 * epsilon * scale
            np.testing.assert_allclose(
                actual[finite], eager[finite], 0, tolerance, err_msg=f"gradient of v{number}"
            )


def shrunk(program, check):
    """The shortest part of a failing program that fails too."""
    parts = [program.returning([name]) for name in program.steps]
    parts += [program.returning([a, b]) for a in program.outputs for b in program.outputs if a < b]
    for part in sorted(parts, key=lambda part: len(part.steps)):
        try:
            check(part)
        except Exception:
            return part
    return program
