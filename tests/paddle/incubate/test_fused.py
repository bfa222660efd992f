"""The fused functions against NumPy: eager, compiled, in 16 bits, in programs, differentiated."""

import numpy as np
import pytest
from scipy.special import erf, expit, softmax

import paddle
from paddle import incubate
from paddle.incubate.nn import functional as F
from paddle.incubate.nn.memory_efficient_attention import (
    BlockDiagonalMask,
    memory_efficient_attention,
)

T = paddle.to_tensor
CASES = {}


def case(*shapes, differentiates=True):
    """Register a function that gives a call and its reference, each of operands of these shapes."""

    def register(make):
        CASES[make.__name__] = (*make(), shapes, differentiates)

    return register


def norm(x, scale=1, bias=0):
    return (x - x.mean(-1, keepdims=True)) / np.sqrt(x.var(-1, keepdims=True) + 1e-5) * scale + bias


def inverse_root(x):
    return ((x * x).mean(-1, keepdims=True) + 1e-5) ** -0.5


def gelu(x):
    return x * (1 + erf(x / 2**0.5)) / 2


def attend(query, key, value, mask=0):
    key, value = (np.repeat(x, query.shape[-3] // x.shape[-3], -3) for x in (key, value))
    return softmax(query @ key.swapaxes(-1, -2) / query.shape[-1] ** 0.5 + mask, -1) @ value


def causal(queries, keys, lead=0):
    return np.where(np.tri(queries, keys, lead), 0, -np.inf)


def turn(x, angles, in_neighbours):
    """By a product of complex numbers."""
    first, second = (x[..., 0::2], x[..., 1::2]) if in_neighbours else np.split(x, 2, -1)
    pairs = (first + 1j * second) * np.exp(1j * angles)
    return np.stack([pairs.real, pairs.imag], -1 if in_neighbours else -2).reshape(x.shape)


def tables(angles, in_neighbours):
    both = np.repeat(angles, 2, -1) if in_neighbours else np.tile(angles, 2)
    return T(np.cos(both)), T(np.sin(both))


ANGLES = np.arange(6)[:, None] * 10000.0 ** -(np.arange(2) / 2)
POSITIONS = np.array([[5, 0, 2], [1, 1, 4]])


@case((2, 3, 4), (5, 4), (5,))
def linear():
    def reference(x, weight, bias):
        y = x @ weight.T + bias
        return y, y - bias, y * (1 + np.tanh((2 / np.pi) ** 0.5 * (y + 0.044715 * y**3))) / 2

    return lambda x, weight, bias: (
        F.fused_linear(x, weight, bias, True),
        F.fused_matmul_bias(x.mT, weight.T, None, True),
        F.fused_linear_activation(x, weight.T, bias, activation="gelu"),
    ), reference


@case((5, 4), (2, 4, 3))
def batched_gemm():
    return lambda x, w: (
        F.batched_gemm(x, w, [2, 3]),
        F.batched_gemm(x, x, [2, 3], True),
    ), lambda x, w: (
        np.concatenate([x[:2] @ w[0], x[2:] @ w[1]]),
        np.stack([x[:2].T @ x[:2], x[2:].T @ x[2:]]),
    )


@case((2, 3, 4), (2, 3, 4), (4,), (4,))
def rms_norms():
    def reference(x, residual, scale, bias):
        total = x + bias + residual
        inverse = inverse_root(x)
        return total * inverse_root(total) * scale + bias, total, x * inverse * scale

    return lambda x, residual, scale, bias: (
        *F.fused_rms_norm(x, scale, bias, 1e-5, 2, bias, residual),
        F.fused_rms_norm_ext(x, scale)[0],
    ), reference


@case((3, 4), (3, 4), (4,), (4,))
def layer_norms():
    def reference(x, residual, scale, bias):
        total = x + bias + 2 * residual
        dropped = norm(residual + (x + bias) * 0.75, scale, bias)
        return norm(total, scale, bias), total, total, norm(x, scale, bias), dropped

    return lambda x, residual, scale, bias: (
        *F.fused_layer_norm(x, scale, bias, 1e-5, 2.0, 1, bias, residual)[:2],
        F.fused_layer_norm(x, None, None, 1e-5, 2.0, 1, bias, residual)[0],
        F.fast_ln(x, scale, bias)[0],
        F.fused_bias_dropout_residual_layer_norm(
            x, residual, bias, scale, bias, 0.25, training=False, mode="downscale_in_infer"
        ),
    ), reference


@case((3, 4), (4,), (2,))
def activations():
    def reference(x, bias, shift):
        gate, value = np.split(x + bias, 2, 1)
        return gelu(x), gelu(gate) * value, (gate * expit(gate) * value + shift) * shift

    return lambda x, bias, shift: (
        F.fused_bias_act(x),
        F.fused_bias_act(x, bias, act_method="geglu"),
        F.fused_bias_act(x, bias, None, shift, shift, "swiglu"),
    ), reference


@case((2, 3, 2, 4), (2, 3, 1, 4))
def rotary():
    rope, ids = F.fused_rotary_position_embedding, T(POSITIONS)
    cos, sin = tables(ANGLES, False)

    def reference(q, k):
        plain, picked = ANGLES[:3, None], ANGLES[POSITIONS][:, :, None]
        partly = turn(q[..., [0, 2, 1, 3]], plain, False)
        return (
            *(turn(x, plain, True) for x in (q, k, k)),
            *(turn(x, picked, False) for x in (q, k, q)),
            turn(q, plain, False).swapaxes(0, 1),
            np.concatenate([q, partly], -1),
        )

    return lambda q, k: (
        *rope(q, k, k),
        *rope(q, k, None, sin[None, :, None], cos[None, :, None], ids, False)[:2],
        rope(q, position_ids=ids, use_neox_rotary_style=False)[0],
        rope(q.swapaxes(0, 1), None, None, sin, cos, None, False, True)[0],
        F.fused_partial_rope(paddle.concat([q, q], -1), cos[None, :3, None], sin[None, :3, None]),
    ), reference


@case((2, 2, 3, 3), (2, 1, 3, 3))
def softmaxes():
    return lambda x, mask: (
        incubate.softmax_mask_fuse(x, mask),
        incubate.softmax_mask_fuse_upper_triangle(x),
        incubate.identity_loss(x, 1),
    ), lambda x, mask: (softmax(x + mask, -1), softmax(x + causal(3, 3), -1), x.mean())


@case((2, 3, 4), (4, 6), (6, 4), (6,), (4,))
def feedforward():
    def call(x, up, down, inner, bias):
        weights = up, down, inner, bias, bias, None, None, bias
        return [
            F.fused_feedforward(x, *weights, activation="gelu", pre_layer_norm=pre, training=False)
            for pre in (True, False)
        ]

    return call, lambda x, up, down, inner, bias: (
        x + gelu(norm(x, bias) @ up + inner) @ down + bias,
        norm(x + gelu(x @ up + inner) @ down + bias, 1, bias),
    )


@case((2, 3, 4), (3, 2, 2, 4), (3, 2, 2), (4, 4), (2, 2, 2, 1, 2))
def multi_head_attention():
    seen = T(np.tri(3, 4, 1, bool))

    def call(x, qkv, bias, out, cache):
        options = {"cache_kv": cache, "attn_mask": seen, "training": False}
        flat = {"qkv_bias": bias.flatten(), "num_heads": 2, "transpose_qkv_wb": True}
        return (
            *F.fused_multi_head_attention(x, qkv, out, qkv_bias=bias, **options),
            *F.fused_multi_head_attention(x, qkv.flatten(0, 2).T, out, True, **flat, **options),
        )

    def block(x, qkv, bias, out, cache):
        heads = np.einsum("bsw,thfw->tbhsf", x, qkv) + bias[:, None, :, None]
        cache = np.concatenate([cache, heads[1:]], 3)
        return attend(heads[0], *cache, causal(3, 4, 1)).swapaxes(1, 2).reshape(
            x.shape
        ) @ out, cache

    def reference(x, *rest):
        last, first = block(x, *rest), block(norm(x), *rest)
        return norm(x + last[0]), last[1], x + first[0], first[1]

    return call, reference


@case((2, 4, 3, 2), (2, 2, 4, 2), (2, 2, 4, 2), (2, 1, 5, 5))
def variable_length_attention():
    lengths = T([[3], [2]], "int32")

    def reference(query, key, value, mask):
        result = np.zeros_like(query)
        for n, size in enumerate([3, 2]):
            added = mask[n, :, :size, : size + 1] + causal(size, size + 1, 1)
            past = key[n, :, : size + 1], value[n, :, : size + 1]
            result[n, :, :size] = attend(query[n, :, :size], *past, added)
        return [result]

    return lambda query, key, value, mask: [
        F.variable_length_memory_efficient_attention(
            query, key, value, lengths, lengths, mask, None, True, 1
        )
    ], reference


@case((1, 5, 2, 2), (1, 5, 2, 2))
def joined_sequences():
    mask = BlockDiagonalMask.from_seqlens([2, 3]).make_causal()
    added = causal(5, 5)
    added[2:, :2] = -np.inf

    def reference(query, key):
        query, key = query.swapaxes(1, 2), key.swapaxes(1, 2)
        return [attend(query, key, key, added).swapaxes(1, 2)] * 2

    return lambda query, key: (
        memory_efficient_attention(query, key, key, mask),
        F.fused_dot_product_attention(query, key, key, mask.materialize([5, 5], query.dtype)),
    ), reference


@case((4, 3), (4, 3))
def experts():
    # Expert 0 is the first choice of three tokens, and has room for two.
    steer = np.array([[60, 30, 0], [60, 0, 30], [60, 30, 0], [0, 60, 30]])
    bias, counts = T(steer, "float32"), T([3, 3, 2])

    def call(x, gate):
        inputs, weights, rows, _, _ = F.moe_gate_dispatch(x, gate, bias, 2, 2, True)
        loss = F.cal_aux_loss(gate, counts, None, None, 3, True, 2, 1e-6)[0]
        return inputs, F.moe_combine(inputs, weights, rows.T), loss

    def reference(x, gate):
        is_sent = np.array([[1, 1, 0], [1, 0, 1], [0, 0, 0], [0, 1, 1]])
        loss = gate.mean(0) @ [3, 3, 2] / 4 * 3 / 2
        return x[[0, 1, 3, 0, 1, 3]], x * (gate * is_sent).sum(1, keepdims=True), loss

    return call, reference


@case((3, 4), (3, 2), (3,), differentiates=False)
def weighted_swiglu_gradient():
    def forward(x):
        return x[:, :2] * expit(x[:, :2]) * x[:, 2:]

    def reference(x, grad, weights):
        slopes = [(forward(x + step) - forward(x - step)) / 2e-6 for step in np.eye(4) * 1e-6]
        by_input = (np.array(slopes) * grad).sum(-1).T * weights[:, None]
        return by_input, (forward(x) * grad).sum(1), forward(x) * weights[:, None]

    return F.fused_swiglu_weighted_bwd, reference


def operands(shapes, dtype):
    random = np.random.default_rng(0)
    return [T(random.normal(size=shape)).astype(dtype) for shape in shapes]


def check(found, reference, given, tolerance):
    expected = reference(*(x.astype("float64").numpy() for x in given))
    for one, other in zip(found, expected, strict=True):
        assert tuple(one.shape) == np.shape(other)
        np.testing.assert_allclose(T(one).astype("float64").numpy(), other, tolerance, tolerance)


TOLERANCES = {"float64": 1e-7, "float32": 2e-5, "float16": 2e-2, "bfloat16": 0.15}


@pytest.mark.parametrize("dtype", TOLERANCES)
@pytest.mark.parametrize("name", CASES)
def test_values(name, dtype):
    call, reference, shapes, _ = CASES[name]
    given = operands(shapes, dtype)
    found = call(*given)
    assert found[0].dtype == given[0].dtype
    check(found, reference, given, TOLERANCES[dtype])


def pytest_generate_tests(metafunc):
    if "compiled" in metafunc.fixturenames:
        every = [(name, dtype) for name in CASES for dtype in ("float32", "float16", "bfloat16")]
        sample = [("rotary", "bfloat16"), ("experts", "float32"), ("rms_norms", "float16")]
        metafunc.parametrize(
            "compiled", every if metafunc.config.getoption("matrix") else sample, ids=str
        )


def test_compiled_values(compiled):
    (call, reference, shapes, _), dtype = CASES[compiled[0]], compiled[1]
    given = operands(shapes, dtype)
    check(paddle.jit.to_static(call, full_graph=True)(*given), reference, given, TOLERANCES[dtype])


@pytest.mark.parametrize("name", [name for name in CASES if CASES[name][3]])
def test_derivatives_against_finite_differences(name):
    call, reference, shapes, _ = CASES[name]
    given, random = operands(shapes, "float64"), np.random.default_rng(1)
    ways = [random.normal(size=shape) for shape in shapes]
    ahead, behind = (
        reference(*(x.numpy() + step * way for x, way in zip(given, ways, strict=True)))
        for step in (1e-6, -1e-6)
    )
    slopes = incubate.autograd.jvp(call, given, [T(way) for way in ways])[1]
    for slope, high, low in zip(slopes, ahead, behind, strict=True):
        np.testing.assert_allclose(slope.numpy(), (high - low) / 2e-6, 1e-5, 1e-6)


@pytest.mark.parametrize("name", ["layer_norms", "softmaxes", "feedforward"])
def test_in_a_program_with_an_unknown_batch(name):
    call, reference, shapes, _ = CASES[name]
    given, program = operands(shapes, "float32"), paddle.static.Program()
    feed = {f"x{n}": x.numpy() for n, x in enumerate(given)}
    paddle.enable_static()
    try:
        with paddle.static.program_guard(program):
            declared = [[-1, *shapes[0][1:]], *shapes[1:]]
            results = call(*map(paddle.static.data, feed, declared))
        found = paddle.static.Executor().run(program, feed, list(results))
    finally:
        paddle.disable_static()
    check(found, reference, given, 2e-5)


def test_statistics_of_the_norms():
    x = np.random.default_rng(0).normal(size=(2, 3, 4))
    ones, inverse = paddle.ones([4], "float64"), (x.var(-1) + 1e-5) ** -0.5
    _, total, mean, found = F.fused_layer_norm(T(x), ones, None, 1e-5, begin_norm_axis=2)
    assert total is None
    np.testing.assert_allclose([mean, found], [x.mean(-1).ravel(), inverse.ravel()])
    np.testing.assert_allclose(F.fast_ln(T(x), ones, ones)[2], inverse)
    np.testing.assert_allclose(F.fast_rms_norm(T(x), ones)[1], inverse_root(x)[..., 0])
    assert F.fused_rms_norm_ext(T(x).astype("bfloat16"), ones.float())[0].dtype == paddle.float32


@pytest.mark.parametrize(("ties", "expected"), [(0, [0, 0, 2, 2, 4]), (1, [0, 1, 2, 3, 4])])
def test_integers_in_and_out(ties, expected):
    x, scales = T([[-1, 1, 3, 5, 99]], "int32"), paddle.full([5], 0.5)
    found = F.fused_bias_act(x, None, scales, None, None, "relu", "fp16", 0.25, ties, 4, -4)
    assert (found.dtype, found.tolist()) == (paddle.int8, [expected])


def test_routing_of_tokens():
    x, gate = T([[1.0], [2.0], [3.0]]), T([[6.0, 3, 1, 0], [5, 1, 4, 0], [7, 0, 1, 2]])
    inputs, weights, rows, totals, chosen = F.moe_gate_dispatch_permute(x, gate, None, 2, 2, 2)
    assert inputs[..., 0].tolist() == [[[1, 2], [2, 0]], [[1, 0], [3, 0]]]
    assert (weights.tolist(), chosen.tolist()) == (
        [[6, 3], [5, 4], [0, 2]],
        [[0, 1], [0, 2], [0, 3]],
    )
    assert (rows.tolist(), totals.tolist()) == ([[0, 1, 0], [2, 4, 6]], [3, 4, 5, 6])
    assert F.int_bincount(T([[1, 3], [3, 9]]), 1, 4, "int32").tolist() == [1, 0, 2]
    assert F.expand_modality_expert_id(T([[0, 0], [2, 1]]), 2, 3, 1, True).tolist() == [
        [2, 7],
        [6, 10],
    ]
    found = F.build_src_rank_and_local_expert_id(T([1, 0, 2, 1]), [1, 0, 2, 1], 2)
    assert [one.tolist() for one in found] == [[0, 1, 1, 1], [0, 0, 0, 1]]
    found = F.cal_aux_loss(
        gate, T([1, 0, 0, 1]), T([1.0, 1, 0]), T([1, 1, 1, 1]), 4, False, 1, 1e-6
    )
    assert [one.tolist() for one in found] == [(18 + 2) / 2 / 4 * 4, 4, [0.25, 0, 0, 0.25]]


def test_backward_passes():
    logits, labels = paddle.randn([3, 5]).requires_grad_(), T([[4], [-100], [0]])
    loss, grad = (
        paddle.nn.functional.cross_entropy(logits, labels, reduction="none"),
        paddle.rand([3, 1]),
    )
    found = F.cross_entropy_with_softmax_bwd_w_downcast(labels, T(softmax(logits.numpy(), 1)), grad)
    np.testing.assert_allclose(found.float(), paddle.grad(loss, logits, grad)[0], 1e-2)
    table = paddle.ones([3, 1])
    F.embedding_grad_add_to_(T([[2, 0, 2]]), table, T([[[1], [2], [4]]], "bfloat16"))
    assert table.tolist() == [[3], [1], [6]]


def test_padding_may_hold_anything():
    x = paddle.ones([1, 1, 3, 2])
    x[0, 0, 2] = float("nan")
    found = F.variable_length_memory_efficient_attention(x, x, x, T([2]), T([2]))
    assert found[0, 0].tolist() == [[1, 1], [1, 1], [0, 0]]


@pytest.mark.parametrize("in_halves", [False, True])
def test_a_step_of_decoding(in_halves):
    x, cache, mask = operands([(2, 8, 4), (2, 2, 2, 6, 4), (2, 1, 1, 5)], "float64")
    steps, expected = [4, 1], cache.numpy()
    rotary = paddle.stack(tables(ANGLES[steps], not in_halves))[:, :, None, None]
    found, _ = F.masked_multihead_attention(
        *(x.flatten(1), cache, None, mask, None, T(steps), rotary),
        rotary_emb_dims=1,
        use_neox_rotary_style=in_halves,
    )
    for n, step in enumerate(steps):
        turned = turn(x.numpy()[n, :6], ANGLES[step], not in_halves)
        expected[:, n, :, step] = turned[4:], x.numpy()[n, 6:]
        past = expected[:, n, :, : step + 1]
        result = attend(turned[:4, None], *past, mask.numpy()[n, ..., : step + 1])
        np.testing.assert_allclose(found[n], result.ravel())
    np.testing.assert_allclose(cache, expected)


@pytest.mark.parametrize("in_halves", [False, True])
def test_a_cache_in_blocks(in_halves):
    (qkv,), blocks = operands([(2, 5, 4, 4)], "float64"), T([[3, 0, 4], [1, 5, -1]], "int32")
    caches = [paddle.zeros([6, 1, 2, 4], "float64") for _ in range(2)]
    rope = T(np.stack([np.cos(ANGLES), np.sin(ANGLES)])[:, None, :, None])

    def run(rows, *lengths):
        offsets = [None] * 4
        return F.block_multihead_attention(
            *(rows.flatten(1), *caches, *map(T, lengths), *offsets, blocks),
            rope_emb=rope,
            use_neox_style=in_halves,
        )[0]

    heads = turn(qkv.numpy()[:, :, :3], ANGLES[:5, None], not in_halves).swapaxes(1, 2)
    whole = attend(heads[:, :2], heads[:, 2:], qkv.numpy()[:, None, :, 3], causal(5, 5))
    whole = whole.swapaxes(1, 2).reshape(2, 5, 8)
    np.testing.assert_allclose(run(qkv[0, :4], [4, 0], [0, 0], [4, 0]), whole[0, :4])
    found = run(paddle.concat([qkv[0, 4:], qkv[1, :3]]), [0, 3], [4, 0], [1, 3])
    np.testing.assert_allclose(found, np.concatenate([whole[0, 4:], whole[1, :3]]))
    with pytest.raises(ValueError, match="do not hold 5 tokens"):
        run(qkv[1, 4:], [0, 0], [0, 4], [0, 1])


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda x: F.fused_bias_act(x, act_method="tanh"), ValueError, "activation must be"),
        (lambda x: F.fused_bias_act(x.astype("int32")), ValueError, "needs scales"),
        (lambda x: F.fused_bias_act(x, quant_scale=1), ValueError, "bounds of an int8"),
        (lambda x: F.fused_rotary_position_embedding(x[..., :3]), ValueError, "must be even"),
        (lambda x: F.fused_rotary_position_embedding(x, sin=x), ValueError, "together"),
        (lambda x: F.fused_feedforward(x, x, x, ring_id=0), NotImplementedError, "ring_id"),
        (lambda x: F.masked_multihead_attention(x[0, 0], x[None]), ValueError, "which step"),
        (
            lambda x: F.masked_multihead_attention(
                paddle.ones([2, 12]), x[:, :, None], sequence_lengths=T([0, 2])
            ),
            IndexError,
            "out of",
        ),
    ],
)
def test_refusals(call, error, message):
    with pytest.raises(error, match=message):
        call(paddle.ones([2, 2, 2, 4]))
