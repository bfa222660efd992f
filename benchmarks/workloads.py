"""The workloads' inputs, and what is common to every framework's version of them."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

Shapes = Sequence[tuple[int, ...]]


@dataclass(frozen=True)
class Work:
    """A workload at one set of sizes."""

    shapes: Shapes
    #: The shape and the bound of each parameter. They follow the other inputs.
    weights: Sequence[tuple[tuple[int, ...], float]] = ()
    keywords: dict[str, int] = field(default_factory=dict)
    #: The operations of its matrix products and convolutions, by the direct algorithms.
    flops: int = 0
    #: The leading arrays are rounded to odd multiples of these.
    steps: Sequence[float] = ()

    def arrays(self) -> list[np.ndarray]:
        random = np.random.default_rng(0)
        bounded = [*((shape, 1) for shape in self.shapes), *self.weights]
        arrays = [random.uniform(-b, b, shape).astype(np.float32) for shape, b in bounded]
        for n, step in enumerate(self.steps):
            arrays[n] = (arrays[n] // (2 * step) * 2 + 1) * step
        return arrays


@dataclass(frozen=True)
class Workload:
    group: str
    given: Work | Shapes
    odd: Work | Shapes
    #: The fewest passes over memory of the first input's size that can do the work.
    passes: int = 0
    #: The inputs whose gradients are taken of the function's result.
    differentiated: tuple[int, ...] = ()
    #: The workload whose function this one runs, if it has none of its own.
    like: str = ""

    def work(self, odd: bool) -> Work:
        work = self.odd if odd else self.given
        return work if isinstance(work, Work) else Work(work)

    def bytes_moved(self, odd: bool) -> int:
        return self.passes * 4 * math.prod(self.work(odd).shapes[0])


def matmul_work(rows: int, inner: int, columns: int) -> Work:
    return Work([(rows, inner), (inner, columns)], flops=2 * rows * inner * columns)


def transformer_work(batch: int, length: int, width: int, heads: int, grads: bool) -> Work:
    def linear(inputs: int, outputs: int) -> list[tuple[tuple[int, ...], float]]:
        return [((inputs, outputs), math.sqrt(3 / inputs)), ((outputs,), 0.1)]

    norm = [((width,), math.sqrt(3)), ((width,), 0.1)]
    attention = norm + linear(width, 3 * width) + linear(width, width)
    mlp = norm + linear(width, 4 * width) + linear(4 * width, width)
    flops = 2 * batch * length * width * (12 * width + 2 * length)
    return Work(
        [(batch, length, width)], attention + mlp, {"heads": heads}, flops * (1 + 2 * grads)
    )


def convnet_work(batch: int, narrow: int, wide: int, height: int, width: int, grads: bool) -> Work:
    full, halved = height * width, math.ceil(height / 2) * math.ceil(width / 2)
    layers = [(narrow, narrow, full)] * 2 + [(narrow, wide, halved), (wide, wide, halved)]
    weights, flops = [], []
    for inputs, outputs, pixels in layers:
        weights += [((outputs, inputs, 3, 3), math.sqrt(6 / (9 * inputs))), ((outputs,), 0.1)]
        flops.append(2 * batch * pixels * outputs * inputs * 9)
    shapes = [(batch, narrow, height, width)]
    if not grads:
        return Work(shapes, weights, flops=sum(flops))
    # If rounding moved an input of relu across zero, a gradient would change as much as if a kernel
    # had dropped a pixel. So the input of the nth inner relu is made an odd multiple of 32 ** -n.
    steps = 1, 1 / 16, 32**-1, 1 / 16, 32**-2, 1 / 16, 32**-3
    # The first convolution's input needs no gradient.
    return Work(shapes, weights, flops=3 * sum(flops) - flops[0], steps=steps)


WORKLOADS = {
    "swish_grads": Workload(
        "fusion", [(4000, 512)] * 8 + [(512,)], [(3989, 517)] * 8 + [(517,)], passes=20
    ),
    "add_n_32": Workload("fusion", [(512, 1024)] * 32, [(509, 1031)] * 32, passes=33),
    "broadcast_add": Workload(
        "fusion", [(100, 200, 300), (200, 1)], [(101, 199, 301), (199, 1)], passes=2
    ),
    "layer_norm_grads": Workload(
        "fusion",
        [(4096, 1024), (1024,), (1024,), (4096, 1024)],
        [(4093, 1031), (1031,), (1031,), (4093, 1031)],
        passes=5,
        differentiated=(0, 1, 2),
    ),
    "masked_softmax": Workload(
        "fusion", [(8, 12, 256, 256), (8, 1, 1, 256)], [(7, 13, 251, 263), (7, 1, 1, 263)], passes=2
    ),
    "bias_gelu": Workload("fusion", [(2048, 3072), (3072,)], [(2053, 3067), (3067,)], passes=2),
    "rms_residual": Workload(
        "fusion", [(2048, 2048)] * 2 + [(2048,)], [(2053, 2039)] * 2 + [(2039,)], passes=4
    ),
    "column_stats": Workload("fusion", [(8192, 1024)], [(8191, 1031)], passes=1),
    "matmul": Workload("dense", matmul_work(1024, 1024, 1024), matmul_work(1021, 1031, 1019)),
    "transformer_infer": Workload(
        "dense", transformer_work(8, 128, 384, 6, False), transformer_work(7, 131, 385, 7, False)
    ),
    "transformer_grads": Workload(
        "dense",
        transformer_work(8, 128, 384, 6, True),
        transformer_work(7, 131, 385, 7, True),
        differentiated=tuple(range(1, 13)),
    ),
    "convnet_infer": Workload(
        "dense", convnet_work(8, 64, 128, 56, 56, False), convnet_work(7, 67, 131, 57, 55, False)
    ),
    "convnet_grads": Workload(
        "dense",
        convnet_work(8, 64, 128, 56, 56, True),
        convnet_work(7, 67, 131, 57, 55, True),
        differentiated=tuple(range(1, 9)),
    ),
    "small_mlp_grads": Workload(
        "tiny",
        [(32, 16), (16, 32), (32, 32), (32, 1)],
        [(31, 17), (17, 33), (33, 29), (29, 1)],
        differentiated=(1, 2, 3),
    ),
    "tiny_ops": Workload("tiny", [(8,), (8,)], [(7,), (7,)]),
    "small_transformer": Workload(
        "small",
        transformer_work(4, 8, 32, 4, True),
        transformer_work(3, 9, 33, 3, True),
        differentiated=tuple(range(1, 13)),
        like="transformer_grads",
    ),
    "small_convnet": Workload(
        "small",
        convnet_work(2, 4, 8, 8, 8, True),
        convnet_work(3, 3, 7, 9, 7, True),
        differentiated=tuple(range(1, 9)),
        like="convnet_grads",
    ),
}


def swish_grads(exp: Callable[[Any], Any], *inputs: Any) -> list[Any]:
    """Swish and the pieces of seven of its gradients, as a naive differentiator leaves them.

    Each piece computes the exponential anew. Of the 27 results, 12 are distinct.
    """
    x, *grads, bias = inputs
    h = x + bias
    results = [h, h / (exp(-1.0 * h) + 1.0)]
    for number, grad in enumerate(grads):
        decay = exp(h * -1.0 + 0.0)
        denominator = 1.0 + decay
        results += [decay, denominator, grad / denominator]
        if number >= 3:
            results.append(denominator * denominator)
    return results


def broadcast_add(x: Any, y: Any) -> Any:
    return x + y


def column_stats(x: Any) -> Any:
    m = x.mean(0)
    return m, ((x - m) * (x - m)).mean(0)


def matmul(x: Any, y: Any) -> Any:
    return x @ y


def convnet(conv: Callable[..., Any], relu: Callable[[Any], Any], x: Any, *weights: Any) -> Any:
    h = relu(conv(x, *weights[0:2], stride=1))
    h = relu(conv(h, *weights[2:4], stride=1) + x)
    h = relu(conv(h, *weights[4:6], stride=2))
    return relu(conv(h, *weights[6:8], stride=1))


def mean_square(network: Callable[..., Any], *inputs: Any, **keywords: int) -> Any:
    out = network(*inputs, **keywords)
    return (out * out).mean()


def small_mlp_grads(tanh: Callable[[Any], Any], x: Any, first: Any, second: Any, last: Any) -> Any:
    out = tanh(tanh(x @ first) @ second) @ last
    return (out * out).mean()


def tiny_ops(x: Any, y: Any) -> Any:
    for _ in range(50):
        x = x * y + y
    return x
