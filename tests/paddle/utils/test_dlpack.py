"""Memory that is shared through DLPack stays shared, and nothing else becomes so."""

import gc

import numpy as np
import pytest

import paddle
from paddle import nn
from paddle.distributed.fleet.utils import recompute

DTYPES = "bool uint8 int8 int16 int32 int64 float16 float32 float64 complex64 complex128"
VIEWS = {
    "whole": lambda x: x,
    "turned": lambda x: x.T,
    "stepped": lambda x: x[1:, ::2],
    "0-d": lambda x: x[1, 2, ...],
    "empty": lambda x: x[:0],
}
same = np.testing.assert_array_equal


class Older:
    """A producer from before DLPack 1."""

    def __init__(self, array):
        self.array = array

    def __dlpack__(self, stream=None):
        return self.array.__dlpack__()

    def __dlpack_device__(self):
        return 1, 0


@pytest.mark.parametrize("dtype", DTYPES.split())
@pytest.mark.parametrize("view", VIEWS.values(), ids=VIEWS)
def test_writes_pass_both_ways(dtype, view):
    elements = np.arange(12).reshape(3, 4).astype(dtype)
    tensor, array = view(paddle.to_tensor(elements)), view(elements.copy())
    for x, other in [(tensor, np.from_dlpack(tensor)), (paddle.from_dlpack(array), array)]:
        np.testing.assert_array_equal(other, view(elements), strict=True)
        np.testing.assert_array_equal(x.numpy(), view(elements), strict=True)
        other[...] = 0
        same(x.numpy(), np.zeros_like(other))
        x.fill_(1)
        same(other, np.ones_like(other))


@pytest.mark.parametrize("through", [paddle.to_dlpack, Older, lambda x: x])
@pytest.mark.parametrize("dtype", ["float32", "bfloat16"])
def test_capsules_and_older_producers(through, dtype):
    x = paddle.to_tensor([1.5, 2, 3], dtype)
    y = paddle.utils.dlpack.from_dlpack(through(x))
    y[0], x[1] = 7, 8
    assert y.dtype == x.dtype
    assert x.tolist() == y.tolist() == [7, 8, 3]


def test_memory_outlives_its_first_owner_and_is_not_pooled_again():
    array, tensor = np.from_dlpack(paddle.ones([1 << 18]) * 2), paddle.from_dlpack(np.ones(1 << 18))
    gc.collect()
    for _ in range(4):
        paddle.ones([1 << 18]) * 5
    assert (array == 2).all()
    assert (tensor == 1).all()


def test_copy_says_whether_to_share():
    array, x = np.zeros(3), paddle.zeros([3])
    paddle.from_dlpack(array, copy=True).fill_(1)
    paddle.from_dlpack(x, copy=True).fill_(1)
    np.from_dlpack(x, copy=True)[:] = 1
    assert not array.any()
    assert not x.numpy().any()
    assert paddle.from_dlpack(array, device="cpu", copy=False).data_ptr() == array.ctypes.data


def test_a_view_that_runs_backwards_is_shared_only_on_demand():
    x = paddle.from_dlpack(np.arange(3.0)[::-1])
    assert (copied := np.from_dlpack(x)).tolist() == [2, 1, 0]
    assert copied.strides == (8,)
    assert np.from_dlpack(x, copy=False).ctypes.data == x.data_ptr()


def test_a_repeated_view_is_shared():
    x = paddle.zeros([3])
    y = paddle.from_dlpack(paddle.to_dlpack(x.as_strided([2, 3], [0, 1])))
    x.scale_(1, 1)
    same(y.numpy(), np.ones((2, 3)))


def test_read_only_memory_is_followed_until_the_tensor_is_written():
    array = np.zeros(3)
    x = paddle.from_dlpack(np.broadcast_to(array, 3))
    array[0] = 1
    assert not np.from_dlpack(x).flags.writeable
    paddle.from_dlpack(paddle.to_dlpack(x)).fill_(9)
    with pytest.raises(BufferError, match="read-only"):
        x.__dlpack__(copy=False)
    x[1] = 2
    assert (x.tolist(), array.tolist()) == ([1, 2, 0], [1, 0, 0])


