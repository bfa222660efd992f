"""Native code at run time: faults, memory and the number of threads."""

import gc
import tracemalloc

import numpy as np
import pytest

import child_process
import paddle
from oarlock.execute import segments
from paddle.jit import explain, to_static


def native(function, *arguments, full_graph=True):
    """`function` compiled, once it is known to run wholly in kernels."""
    compiled = to_static(function, full_graph=full_graph)
    (graph,) = explain(compiled, *arguments).forward
    assert (graph.native_calls, graph.host_ops) == (1, [])
    return compiled


@pytest.mark.parametrize("count", [3, 300_001], ids=["one thread", "many threads"])
@pytest.mark.parametrize("bad", [5, -6, 2**40, -(2**63)])
def test_a_bad_index_raises_and_the_next_call_works(count, bad):
    x, index = paddle.arange(5.0), paddle.full([count], 4, "int64")
    function = native(lambda x, index: x[index] * 2, x, index)
    index[-1] = bad
    with pytest.raises(IndexError, match="range"):
        function(x, index)
    index[-1] = -5
    assert function(x, index)[-2:].tolist() == [8, 0]


@pytest.mark.parametrize("count", [3, 300_001], ids=["one thread", "many threads"])
@pytest.mark.parametrize("op", ["floor_divide", "remainder"])
def test_an_integer_division_by_zero_raises_and_the_next_call_works(count, op):
    x, y = paddle.full([count], -(2**31), "int32"), paddle.ones([count], "int32")
    function = native(lambda x, y: getattr(paddle, op)(x, y) + 1, x, y)
    y[count // 2] = 0
    with pytest.raises(ZeroDivisionError, match=op):
        function(x, y)
    # The quotient overflows, which traps in a bare x86 division.
    y[count // 2] = -1
    assert function(x, y)[count // 2].item() == (1 - 2**31 if op == "floor_divide" else 1)


def test_a_fault_leaves_the_inputs_as_they_were():
    x, y = paddle.full([2], 6, "int64"), paddle.ones([2], "int64")
    function = native(lambda x, y: x.add_(x // y), x, y)
    with pytest.raises(ZeroDivisionError):
        function(x, y * 0)
    assert x.tolist() == [12, 12]


@pytest.mark.parametrize("full_graph", [True, False], ids=["whole", "segments"])
@pytest.mark.parametrize("size", [4, 100_000], ids=["small", "pooled"])
def test_writing_to_one_of_equal_outputs_leaves_the_others_alone(full_graph, size):
    x = paddle.ones([size])
    function = native(lambda x: [x * 2, x * 2, x * 2], x, full_graph=full_graph)
    first, second, third = function(x)
    view = second[1:]
    first.scale_(5.0)
    view[:] = 7
    later = function(x * 4)
    assert [np.unique(y.numpy()).tolist() for y in (first, second, third)] == [[10], [2, 7], [2]]
    assert [y[-1].item() for y in later] == [8, 8, 8]


@pytest.mark.parametrize("full_graph", [True, False], ids=["whole", "segments"])
def test_repeated_calls_keep_memory_flat(full_graph, monkeypatch):
    # Each new rate leaves a trail of ops, until there are this many.
    monkeypatch.setattr(segments, "MAX_SEGMENTS", 2)
    function = to_static(lambda x, rate: (x * rate).tanh().sum(1), full_graph=full_graph)
    x = paddle.ones([256, 256], requires_grad=True)

    def held_after(steps):
        for step in steps:
            function(x, 1 / step).sum().backward()
        gc.collect()
        return tracemalloc.get_traced_memory()[0]

    held_after(range(1, 10))
    tracemalloc.start()
    try:
        before = held_after(range(10, 30))
        assert held_after(range(30, 230)) - before < 20_000
    finally:
        tracemalloc.stop()


def test_sums_are_the_same_bit_for_bit_on_any_number_of_threads():
    script = """
    import json, paddle
    paddle.seed(1)
    sums = paddle.jit.to_static(lambda x: [x.sum(), x.sum(0).sum()])(paddle.randn([3000, 700]))
    print(json.dumps([total.item() for total in sums]))
    """
    one, five = (child_process.answer(script, OARLOCK_NUM_THREADS=n) for n in (1, 5))
    assert one == five
