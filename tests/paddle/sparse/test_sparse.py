"""Sparse tensors, against SciPy and against dense ops on the same elements."""

import copy
import pickle

import numpy as np
import pytest
import scipy.sparse
import scipy.special

import paddle
import paddle.nn.functional as F
from paddle import sparse

LAYOUTS = pytest.mark.parametrize("layout", ["coo", "csr"])


def drawn(*shape, seed=0, share=0.5, channels=False):
    random = np.random.default_rng([seed, *shape])
    kept = random.random((*shape[:-1], 1) if channels else shape) < share
    return np.where(kept, random.uniform(-0.9, 0.9, shape), 0)


def as_sparse(x, layout, rank=None):
    x = x if isinstance(x, paddle.Tensor) else paddle.to_tensor(x)
    return x.to_sparse_csr() if layout == "csr" else x.to_sparse_coo(rank or x.ndim)


def close(found, wanted):
    found = (found.to_dense() if found.is_sparse() else found).numpy()
    assert found.shape == np.shape(wanted)
    np.testing.assert_allclose(found, wanted, 1e-7, 1e-10)


def agree(function, reference, *arrays):
    """In values, and in two orders of derivatives by the elements that are not zero."""
    results = []
    for each in (function, reference):
        xs = [paddle.to_tensor(x, stop_gradient=False) for x in arrays]
        y = each(*(x * (x != 0).astype(x.dtype) for x in xs))
        y = y.to_dense() if y.is_sparse() else y
        firsts = paddle.grad((y + 0.3).sin().sum().real(), xs, create_graph=True)
        seconds = paddle.grad(sum(x.abs().square().sum() for x in firsts), xs)
        results.append([y, *firsts, *seconds])
    for found, wanted in zip(*results, strict=True):
        close(found, wanted.numpy())


def test_the_layouts_are_those_of_scipy():
    array = drawn(5, 7)
    coo, csr = scipy.sparse.coo_array(array), scipy.sparse.csr_array(array)
    for x in (as_sparse(array, "coo"), as_sparse(array, "csr").to_sparse_coo(2)):
        assert isinstance(x, paddle.Tensor)
        assert (x.is_sparse_coo(), x.is_sparse_csr(), x.is_dense()) == (True, False, False)
        assert (x.shape, x.nnz(), x.dtype) == ([5, 7], coo.nnz, paddle.float64)
        close(x.indices(), np.array(coo.coords))
        close(x.values(), coo.data)
    shuffled = sparse.sparse_coo_tensor(np.array(coo.coords)[:, ::-1], coo.data[::-1], [5, 7])
    for x in (as_sparse(array, "csr"), shuffled.to_sparse_csr()):
        for found, wanted in (
            (x.crows(), csr.indptr),
            (x.cols(), csr.indices),
            (x.values(), csr.data),
        ):
            close(found, wanted)
    close(sparse.sparse_csr_tensor(csr.indptr, csr.indices, csr.data, [5, 7]), array)


def test_a_batch_of_csr_matrices_lists_them_in_turn():
    parts = [0, 1, 3, 0, 0, 1], [1, 0, 2, 2], [1, 2, 3, 4]
    x = sparse.sparse_csr_tensor(*parts, [2, 2, 3])
    assert x.to_dense().tolist() == [[[0, 1, 0], [2, 0, 3]], [[0, 0, 0], [0, 0, 4]]]
    again = x.to_dense().to_sparse_csr()
    assert (again.crows().tolist(), again.cols().tolist(), again.values().tolist()) == parts


def test_repeated_entries_add_up():
    x = sparse.sparse_coo_tensor(np.array([[1, 0, 1], [2, 1, 2]], "int32"), [1.0, 2, 3])
    assert (x.nnz(), x.is_coalesced(), x.coalesce().is_coalesced()) == (3, False, True)
    assert sparse.coalesce(x).indices().dtype == paddle.int32
    assert sparse.coalesce(x).values().tolist() == [2, 4]
    close(x, [[0, 2, 0], [0, 0, 4]])
    close(sparse.square(x), [[0, 4, 0], [0, 0, 16]])
    close(sparse.mv(x, paddle.ones([3])), [2, 4])


def test_memory_does_not_grow_with_the_shape():
    size = 10**12
    x = sparse.sparse_coo_tensor([[size - 1, 5], [5, 7]], [2.0, 3.0], [size, size])
    y = sparse.add(sparse.matmul(x, x), sparse.transpose(sparse.abs(x), [1, 0]))
    assert y.indices().tolist() == [[5, 7, size - 1], [size - 1, 5, 7]]
    assert y.values().tolist() == [2, 3, 6]
    assert sparse.sum(y, 0).nnz() == 3


