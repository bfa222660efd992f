"""Functions whose sizes change from call to call are compiled a few times, and stay right."""

import numpy as np
import pytest

import paddle
import paddle.nn.functional as F
from oarlock.runtime import buffers
from paddle import nn
from paddle.jit import to_static

both_modes = pytest.mark.parametrize("full_graph", [False, True], ids=["segments", "whole"])


def compiles(function):
    return getattr(function, "forward", function)._history.compile_count


def outcome(function, x, seed):
    x = paddle.to_tensor(x, stop_gradient=False)
    paddle.seed(seed)
    y = function(x)
    return y.numpy(), paddle.grad(y * paddle.linspace(0, 1, y.size).reshape(y.shape), x)[0].numpy()


def check(compiled, eager, shapes):
    rng = np.random.default_rng(0)
    for seed, shape in enumerate(shapes):
        x = rng.normal(size=shape).astype("float32")
        for found, wanted in zip(outcome(compiled, x, seed), outcome(eager, x, seed), strict=True):
            np.testing.assert_allclose(found, wanted, rtol=1e-4, atol=1e-4, strict=True)


class Decoder(nn.Layer):
    """Attention as model libraries write it, with sizes from `paddle.shape` or from `shape`."""

    def __init__(self, measure):
        super().__init__()
        self.measure, self.norm = measure, nn.LayerNorm(16)
        self.mix, self.out = nn.Linear(16, 48), nn.Linear(16, 16)
        self.register_buffer("positions", paddle.randn([256, 16]))

    def forward(self, x):
        batch, length = self.measure(x)[0], self.measure(x)[1]
        x = x + self.positions[:length]
        mixed = self.mix(self.norm(x)).reshape([batch, length, 3, 2, 8])
        q, k, v = mixed.transpose([2, 0, 3, 1, 4]).unbind()
        mask = paddle.triu(paddle.full([length, length], -1e4), 1)
        weights = F.softmax(q @ k.mT / 8**0.5 + mask)
        merged = (weights @ v).transpose([0, 2, 1, 3]).reshape([batch * length, 16])
        return x + self.out(merged).reshape([batch, length, 16])


@both_modes
@pytest.mark.parametrize(
    "make",
    [
        lambda: nn.TransformerEncoderLayer(16, 2, 32),
        lambda: Decoder(paddle.shape),
        lambda: Decoder(lambda x: x.shape),
    ],
    ids=["encoder with dropout", "paddle.shape", "Tensor.shape"],
)
def test_a_transformer_block_at_200_lengths(make, full_graph):
    block = make()
    compiled = to_static(block.forward, full_graph=full_graph)
    lengths = np.random.default_rng(1).permutation(200) + 1
    check(compiled, block, [(2, length, 16) for length in lengths])
    assert compiles(compiled) <= 3


