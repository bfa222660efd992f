"""How many kernels each pattern takes. Every case is also run, and compared with eager float64."""

import numpy as np
import pytest

import paddle
import paddle.nn.functional as F


def tensors(shapes, dtype, requires_grad):
    random = np.random.default_rng(0)
    arrays = [np.asarray(random.normal(size=shape), np.float32) for shape in shapes]
    return [paddle.to_tensor(x.astype(dtype), stop_gradient=not requires_grad) for x in arrays]


def listed(results):
    return list(results) if isinstance(results, list | tuple) else [results]


def assert_close(found, wanted):
    for actual, expected in zip(listed(found), listed(wanted), strict=True):
        assert actual.shape == expected.shape
        scale = np.abs(expected.numpy()).max()
        np.testing.assert_allclose(actual.numpy(), expected.numpy(), 1e-5, 2e-5 * scale)


def explained(function, shapes, requires_grad=False, unknown=False):
    """The report on `function`, once its results are checked and known to be from native code."""
    specs = [paddle.static.InputSpec([None if unknown is s else s for s in x]) for x in shapes]
    compiled = paddle.jit.to_static(function, input_spec=specs, full_graph=True)
    inputs, precise = (tensors(shapes, dtype, requires_grad) for dtype in ("float32", "float64"))
    found, wanted = compiled(*inputs), function(*precise)
    assert_close(found, wanted)
    if requires_grad:
        assert_close(paddle.grad(found, inputs), paddle.grad(wanted, precise))
    report = paddle.jit.explain(compiled, *inputs)
    for graph in report.forward + report.backward:
        assert graph.native_calls > 0
        assert not graph.host_ops, report
    return report


def many_outputs(x, y, bias):
    shifted = x + bias
    weight = paddle.exp(-shifted) + 1
    return shifted, weight, shifted / weight, y / weight, weight * weight, y * y


def swish_gradients(x, bias, *grads):
    shifted = x + paddle.broadcast_to(bias, x.shape)
    results = [shifted, shifted / (paddle.exp(-1 * shifted) + 1)]
    for grad in grads:
        weight = paddle.exp(shifted * -1.0 + 0.0)
        results += [weight, 1 + weight, grad / (1 + weight), (1 + weight) * (1 + weight)]
    return results


def reduce_broadcast_reduce(x):
    return (x - x.max(-1, keepdim=True)).exp().sum(-1)


def slice_and_broadcast(x):
    total = x.sum(-1, keepdim=True)
    return total[0], x / (total * total + 1)


def rms_norm(x, weight):
    return x * paddle.rsqrt(x.pow(2).mean(-1, keepdim=True) + 1e-6) * weight


def batch_norm(x, weight, bias):
    mean = x.mean([0, 2, 3], keepdim=True)
    variance = (x * x).mean([0, 2, 3], keepdim=True) - mean * mean
    scale = weight.reshape([-1, 1, 1]) * paddle.rsqrt(variance + 1e-5)
    return (x - mean) * scale + bias.reshape([-1, 1, 1]), mean.flatten(), variance.flatten()


def group_norm(x, weight):
    groups = x.reshape([x.shape[0], 4, -1])
    normal = (groups - groups.mean(-1, keepdim=True)) / groups.std(-1, keepdim=True)
    return normal.reshape(x.shape) * weight.reshape([-1, 1, 1])


def rotary(q, k, cos, sin):
    half = q.shape[-1] // 2
    return [x * cos + paddle.concat([-x[..., half:], x[..., :half]], -1) * sin for x in (q, k)]


def packed_rotary(qk, cos, sin):
    return rotary(*paddle.chunk(qk, 2, -1), cos, sin)


def column_stats(x):
    mean = x.mean(0)
    return mean, ((x - mean) * (x - mean)).mean(0)


def softmax_gradient(out, grad):
    return out * (grad - (grad * out).sum(-1, keepdim=True))


def cross_entropy(logits, soft_labels):
    return -(F.log_softmax(logits) * soft_labels.abs()).sum(-1).mean()


def gated(x):
    gate, value = paddle.chunk(x, 2, -1)
    return F.silu(gate) * value