@LAYOUTS
def test_functions_of_entries(layout):
    array = np.abs(drawn(3, 4))
    x = as_sparse(array, layout)
    names = "sin tan asin atan sinh tanh asinh atanh sqrt square log1p expm1 abs"
    for name in names.split():
        close(getattr(sparse, name)(x), getattr(np, name)(array))
    for name, reference in (("neg", np.negative), ("deg2rad", np.deg2rad), ("rad2deg", np.rad2deg)):
        close(getattr(sparse, name)(x), reference(array))
    close(sparse.pow(x, 3), array**3)
    close(sparse.isnan(sparse.sqrt(sparse.neg(x))), array > 0)
    narrow = sparse.cast(x, "int32", "float32")
    assert (narrow.dtype, narrow.to_sparse_coo(2).indices().dtype) == (paddle.float32, paddle.int32)
    for name in ("ReLU", "ReLU6", "LeakyReLU"):
        own, dense = getattr(sparse.nn, name)(), getattr(paddle.nn, name)()
        close(
            own(as_sparse(drawn(3, 4) * 20, layout)),
            dense(paddle.to_tensor(drawn(3, 4) * 20)).numpy(),
        )


@LAYOUTS
@pytest.mark.parametrize("name", ["add", "subtract", "multiply"])
def test_arithmetic(layout, name):
    def function(x, y):
        return getattr(sparse, name)(as_sparse(x, layout), as_sparse(y, layout))

    agree(function, getattr(paddle, name), drawn(2, 3, 4), drawn(2, 3, 4, seed=1))


@LAYOUTS
def test_quotients_and_numbers(layout):
    a, b = drawn(3, 4), drawn(3, 4, seed=1)
    with np.errstate(all="ignore"):
        close(sparse.divide(as_sparse(a, layout), as_sparse(b, layout)), a / b)
    close(sparse.divide(sparse.multiply(as_sparse(a, layout), 6), 2), 3 * a)
    close(sparse.mask_as(paddle.to_tensor(a + 1), as_sparse(b, layout)), (a + 1) * (b != 0))


@LAYOUTS
@pytest.mark.parametrize("share", [0.5, 0])
def test_moving_and_summing(layout, share):
    array = drawn(2, 3, 4, share=share)
    x = as_sparse(array, layout)
    close(sparse.transpose(x, [2, 0, 1]), array.transpose(2, 0, 1))
    close(sparse.reshape(x, [0, -1]), array.reshape(2, 12))
    close(sparse.slice(x, [-1, 1], [-3, 1], [99, 2]), array[:, 1:2, -3:])
    close(sparse.slice(x, [1], [2], [1]), array[:, 2:1])
    for axis in (0, 1, -1):
        close(sparse.sum(x, axis), array.sum(axis))
    close(sparse.sum(x, [0, 2], keepdim=True), array.sum((0, 2), keepdims=True))
    close(sparse.sum(x), array.sum().reshape([1, 1] if layout == "csr" else [1]))


def test_dense_axes():
    array = drawn(3, 4, 2, channels=True)
    x = as_sparse(array, "coo", 2)
    assert (x.sparse_dim(), x.dense_dim(), x.values().shape) == (2, 1, [array.any(-1).sum(), 2])
    close(sparse.transpose(x, [1, 0, 2]), array.transpose(1, 0, 2))
    close(sparse.reshape(x, [-1, 2]), array.reshape(-1, 2))
    close(sparse.slice(x, [0, 2], [1, 1], [3, 2]), array[1:, :, 1:])
    close(sparse.sum(x, [0, 2]), array.sum((0, 2)))
    close(
        sparse.add(x, paddle.to_tensor([1.0, 2], "float64")), (np.add(array, [1, 2])) * (array != 0)
    )


@LAYOUTS
@pytest.mark.parametrize(("batch", "phase"), [((), 1), ((2,), 1), ((), 0.6 + 0.8j)])
def test_products(layout, batch, phase):
    a, b = drawn(*batch, 3, 4) * phase, drawn(*batch, 4, 5) * phase
    mask = drawn(*batch, 3, 5)

    def made(x):
        return as_sparse(x, layout)

    agree(lambda x, y: sparse.matmul(made(x), y), paddle.matmul, a, b)
    agree(lambda x, y: sparse.matmul(made(x), y), paddle.matmul, a, drawn(4, 2) * phase)
    agree(lambda x, y: sparse.matmul(x, made(y)), paddle.matmul, a, b)
    agree(lambda x, y: sparse.matmul(made(x), made(y)), paddle.matmul, a, b)
    kept = paddle.to_tensor((mask != 0).astype(a.dtype))
    agree(lambda x, y: sparse.masked_matmul(x, y, made(mask)), lambda x, y: x @ y * kept, a, b)
    for given in (paddle.to_tensor, made):
        close(
            sparse.addmm(given(mask * phase), made(a), given(b), 2, 3), 2 * mask * phase + 3 * a @ b
        )


