"""Times one function eagerly and compiled, and shows what the compiler made of it."""

import functools
import timeit

import numpy as np

import paddle
import paddle.nn.functional as F


def block(x, residual, bias, weight):
    """The end of a transformer's feed-forward layer: bias, GELU, residual and RMS norm."""
    h = F.gelu(x + bias) + residual
    return h * paddle.rsqrt((h * h).mean(axis=-1, keepdim=True) + 1e-6) * weight


def milliseconds(function, *inputs):
    return 1e3 * min(timeit.repeat(functools.partial(function, *inputs), number=1, repeat=20))


def main():
    inputs = [paddle.randn(shape) for shape in ([4096, 1024], [4096, 1024], [1024], [1024])]
    compiled = paddle.jit.to_static(block, full_graph=True)
    np.testing.assert_allclose(compiled(*inputs), block(*inputs), rtol=1e-5, atol=1e-5)
    print(paddle.jit.explain(compiled, *inputs))

    eager_time, compiled_time = milliseconds(block, *inputs), milliseconds(compiled, *inputs)
    print(f"\neager     {eager_time:6.2f} ms")
    print(f"compiled  {compiled_time:6.2f} ms, {eager_time / compiled_time:.1f} times as fast")


if __name__ == "__main__":
    main()
