"""The workloads in Paddle's API. Oarlock and PaddlePaddle both run this file."""

from functools import partial

import workloads

import paddle
import paddle.nn.functional as F


def rms_residual(x, r, weight):
    h = x + r
    return h, h * paddle.rsqrt((h * h).mean(-1, keepdim=True) + 1e-6) * weight


FUNCTIONS = {
    "swish_grads": partial(workloads.swish_grads, paddle.exp),
    "add_n_32": lambda *xs: paddle.add_n(list(xs)),
    "layer_norm_grads": lambda x, w, b, g: (F.layer_norm(x, x.shape[-1:], w, b) * g).sum(),
    "masked_softmax": lambda x, m: F.softmax(x * 0.125 + m),
    "bias_gelu": lambda x, b: F.gelu(x + b),
    "rms_residual": rms_residual,
    "small_mlp_grads": partial(workloads.small_mlp_grads, paddle.tanh),
}


def prepare(function, arrays, differentiated, mode):
    """A call of `function` as a user makes it."""
    inputs = [
        paddle.to_tensor(array, stop_gradient=n not in differentiated)
        for n, array in enumerate(arrays)
    ]
    if mode != "eager":
        function = paddle.jit.to_static(function, full_graph=mode == "compiled")
    if differentiated:
        targets = [inputs[n] for n in differentiated]
        return lambda: paddle.grad(function(*inputs), targets)
    return lambda: function(*inputs)