def adam(weight, grad, first, second):
    first, second = 0.9 * first + 0.1 * grad, 0.999 * second.abs() + 0.001 * grad * grad
    return weight - 0.01 * first / (second.sqrt() + 1e-8), first, second


ROWS, CUBE, IMAGES = (300, 257), (24, 50, 70), (6, 16, 21, 23)

ONE_KERNEL = {
    "many outputs": (many_outputs, [ROWS, ROWS, ROWS[1:]]),
    "elementwise, reduce, elementwise": (lambda x: (x.exp() + 1).sum(-1).log() * 2, [CUBE]),
    "elementwise, column reduce, elementwise": (lambda x: x.exp().sum(0).log() * 2, [ROWS]),
    "reduce and broadcast, last axis": (lambda x: x - x.sum(2, keepdim=True), [CUBE]),
    "reduce and broadcast, middle axis": (lambda x: x - x.sum(1, keepdim=True), [CUBE]),
    "reduce and broadcast, first axis": (lambda x: x - x.sum(0, keepdim=True), [CUBE]),
    "reduce and broadcast, outer axes": (lambda x: x - x.sum([0, 2], keepdim=True), [CUBE]),
    "reduce and broadcast, everything": (lambda x: x - x.mean(), [(64, 128)]),
    "reduce and expand": (lambda x: x.sum(-1, keepdim=True).expand(x.shape), [ROWS]),
    "reduce, broadcast, reduce": (reduce_broadcast_reduce, [CUBE]),
    "reduce, broadcast, flatten": (lambda x: (x - x.sum(-1, keepdim=True)).flatten(), [CUBE]),
    "reduce twice": (lambda x: x.sum(-1).exp().max(-1), [(24, 50, 3)]),
    "sibling rows": (lambda x: (x.sum(-1), x.max(-1), (x * x).mean(-1)), [ROWS]),
    "sibling columns": (lambda x: (x.sum(0), x.min(0)), [ROWS]),
    "siblings over different axes": (lambda x: (x.sum(0), x.sum(1)), [ROWS]),
    "siblings of different inputs": (lambda x, y: x.sum(-1) + y.max(-1), [ROWS, ROWS]),
    "slice and broadcast of a reduction": (slice_and_broadcast, [CUBE]),
    "full reduce and reshape": (lambda x: (x * x).sum().reshape([1]) + 1, [ROWS]),
    "cast and reduce": (lambda x: (x > 0).astype("int32").sum(-1).astype(x.dtype), [ROWS]),
    "transpose and reduce": (lambda x: x.transpose([2, 0, 1]).exp().sum(-1), [CUBE]),
    "transpose with two users": (lambda x: (x.T.exp() + 1, x.T.exp() * x.T), [ROWS]),
    "softmax": (lambda x: F.softmax(x), [CUBE]),
    "softmax, middle axis": (lambda x: F.softmax(x, 1), [CUBE]),
    "softmax gradient": (softmax_gradient, [CUBE, CUBE]),
    "cross entropy": (cross_entropy, [ROWS, ROWS]),
    "argmax": (lambda x: x.argmax(-1), [ROWS]),
    "rms norm": (rms_norm, [CUBE, CUBE[2:]]),
    "layer norm": (lambda x, w, b: F.layer_norm(x, 70, w, b), [CUBE, CUBE[2:], CUBE[2:]]),
    "batch norm": (batch_norm, [IMAGES, (16,), (16,)]),
    "group norm": (group_norm, [IMAGES, (16,)]),
    "rotary embedding": (packed_rotary, [(24, 50, 140), CUBE[1:], CUBE[1:]]),
    "gated unit": (gated, [CUBE]),
    "adam": (adam, [ROWS] * 4),
    "matmul, bias, activation": (lambda x, w, b: F.gelu(x @ w + b), [CUBE, (70, 90), (90,)]),
    "matmul and residual": (lambda x, w, b: x + F.linear(x, w, b), [CUBE, (70, 70), (70,)]),
    "swish gradients": (swish_gradients, [ROWS, ROWS[1:], *[ROWS] * 7]),
    "sum of 32": (lambda *parts: paddle.add_n(list(parts)), [ROWS] * 32),
    "broadcast add": (lambda x, y: x + y, [CUBE, (50, 1)]),
    "masked softmax": (lambda x, m: F.softmax(x * 0.125 + m), [IMAGES, (6, 1, 1, 23)]),
    "bias and gelu": (lambda x, b: F.gelu(x + b), [ROWS, ROWS[1:]]),
    "residual and rms norm": (lambda x, r, w: (x + r, rms_norm(x + r, w)), [ROWS, ROWS, ROWS[1:]]),
    "column statistics": (column_stats, [ROWS]),
}


