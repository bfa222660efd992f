"""The fused layers against the plain ones, and decoding against one pass over the whole text."""

import numpy as np
import pytest

import paddle
from paddle import incubate, nn
from paddle.incubate.tensor import manipulation


def plain_twin(pre, qkv, qkv_bias, out, out_bias, norm1, up, up_bias, down, down_bias, norm2):
    layer = nn.TransformerEncoderLayer(8, 2, 6, 0.0, "gelu", normalize_before=pre)
    attention = layer.self_attn
    projections = attention.q_proj, attention.k_proj, attention.v_proj
    pairs = [
        (one, (qkv[n].flatten(0, 1).T, qkv_bias[n].flatten())) for n, one in enumerate(projections)
    ]
    pairs += [(attention.out_proj, (out, out_bias)), (layer.norm1, norm1), (layer.norm2, norm2)]
    for part, (weight, bias) in [
        *pairs,
        (layer.linear1, (up, up_bias)),
        (layer.linear2, (down, down_bias)),
    ]:
        part.weight.set_value(weight)
        part.bias.set_value(bias)
    return layer


def scrambled(layer):
    for parameter in layer.parameters():
        parameter.set_value(paddle.randn(parameter.shape) / 2)
    return layer


@pytest.mark.parametrize("pre", [False, True])
def test_an_encoder_layer_is_the_plain_one(pre):
    fused = incubate.nn.FusedTransformerEncoderLayer(8, 2, 6, 0.5, "gelu", normalize_before=pre)
    state, x, mask = scrambled(fused).state_dict(), paddle.randn([2, 3, 8]), paddle.randn([3, 3])
    first, second = ("pre_ln", "_ln1") if pre else ("ln", "_ln2")
    attention = f"qkv_weight qkv_bias linear_weight linear_bias {first}_scale {first}_bias"
    rest = (
        f"_linear1_weight _linear1_bias _linear2_weight _linear2_bias {second}_scale {second}_bias"
    )
    keys = [f"fused_attn.{key}" for key in attention.split()] + [
        f"ffn.{key}" for key in rest.split()
    ]
    assert list(state) == keys
    weights = list(state.values())
    expected = plain_twin(pre, *weights[:4], weights[4:6], *weights[6:10], weights[10:])(x, mask)
    assert not paddle.allclose(fused(x, mask), expected, atol=1e-2)
    fused.eval()
    np.testing.assert_allclose(fused(x, mask).numpy(), expected.numpy(), atol=1e-5)
    assert len(nn.TransformerEncoder(fused, 2).parameters()) == 24


@pytest.mark.parametrize("pre", [False, True])
def test_a_stack_is_the_plain_layers(pre):
    kinds = ["ln", "qkv", "linear", "ffn_ln", "ffn1", "ffn2"]
    attrs = {f"{kind}_bias_attrs": paddle.ParamAttr() for kind in kinds}
    stack = scrambled(
        incubate.nn.FusedMultiTransformer(8, 2, 6, 0.0, "gelu", pre, num_layers=2, **attrs)
    )
    x, mask = paddle.randn([2, 3, 8]), paddle.randn([2, 1, 3, 3])
    expected, weights = x, stack.parameters()
    for own in (weights[:12], weights[12:]):
        expected = plain_twin(pre, *own[2:6], own[:2], *own[8:], own[6:8])(expected, mask)
    np.testing.assert_allclose(stack(x, mask).numpy(), expected.numpy(), atol=1e-4)


