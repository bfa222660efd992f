"""Quantised weights: their bytes, and the products with them."""

import hashlib

import numpy as np
import pytest

import paddle
from paddle.nn import quant

WEIGHT = (np.arange(256 * 32) ** 2 % 1009 - 504).reshape(256, 32).astype("float16") / 256


@pytest.mark.parametrize(
    ("algo", "group", "digest"),
    [
        ("weight_only_int8", -1, "7147e8aeca2567e2"),
        ("weight_only_int8", 64, "6da29415ec1957e9"),
        ("weight_only_int4", -1, "27c5018d47ec844e"),
        ("weight_only_int4", 128, "aa0e69cd0c6e7730"),
        ("llm.int8", -1, "34074bffbe3b8ef4"),
    ],
)
def test_the_bytes_are_those_that_real_paddle_writes(algo, group, digest):
    packed, scale = quant.weight_quantize(paddle.to_tensor(WEIGHT), algo, 80, group)
    found = hashlib.sha256(packed.numpy().tobytes() + scale.numpy().tobytes())
    assert found.hexdigest()[:16] == digest


@pytest.mark.parametrize("shape", [(128, 8), (70, 6)])
@pytest.mark.parametrize("group", [-1, 64])
@pytest.mark.parametrize(("kind", "top"), [("int8", 127), ("int4", 7)])
def test_a_product_is_that_with_the_rounded_weight(kind, top, group, shape):
    random, algo = np.random.default_rng(0), f"weight_only_{kind}"
    weight, x = (random.normal(size=size).astype("float32") for size in (shape, (3, shape[0])))
    weight[:, 1] = 0
    runs = [weight] if group == -1 else np.split(weight, [64])
    steps = [np.abs(run).max(0).clip(1e-30) / top for run in runs]
    rounded = np.concatenate(
        [np.rint(run / step) * step for run, step in zip(runs, steps, strict=True)]
    )
    packed, scale = quant.weight_quantize(paddle.to_tensor(weight), algo, group_size=group)
    found = quant.weight_dequantize(packed, scale, algo, group_size=group)
    np.testing.assert_allclose(found, rounded, atol=1e-6)
    given = paddle.to_tensor(x, stop_gradient=False)
    result = quant.weight_only_linear(
        given, packed, paddle.ones(shape[1:]), scale, kind, None, group
    )
    np.testing.assert_allclose(result.numpy(), x @ rounded + 1, atol=1e-4)
    np.testing.assert_allclose(paddle.grad(result, given)[0][0], rounded.sum(1), atol=1e-5)


@pytest.mark.parametrize("dtype", ["float16", "bfloat16"])
def test_compiled_products_in_16_bits(dtype):
    def products(x, weight):
        packed, scale = quant.weight_quantize(weight, "weight_only_int4")
        return packed, quant.weight_only_linear(x, packed, None, scale, "int4")

    x, weight = paddle.randn([3, 256]).astype(dtype), paddle.to_tensor(WEIGHT).astype(dtype)
    packed, result = paddle.jit.to_static(products, full_graph=True)(x, weight)
    expected = products(x, weight)
    assert result.dtype == x.dtype
    np.testing.assert_array_equal(packed, expected[0])
    np.testing.assert_allclose(result.float(), expected[1].float(), rtol=2e-2, atol=1e-2)


def test_llm_int8_rounds_all_features_but_the_large_ones():
    x = np.random.default_rng(0).normal(size=(4, 256)).astype("float32")
    x[1, 5] = 900
    packed, scale = quant.weight_quantize(paddle.to_tensor(WEIGHT), "llm.int8")
    step = np.where(x > 6, 0, np.abs(x)).max(1, keepdims=True) / 127
    rounded = np.rint(x / step) * step
    rounded[:, 5] = x[:, 5]
    found = quant.llm_int8_linear(paddle.to_tensor(x), packed, None, scale)
    np.testing.assert_allclose(found, rounded @ (packed.numpy().T * scale.numpy()), atol=1e-3)


def test_refusals():
    weight = paddle.to_tensor(WEIGHT)
    packed, scale = quant.weight_quantize(weight)
    with pytest.raises(ValueError, match="algorithm must be"):
        quant.weight_quantize(weight, "w4a8")
    with pytest.raises(NotImplementedError, match="75 or later"):
        quant.weight_quantize(weight, arch=70)
    with pytest.raises(ValueError, match=r"scale must be \[64\]"):
        quant.weight_dequantize(packed, scale, "weight_only_int4")
    with pytest.raises(ValueError, match="int8 matrix"):
        quant.weight_dequantize(weight, scale)