@pytest.mark.parametrize(
    ("function", "most"),
    [
        (lambda x: (x * 2).mean(0) / x.shape[1], 3),
        (lambda x: x[1:, :-1] - x[:-1, 1:], 3),
        (lambda x: x[::2].flatten() * 3, 4),
        (lambda x: paddle.concat([x, x[:1] * 2]).T @ paddle.ones([x.shape[0] + 1, 2]), 3),
        (lambda x: x[x.shape[0] // 3] * 2, 4),
        (lambda x: F.pad(x, [0, -x.shape[0] % 4, 0, 0]).sum(1), 4),
        (lambda x: x.reshape([-1]).tile([2]) + paddle.arange(2 * x.size).float32(), 3),
        (
            lambda x: F.max_pool2d(F.conv2d(x[None, None], paddle.ones([2, 1, 2, 2])), 2).flatten(),
            4,
        ),
    ],
)
def test_segments_follow_sizes_that_python_works_out(function, most):
    compiled, rng = to_static(function), np.random.default_rng(2)
    check(compiled, function, [tuple(rng.integers(4, 40, 2)) for _ in range(40)])
    assert compiles(compiled) <= most


def test_sizes_that_agreed_by_chance_part_again():
    def function(x):
        return x.sum(0)[: x.shape[0]] * 2

    check(to_static(function), function, [(2, 2), (3, 3), (4, 4), (3, 5), (5, 3), (1, 1)])


def test_sizes_that_fit_no_formula():
    def function(x):
        return F.pad(x, [0, -x.shape[0] % 4, 0, 0]).reshape([-1, 4]).sum(0)

    check(to_static(function), function, [(5, 2), (7, 3), (9, 3), (10, 5), (7, 3)])


def test_a_position_that_changes_is_no_new_graph():
    step, rows = to_static(lambda x, t: x[t] * 2), paddle.arange(40.0).reshape([20, 2])
    assert [step(rows, t)[0].item() for t in range(20)] == list(range(0, 80, 4))
    assert compiles(step) == 2


def test_eager_attention_compiles_for_any_length(capsys, monkeypatch):
    attention = nn.MultiHeadAttention(16, 2, dropout=0.1)
    for length in (100, 110):
        attention(paddle.randn([2, length, 16])).sum().backward()
    monkeypatch.setenv("OARLOCK_DEBUG", "recompiles")
    attention(paddle.randn([2, 130, 16])).sum().backward()
    assert capsys.readouterr().err == ""


SIZED_BY_AN_ARGUMENT = {
    "reshape": lambda x, sizes: x.tile([sizes[0] * sizes[1]]).reshape([sizes[0], -1]).sum(1),
    "full": lambda x, sizes: paddle.full(sizes, 2.0) * x.sum(),
    "expand": lambda x, sizes: x.expand(paddle.concat([sizes, paddle.shape(x)])),
    "tile": lambda x, sizes: x.tile(sizes) * sizes.sum().astype("float32"),
    "slice": lambda x, sizes: x[: sizes[0] - 3],
    "in a branch": lambda x, sizes: x.tile(sizes).sum() if x.sum() > 0 else x.sum(),
}


@pytest.mark.parametrize("name", SIZED_BY_AN_ARGUMENT)
def test_an_integer_argument_gives_sizes(name):
    eager = SIZED_BY_AN_ARGUMENT[name]
    compiled = paddle.jit.to_static(eager, full_graph=True)
    for sizes in ([2, 3], [2, 4], [5, 2], [1, 1], [4, 6], [2, 3]):
        found = []
        for function in (compiled, eager):
            x = paddle.arange(4, dtype="float32").requires_grad_()
            y = function(x, paddle.to_tensor(sizes))
            y.square().sum().backward()
            found.append((y.shape, y.tolist(), x.grad.tolist()))
        assert found[0] == found[1]


def test_sizes_in_an_argument_become_unknown():
    compiled, x = to_static(lambda x, times: x.tile(times) * 2, full_graph=True), paddle.ones([3])
    for rows in (2, 3, 4, 6):
        assert compiled(x, paddle.to_tensor([rows, rows + 5])).shape == [rows, 3 * rows + 15]
    report = paddle.jit.explain(compiled, x, paddle.to_tensor([8, 6]))
    assert list(report.recompiles) == ["element 0 of argument 1 has changed from 2 to 3"]


def test_sizes_in_an_argument_keep_their_special_values():
    compiled = to_static(lambda x, shape: x.reshape(shape) * 2, full_graph=True)
    x = paddle.ones([2, 24])
    for given in ([3, 16], [6, 8], [-1, 4], [0, 24], [0, -1], [4, 3, 4]):
        shape = paddle.to_tensor(given)
        assert compiled(x, shape).shape == x.reshape(shape).shape
    with pytest.raises(ValueError, match="reshape"):
        compiled(x, paddle.to_tensor([5, 5]))


def test_sizes_in_an_argument_of_unknown_length():
    def function(sizes):
        return paddle.ones(sizes), paddle.ones([sizes[-1], sizes[0]])

    compiled = to_static(function, [paddle.static.InputSpec([None], "int32")], full_graph=True)
    for sizes in ([2, 3], [4], [2, 3, 4], [3, 0], [5, 6, 7]):
        found = compiled(paddle.to_tensor(sizes, "int32"))
        assert [x.shape for x in found] == [sizes, [sizes[-1], sizes[0]]]


def _size(x):
    return paddle.shape(x)[0]


WORKED_OUT_IN_TENSORS = {
    "remainder": lambda x: F.pad(x, paddle.stack([_size(x) * 0, (8 - _size(x) % 8) % 8])),
    "minimum": lambda x: x[: paddle.minimum(_size(x), paddle.to_tensor(20))],
    "where": lambda x: x.tile([paddle.where(_size(x) > 20, _size(x) // 2, _size(x) + 1)]),
    "constants": lambda x: paddle.ones(paddle.shape(x) * paddle.to_tensor([2, 3])) * x.sum(),
    "product": lambda x: x.expand([3, -1]).reshape([paddle.shape(x.expand([3, -1])).prod()]),
    "gather": lambda x: x.expand(paddle.shape(x[None]).gather(paddle.to_tensor([1, 1]))),
}


@pytest.mark.parametrize("name", WORKED_OUT_IN_TENSORS)
def test_sizes_that_tensors_work_out_stay_unknown(name):
    eager = WORKED_OUT_IN_TENSORS[name]
    compiled = to_static(eager, [paddle.static.InputSpec([None])], full_graph=True)
    for size in (5, 7, 8, 13, 19, 20, 21, 24, 33, 47):
        x = paddle.randn([size])
        np.testing.assert_allclose(compiled(x).numpy(), eager(x).numpy(), 0, 1e-5, strict=True)
    assert compiles(compiled) <= 2


@both_modes
def test_an_image_that_is_halved_and_doubled_again(full_graph):
    def function(x):
        small = F.max_pool2d(F.avg_pool2d(x, 2), 2)
        return x * F.interpolate(small, scale_factor=4)

    compiled = to_static(function, full_graph=full_graph)
    check(compiled, function, [(1, 2, 4 * n, 4 * (n * 7 % 11 + 2)) for n in range(2, 22)])
    assert compiles(compiled) <= 4
    with pytest.raises(ValueError, match="sizes must match"):
        compiled(paddle.ones([1, 2, 9, 8]))


def test_a_loop_fills_a_buffer_without_copying_it_on_each_trip(monkeypatch):
    def function(rows, count):
        def trip(n, filled):
            return n + 1, paddle.scatter(filled, n, rows[:1] + n.astype("float32"))

        return paddle.static.nn.while_loop(lambda n, _: n < count, trip, [count * 0, rows])[1]

    compiled, rows = to_static(function, full_graph=True), paddle.zeros([50, 3])
    copies, copy_of = [], buffers.copy_of
    monkeypatch.setattr(buffers, "copy_of", lambda x: copies.append(x.shape) or copy_of(x))
    assert compiled(rows, paddle.to_tensor([40]))[:, 0].tolist() == [*range(40), *[0] * 10]
    assert not rows.any()
    assert 1 <= copies.count((50, 3)) <= 2


def halved_until_small(x):
    while paddle.shape(x)[0] > 3:
        x = x[::2] * 2
    return x


def flattened_if_tall(x):
    if paddle.shape(x)[0] > paddle.shape(x)[1] and paddle.numel(x) != 0:
        x = x.flatten()
    # The tensor's values decide this one, so it stays in the graph.
    return x * 2 if x.sum() > 0 else x * 3


def with_an_error_on_the_other_path(x):
    return paddle.static.nn.cond(paddle.shape(x)[1] == 2, lambda: x * x, lambda: x.reshape([7]))


@pytest.mark.parametrize(
    "function", [halved_until_small, flattened_if_tall, with_an_error_on_the_other_path]
)
def test_paths_that_are_not_alike_are_no_matter_if_sizes_choose_between_them(function):
    compiled = to_static(function, full_graph=True, backend=None)
    check(compiled, function, [(rows, 2) for rows in (9, 10, 11, 12, 2, 1, 5, 40, 11)])
    count = compiles(compiled)
    check(compiled, function, [(rows, 2) for rows in (41, 42, 43, 44)])
    assert compiles(compiled) == count


def test_a_size_that_data_decides_does_not_choose_between_paths_that_are_not_alike():
    def function(x):
        return x[:1] if paddle.shape(x[x > 0])[0] == 0 else x

    with pytest.raises(RuntimeError, match="on one path and"):
        to_static(function, full_graph=True)(paddle.zeros([3]))


@pytest.mark.parametrize("test", [lambda n: n == 0, lambda n: n != 2, lambda n: n.astype("bool")])
def test_a_size_that_data_decides_is_not_compared_before_the_graph_runs(test):
    def function(x):
        return paddle.ones(test(paddle.shape(x[x > 0])).astype("int64") + 1)

    with pytest.raises(RuntimeError, match="value is used as a size"):
        to_static(function, full_graph=True)(paddle.zeros([3]))


def test_a_size_that_data_decides_is_never_negative():
    def function(x):
        sizes = paddle.shape(x[x > 0])
        return paddle.ones(paddle.where(sizes == -1, sizes + 1, sizes))

    assert to_static(function, full_graph=True)(paddle.arange(3.0)).shape == [2]


@pytest.mark.parametrize("test", [lambda n: n == 0, lambda n: n != 2, lambda n: n < 2])
def test_a_saved_model_branches_on_a_size_that_data_decides(test, tmp_path):
    def function(x):
        chosen = x[x > 0]
        return x.sum() - 100 if test(paddle.shape(chosen)[0]) else chosen.sum()

    spec = [paddle.static.InputSpec([None])]
    paddle.jit.save(to_static(function, spec, full_graph=True), str(tmp_path / "model"))
    model = paddle.jit.load(str(tmp_path / "model"))
    for values in ([1.0, 2.0], [-1.0, -2.0], [-1.0, 5.0], [1.0, 2.0, 3.0]):
        count, x = sum(value > 0 for value in values), np.array(values, "float32")
        assert model(paddle.to_tensor(x)).item() == (
            x.sum() - 100 if test(count) else x[x > 0].sum()
        )