@pytest.mark.parametrize("name", ONE_KERNEL)
def test_one_kernel(name):
    report = explained(*ONE_KERNEL[name])
    assert len(report.kernels) == 1, report


@pytest.mark.parametrize("name", ONE_KERNEL)
def test_one_kernel_with_an_unknown_first_size(name):
    function, shapes = ONE_KERNEL[name]
    report = explained(function, shapes, unknown=shapes[0][0])
    assert len(report.kernels) == 1, report


@pytest.mark.parametrize(
    "name", ["softmax", "rms norm", "layer norm", "argmax", "masked softmax", "many outputs"]
)
def test_one_kernel_with_an_unknown_last_size(name):
    function, shapes = ONE_KERNEL[name]
    report = explained(function, shapes, unknown=shapes[0][-1])
    assert len(report.kernels) == 1, report


@pytest.mark.parametrize(
    ("function", "shapes"),
    [
        (lambda x, g: (F.softmax(x) * g).sum(), [CUBE, CUBE]),
        (lambda x, g: (F.log_softmax(x) * g).sum(), [ROWS, ROWS]),
        (lambda x, w, g: (rms_norm(x, w) * g).sum(), [ROWS, ROWS[1:], ROWS]),
        (
            lambda x, w, b, g: (F.layer_norm(x, 257, w, b) * g).sum(),
            [ROWS, ROWS[1:], ROWS[1:], ROWS],
        ),
        (lambda x, b: F.gelu(x + b), [ROWS, ROWS[1:]]),
        (lambda x, w, b, g: (batch_norm(x, w, b)[0] * g).sum(), [IMAGES, (16,), (16,), IMAGES]),
    ],
    ids=["softmax", "log softmax", "rms norm", "layer norm", "bias and gelu", "batch norm"],
)
def test_one_kernel_each_way(function, shapes):
    report = explained(function, shapes, requires_grad=True)
    assert len(report.kernels) == len(report.backward[0].kernels) == 1, report


def test_siblings_share_a_kernel_only_if_their_sizes_are_known_to_be_equal():
    shapes = [CUBE, CUBE, CUBE[1:], CUBE[1:]]
    assert len(explained(rotary, shapes).kernels) == 1
    assert len(explained(rotary, shapes, unknown=CUBE[0]).kernels) == 2


def test_equal_outputs_are_written_once():
    (kernel,) = explained(*ONE_KERNEL["swish gradients"]).kernels
    assert (kernel.reads, kernel.writes) == (9, 12)


def test_temporaries_do_not_reach_memory():
    (kernel,) = explained(*ONE_KERNEL["layer norm"]).kernels
    assert (kernel.reads, kernel.writes) == (3, 1)


def test_a_sum_that_threads_share_ends_before_it_is_used():
    report = explained(lambda x: x - x.sum(0), [ROWS])
    assert len(report.kernels) == 2
    assert "shared among threads" in report.forward[0].refusals[0].reason


@pytest.mark.parametrize("unknown", [False, True])
@pytest.mark.parametrize("shape", [(3, 5, 7), (37, 61, 130), (300, 5, 2050), (1, 3000, 67)])
@pytest.mark.parametrize("axes", [[2], [1], [0], [0, 1], [1, 2], [0, 2], [0, 1, 2]])
def test_a_reduction_is_spread_by_the_threads_that_finish_it(axes, shape, unknown):
    def function(x):
        total = x.sum(axes).flatten()
        around = (total.abs() + 1)[None, :, None].expand([3, total.shape[0], 19])
        return total.expand([5, total.shape[0]]), total[:, None].expand([-1, 33]) * 2, around

    explained(function, [shape], unknown=unknown and shape[1])