def test_gradients_reach_the_tensor_and_the_values_it_was_made_of():
    weights = paddle.to_tensor([1.0, 2.0], stop_gradient=False)
    x = sparse.sparse_coo_tensor([[1, 0], [0, 1]], weights * 3, stop_gradient=False)
    sparse.mv(x, paddle.to_tensor([5.0, 7.0])).sum().backward()
    close(x.grad, [[0, 7], [5, 0]])
    close(weights.grad, [15, 21])
    assert sparse.sparse_coo_tensor([[1, 0]], weights).stop_gradient
    assert not weights.stop_gradient
    y = sparse.sparse_csr_tensor([0, 2], [0, 3], [1.0, 2.0], stop_gradient=False)
    for _ in range(2):
        sparse.square(y).backward()
    close(y.grad, [[4, 0, 0, 8]])


@pytest.mark.parametrize("full_graph", [False, True])
def test_a_compiled_layer_follows_its_sparse_matrix(full_graph):
    class Spread(paddle.nn.Layer):
        def forward(self, x):
            return sparse.matmul(self.matrix, x).tanh()

    layer = paddle.jit.to_static(Spread(), full_graph=full_graph)
    for array in (drawn(4, 4), drawn(4, 4)[::-1], drawn(4, 4, seed=1)):
        layer.matrix, given = as_sparse(array, "csr"), drawn(4, 2, share=1)
        x = paddle.to_tensor(given, stop_gradient=False)
        (y := layer(x)).sum().backward()
        close(y, np.tanh(array @ given))
        close(x.grad, array.T @ (1 - np.tanh(array @ given) ** 2))


def test_a_layer_converts_the_sparse_matrix_that_it_holds():
    layer = paddle.nn.Linear(2, 2)
    layer.matrix = paddle.eye(2).to_sparse_csr()
    assert layer.to("cpu", "float64").matrix.dtype == paddle.float64
    assert paddle.amp.decorate(layer, level="O2", dtype="bfloat16").matrix.dtype == paddle.bfloat16


def test_segments_take_and_give_sparse_tensors():
    function = paddle.jit.to_static(sparse.sin, full_graph=False)
    for array in (drawn(4, 4), drawn(4, 4)[::-1]):
        close(function(as_sparse(array, "coo")), np.sin(array))


@LAYOUTS
def test_copies(layout):
    x = as_sparse(drawn(3, 4), layout)
    for other in (copy.deepcopy(x), pickle.loads(pickle.dumps(x)), x.clone()):
        assert repr(other) == repr(x)
        other.values().zero_()
        close(x, drawn(3, 4))


@LAYOUTS
def test_softmax_and_attention(layout):
    mask = drawn(4, 3, 3) + np.eye(3)
    scores = np.where(mask != 0, 999 * mask, -np.inf)
    for axis in (-1, 1):
        found = sparse.nn.Softmax(axis)(as_sparse(999 * mask, layout))
        close(found, scipy.special.softmax(scores, axis))
    q, k, v = (drawn(2, 2, 3, 4, seed=n, share=1) for n in range(3))
    mask[..., 0], padding, order = 1, np.array([[1.0, 1, 0], [1, 1, 1]]), np.tri(3)
    allowed = mask.reshape(2, 2, 3, 3) * padding[:, None, None] * order != 0
    wanted = scipy.special.softmax(np.where(allowed, q @ k.mT / 2, -np.inf), -1) @ v
    q, k, v, *masks = map(paddle.to_tensor, (q, k, v, padding, order))
    close(sparse.nn.functional.attention(q, k, v, as_sparse(mask, layout), *masks), wanted)


@pytest.mark.parametrize("center", [False, True])
def test_principal_components(center):
    array = drawn(9, 5)
    u, s, v = sparse.pca_lowrank(as_sparse(array, "coo"), center=center)
    close(u * s @ v.T, array - center * array.mean(0))


