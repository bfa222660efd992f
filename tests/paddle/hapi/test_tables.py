"""`paddle.summary` and `paddle.flops`. The figures are Paddle 3.3.1's, unless a test says not."""

import pytest

import paddle
from paddle import nn
from paddle.static import InputSpec


class Mixed(nn.Layer):
    """It calls one layer twice, and another never."""

    def __init__(self):
        super().__init__()
        self.images = nn.Sequential(
            nn.Conv2D(2, 4, 3), nn.BatchNorm2D(4), nn.ReLU(), nn.MaxPool2D(2)
        )
        self.twice, self.never, self.last = nn.Linear(9, 9), nn.Linear(2, 2), nn.LSTM(9, 5)
        self.encoder = nn.TransformerEncoderLayer(9, 3, 4)
        self.twice.bias.trainable = False

    def forward(self, x):
        return self.last(self.encoder(self.twice(self.twice(self.images(x).flatten(2)))))


def test_a_mixed_network_is_counted_and_left_as_it_was(capsys):
    net = Mixed()
    net.images[1].eval()
    before = [x.training for x in net.sublayers()], str(net.state_dict())
    assert paddle.summary(net, (None, 2, 8, 8)) == {"total_params": 983, "trainable_params": 966}
    assert paddle.flops(net, [1, 2, 8, 8], print_detail=True) == 5256
    assert ([x.training for x in net.sublayers()], str(net.state_dict())) == before
    assert not any(x._forward_post_hooks for x in net.sublayers())
    text = " ".join(capsys.readouterr().out.split())
    assert "[[1, 4, 9]] [[1, 4, 5], [[1, 1, 5], [1, 1, 5]]] 320" in text
    assert f"{net.twice.full_name()} [1, 4, 9] [1, 4, 9] 90 648" in text


def test_sizes_in_memory(capsys):
    paddle.summary(nn.Linear(400, 3000), [(200, 400)])
    lines = capsys.readouterr().out.splitlines()
    assert [x.split()[-1] for x in lines if "(MB)" in x] == ["0.31", "4.58", "4.59", "9.47"]


def test_ways_to_give_the_inputs():
    net, specs = nn.Bilinear(2, 3, 4), [InputSpec([None, 2]), InputSpec([None, 3])]
    found = [
        paddle.summary(net, [(1, 2), (-1, 3)]),
        paddle.summary(net, input=[paddle.ones([2, 2]), paddle.ones([2, 3])]),
        paddle.Model(net, specs).summary(),
        paddle.summary(nn.Embedding(7, 4), (1, 5), "int64"),
    ]
    assert [x["total_params"] for x in found] == [28] * 4
    with pytest.raises(ValueError, match="must be given"):
        paddle.summary(net)
    with pytest.raises(ValueError, match="only the batch size"):
        paddle.summary(net, (None, None, 3))


@pytest.mark.parametrize(
    ("make", "shape", "count"),
    [
        (lambda: nn.Conv2D(4, 6, 3, groups=2), [2, 4, 8, 8], 8208),
        (lambda: nn.Conv2D(4, 6, 3, bias_attr=False), [1, 4, 8, 8], 7776),
        (lambda: nn.Conv2DTranspose(4, 6, 3, 2, groups=2), [1, 4, 8, 8], 32946),
        # Paddle takes the second axis for the channels here.
        (lambda: nn.Conv1D(4, 6, 3, data_format="NLC"), [1, 8, 4], 36 * (4 * 3 + 1)),
        (lambda: nn.BatchNorm(4), [1, 4, 5, 5], 200),
        (lambda: nn.LeakyReLU(), [1, 7], 7),
        (lambda: nn.Linear(7, 3), [1, 5, 7], 105),
        (lambda: nn.AvgPool2D(2), [1, 3, 8, 8], 48),
        (lambda: nn.AdaptiveAvgPool2D(3), [1, 3, 8, 8], 135),
        (lambda: nn.LayerNorm(4), [1, 4], 0),
    ],
)
def test_each_rule(make, shape, count):
    assert paddle.flops(nn.Sequential(make()), shape) == count


def test_a_custom_rule_and_a_compiled_network():
    def count(layer, inputs, output):
        layer.total_ops += 2 * inputs[0].numel()

    net = paddle.jit.to_static(nn.Sequential(nn.Tanh(), nn.Linear(3, 3)), full_graph=True)
    assert [paddle.flops(net, [1, 3], {nn.Tanh: count}) for _ in "12"] == [15, 15]
    assert not list(net.buffers())
