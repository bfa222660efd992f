"""Gradient clipping. `tests/paddle/optimizer` has it inside optimizers."""

import pytest

import paddle
from paddle import nn


def clipped(clip, *grads, dtype="float32"):
    tensors = [None if grad is None else paddle.to_tensor(grad).astype(dtype) for grad in grads]
    pairs = clip([(paddle.zeros([1]), tensor) for tensor in tensors])
    assert all(grad.dtype == getattr(paddle, dtype) for _, grad in pairs)
    return [x for _, grad in pairs for x in grad.astype("float64").tolist()]


@pytest.mark.parametrize("dtype", ["float16", "bfloat16", "float32", "float64"])
@pytest.mark.parametrize(
    ("clip", "expected"),
    [
        (nn.ClipGradByValue(400.0), [384, -400, 0]),
        (nn.ClipGradByValue(2.0, 1.0), [2, 1, 1]),
        (nn.ClipGradByNorm(400.0), [384, -400, 0]),
        (nn.ClipGradByGlobalNorm(5.0), [3, -4, 0]),
        (nn.ClipGradByGlobalNorm(5.0, auto_skip_clip=True), [3, -4, 0]),
        (nn.ClipGradByGlobalNorm(1000.0, auto_skip_clip=True), [384, -512, 0]),
    ],
)
def test_values(clip, expected, dtype):
    assert clipped(clip, [384.0], None, [-512.0], [0.0], dtype=dtype) == pytest.approx(expected)


def test_zero_gradients_and_a_zero_limit():
    assert clipped(nn.ClipGradByGlobalNorm(0.0), [0.0]) == [0]
    assert clipped(nn.ClipGradByNorm(0.0), [0.0], [2.0]) == [0, 0]


def test_only_the_global_norm_changes_grad():
    grad = paddle.to_tensor([3.0, 4.0])
    nn.ClipGradByNorm(1.0)([(grad, grad)])
    assert grad.tolist() == [3, 4]
    nn.ClipGradByGlobalNorm(2.5)([(grad, grad)])
    assert grad.tolist() == [1.5, 2]


def test_bad_limits():
    with pytest.raises(AssertionError, match="positive"):
        nn.ClipGradByValue(-1.0)
    with pytest.raises(ValueError, match="exceed"):
        nn.ClipGradByValue(1.0, 2.0)
