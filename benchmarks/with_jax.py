"""The workloads in JAX."""

from functools import partial

import jax
import jax.numpy as jnp
import workloads


def layer_norm_grads(x, w, b, g):
    normal = (x - x.mean(-1, keepdims=True)) * jax.lax.rsqrt(x.var(-1, keepdims=True) + 1e-5)
    return ((normal * w + b) * g).sum()


def rms_residual(x, r, weight):
    h = x + r
    return h, h * jax.lax.rsqrt((h * h).mean(-1, keepdims=True) + 1e-6) * weight


FUNCTIONS = {
    "swish_grads": partial(workloads.swish_grads, jnp.exp),
    "add_n_32": lambda *xs: sum(xs[1:], xs[0]),
    "layer_norm_grads": layer_norm_grads,
    "masked_softmax": lambda x, m: jax.nn.softmax(x * 0.125 + m),
    "bias_gelu": lambda x, b: jax.nn.gelu(x + b, approximate=False),
    "rms_residual": rms_residual,
    "small_mlp_grads": partial(workloads.small_mlp_grads, jnp.tanh),
}


def prepare(function, arrays, differentiated, mode):
    """A call of `function` as a user makes it, which waits for the results."""
    inputs = jax.block_until_ready([jax.device_put(array) for array in arrays])
    function = jax.jit(jax.grad(function, differentiated) if differentiated else function)
    return lambda: jax.block_until_ready(function(*inputs))
