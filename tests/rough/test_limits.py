"""Each limit of docs/limits.md is reached, and what lies past it is refused in words or cut."""

import itertools
import re
from pathlib import Path

import numpy as np
import pytest

import paddle
from oarlock.base import settings
from oarlock.compiler import fusion
from oarlock.execute import segment_versions, segments, whole_graph
from oarlock.primitives import sources
from oarlock.runtime import buffers, kernel_cache
from oarlock.trace import recorder, regions
from paddle._core import trees
from paddle.jit import explain, to_static


def nested(item, depth):
    for _ in range(depth):
        item = [item]
    return item


def cycle():
    items = []
    items.append(items)
    return items


@pytest.mark.parametrize(
    ("row", "figure"),
    [
        ("Rank ", sources.MAX_RANK),
        ("Ops in a whole graph", recorder.MAX_OPS),
        ("Ops in a segment", segments.MAX_SEGMENT_OPS),
        ("Steps among which", fusion.STRETCH),
        ("Nested branches and loops", regions.MAX_NESTING),
        ("Nested loops", regions.MAX_NESTED_LOOPS),
        ("Nested containers in a whole", trees.MAX_DEPTH),
        ("Threads", settings.MAX_THREADS),
        ("Whole graphs", whole_graph.MAX_VERSIONS),
        ("Segments", segments.MAX_SEGMENTS),
        ("Versions of a segment", segment_versions.MAX_VERSIONS),
        ("Kernels on disk", kernel_cache.SIZE_LIMIT >> 20),
        ("Idle memory", buffers.IDLE_LIMIT >> 30),
    ],
)
def test_the_page_has_the_figure(row, figure):
    page = (Path(__file__).parents[2] / "docs/limits.md").read_text()
    assert re.findall(rf"^\| {row}[^|]*\| ([\d,]+)", page, re.MULTILINE) == [f"{figure:,}"]


def test_the_highest_rank_is_compiled():
    x = paddle.to_tensor(nested([1.0, 2.0], 31))
    assert to_static(lambda x: (x * 2).sum(3))(x).tolist() == nested([2, 4], 30)


@pytest.mark.parametrize(
    "make",
    [
        lambda: paddle.ones([1] * 33),
        lambda: paddle.ones([1] * 32)[None],
        lambda: paddle.stack([paddle.ones([1] * 32)]),
        lambda: paddle.to_tensor(np.ones([1] * 33)),
        lambda: paddle.to_tensor(nested(1.0, 33)),
        lambda: paddle.to_tensor(nested(paddle.ones([]), 2000)),
        lambda: paddle.to_tensor(cycle()),
    ],
)
@pytest.mark.parametrize("wrap", [lambda make: make, to_static], ids=["eager", "compiled"])
def test_a_higher_rank(make, wrap):
    with pytest.raises(ValueError, match="at most 32 axes"):
        wrap(make)()


def test_too_many_elements():
    with pytest.raises(ValueError, match=r"more than 2\*\*59 elements"):
        paddle.ones([2**30, 2**30])


def test_nested_containers():
    identity, x = to_static(lambda x: x, full_graph=True), paddle.ones([])
    assert str(identity(nested(x, 99))) == str(nested(x, 99))
    for deep in (nested(x, 2000), cycle()):
        with pytest.raises(ValueError, match="nested more than 100 deep"):
            identity(deep)
        with pytest.raises(ValueError, match="nested more than 100 deep"):
            to_static(lambda deep=deep: deep, full_graph=True)()


def branches(x, depth):
    if depth and x > 0:
        return branches(x * 2, depth - 1)
    return x


def conds(x, depth):
    return paddle.static.nn.cond(x > 0, lambda: conds(x * 2, depth - 1), lambda: x) if depth else x


def loops(x, depth):
    while depth and x < 2:
        x = loops(x, depth - 1)
    return x + 1


def test_the_deepest_branches_are_differentiated(sized):
    function, x = to_static(branches, full_graph=True), paddle.ones([])
    assert function(x, 64).item() == 2**64
    x.stop_gradient = False
    function(x, depth := sized(4, 64)).backward()
    assert x.grad.item() == 2**depth


@pytest.mark.parametrize(("function", "most"), [(branches, 64), (conds, 64), (loops, 12)])
def test_deeper_control_flow(function, most):
    x = paddle.ones([], "float64")
    for depth in (most + 1, 5000):
        with pytest.raises(RuntimeError, match=f"nest more than {most} deep. Use full_graph=False"):
            to_static(function, full_graph=True)(x, depth)
    assert to_static(function)(x, most + 1).item() == function(x, most + 1).item()


def test_nested_blocks_of_a_program():
    paddle.enable_static()
    try:
        with paddle.static.program_guard(paddle.static.Program()):
            y = conds(paddle.static.data("x", []), 64)
            assert paddle.static.Executor().run(None, {"x": np.float32(1)}, [y]) == [2**64]
            with pytest.raises(ValueError, match="nest more than 64 deep"):
                conds(y, 5000)
    finally:
        paddle.disable_static()


def test_an_endless_whole_graph(sized, monkeypatch):
    monkeypatch.setattr(recorder, "MAX_OPS", most := sized(300, recorder.MAX_OPS))

    def endless(x):
        for _ in itertools.count():
            x = x + x

    with pytest.raises(RuntimeError, match=f"more than {most:,} ops. Use full_graph=False"):
        to_static(endless, full_graph=True)(paddle.ones([]))


@pytest.mark.parametrize("stretch", [2, 5])
def test_fusion_stays_within_a_stretch(stretch, monkeypatch):
    def function(x):
        sums = [(x * n).sum(1, keepdim=True) for n in range(2, 8)]
        return sum((x - total).cumsum(0).amax(1) for total in sums)

    def kernels():
        compiled = to_static(function, full_graph=True)
        assert compiled(x).tolist() == function(x).tolist()
        return int(re.match(r"forward: (\d+)", str(explain(compiled, x)))[1])

    x = paddle.arange(12.0).reshape([3, 4])
    usual = kernels()
    monkeypatch.setattr(fusion, "STRETCH", stretch)
    assert kernels() > usual


def test_a_long_function_is_cut_into_segments(sized, monkeypatch):
    monkeypatch.setattr(segments, "MAX_SEGMENT_OPS", most := sized(20, segments.MAX_SEGMENT_OPS))

    @to_static
    def count(x):
        total = x
        for _ in range(5 * most):
            total = total + x
        return total

    x = paddle.ones([], requires_grad=True)
    for _ in range(3):
        (y := count(x)).backward()
    assert (y.item(), x.grad.item()) == (5 * most + 1, 3 * (5 * most + 1))
    # Equal stretches share their code.
    assert count._history.compile_count == 2
    assert f"it has {most:,} ops" in str(explain(count, x))
