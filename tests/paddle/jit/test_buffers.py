"""Layers that assign to their buffers act as they do in eager code."""

import gc
import weakref

import pytest

import paddle
from paddle import nn
from paddle.jit import to_static

both_modes = pytest.mark.parametrize("full_graph", [True, False], ids=["whole", "segments"])


def tensor(*values, stop_gradient=True):
    return paddle.to_tensor(values, "float32", stop_gradient=stop_gradient)


class Holder(nn.Layer):
    def __init__(self, h=None):
        super().__init__()
        self.h, self.other = h, tensor(2)


class Adding(Holder):
    def forward(self, x):
        self.h = x * 1 if self.h is None else self.h + x
        return self.h * 1


class Swapping(Holder):
    def forward(self, x):
        self.h, self.other = self.h + self.other * x, self.h
        return self.h + self.other


class Lagging(Holder):
    def forward(self, x):
        self.other = self.h
        self.h = self.h + x
        return self.h - self.other


class ReturningTheOld(Holder):
    def forward(self, x):
        old = self.h
        self.h = old + x
        return old


class Forgetting(Holder):
    def forward(self, x):
        y = x if self.h is None else x + self.h
        self.h = None
        return y


class Deleting(Holder):
    def forward(self, x):
        if hasattr(self, "spare"):
            x = x + self.spare
            del self.spare
        else:
            self.spare = x * 2
        return x


class KeepingTheArgument(Holder):
    def forward(self, x):
        change, self.h = x - self.h, x
        return change


class Growing(Holder):
    def forward(self, x):
        self.h = paddle.concat([self.h, x])
        return self.h.sum()


class WritingToo(Holder):
    def forward(self, x):
        self.h.add_(x)
        self.other, self.h = self.h, self.h * 2
        return self.h * 1


class Reading(Holder):
    def forward(self, x):
        y = x * self.h.tolist()[0]
        self.h = self.h + 1
        return y


KINDS = [
    *(Adding, Swapping, Lagging, ReturningTheOld, Forgetting, Deleting, KeepingTheArgument),
    *(Growing, WritingToo, Reading),
]


def history(kind, wrap):
    """Every tensor that two layers with one initial tensor are given, give and hold."""
    start = tensor(1)
    layers, seen = [wrap(kind(start)), wrap(kind(start))], [start]
    for step in range(12):
        layer, x = layers[step % 2], tensor(step)
        if step in (6, 8):
            layer.h = start
        seen += x, layer(x), layer.h, layer.other
    return [None if x is None else x.tolist() for x in seen]


@both_modes
@pytest.mark.parametrize("kind", KINDS)
def test_assignments_have_the_effects_of_eager_code(kind, full_graph):
    compiling = to_static(full_graph=full_graph, backend=None)
    assert history(kind, compiling) == history(kind, lambda layer: layer)


@pytest.mark.parametrize("kind", [Adding, Swapping, Lagging, KeepingTheArgument, Growing])
def test_assignments_do_not_compile_on_each_call(kind):
    layer = to_static(kind(tensor(1)), full_graph=True)
    for step in range(10):
        layer(tensor(step))
    assert len(paddle.jit.explain(layer, tensor(1)).recompiles) <= 2


def test_a_function_that_only_reads_a_buffer_follows_it():
    layer = to_static(Adding(), full_graph=True)
    double, found = to_static(lambda: layer.h * 2, full_graph=True), []
    for _ in range(6):
        layer(tensor(1))
        found.append(double().item())
    assert found == [2, 4, 6, 8, 10, 12]
    assert len(paddle.jit.explain(double).recompiles) == 2


@both_modes
def test_gradients_flow_through_earlier_calls(full_graph):
    class Cell(Holder):
        def forward(self, x):
            self.h = self.h * x
            return self.h * 1

    layer, x = to_static(Cell(tensor(1)), full_graph=full_graph), tensor(2, stop_gradient=False)
    [layer(x) for _ in range(4)][-1].backward()
    assert x.grad.item() == 4 * 2**3


def test_a_buffer_does_not_keep_earlier_calls_alive():
    class Truncating(Holder):
        def forward(self, x):
            self.h = self.h.detach() * x

    layer, arrays = to_static(Truncating(tensor(1)), full_graph=True), []
    for _ in range(8):
        x = tensor(2, stop_gradient=False)
        layer(x)
        arrays.append(weakref.ref(x._impl.value))
    gc.collect()
    assert [array() for array in arrays[3:6]] == [None] * 3


def test_a_trace_that_fails_leaves_the_buffers_alone():
    class Failing(Holder):
        def forward(self, x):
            self.h = self.other = x * 2
            return x.numpy()

    layer = to_static(Failing(), full_graph=True)
    with pytest.raises(RuntimeError, match="cannot be one graph"):
        layer(tensor(5))
    assert (layer.h, layer.other.item()) == (None, 2)


def test_a_tensor_from_outside_that_python_reads_is_followed():
    count = paddle.to_tensor([2])
    function = to_static(lambda x: x.tile(count) * count.numpy()[0], full_graph=True)
    assert function(tensor(1)).tolist() == [2, 2]
    count.add_(paddle.to_tensor([1]))
    assert function(tensor(1)).tolist() == [3, 3, 3]
