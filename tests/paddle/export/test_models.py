"""Whole models in both formats, and what a file does about sizes that were not known."""

import numpy as np
import pytest

import paddle
import paddle.nn.functional as F
from models_to_export import MODELS
from paddle import nn
from paddle.static import InputSpec


def agrees(format, prefix, function, *arrays):
    results = function(*map(paddle.to_tensor, arrays))
    expected = results if isinstance(results, list | tuple) else [results]
    for found, wanted in zip(format.run(prefix, arrays), expected, strict=True):
        np.testing.assert_allclose(found, wanted.numpy(), 1e-4, 1e-5, strict=True)


def drawn(*shape):
    return np.random.default_rng(sum(shape)).standard_normal(shape, "float32")


@pytest.mark.parametrize("name", MODELS)
def test_a_model_serves_several_sizes(name, format, prefix):
    layer = MODELS[name].make()
    format.write(layer, prefix, MODELS[name].specs)
    assert layer.training
    layer.eval()
    for arrays in MODELS[name].inputs():
        agrees(format, prefix, layer, *arrays)


@pytest.mark.parametrize(
    "function",
    [
        lambda x: x[::-2, -3:],
        lambda x: x.reshape([x.shape[1], -1]).T @ x.reshape([x.shape[1], -1]) / x.shape[0],
        lambda x: F.pad(x, [0, 0, 0, -x.shape[1] % 4]),
        lambda x: F.interpolate(x[None, None], scale_factor=1.5, mode="bicubic"),
        lambda x: F.interpolate(x[None, None], [5, 3]),
        lambda x: F.adaptive_avg_pool1d(x[None], 4),
        lambda x: paddle.tril(x) + paddle.arange(x.shape[1], dtype="float32"),
        lambda x: (x[x > 100], x[x[:, 0] > 100].sum(1), paddle.shape(x)),
        lambda x: (x + x[:1]).squeeze(1) if x.shape[0] == 1 and x.shape[1] == 1 else x.sum(0),
        lambda x: x * 2 if x.shape[0] - 1 else x,
        lambda x: paddle.static.nn.switch_case(paddle.shape(x)[0], {1: x.exp, 3: x.sin}, x.cos),
        lambda x: paddle.equal_all(x[0], x[:, 0]),
    ],
)
def test_sizes_are_computed_in_the_file(function, format, prefix):
    format.write(function, prefix, [InputSpec([None, None])])
    for shape in (7, 2), (3, 9), (4, 4), (1, 1):
        agrees(format, prefix, function, drawn(*shape))


def test_the_gradient_of_a_convolution_serves_any_size(format, prefix):
    conv = nn.Conv2D(4, 6, 3, 2, 1, groups=2)

    def slopes(x):
        x.stop_gradient = False
        return paddle.grad(F.max_pool2d(conv(x), 2).square().sum(), [x, conv.weight])

    format.write(slopes, prefix, [InputSpec([None, 4, None, None])])
    for shape in (1, 4, 7, 8), (2, 4, 10, 5):
        agrees(format, prefix, slopes, drawn(*shape))


def test_nested_control_flow(format, prefix):
    def function(x):
        count = paddle.zeros([], "int64")
        while x.abs().sum() < 100:
            if x.mean() > 0:
                for _ in range(x.shape[0]):
                    x = x + 1
            else:
                x = x * 3
            count += 1
        return x, count

    format.write(function, prefix, [InputSpec([None])])
    for values in [1, 2], [-1, -2, 0], [200]:
        agrees(format, prefix, function, np.array(values, "float32"))


def either_size(x):
    y = x[x > 0] if x.sum() > 0 else x[:2]
    return y / y.shape[0]


def doubled_until_large(x):
    while x.abs().sum() < 30:
        x = paddle.concat([x, x + 1])
        if x.max() > 4:
            return x * x.shape[0]
    return x


def parting_ways(x):
    """The two grow alike at first."""
    a, b = x[:1], x[:1]
    while a.sum().abs() < 20:
        a, b = paddle.concat([a, a[:1]]), paddle.concat([b, b])
    return a.sum() / a.shape[0], b.sum() / b.shape[0], b


def shortened(x):
    while x.abs().sum() > 1.5:
        x = x[1:]
    return x


@pytest.mark.parametrize("function", [either_size, doubled_until_large, parting_ways, shortened])
def test_sizes_may_differ_between_paths(function, format, prefix):
    format.write(function, prefix, [InputSpec([None])])
    for values in [4, -1, 0.5], [-7, 1, 2, -0.5], [40]:
        agrees(format, prefix, function, np.array(values, "float32"))


def test_a_tensor_may_give_sizes(format, prefix):
    def function(x, n):
        image = F.interpolate(x[None, None], n, mode="bilinear")
        return x[: n[0]], x.topk(n[1])[0], paddle.arange(n[0]), image, F.sequence_mask(n)

    format.write(function, prefix, [InputSpec([None, None]), InputSpec([2], "int64")])
    for sizes in [2, 3], [9, 2]:
        agrees(format, prefix, function, drawn(4, 5), np.array(sizes))
    with pytest.raises(Exception, match=r"out of (range|data bounds)"):
        format.run(prefix, [drawn(4, 5), np.array([-1, 2])])


def test_python_cannot_branch_on_a_size_that_data_decides(format, prefix):
    with pytest.raises(RuntimeError, match=r"test_models.*compares a size"):
        format.write(lambda x: x if x[x > 0].shape[0] > 2 else -x, prefix, [InputSpec([5])])
    with pytest.warns(UserWarning, match=r"test_models.*compares a size"):
        format.write(lambda x: x if x[x > 0].shape[0] == 0 else -x, prefix, [InputSpec([5])])


