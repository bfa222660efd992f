"""The patterns of CINN's fusion tests, each with the number of kernels that CINN takes for it."""

import numpy as np
import pytest

import paddle
import paddle.nn.functional as F
from paddle.testing import helpers
from paddle.testing.sub_graphs import TestBase
from wrong_rules import wrong_kernel


def tree(x):
    a = x * 2
    b, c = a + 1, a - 1
    return b * 3, b * c, c / 4, a


def slice_and_broadcast(x):
    total = (x * 2).sum(-1)
    return total[0] + 1, total.expand([8, *total.shape]) * 2


def reduce_broadcast_reduce(x):
    return (x * x.sum(-1, keepdim=True).expand(x.shape)).max(-1)


def batch_norm(x):
    mean, square = x.mean([0, 2, 3], keepdim=True), (x * x).mean([0, 2, 3], keepdim=True)
    return (x - mean) * paddle.rsqrt(square - mean * mean + 1e-5), mean.flatten()


def sliced_branches(x):
    a = x + 1
    return a[0].sum(0), a[:, 0].sum(0)


def flattened_broadcast(x):
    return x.sum(1, keepdim=True).expand(x.shape).reshape([-1])


def diamond(x):
    total = x.sum(-1)
    return ((total * 2).exp().clip(max=9) + (total + 1)).sum(-1)


def wide_diamond(x):
    total = x.sum(1, keepdim=True)
    return ((x + total) * (x - total)).sum(-1)


ROWS, CUBE, IMAGES = (128, 768), (32, 32, 128), (16, 32, 14, 14)
PATTERNS = {
    "elementwise tree": (tree, CUBE, 1),
    "elementwise, reduce, elementwise": (lambda x: (x * 2 + 1).sum(-1) * 3, CUBE, 1),
    "reduce, broadcast": (lambda x: x + x.sum(1, keepdim=True), CUBE, 1),
    "reduce, broadcast, reduce": (reduce_broadcast_reduce, CUBE, 1),
    "reduce, broadcast before": (lambda x: x.max(-1).expand([128, 32, 32]), CUBE, 1),
    "reduce, broadcast after": (lambda x: x.sum(-1, keepdim=True).expand([32, 32, 50]), CUBE, 1),
    "reduce columns, broadcast": (lambda x: x.max([0, 1]).expand([128, 96]), (64, 128, 96), 1),
    "reduce, broadcast before, reduce": (lambda x: x.max(-1).expand([96, 32, 32]).sum(0), CUBE, 1),
    "column slice and broadcast": (lambda x: (x.sum(0)[0], x.sum(0).expand(x.shape)), CUBE, 1),
    "siblings on one axis": (lambda x: ((x + 1).max(1), (x * 2).sum(1)), CUBE, 1),
    "slice and broadcast": (slice_and_broadcast, CUBE, 1),
    "full reduce, reshape": (lambda x: x.max().reshape([1]), (1, 1, 128, 128), 1),
    "long full reduce, reshape": (lambda x: x.abs().sum().reshape([1]), (64, 128, 128), 1),
    "cast, reduce": (lambda x: (x > 0).astype("int32").max(2), (3, 128, 96, 96), 1),
    "softmax": (F.softmax, CUBE, 1),
    "softmax by hand": (
        lambda x: (e := (x - x.max(-1, True)).exp()) / e.sum(-1, None, True),
        ROWS,
        1,
    ),
    "rms norm": (lambda x: x * paddle.rsqrt(x.pow(2).mean(-1, True) + 1e-6), (1, 2048, 768), 1),
    "batch norm": (batch_norm, IMAGES, 1),
    "batch norm of the API": (lambda x: F.batch_norm(x, None, None, training=True), IMAGES, 1),
    "siblings on different axes": (lambda x: ((x + 1).max(0), (x * 2).max(2)), (1, 32, 8), 2),
    "wide siblings on different axes": (lambda x: (x.sum(0), x.sum(2)), CUBE, 2),
    "sliced branches": (sliced_branches, (32, 64, 16), 2),
    "reduce, broadcast, flatten": (flattened_broadcast, (128, 128), 2),
    "diamond": (diamond, CUBE, 2),
    "diamond across axes": (wide_diamond, CUBE, 2),
}


