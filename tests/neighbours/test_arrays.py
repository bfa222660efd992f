"""Tensors beside those of PyTorch and JAX, and in matplotlib."""

import io

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import torch
from matplotlib.figure import Figure

import child_process
import paddle

DTYPES = ["bool", "uint8", "int32", "float16", "bfloat16", "float32", "complex64"]
VIEWS = [lambda x: x, lambda x: x.T, lambda x: x[1:, ::2], lambda x: x[1, 2], lambda x: x[:0]]


@pytest.mark.parametrize("dtype", [*DTYPES, "int64", "float64"])
@pytest.mark.parametrize("view", VIEWS)
@pytest.mark.parametrize("as_capsule", [False, True])
def test_torch_shares_both_ways(dtype, view, as_capsule):
    ours = view(paddle.arange(12).reshape([3, 4]).astype(dtype))
    theirs = view(torch.arange(12).reshape(3, 4).to(getattr(torch, dtype)))
    taken = torch.from_dlpack(paddle.to_dlpack(ours) if as_capsule else ours)
    given = paddle.from_dlpack(torch.to_dlpack(theirs) if as_capsule else theirs)
    assert (taken.dtype, given.dtype) == (theirs.dtype, ours.dtype)
    assert taken.tolist() == given.tolist() == theirs.tolist()
    for x, other in [(ours, taken), (given, theirs)]:
        other.fill_(0)
        assert x.tolist() == other.tolist()
        x.fill_(1)
        assert other.tolist() == torch.ones_like(other).tolist()


def test_torch_survives_a_view_that_runs_backwards():
    assert torch.from_dlpack(paddle.arange(3)[::-1]).tolist() == [2, 1, 0]


def test_a_type_that_is_not_here_is_refused():
    with pytest.raises(BufferError, match="8 bits"):
        paddle.from_dlpack(torch.zeros(2, dtype=torch.float8_e5m2))


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("shape", [(), (0, 3), (2, 3)])
def test_jax_both_ways(dtype, shape):
    ours, theirs = paddle.ones(shape, dtype), jnp.ones(shape, dtype)
    taken, given = jnp.from_dlpack(ours), paddle.from_dlpack(theirs)
    assert (taken.dtype, given.dtype) == (theirs.dtype, ours.dtype)
    assert taken.tolist() == given.tolist() == theirs.tolist()


def test_jax_makes_no_copy():
    ours, theirs = paddle.ones([1 << 18]) * 2, jnp.ones(5)
    assert jax.dlpack.from_dlpack(ours, copy=False).unsafe_buffer_pointer() == ours.data_ptr()
    assert paddle.from_dlpack(theirs).data_ptr() == theirs.unsafe_buffer_pointer()


@pytest.mark.parametrize("order", ["paddle, torch, jax", "jax, torch, paddle"])
def test_all_three_compute_in_one_process(order):
    script = f"""
        import {order}
        ours = paddle.jit.to_static(lambda x: (x @ x).tanh().sum())
        theirs = jax.jit(lambda x: jax.numpy.tanh(x @ x).sum())
        x = paddle.full([400, 400], 0.05)
        t = torch.from_dlpack(x)
        sums = [ours(x), (t @ t).tanh().sum(), theirs(jax.numpy.from_dlpack(x)), ours(x)]
        print([float(each) for each in sums])
    """
    np.testing.assert_allclose(child_process.answer(script), 160000 * np.tanh(1), rtol=1e-3)


def test_matplotlib_draws_tensors():
    x, axes = paddle.linspace(0, 1, 5), Figure().subplots()
    (line,) = axes.plot(x, x * paddle.ones([1]).requires_grad_())
    np.testing.assert_array_equal(line.get_xydata(), np.stack([x.numpy()] * 2, 1))
    assert axes.scatter(x, x, c=x).get_offsets().shape == (5, 2)
    assert axes.imshow(paddle.rand([4, 4, 3])).get_size() == (4, 4)
    assert axes.hist(x, bins=2)[0].tolist() == [2, 3]
    assert [bar.get_height() for bar in axes.bar(paddle.arange(5), x)] == x.tolist()
    assert axes.plot(list(x))[0].get_ydata().tolist() == x.tolist()
    axes.figure.savefig(io.BytesIO())