@pytest.mark.parametrize(
    "options",
    [{}, {"stride": 2, "padding": [1, 0]}, {"dilation": 2}, {"stride": 2, "padding": "same"}],
    ids=str,
)
def test_convolutions(options):
    image, weight = drawn(2, 6, 5, 2, share=0.2, channels=True), drawn(3, 3, 2, 4, share=1)
    is_entry = paddle.to_tensor(image.any(-1, keepdims=True).astype(float))

    def dense(x, w, **given):
        return F.conv2d(x, w.transpose([3, 2, 0, 1]), data_format="NHWC", **given)

    functions, gap = sparse.nn.functional, options.get("dilation", 1)
    agree(
        lambda x, w: functions.conv2d(x.to_sparse_coo(3), w, **options),
        lambda x, w: dense(x, w, **options),
        *(image, weight),
    )
    agree(
        lambda x, w: functions.subm_conv2d(x.to_sparse_coo(3), w, **options),
        lambda x, w: dense(x, w, padding=gap, dilation=gap) * is_entry,
        *(image, weight),
    )


def test_layers_of_volumes():
    volume = np.abs(drawn(1, 4, 5, 4, 2, share=0.2, channels=True))
    x = as_sparse(volume, "coo", 4)
    wanted = F.max_pool3d(paddle.to_tensor(volume), 2, ceil_mode=True, data_format="NDHWC")
    close(sparse.nn.MaxPool3D(2, ceil_mode=True)(x), wanted.numpy())
    entries = x.values().numpy()
    for convert in (lambda layer: layer, sparse.nn.SyncBatchNorm.convert_sync_batchnorm):
        norm = convert(sparse.nn.BatchNorm(2, epsilon=0.5)).astype("float64")
        close(norm(x).values(), (entries - entries.mean(0)) / np.sqrt(entries.var(0) + 0.5))
    conv = sparse.nn.Conv3D(2, 3, 2, bias_attr=paddle.nn.initializer.Constant(1)).astype("float64")
    wanted = F.conv3d(x.to_dense(), conv.weight.transpose([4, 3, 0, 1, 2]), data_format="NDHWC")
    close(conv(x), (wanted + (wanted != 0).astype("float64")).numpy())
    subm = sparse.nn.SubmConv3D(2, 3, 3).astype("float64")
    close(subm(x).indices(), x.indices().numpy())
    assert subm(as_sparse(0 * volume, "coo", 4)).nnz() == 0


def test_a_cast_takes_the_older_code_for_bool_which_is_zero():
    found = sparse.cast(paddle.eye(2).to_sparse_coo(2), None, paddle.base.core.VarDesc.VarType.BOOL)
    np.testing.assert_array_equal(found.values().numpy(), [True, True], strict=True)


def test_refusals():
    dense = paddle.eye(2)
    x = dense.to_sparse_coo(2)
    for call, kind, cause in [
        (lambda: paddle.exp(x), TypeError, "this one is sparse"),
        (lambda: dense + x, TypeError, "this one is sparse"),
        (x.numpy, TypeError, "this one is sparse"),
        (x.crows, SystemError, "needs a CSR"),
        (dense.values, NotImplementedError, "needs a sparse"),
        (lambda: dense.to_sparse_coo(3), ValueError, "from 1 to 2"),
        (dense[0].to_sparse_csr, ValueError, "two or three axes"),
        (lambda: sparse.sin(dense), ValueError, "got a dense one"),
        (lambda: sparse.add(x, x.to_sparse_csr()), ValueError, "one shape, layout"),
        (lambda: sparse.add(x, dense), ValueError, "applies to each entry"),
        (lambda: sparse.matmul(x, paddle.eye(3)), ValueError, "cannot be multiplied"),
        (lambda: sparse.matmul(x, dense.astype("float64")), ValueError, "dtypes must be the same"),
        (lambda: sparse.reshape(x, [3, -1]), ValueError, "cannot be"),
        (lambda: sparse.reshape(x, 4), TypeError, "^reshape: an argument is not valid"),
        (lambda: sparse.slice(x, [2], [0], [1]), IndexError, "^slice: the axis must be from -2"),
        (lambda: sparse.transpose(x, [0, 0]), ValueError, "must order"),
        (lambda: sparse.sparse_coo_tensor([[3]], [1], [3]), ValueError, r"shape of \[4\]"),
        (lambda: sparse.sparse_coo_tensor([[-1]], [1]), ValueError, "negative"),
        (lambda: sparse.sparse_coo_tensor([[0.5]], [1]), TypeError, "integers"),
        (lambda: sparse.sparse_coo_tensor([[0]], [1, 2]), ValueError, "1 entries"),
        (lambda: sparse.sparse_csr_tensor([0, 2, 1], [0], [1]), ValueError, "must rise"),
        (lambda: sparse.cast(sparse.sparse_coo_tensor([[300]], [1]), "int8"), ValueError, "hold"),
    ]:
        with pytest.raises(kind, match=cause):
            call()