def compiled_and_checked(function, shape, spec=None):
    x = paddle.randn(shape)
    compiled = helpers.apply_to_static(function, True, spec)
    pairs = zip(*(paddle.utils.flatten(f(x)) for f in (compiled, function)), strict=True)
    for found, wanted in pairs:
        np.testing.assert_allclose(found, wanted, rtol=1e-5, atol=1e-5 * float(wanted.abs().max()))
    return compiled


@pytest.mark.parametrize("name", PATTERNS)
def test_no_more_kernels_than_cinn(name):
    function, shape, count = PATTERNS[name]
    helpers.check_jit_kernel_number(compiled_and_checked(function, shape), count)


@pytest.mark.parametrize(
    "function",
    [
        lambda x: (x.transpose([2, 0, 1]) + 1, x.transpose([2, 0, 1]).sum(1), x.mT * 2),
        lambda x: [part * n for n, part in enumerate(paddle.split(x.exp(), [3, -1, 5], -1))],
        lambda x: paddle.concat([paddle.shape(x), paddle.shape(x.sum(0)) * 2]),
    ],
)
def test_patterns_that_only_have_to_be_right(function):
    compiled_and_checked(function, CUBE, [paddle.static.InputSpec([None, None, 128])])


def test_too_many_kernels_or_none_fail():
    with pytest.raises(AssertionError, match="kernels, not 1 to 1"):
        helpers.check_jit_kernel_number(
            compiled_and_checked(lambda x: (x @ x).sum(1) @ x.exp(), ROWS[:1] * 2), 1
        )
    on_numpy = helpers.apply_to_static(paddle.exp, False)
    with pytest.raises(AssertionError, match="has compiled and run"):
        helpers.check_jit_kernel_number(on_numpy, 1)
    on_numpy(paddle.ones([2]))
    with pytest.raises(AssertionError, match="0 kernels"):
        helpers.check_jit_kernel_number(on_numpy, 1)


def test_the_structure_of_a_branch():
    def function(x):
        if x.sum() > 0:
            return x.exp()
        return x - 1

    compiled, one = compiled_and_checked(function, ROWS), {helpers.JIT_KERNEL_NAME: 1}
    helpers.check_jit_kernel_structure(compiled, {**one, "if_0": one, "else_0": one})
    with pytest.raises(AssertionError, match="structure"):
        helpers.check_jit_kernel_structure(compiled, {helpers.JIT_KERNEL_NAME: 3})


class Fragment(paddle.nn.Layer):
    def __init__(self):
        super().__init__()
        self.weight = self.create_parameter([8])

    def forward(self, x, ids):
        dropped = paddle.nn.functional.common.dropout(x * self.weight, 0.1, training=self.training)
        return paddle.tensor.manipulation.reshape(dropped, [-1, 4]), ids + 1


class TestFragment(TestBase):
    def init(self):
        self.net, self.inputs = Fragment, (paddle.rand([3, 8]), paddle.arange(3))
        self.input_specs = [
            paddle.static.InputSpec([-1, 8]),
            paddle.static.InputSpec([-1], "int64"),
        ]


@pytest.mark.parametrize("large", [1.0, 1e9])
def test_a_fragment_that_compiles_wrongly_fails(large):
    class Net(paddle.nn.Layer):
        def forward(self, x):
            return paddle.tanh(x) + (x - 9).clip(0)

    test = TestFragment()
    test.net, test.inputs = Net, [paddle.to_tensor([1.0, large])]
    with wrong_kernel(), pytest.raises(AssertionError, match="Output 0, compiled, differs"):
        test.test_ast_prim_cinn()
