"""Dense work whose sizes change from call to call, eager and compiled, against the NumPy rules."""

import numpy as np
import pytest

import paddle
import paddle.nn.functional as F
from oarlock.core.native import native

#: Each is a function, and the shapes of its operands for a batch, a width and a length.
CASES = {
    "matmul": (paddle.matmul, lambda b, c, n: [(b, n, 2 * c), (b, 2 * c, n + c)]),
    "conv": (
        lambda x, w: F.conv2d(x, w, padding=1),
        lambda b, c, n: [(b, 2 * c, n, n + 1), (2 * c, 2 * c, 3, 3)],
    ),
    "same": (
        lambda x, w: F.conv2d(x, w, stride=2, padding="same"),
        lambda b, c, n: [(b, c, n, n + 1), (c, c, 3, 3)],
    ),
    "groups": (
        lambda x, w: F.conv2d(x, w, groups=2),
        lambda b, c, n: [(b, 2 * c, n, n), (2 * c, c, 3, 2)],
    ),
    "depthwise": (
        lambda x, w: F.conv2d(x, w, padding=1, groups=24),
        lambda b, c, n: [(b, 24, n, n), (24, 1, 3, 3)],
    ),
    "transposed": (
        lambda x, w: F.conv2d_transpose(x, w, stride=2),
        lambda b, c, n: [(b, c, n, n), (c, c + 1, 3, 3)],
    ),
    "attention": (
        lambda q, k: F.scaled_dot_product_attention(q, k, k, is_causal=True),
        lambda b, c, n: [(b, n, 4, c), (b, n + 2, 2, c)],
    ),
}
MODES = {
    "eager": lambda function: function,
    "whole": lambda function: paddle.jit.to_static(function, full_graph=True),
    "segments": paddle.jit.to_static,
}


def with_gradients(function, arrays):
    operands = [paddle.to_tensor(x, stop_gradient=False) for x in arrays]
    result = function(*operands)
    return [x.numpy() for x in (result, *paddle.grad((result * result).sum(), operands))]


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("name", CASES)
def test_sizes_that_change(name, mode, monkeypatch):
    (function, shapes), random = CASES[name], np.random.default_rng(0)
    run = MODES[mode](function)
    for sizes in [(8, 16, 17), (9, 18, 20), (11, 19, 22)]:
        arrays = [random.normal(size=shape).astype("f") for shape in shapes(*sizes)]
        found = with_gradients(run, arrays)
        with monkeypatch.context() as patch:
            for limit in ("primitive_size", "composite_size"):
                patch.setattr(native, limit, float("inf"))
            wanted = with_gradients(function, arrays)
        for a, b in zip(found, wanted, strict=True):
            np.testing.assert_allclose(a, b, 0, 3e-5 * np.abs(b).max())


def test_a_window_of_attention_may_be_a_size_a_tensor_or_a_float():
    def attend(x, window):
        return F.flashmask_attention(x, x, x, causal=True, window_size=window)

    halved = MODES["whole"](lambda x: attend(x, x.shape[1] // 2))
    for length in (200, 140, 150):
        x = paddle.randn([1, length, 2, 64])
        wanted = attend(x, length // 2).numpy()
        for found in (halved(x), attend(x, paddle.to_tensor(length // 2)), attend(x, length / 2)):
            np.testing.assert_allclose(found.numpy(), wanted, 1e-4, 1e-5)
