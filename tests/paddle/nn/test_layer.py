"""`Layer`, the containers and `nn.utils`. Names and keys are those of real Paddle."""

import copy

import numpy as np
import pytest

import paddle
from paddle import nn
from paddle.nn import initializer
from paddle.utils import unique_name


def names_in(make):
    with unique_name.guard():
        return {key: tensor.name for key, tensor in make().state_dict().items()}


def test_names_and_keys():
    assert names_in(lambda: nn.BatchNorm2D(2)) == {
        "weight": "batch_norm2d_0.w_0",
        "bias": "batch_norm2d_0.b_0",
        "_mean": "batch_norm2d_0.w_1",
        "_variance": "batch_norm2d_0.w_2",
    }
    assert names_in(nn.PReLU) == {"_weight": "p_re_lu_0.w_0"}
    assert names_in(lambda: nn.InstanceNorm2D(2))["scale"] == "instance_norm2d_0.w_0"
    assert names_in(lambda: nn.Conv2DTranspose(1, 1, 1))["bias"] == "conv2d_transpose_0.b_0"
    lstm = names_in(lambda: nn.LSTM(2, 2))
    assert lstm["weight_ih_l0"] == lstm["0.cell.weight_ih"] == "lstm_cell_0.w_0"


@pytest.mark.parametrize(
    ("layer", "text"),
    [
        (
            nn.Conv2D(4, 6, 3, 2, groups=2),
            "4, 6, kernel_size=[3, 3], stride=[2, 2], groups=2, data_format=NCHW",
        ),
        (nn.BatchNorm2D(2), "num_features=2, momentum=0.9, epsilon=1e-05"),
        (nn.MaxPool2D(2), "kernel_size=2, stride=None, padding=0"),
        (nn.LeakyReLU(name="mine"), "negative_slope=0.01, name=mine"),
        (nn.Pad2D(1), "padding=[1, 1, 1, 1], mode=constant, value=0.0, data_format=NCHW"),
        (nn.CrossEntropyLoss(), ""),
    ],
)
def test_printing(layer, text):
    assert repr(layer) == f"{type(layer).__name__}({text})"


def test_state_dicts_load_what_fits_and_list_the_rest():
    source, target = nn.Linear(2, 3), nn.Linear(2, 3)
    assert target.set_state_dict(source.state_dict()) == ([], [])
    assert paddle.equal_all(source.weight, target.weight)
    with pytest.warns(UserWarning):
        assert target.set_state_dict({"weight": np.ones((9, 9), "float32"), "other": 1}) == (
            ["weight", "bias"],
            ["weight", "other"],
        )


def test_buffers_and_modes():
    layer = nn.Sequential(nn.Dropout())
    layer.register_buffer("kept", paddle.ones([1]))
    layer.register_buffer("scratch", paddle.ones([1]), persistable=False)
    assert list(layer.state_dict()) == ["kept"] and len(layer.buffers()) == 2
    assert layer.eval() is layer and layer(paddle.ones([99])).min() == 1


def test_hooks_change_inputs_and_outputs_until_removed():
    layer = nn.Identity()
    before = layer.register_forward_pre_hook(lambda layer, inputs: inputs[0] + 1)
    layer.register_forward_post_hook(lambda layer, inputs, output: output * 10)
    assert layer(paddle.ones([])).item() == 20
    before.remove()
    assert layer(paddle.ones([])).item() == 10


def test_containers_hold_parameters_once():
    shared = nn.Linear(1, 1)
    holders = [
        nn.LayerList([shared, shared]),
        nn.LayerDict({"a": shared}),
        nn.ParameterList(shared.parameters()),
        nn.ParameterDict({"w": shared.weight, "b": shared.bias}),
    ]
    assert [len(holder.parameters()) for holder in holders] == [2] * 4
    assert list(holders[0].state_dict()) == ["0.weight", "0.bias", "1.weight", "1.bias"]
    assert copy.deepcopy(holders[0])[0].weight is not shared.weight


def test_batch_norms_become_synchronized_with_their_parameters():
    model = nn.Sequential(nn.BatchNorm1D(2)).eval()
    old = model.parameters()
    (new,) = nn.SyncBatchNorm.convert_sync_batchnorm(model)
    assert type(new) is nn.SyncBatchNorm and not new.training
    assert list(map(id, new.parameters())) == list(map(id, old))


