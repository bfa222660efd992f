"""Ops on graphs, against loops in NumPy, finite differences, and results of real Paddle."""

import collections

import numpy as np
import pytest

import paddle
from paddle import geometric, to_tensor

REDUCTIONS = pytest.mark.parametrize("how", ["sum", "mean", "max", "min"])
MESSAGES = {"add": np.add, "sub": np.subtract, "mul": np.multiply, "div": np.divide}
SOURCES, TARGETS = np.array([0, 3, 1, 1, 2]), np.array([2, 0, 2, 0, 2])
X, Y = (np.random.default_rng(0).uniform(-2, 2, shape) for shape in ((4, 3), (5, 2, 1)))


def pooled(rows, targets, count, how):
    groups = (rows[targets == n] for n in range(count))
    return np.array([getattr(x, how)(0) if len(x) else 0 * rows[0] for x in groups])


def check(function, reference, *arrays):
    xs = [to_tensor(x, stop_gradient=False) for x in arrays]
    np.testing.assert_allclose(y := function(*xs), reference(*arrays), strict=True)
    ways = [np.random.default_rng(1).normal(size=x.shape) for x in arrays]
    ahead, behind = (
        np.sin(reference(*(x + step * way for x, way in zip(arrays, ways, strict=True)))).sum()
        for step in (1e-6, -1e-6)
    )
    grads = paddle.grad(y.sin().sum(), xs)
    slope = sum((x.numpy() * way).sum() for x, way in zip(grads, ways, strict=True))
    assert slope == pytest.approx((ahead - behind) / 2e-6, 1e-5)


@REDUCTIONS
def test_segments(how):
    function, ids = getattr(geometric, f"segment_{how}"), np.array([1, 1, 1, 4], "int32")
    check(lambda x: function(x, to_tensor(ids)), lambda x: pooled(x, ids, 5, how), X)
    assert function(to_tensor(X[:0]), to_tensor(ids[:0])).shape == [0, 3]
    integers = np.array([-1, -2, -4, 7], "int32")
    wanted = pooled(integers, ids, 5, how).astype("int32")
    np.testing.assert_array_equal(
        function(to_tensor(integers), to_tensor(ids)), wanted, strict=True
    )


@REDUCTIONS
@pytest.mark.parametrize("message", MESSAGES)
def test_messages(how, message):
    edges, combine = (to_tensor(SOURCES), to_tensor(TARGETS)), MESSAGES[message]
    check(
        lambda x: geometric.send_u_recv(x, *edges, how, 0),
        lambda x: pooled(x[SOURCES], TARGETS, 4, how),
        X,
    )
    check(
        lambda x, y: geometric.send_ue_recv(x, y, *edges, message, how, to_tensor([3])),
        lambda x, y: pooled(combine(x[SOURCES, None], y), TARGETS, 3, how),
        *(X, Y),
    )
    check(
        lambda x, y: geometric.send_uv(x, y, *edges, message),
        lambda x, y: combine(x[SOURCES], y[TARGETS, None]),
        *(X, X[:, 1]),
    )


def test_one_graph_serves_any_number_of_segments():
    def function(x, ids):
        return geometric.segment_mean(geometric.send_uv(x, x, ids, ids), ids)

    compiled = paddle.jit.to_static(function, full_graph=True)
    for ids in (np.array([0, 0, 2]), np.array([1, 3, 3])):
        wanted = pooled(2 * X[ids], ids, ids[-1] + 1, "mean")
        np.testing.assert_allclose(compiled(to_tensor(X), to_tensor(ids)), wanted)


def test_reindexing_gives_what_paddle_does():
    found = geometric.reindex_graph(*map(to_tensor, ([5, 1, 2], [8, 9, 5, 4, 8, 1, 7], [2, 3, 2])))
    wanted = [[3, 4, 0, 5, 3, 1, 6], [0, 0, 1, 1, 1, 2, 2], [5, 1, 2, 8, 9, 4, 7]]
    assert [x.tolist() for x in found] == wanted
    neighbors, counts = ([*map(to_tensor, x)] for x in ([[8, 9, 5], [7, 8]], [[2, 1], [0, 2]]))
    found = geometric.reindex_heter_graph(to_tensor([5, 1]), neighbors, counts)
    assert [x.tolist() for x in found] == [[2, 3, 0, 4, 2], [0, 0, 1, 1, 1], [5, 1, 8, 9, 7]]


def test_sampling():
    paddle.seed(0)
    row, bounds = to_tensor([3, 7, 0, 9, 1], "int32"), to_tensor([0, 1, 1, 5])
    everything = geometric.sample_neighbors(row, bounds, to_tensor([2, 1, 0]))
    assert [x.tolist() for x in everything] == [[7, 0, 9, 1, 3], [4, 0, 1]]
    nodes = to_tensor([0] + [2] * 6000)
    found, counts, eids = geometric.sample_neighbors(row, bounds, nodes, 2, row + 10, True)
    assert (counts.tolist(), counts.dtype) == ([1] + [2] * 6000, paddle.int32)
    assert (eids - 10).tolist() == found.tolist()
    pairs = collections.Counter(map(frozenset, found[1:].reshape([-1, 2]).tolist()))
    assert list(pairs.values()) == pytest.approx([1000] * 6, abs=150)
    weights = to_tensor([1.0, 1, 0, 2, 3])
    found = geometric.weighted_sample_neighbors(row, bounds, weights, nodes[1:], 1)[0].tolist()
    assert collections.Counter(found) == pytest.approx({7: 1000, 9: 2000, 1: 3000}, abs=200)


def test_refusals():
    x, two = to_tensor(X), to_tensor([0, 1])
    for call, cause in [
        (lambda: geometric.segment_sum(x, to_tensor([0, 1, 0, 1])), "must be sorted"),
        (lambda: geometric.segment_sum(x, two), "an index for each row"),
        (lambda: geometric.send_u_recv(x, two - 1, two), "must not be negative"),
        (lambda: geometric.send_u_recv(x, two, two + 3), "out of range"),
        (lambda: geometric.send_u_recv(x, two, two, "median"), "reduce_op must be"),
        (lambda: geometric.send_ue_recv(x, x[:1], two, two), "2 edges"),
        (lambda: geometric.reindex_graph(two, two, two), "count must share"),
        (lambda: geometric.sample_neighbors(two, two, two), "input_nodes"),
        (lambda: geometric.sample_neighbors(two, two * 9, two[:1]), "colptr must rise"),
    ]:
        with pytest.raises((ValueError, IndexError), match=cause):
            call()
