"""The tiled attention kernels, against the whole matrix of weights in NumPy."""

import tracemalloc

import numpy as np
import pytest
import scipy.special

import paddle
import paddle.nn.functional as F
from guarded_kernels import Kernels, cases
from native_graphs import TARGETS
from oarlock.autodiff.replay import pull_back
from oarlock.base import dtypes
from oarlock.composites.attention import Band, attention
from oarlock.primitives.conversion import cast
from oarlock.runtime import buffers

BANDS = [Band(None, 0), Band(None, 0, True), Band(7, 2), Band(100, None, True), Band(0, 0)]
LIMITS = {dtypes.float32: 2e-5, dtypes.float64: 1e-12, dtypes.bfloat16: 5e-3}


def pytest_generate_tests(metafunc):
    cases(metafunc, 8)


def expected(query, key, value, grad, *masks, scale, band, kept_factor):
    """The result, and the gradients of its product with `grad`."""
    query, key, value, grad = (x.astype(np.float64) for x in (query, key, value, grad))
    kept = masks[-1] * kept_factor if kept_factor else 1
    repeats = query.shape[1] // key.shape[1]
    key, value = key.repeat(repeats, 1), value.repeat(repeats, 1)
    scores = query @ key.swapaxes(2, 3) * scale
    seen = np.ones(scores.shape, bool)
    if band:
        lead = scores.shape[3] - scores.shape[2] if band.ends_meet else 0
        seen = seen if band.after is None else np.tril(seen, lead + band.after)
        seen = seen if band.before is None else np.triu(seen, lead - band.before)
    for mask in masks[: len(masks) - bool(kept_factor)]:
        seen, scores = (seen & mask, scores) if mask.dtype == bool else (seen, scores + mask)
    weights = scipy.special.softmax(np.where(seen, scores, -1e300), 3) * seen
    slopes = grad @ value.swapaxes(2, 3) * kept
    slopes = weights * (slopes - (slopes * weights).sum(3, keepdims=True)) * scale
    shared = slopes.swapaxes(2, 3) @ query, (weights * kept).swapaxes(2, 3) @ grad
    shared = [x.reshape(len(x), -1, repeats, *x.shape[2:]).sum(2) for x in shared]
    return [weights * kept @ value, slopes @ key, *shared]


def with_gradients(attributes):
    def function(query, key, value, grad, *masks):
        def attend(*operands):
            return [cast(attention(*operands, *masks, **attributes)[0], query.dtype)]

        operands = [query, key, value]
        return [*attend(*operands), *pull_back(attend, operands, [grad], [True] * 3)]

    return function


def operands(random, batch, groups, repeats, queries, keys, features, dtype=dtypes.float32):
    heads, (first, last) = groups * repeats, features
    shapes = (
        (heads, queries, first),
        (groups, keys, first),
        (groups, keys, last),
        (heads, queries, last),
    )
    return [random.normal(size=(batch, *shape)).astype(dtype) for shape in shapes]


def check(kernels, arrays, attributes):
    assert {"tiled_attention", "tiled_attention_gradient"} <= set(kernels.ops)
    for found, wanted in zip(kernels(*arrays), expected(*arrays, **attributes), strict=True):
        limit = LIMITS[found.dtype] * np.abs(wanted).max(initial=1)
        np.testing.assert_allclose(found.astype(np.float64), wanted, 0, limit)


@pytest.mark.parametrize("target", TARGETS)
def test_random_forms(seed, target):
    random = np.random.default_rng([seed, len(TARGETS[target].cpu)])
    batch, groups, repeats = random.integers(1, 3, 3).tolist()
    queries, keys = random.choice([5, 16, 17, 64, 67, 131]), random.choice([1, 2, 7, 96, 97, 211])
    dtype = [*LIMITS, dtypes.float32][random.integers(4)]
    arrays = operands(
        random, batch, groups, repeats, queries, keys, random.choice([1, 5, 32, 67], 2), dtype
    )
    attributes = {"scale": 0.3, "band": None, "kept_factor": None}
    whole = np.array([batch, groups * repeats, queries, keys])
    shape = np.where(random.random(4) < 0.4, 1, whole)
    if seed % 4 == 1:
        attributes["band"] = BANDS[random.integers(len(BANDS))]
    elif seed % 4:
        arrays.append(
            random.random(shape) < 0.3 if seed % 2 else random.normal(size=shape).astype("f")
        )
    if random.random() < 0.3:
        attributes["kept_factor"] = 1.25
        arrays.append(random.random(whole) < 0.8)
    check(Kernels(with_gradients(attributes), arrays, TARGETS[target]), arrays, attributes)


@pytest.mark.parametrize("band", [None, *BANDS[1:3]], ids=str)
def test_one_kernel_serves_every_length(band):
    random, attributes = np.random.default_rng(0), {"scale": 0.3, "band": band, "kept_factor": None}
    unknown = {(0, 2): "q", (3, 2): "q", (1, 2): "k", (2, 2): "k"}
    kernels = Kernels(
        with_gradients(attributes), operands(random, 2, 2, 2, 40, 50, (24, 24)), unknown=unknown
    )
    for lengths in [(0, 3), (1, 1), (1, 200), (200, 1), (131, 293), (293, 131)]:
        check(kernels, operands(random, 2, 2, 2, *lengths, (24, 24)), attributes)


def test_a_row_that_a_large_number_hides_has_even_weights_in_the_gradient_too():
    """One logarithm of the sum, which is what is usually saved, would lose the sum in rounding."""
    arrays = operands(np.random.default_rng(0), 1, 1, 1, 20, 30, (8, 8))
    attributes = {"scale": 0.3, "band": None, "kept_factor": None}
    arrays.append(np.full((1, 1, 1, 30), -1e30, "f"))
    check(Kernels(with_gradients(attributes), arrays), arrays, attributes)


def test_a_later_block_of_keys_may_hold_far_greater_scores():
    arrays = operands(np.random.default_rng(0), 1, 1, 1, 20, 300, (8, 8))
    attributes = {"scale": 0.3, "band": None, "kept_factor": None}
    arrays.append(np.repeat([-np.inf, -90, 20], 100).astype("f").reshape(1, 1, 1, 300))
    check(Kernels(with_gradients(attributes), arrays), arrays, attributes)


@pytest.mark.parametrize("compiled", [False, True])
def test_memory_is_linear_in_the_length(compiled, monkeypatch):
    length = 4096
    query = paddle.randn([1, length, 2, 16]).requires_grad_()

    def attend(x):
        return F.scaled_dot_product_attention(x, x, x, is_causal=True)

    attend = paddle.jit.to_static(attend, full_graph=True) if compiled else attend
    attend(query).sum().backward()
    monkeypatch.setattr(buffers.pool, "_idle", {})
    tracemalloc.start()
    attend(query).sum().backward()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert query.size * 4 < peak < length * length // 2


def test_the_result_may_be_overwritten_before_the_backward_pass():
    query = paddle.randn([2, 40, 4, 64]).requires_grad_()
    (wanted,) = paddle.grad((F.scaled_dot_product_attention(query, query, query) + 1).sum(), query)
    result = F.scaled_dot_product_attention(query, query, query).add_(paddle.ones([1]))
    np.testing.assert_allclose(
        paddle.grad(result.sum(), query)[0].numpy(), wanted.numpy(), 1e-5, 1e-5
    )
