"""When a function with `full_graph=True` is traced again, and when it is not."""

import numpy as np
import pytest

import paddle
from oarlock.execute import whole_graph


def counting(function, **options):
    """`function` compiled, and a list that grows by one with each trace."""
    traces = []
    return paddle.jit.to_static(
        lambda *args: traces.append(1) or function(*args), full_graph=True, **options
    ), traces


def test_only_the_sizes_that_change_become_unknown():
    function, traces = counting(lambda x: (x.sum(0) / x.shape[0], x.shape[0] * 2))
    counts = []
    for shape in ([2, 3], [2, 3], [4, 3], [5, 3], [1, 3], [5, 7], [6, 8]):
        mean, doubled = function(paddle.ones(shape))
        assert (mean.tolist(), doubled) == ([1] * shape[1], shape[0] * 2)
        counts.append(len(traces))
    assert counts[:4] == [1, 1, 2, 2]
    assert counts[5] == counts[6] > counts[4]


def test_a_branch_on_a_size_is_guarded():
    function, traces = counting(lambda x: x + 1 if x.shape[0] > 4 else x - 1)
    sizes = [2, 3, 6, 4, 9, 2]
    assert [function(paddle.zeros([n]))[0].item() for n in sizes] == [-1, -1, 1, -1, 1, -1]
    assert len(traces) == 3


def test_gradients_with_unknown_sizes():
    function, _ = counting(lambda x, y: (x * y).sum(1)[1:])
    for rows, columns, other in ((2, 3, 3), (4, 5, 5), (3, 2, 1), (6, 4, 4), (1, 1, 4)):
        x = paddle.ones([rows, columns], requires_grad=True)
        y = paddle.ones([other], requires_grad=True)
        function(x, y).sum().backward()
        assert x.grad.tolist() == [[0] * columns] + [[1] * columns] * (rows - 1)
        assert y.grad.tolist() == [(rows - 1) * max(columns // other, 1)] * other


def test_a_float_that_changes_becomes_an_input():
    function, traces = counting(lambda x, rate: (x * (1 - rate / 2), rate))
    for rate in (0.5, 0.25, 2.0):
        scaled, same = function(paddle.ones([]), rate)
        assert (scaled.item(), same) == (1 - rate / 2, rate)
    function, traces = counting(lambda x, rate: x * (1 - rate / 2))
    rates = [0.5, 0.25, 2.0, -8.0]
    assert [function(paddle.ones([]), rate).item() for rate in rates] == [0.75, 0.875, 0, 5]
    assert len(traces) == 2


@pytest.mark.parametrize(
    "use",
    [
        lambda x, f: x * 2 if f > 1 else x,
        lambda x, f: x * f**2,
        lambda x, f: x**f,
        lambda x, f: f**x,
        lambda x, f: f - x,
        lambda x, f: x * int(f),
        lambda x, f: x * float(np.sqrt(f)),
        lambda x, f: x * float(np.float32(2) * f),
        lambda x, f: x * float(f * np.int64(2)),
        lambda x, f: x * paddle.to_tensor(np.array([f, 1, 2], np.float32) * np.array(f)).sum(),
        lambda x, f: x * max(f, 1.0),
        lambda x, f: x.clip(max=f),
        lambda x, f: x.scale(f, f),
        lambda x, f: x.clone().fill_(f),
        lambda x, f: x.astype("int32") * f,
        lambda x, f: paddle.full([2], f),
        lambda x, f: paddle.to_tensor([f, 1.0]),
        lambda x, f: paddle.arange(f),
        lambda x, f: paddle.where(x > f, f, x),
        lambda x, f: x * len(f"{f}"),
    ],
)
def test_a_changing_float_works_like_any_float(use):
    function, x = paddle.jit.to_static(use, backend=None, full_graph=True), paddle.arange(3.0)
    for value in (0.5, 1.5, 2.25, 0.5, 0.125):
        found, expected = function(x, value), use(x, value)
        assert (found.dtype, found.tolist()) == (expected.dtype, expected.tolist())


def test_a_captured_tensor_is_read_on_every_call():
    w = paddle.ones([1])
    function, traces = counting(lambda x: x * w)
    x = paddle.ones([1])
    function(x)
    w.fill_(3)
    assert (function(x).item(), len(traces)) == (3, 1)
    w.stop_gradient = False
    assert paddle.grad(function(x), w)[0].item() == 1
    with paddle.no_grad():
        assert function(x).stop_gradient


def test_the_same_tensor_twice_is_another_kind_of_call():
    function, _ = counting(lambda a, b: a.add_(b) + b)
    x, y = paddle.ones([1]), paddle.ones([1])
    assert function(x, y).item() == 3
    assert function(y, y).item() == 4


def test_a_write_to_an_alias_runs_eagerly_with_a_warning():
    function, _ = counting(lambda a, b: a.scale_(2.0).sum() + b.sum())
    x = paddle.ones([2])
    with pytest.warns(UserWarning, match="without compiling"):
        assert function(x, x[:1]).item() == 6


def test_a_gradient_for_a_tensor_that_is_also_captured():
    w = paddle.full([1], 3.0, requires_grad=True)
    function, _ = counting(lambda x: paddle.grad(x * w, x)[0])
    with pytest.warns(UserWarning, match="without compiling"):
        assert function(w).item() == 6


def test_versions_are_bounded_and_the_least_used_goes(monkeypatch):
    monkeypatch.setattr(whole_graph, "MAX_VERSIONS", 3)
    function, traces = counting(lambda x, n: x + n, backend=None)
    x = paddle.zeros([])
    numbers = [0, 1, 0, 2, 0, 3, 0, 4, 0, 1]
    assert [function(x, n).item() for n in numbers] == numbers
    assert len(traces) == 6


def test_reading_a_value_is_an_error_that_names_the_way_out():
    with pytest.raises(RuntimeError, match="full_graph=False"):
        counting(lambda x: x.sum().tolist())[0](paddle.ones([2]))


def test_a_tensor_that_escapes_has_no_value():
    kept = []
    counting(lambda x: kept.append(x * 2))[0](paddle.ones([2]))
    for use in (paddle.Tensor.numpy, paddle.exp, paddle.jit.to_static(paddle.exp)):
        with pytest.raises(RuntimeError, match="Return it from the function"):
            use(kept[0])