@pytest.mark.parametrize("is_compiled", [False, True])
def test_decoding_gives_what_one_pass_does(is_compiled):
    options = {"num_layers": 2, "norm_type": "rmsnorm", "gqa_group_size": 2, "trans_qkvw": False}
    stack = scrambled(incubate.nn.FusedMultiTransformer(8, 4, 6, activation="swiglu", **options))
    x, rotary = paddle.randn([2, 5, 8]), paddle.rand([2, 2, 1, 5, 2])
    seen, caches = (
        paddle.ones([5, 5], "bool").tril(),
        [paddle.zeros([2, 2, 2, 7, 2]) for _ in range(2)],
    )

    def step(token, table, time):
        return stack(token, None, caches, None, table, 1, time_step=time)[0]

    step = paddle.jit.to_static(step, full_graph=True) if is_compiled else step
    with paddle.no_grad():
        whole = stack(x, seen, None, None, rotary, 1)
        parts = [stack(x[:, :3], seen[:3, :3], caches, None, rotary[:, :, :, :3], 1)[0]]
        parts += [step(x[:, [n]], rotary[:, :, :, [n]], paddle.to_tensor([n])) for n in (3, 4)]
        np.testing.assert_allclose(paddle.concat(parts, 1), whole, atol=1e-4)
        prefixes, lengths = [cache[:, :, :, :3] for cache in caches], paddle.to_tensor([1, 2])
        later, _ = stack(
            x[:, 3:],
            None,
            [cache.clone() for cache in caches],
            prefixes,
            rotary[:, :, :, 3:],
            1,
            seq_lens=lengths,
        )
    np.testing.assert_allclose(later[0, 0], whole[0, 3], atol=1e-4)


def test_small_layers():
    x, linear = paddle.randn([500, 4]), incubate.nn.FusedLinear(4, 3, transpose_weight=True)
    np.testing.assert_allclose(linear(x).numpy(), x.numpy() @ linear.weight.numpy().T, atol=1e-5)
    dropout = incubate.nn.FusedDropoutAdd(0.75)
    added = (dropout(paddle.ones_like(x), x) - x).round()
    assert added.unique().tolist() == [0, 4]
    assert float(added.mean()) == pytest.approx(1, abs=0.15)
    norm = incubate.nn.FusedBiasDropoutResidualLayerNorm(4, 0.0)
    assert list(norm.state_dict()) == ["linear_bias", "ln_scale", "ln_bias"]
    np.testing.assert_allclose(norm(x, x).numpy(), nn.functional.layer_norm(2 * x, 4), atol=1e-5)


def test_inference_compiles_a_layer_or_a_method():
    class Doubling(nn.Linear):
        @incubate.inference()
        def twice(self, x):
            return 2 * self(x)

    layer, x = Doubling(2, 2), paddle.randn([3, 2])
    expected = layer(x).numpy()
    np.testing.assert_allclose(layer.twice(x), 2 * expected, atol=1e-6)
    assert not incubate.jit.is_inference_mode(layer)
    assert incubate.jit.is_inference_mode(incubate.inference(layer))
    assert layer(x).stop_gradient
    np.testing.assert_allclose(layer(x), expected, atol=1e-6)


def test_offloading_copies():
    x, loader, into = paddle.arange(4), manipulation.create_async_load(), paddle.zeros([3], "int64")
    copy, task = manipulation.async_offload(x, loader)
    manipulation.async_offload_with_offset(x, into, 2, 1, 2, loader).cpu_wait()
    task.cpu_wait()
    x.zero_()
    assert manipulation.async_reload(copy, loader)[0].tolist() == [0, 1, 2, 3]
    assert into.tolist() == [0, 2, 3]
    with pytest.raises(ValueError, match="3 elements from 1"):
        manipulation.async_offload_with_offset(x, into, 0, 1, 3, loader)


def test_the_older_graph_functions():
    T = paddle.to_tensor
    assert incubate.graph_send_recv(T([1.0, 5]), T([0, 1]), T([1, 1]), "mean").tolist() == [0, 3]
    found = incubate.graph_reindex(T([7, 4]), T([9, 4, 7]), T([1, 1, 0, 1], "int32"))
    assert [one.tolist() for one in found] == [[2, 1, 0], [0, 1, 1], [7, 4, 9]]
    found = incubate.graph_sample_neighbors(
        T([1, 0, 1]), T([0, 1, 3]), T([1]), T([5, 6, 7]), return_eids=True
    )
    assert [one.tolist() for one in found] == [[0, 1], [2], [6, 7]]