def test_a_size_that_the_model_needs_is_declared(prefix):
    paddle.jit.save(nn.Linear(25088, 2), prefix, [InputSpec([None, None])])
    assert paddle.jit.load(prefix)._input_spec()[0].shape == (-1, 25088)


def test_a_size_that_python_needs_is_an_error(format, prefix, tmp_path):
    with pytest.raises(ValueError, match=r"x\.shape\[1\] as a Python number at .*test_models"):
        format.write(lambda x: x * float(x.shape[1]), prefix, [InputSpec([2, None])])
    assert not list(tmp_path.iterdir())


def test_sizes_that_a_file_cannot_serve_are_refused(format, prefix):
    with pytest.warns(UserWarning, match=r"fails unless x\.shape\[0\] != 1"):
        format.write(lambda x: x.squeeze(), prefix, [InputSpec([None, 1, 3])])
    agrees(format, prefix, paddle.squeeze, drawn(2, 1, 3))
    with pytest.raises(Exception, match=r"out of (range|data bounds)"):
        format.run(prefix, [drawn(1, 1, 3)])


def test_a_file_has_at_most_eight_versions(format, prefix):
    def function(x):
        return x * sum(x.shape[0] > bound for bound in range(1, 30))

    with pytest.warns(UserWarning, match="among other conditions"):
        format.write(function, prefix, [InputSpec([None])])
    for size in 1, 7, 30:
        agrees(format, prefix, function, drawn(size))
    with pytest.raises(Exception, match=r"out of (range|data bounds)"):
        format.run(prefix, [drawn(20)])


@pytest.mark.parametrize("dtype", ["float16", "bfloat16"])
def test_half_precision(dtype, format, prefix):
    layer = nn.Sequential(nn.Linear(4, 4), nn.LayerNorm(4), nn.GELU(), nn.Softmax())
    layer.to(dtype=dtype)

    def function(x):
        return layer(x.astype(dtype)).astype("float32")

    format.write(function, prefix, [InputSpec([None, 4])])
    expected = function(paddle.to_tensor(drawn(3, 4))).numpy()
    np.testing.assert_allclose(format.run(prefix, [drawn(3, 4)])[0], expected, atol=0.02)


def test_an_unknown_size_is_not_broadcast(format, prefix):
    def function(x, y):
        return (x + y).mean()

    format.write(function, prefix, [InputSpec([None]), InputSpec([None])])
    agrees(format, prefix, function, drawn(3), drawn(3))
    for sizes in (1, 3), (3, 1):
        with pytest.raises(Exception, match=r"out of (range|data bounds)"):
            format.run(prefix, list(map(drawn, sizes)))


def test_a_model_may_raise_for_the_first_sizes_tried(format, prefix):
    def function(x):
        assert x.shape[0] <= 10 and x.shape[0] % 3 == 0
        return x.reshape([-1, 3]).sum(1)

    format.write(function, prefix, [InputSpec([None])])
    for size in 3, 9:
        agrees(format, prefix, function, drawn(size))


def test_the_models_own_error_comes_through(format, prefix):
    with pytest.raises(ValueError, match="inner sizes") as raised:
        format.write(nn.Linear(3, 2), prefix, [InputSpec([None, 4])])
    assert "It was traced with input.shape[0] =" in raised.value.__notes__[-1]


def test_one_error_lists_all_that_is_lacking(format, prefix):
    def function(x, n):
        return paddle.linalg.pinv(x), paddle.static.nn.cond(
            x.sum() > 0, lambda: n.gcd(n), lambda: n
        )

    with pytest.raises(NotImplementedError, match=r"cannot hold: gcd of int64; pinv"):
        format.write(function, prefix, [InputSpec([3, 3]), InputSpec([2], "int64")])


def test_draws_are_made_anew_and_apart(format, prefix):
    def function(x):
        return (
            paddle.rand(x.shape),
            paddle.rand(x.shape),
            paddle.randn(x.shape),
            paddle.bernoulli(x),
        )

    format.write(function, prefix, [InputSpec([None])])
    first, second, normal, flips = format.run(prefix, [np.full(4000, 0.25, "float32")])
    assert abs(np.corrcoef(first, second)[0, 1]) < 0.1
    found = [first.mean(), normal.mean(), normal.std(), flips.mean()]
    np.testing.assert_allclose(found, [0.5, 0, 1, 0.25], atol=0.08)


def test_constants_keep_every_bit(format, prefix):
    table = np.arange(200, dtype="float32")

    def function(x):
        constants = [np.nan, -np.inf, [0.1, np.nan], 2**62 + 1, [[2**62 + 1]], [True, False], table]
        return [x, x, *(paddle.to_tensor(constant) for constant in constants)]

    format.write(function, prefix, [InputSpec([1])])
    found = format.run(prefix, [x := drawn(1)])
    for array, wanted in zip(found, function(paddle.to_tensor(x)), strict=True):
        np.testing.assert_array_equal(array, wanted.numpy(), strict=True)


@pytest.mark.parametrize(
    "function",
    [
        lambda rows: [(rows > 2).any(), (rows > 2).any(0), (rows > -2).all(), (rows > 0).all(0)],
        lambda rows: [rows.logsumexp(), rows.logsumexp(0), rows.logsumexp(1)],
        lambda rows: [rows.roll(1), rows.roll(-4, 0)],
    ],
)
def test_a_selection_may_be_empty(function, format, prefix):
    def model(x):
        return function(x[x[:, 0] > 0])

    format.write(model, prefix, [InputSpec([None, 3])])
    for x in (-abs(drawn(4, 3)), drawn(1, 3) + 9, drawn(9, 3)):
        agrees(format, prefix, model, x)
