"""The workloads' inputs, and what is common to every framework's version of them."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

Shapes = Sequence[tuple[int, ...]]


@dataclass(frozen=True)
class Workload:
    group: str
    shapes: Shapes
    odd_shapes: Shapes
    #: The fewest passes over memory of the first input's size that can do the work.
    passes: int = 0
    #: The inputs whose gradients are taken of the function's result.
    differentiated: tuple[int, ...] = ()

    def inputs(self, odd: bool) -> list[np.ndarray]:
        random = np.random.default_rng(0)
        shapes = self.odd_shapes if odd else self.shapes
        return [random.uniform(-1, 1, shape).astype(np.float32) for shape in shapes]

    def bytes_moved(self, odd: bool) -> int:
        return self.passes * 4 * math.prod((self.odd_shapes if odd else self.shapes)[0])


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
    "small_mlp_grads": Workload(
        "tiny",
        [(32, 16), (16, 32), (32, 32), (32, 1)],
        [(31, 17), (17, 33), (33, 29), (29, 1)],
        differentiated=(1, 2, 3),
    ),
    "tiny_ops": Workload("tiny", [(8,), (8,)], [(7,), (7,)]),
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


def small_mlp_grads(tanh: Callable[[Any], Any], x: Any, first: Any, second: Any, last: Any) -> Any:
    out = tanh(tanh(x @ first) @ second) @ last
    return (out * out).mean()


def tiny_ops(x: Any, y: Any) -> Any:
    for _ in range(50):
        x = x * y + y
    return x
