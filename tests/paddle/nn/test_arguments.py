"""Less usual forms of arguments, and what the usual mistakes are told."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import paddle
import paddle.nn.functional as F
from paddle import nn, ones, to_tensor
from paddle.nn.initializer import Normal

IMAGES = np.arange(24, dtype="float32").reshape(1, 2, 3, 4)
WEIGHT, BIAS = np.float32([2, 3]), np.float32([0.5, 0.25])


@pytest.mark.parametrize(
    "call",
    [
        lambda x, w, b: F.group_norm(x, 1, 0.5, w, b),
        lambda x, w, b: F.group_norm(x, 1, w, b, 0.5),
        lambda x, w, b: F.group_norm(x, 1, w, b, eps=0.5),
        lambda x, w, b: F.group_norm(x, 1, w, bias=b, epsilon=0.5),
    ],
)
def test_group_norm_takes_either_order_with_keywords(call):
    standard = (IMAGES - IMAGES.mean()) / np.sqrt(IMAGES.var() + 0.5)
    expected = standard * WEIGHT[:, None, None] + BIAS[:, None, None]
    assert_allclose(call(*map(to_tensor, (IMAGES, WEIGHT, BIAS))), expected, atol=1e-5)


def test_a_padding_may_be_a_numpy_integer():
    expected = np.pad(IMAGES, [(0, 0), (0, 0), (1, 1), (1, 1)])
    assert_array_equal(nn.ZeroPad2D(np.int64(1))(to_tensor(IMAGES)), expected)


def test_prelu_finds_the_channels_of_a_format_in_lower_case():
    x = -IMAGES[..., :2]
    assert_array_equal(F.prelu(to_tensor(x), to_tensor(WEIGHT), "nchw"), x * WEIGHT[:, None, None])


def test_a_batch_norm_that_is_used_twice_is_synchronized_in_both_places():
    norm = nn.BatchNorm2D(2)
    first, _, second = nn.SyncBatchNorm.convert_sync_batchnorm(nn.Sequential(norm, nn.ReLU(), norm))
    assert type(first) is type(second) is nn.SyncBatchNorm
    assert first._mean is second._mean is norm._mean


MISTAKES = [
    (TypeError, r"^linear_\d+\.w_0: .*\[32\.0, 4\]", lambda: nn.Linear(64 / 2, 4)),
    (TypeError, r"^batch_norm2d_\d+\.w_0: .*\[None\]", lambda: nn.BatchNorm2D(None)),
    (TypeError, "^Conv2D: out_channels .* None", lambda: nn.Conv2D(3, None, 1)),
    (TypeError, "^Embedding: num_embeddings", lambda: nn.Embedding(None, 2)),
    (TypeError, "^GRU: num_layers", lambda: nn.GRU(2, 2, 2.0)),
    (TypeError, "^LSTMCell: hidden_size", lambda: nn.LSTMCell(2, None)),
    (TypeError, "^LayerNorm: normalized_shape", lambda: nn.LayerNorm(8 / 2)),
    (TypeError, "^HSigmoidLoss: num_classes", lambda: nn.HSigmoidLoss(2, None)),
    (TypeError, "^MultiHeadAttention: num_heads", lambda: nn.MultiHeadAttention(4, 4 / 2)),
    (TypeError, r"Sequential\(\*layers\)", lambda: nn.Sequential([nn.Tanh(), nn.ReLU()])),
    (TypeError, r"Sequential\(\*layers\)", lambda: nn.Sequential([nn.Tanh()] * 3)),
    (AssertionError, "^Sequential: .*'0'.* instance .*ReLU", lambda: nn.Sequential(nn.ReLU)),
    (TypeError, "instance", lambda: nn.Linear(2, 2, paddle.ParamAttr(initializer=Normal))),
    (TypeError, "instance", lambda: nn.Layer().create_parameter([2], default_initializer=0.5)),
    (TypeError, "Layer: the activation", lambda: nn.TransformerEncoderLayer(2, 1, 2, 0, F.gelu)),
    (AttributeError, "^BatchNorm: .*'ReLU'", lambda: nn.BatchNorm(2, "ReLU")(ones([2, 2]))),
    (AttributeError, "instance", lambda: nn.TransformerEncoder(nn.TransformerEncoderLayer, 2)),
    (AttributeError, "^BatchNorm2D: a Tensor .* NoneType", lambda: nn.BatchNorm2D(2)(None)),
    (AttributeError, "^Softmax2D: a Tensor", lambda: nn.Softmax2D()(None)),
    (AttributeError, "^SpectralNorm: a Tensor", lambda: nn.SpectralNorm([2, 2])(None)),
    (AttributeError, "^normalize: a Tensor", lambda: F.normalize(None)),
    (AttributeError, "a Tensor .* float", lambda: F.gaussian_nll_loss(ones([2]), ones([2]), 0.5)),
    (
        AttributeError,
        "^attn_mask: a Tensor .* ndarray",
        lambda: nn.MultiHeadAttention(2, 1)(ones([1, 2, 2]), attn_mask=np.ones([2, 2])),
    ),
    (AttributeError, r"paddle\.load", lambda: nn.Linear(2, 2).set_state_dict("a.pdparams")),
    (AttributeError, r"paddle\.load", lambda: nn.Linear(2, 2).load_state_dict("a.pdparams")),
]


@pytest.mark.parametrize(("error", "message", "call"), MISTAKES)
def test_a_mistake_is_named(error, message, call):
    with pytest.raises(error, match=message):
        call()