def test_unaligned_memory_is_copied():
    array = np.ndarray(3, np.float32, bytearray(16), 1)
    assert paddle.from_dlpack(array).data_ptr() % 4 == 0
    with pytest.raises(BufferError, match="not aligned"):
        paddle.from_dlpack(array, copy=False)


def test_refusals():
    capsule, weight = paddle.to_dlpack(paddle.ones([2])), nn.Linear(2, 2).weight
    paddle.from_dlpack(capsule)
    for given in (capsule, 3):
        with pytest.raises(ValueError, match="has not been used"):
            paddle.from_dlpack(given)
    with pytest.raises(TypeError, match="must be a Tensor"):
        paddle.to_dlpack(np.ones(2))
    with pytest.raises(BufferError, match="needs a gradient"):
        np.from_dlpack(weight)
    with pytest.raises(BufferError, match="only the host's"):
        weight.detach().__dlpack__(dl_device=(2, 0))
    with pytest.raises(Exception, match="DLPack"):
        paddle.jit.to_static(paddle.to_dlpack, full_graph=True)(paddle.ones([2]))


@pytest.mark.parametrize("full_graph", [False, True])
def test_equal_outputs_part_when_one_is_shared(full_graph):
    function = paddle.jit.to_static(lambda x: (x + 1, x + 1, x.clone()), full_graph=full_graph)
    array = np.zeros(3, "float32")
    first, second, clone = function(x := paddle.from_dlpack(array))
    view = first[1:]
    np.from_dlpack(first)[:] = 5
    array[:] = 6
    assert [t.tolist() for t in (view, second, clone)] == [[5, 5], [1, 1, 1], [0, 0, 0]]
    x.scale_(1, 1)
    same(array, 7)


@pytest.mark.parametrize("compiled", [False, True])
def test_shared_weights_are_trained_in_place(compiled):
    nets = [nn.Linear(256, 128) for _ in range(2)]
    nets[1].set_state_dict(nets[0].state_dict())
    shared, x = np.from_dlpack(nets[0].weight.detach()), paddle.randn([4, 256])
    for net in nets:
        optimizer = paddle.optimizer.Adam(parameters=net.parameters())

        def step(net=net, optimizer=optimizer):
            net(x).square().mean().backward()
            optimizer.step()
            optimizer.clear_grad()

        step = paddle.jit.to_static(step, full_graph=True) if compiled else step
        step()
        if net is nets[0]:
            shared *= 0.5
        else:
            net.weight.set_value(net.weight * 0.5)
        step()
    same(shared, nets[1].weight.numpy())
    nn.initializer.Constant(3)(nets[0].weight)
    same(shared, 3)


def test_packed_weights_follow_foreign_writes():
    net, x = paddle.jit.to_static(nn.Linear(64, 64), full_graph=True), paddle.ones([32, 64])
    with paddle.no_grad():
        net(x)
        shared = np.from_dlpack(net.weight.detach())
        for value in (1, 2):
            shared[:] = value
            same(net(x).numpy(), 64 * value)


def test_a_shared_gradient_is_cleared_and_added_to_in_place():
    x = paddle.ones([3]).requires_grad_()
    (x * 2).sum().backward()
    x.clear_gradient()
    shared = np.from_dlpack(x.grad)
    for _ in range(2):
        (x * 3).sum().backward()
    same(shared, 6)
    x.clear_gradient()
    same(shared, 0)


def test_a_compiled_backward_pass_uses_the_elements_of_its_forward_pass():
    array = np.full(3, 2, "float32")
    x = paddle.from_dlpack(array).requires_grad_()
    y = paddle.jit.to_static(lambda x: (x * x).sum())(x)
    array[:] = 9
    y.backward()
    same(x.grad.numpy(), 4)


def test_recomputing_writes_shared_memory_once():
    count, x = np.ones(1, "float32"), paddle.ones([1]).requires_grad_()
    counter = paddle.from_dlpack(count)
    recompute(lambda x: x * counter.add_(paddle.ones([1])).clone(), x).backward()
    counter.scale_(1, 1)
    assert (x.grad.item(), count.item()) == (2, 3)


def test_sharing_inside_a_function_that_is_compiled_in_segments():
    @paddle.jit.to_static
    def function(x):
        y = x + 1
        before = y * 2
        np.from_dlpack(y)[:] = 5
        return before, y * 2

    for _ in range(3):
        assert [y.item() for y in function(paddle.zeros([1]))] == [2, 10]