@pytest.mark.parametrize(
    ("make", "deviation"),
    [
        (lambda: nn.Linear(100, 300).weight, (2 / 400) ** 0.5),
        (lambda: nn.Conv2D(64, 128, 3, groups=4).weight, (2 / 576) ** 0.5),
        (lambda: nn.Conv2DTranspose(64, 128, 3).weight, (2 / 1728) ** 0.5),
        (lambda: nn.Linear(100, 300, initializer.KaimingNormal()).weight, (2 / 100) ** 0.5),
        (lambda: nn.Linear(100, 300, initializer.TruncatedNormal()).weight, 0.8796),
        (lambda: nn.Linear(100, 300, initializer.Orthogonal()).weight, 300**-0.5),
    ],
)
def test_first_weights(make, deviation):
    assert make().std().item() == pytest.approx(deviation, 0.03)


def test_adaptive_softmax_gives_a_distribution_and_trains_its_tails():
    layer, x = nn.AdaptiveLogSoftmaxWithLoss(8, 9, [3, 5], div_value=2.0), paddle.randn([9, 8])
    every, (chosen, loss) = layer.log_prob(x), layer(x, paddle.arange(9))
    assert every.exp().sum(1).numpy() == pytest.approx(1, 1e-5)
    assert chosen.numpy() == pytest.approx(every.diagonal().numpy(), 1e-5)
    loss.backward()
    assert [p.grad.abs().sum().item() > 0 for p in layer.parameters()] == [True] * 5


def test_weight_norm_keeps_the_function_and_can_be_removed():
    layer, x = nn.Linear(3, 2), paddle.randn([4, 3])
    expected = layer(x).numpy()
    nn.utils.weight_norm(layer)
    assert layer.weight_g.numpy() == pytest.approx(np.linalg.norm(layer.weight_v, axis=1))
    assert layer(x).numpy() == pytest.approx(expected, abs=1e-5)
    nn.utils.remove_weight_norm(layer)
    assert sorted(layer.state_dict()) == ["bias", "weight"]
    assert layer(x).numpy() == pytest.approx(expected, abs=1e-5)


def test_spectral_norm_brings_the_greatest_singular_value_to_one():
    layer = nn.utils.spectral_norm(nn.Linear(3, 4), n_power_iterations=50)
    layer(paddle.ones([3]))
    assert np.linalg.norm(layer.weight, 2) == pytest.approx(1, 1e-3)


def test_parameters_as_one_vector_and_clipping_their_gradients():
    parameters = nn.Linear(1, 2).parameters()
    nn.utils.vector_to_parameters(paddle.to_tensor([1.0, 2, 2, 4]), parameters)
    assert nn.utils.parameters_to_vector(parameters).tolist() == [1, 2, 2, 4]
    sum(x.square().sum() / 2 for x in parameters).backward()
    assert nn.utils.clip_grad_norm_(parameters, 2.5).item() == 5
    nn.utils.clip_grad_value_(parameters, 1.5)
    assert parameters[1].grad.numpy() == pytest.approx([1, 1.5])


def test_a_cached_decoder_gives_what_a_masked_one_does():
    decoder = nn.TransformerDecoder(nn.TransformerDecoderLayer(4, 2, 8), 2).eval()
    target, memory = paddle.randn([2, 3, 4]), paddle.randn([2, 5, 4])
    whole = decoder(target, memory, paddle.full([3, 3], -np.inf).triu(1))
    cache = decoder.gen_cache(memory)
    for step in range(3):
        found, cache = decoder(target[:, step : step + 1], memory, cache=cache)
        assert found[:, 0].numpy() == pytest.approx(whole[:, step].numpy(), abs=1e-4)


def test_beam_search_finds_the_best_sequence_where_greed_does_not():
    # After the start, 0, token 1 is likelier than 2, but only 2 leads surely to the end, 3.
    chances = [[0, 0.6, 0.4, 0], [0, 0.3, 0.3, 0.4], [0, 0, 0, 1], [0, 0, 0, 1]]
    table = paddle.to_tensor(chances).clip(1e-9).log()

    class Chain(nn.RNNCellBase):
        def forward(self, tokens, states):
            return table[tokens], states

    for beams, best in ((1, [1, 3]), (2, [2, 3])):
        decoder = nn.BeamSearchDecoder(Chain(), 0, 3, beams)
        found, _ = nn.dynamic_decode(decoder, paddle.zeros([1, 1]), max_step_num=5)
        assert found[0, :2, 0].tolist() == best
