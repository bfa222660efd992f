"""The workloads in PyTorch."""

from functools import partial

import torch
import torch.nn.functional as F
import workloads


def rms_residual(x, r, weight):
    h = x + r
    return h, h * torch.rsqrt((h * h).mean(-1, keepdim=True) + 1e-6) * weight


FUNCTIONS = {
    "swish_grads": partial(workloads.swish_grads, torch.exp),
    "add_n_32": lambda *xs: sum(xs[1:], xs[0]),
    "layer_norm_grads": lambda x, w, b, g: (F.layer_norm(x, x.shape[-1:], w, b) * g).sum(),
    "masked_softmax": lambda x, m: F.softmax(x * 0.125 + m, -1),
    "bias_gelu": lambda x, b: F.gelu(x + b),
    "rms_residual": rms_residual,
    "small_mlp_grads": partial(workloads.small_mlp_grads, torch.tanh),
}


def prepare(function, arrays, differentiated, mode):
    """A call of `function` as a user makes it."""
    inputs = [torch.tensor(a, requires_grad=n in differentiated) for n, a in enumerate(arrays)]
    if mode == "compiled":
        torch.compiler.reset()
        function = torch.compile(function, fullgraph=True, dynamic=False)
    if differentiated:
        targets = [inputs[n] for n in differentiated]
        return lambda: torch.autograd.grad(function(*inputs), targets)
    return lambda: function(*inputs)
