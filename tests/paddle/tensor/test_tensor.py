"""`paddle.Tensor`'s own methods. The expected values are those of real Paddle."""

import copy
import pickle

import numpy as np
import pytest

import paddle


def matrix(**options):
    return paddle.to_tensor([[0.0, 1, 2], [3, 4, 5]], **options)


@pytest.mark.parametrize(
    ("make", "shape", "dtype"),
    [
        (lambda: paddle.Tensor(), [0], paddle.float32),
        (lambda: paddle.Tensor(2, 3), [2, 3], paddle.float32),
        (lambda: paddle.Tensor([2, 3]), [2], paddle.float32),
        (lambda: paddle.Tensor(np.arange(3)), [3], paddle.int64),
        (lambda: paddle.LongTensor(4), [4], paddle.long),
        (lambda: paddle.HalfTensor([[1]]), [1, 1], paddle.half),
        (lambda: matrix().double().new_ones(2, 1), [2, 1], paddle.float64),
        (lambda: matrix().new_full([3], 1, dtype="int8"), [3], paddle.int8),
        (lambda: matrix().to("cpu", "int32"), [2, 3], paddle.int32),
        (lambda: matrix().to(paddle.ones([1], "bool")), [2, 3], paddle.bool),
        (lambda: matrix().mT.byte(), [3, 2], paddle.uint8),
    ],
)
def test_making_and_converting(make, shape, dtype):
    assert (make().shape, make().dtype) == (shape, dtype)


def test_a_conversion_that_changes_nothing_gives_the_tensor_itself():
    x = matrix()
    assert all(y is x for y in (x.float(), x.cpu(), x.to("float32"), x.contiguous(), +x))
    with pytest.raises(ValueError, match=r"(?i)gpu"):
        x.cuda(99)


def test_layout():
    x = matrix()
    assert (x.strides, x.T.stride(), x[:, ::2].stride(1)) == ([3, 1], [1, 3], 2)
    assert (x[1].offset, x[1].data_ptr() - x.data_ptr(), x.itemsize) == (12, 12, 4)
    x[0].zero_()
    assert x.inplace_version == 1


def test_data_is_a_view_and_assigning_to_it_keeps_the_gradient():
    x = matrix(stop_gradient=False)
    (x * 2).sum().backward()
    x.data.add_(paddle.ones([3]))
    assert x[0].tolist() == [1, 2, 3]
    x.data = paddle.zeros([2, 3])
    (x * 3).sum().backward()
    assert x.is_leaf and x.sum() == 0 and (x.gradient() == 5).all()


def test_replacing_elements():
    x, source = paddle.zeros([2, 3]), matrix()
    assert x.copy_(source[1]).tolist() == [[3, 4, 5]] * 2
    assert x.resize_([7]).tolist() == [3, 4, 5, 3, 4, 5, 0]
    x.set_(source, [2], [3], 4).fill_(9)
    assert source.tolist() == [[0, 9, 2], [3, 9, 5]]
    x.get_tensor().set(np.arange(2), paddle.CPUPlace())
    assert np.array(x.get_tensor()).tolist() == [0, 1] and x.dtype == paddle.int64
    with pytest.raises(IndexError):
        x.set_(source, [2], [9])


def test_history():
    x = paddle.ones([2]).requires_grad_()
    y = x.exp()
    assert y.grad_fn.name() == "exp" and len(y.grad_fn.next_functions) == 1
    with pytest.raises(RuntimeError):
        y.apply(abs)
    assert y.detach_().grad_fn is None and not y.requires_grad


@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x))])
def test_a_copy_has_its_own_elements(duplicate):
    x = matrix(dtype="bfloat16")
    y = duplicate(x)
    x.zero_()
    assert y.dtype == paddle.bfloat16 and y.sum().item() == 15


def test_numpy_takes_tensors():
    x = matrix()
    assert np.concatenate([x, x]).shape == (4, 3) and np.exp(x)[0, 0] == 1
    assert isinstance(np.ones(3, np.float32) * x, paddle.Tensor)
    assert complex(paddle.to_tensor(1j)) == 1j and (2 << paddle.to_tensor([1])).tolist() == [4]


def test_printing():
    def elements(data):
        return str(paddle.to_tensor(data)).partition("\n")[2].strip()

    assert elements([1 + 2.5j, 3]) == "[(1.00000000+2.50000000j), (3.00000000+0.00000000j)])"
    paddle.set_printoptions(precision=3, sci_mode=True)
    try:
        assert elements([1.5, 200.0]) == "[1.500e+00, 2.000e+02])"
    finally:
        paddle.set_printoptions(precision=8, sci_mode=False)


def test_questions_about_dtypes_and_shapes():
    assert matrix().is_floating_point() and not (matrix().is_integer() or matrix().is_complex())
    assert paddle.broadcast_shape([-1, 1], [3]) == [-1, 3] and paddle.broadcast_shapes() == []
    assert (paddle.finfo(paddle.bfloat16).eps, paddle.iinfo("int8").min) == (2**-7, -128)
    with pytest.raises(ValueError, match="broadcast_shape"):
        paddle.broadcast_shape([2], [3])
    with pytest.raises(TypeError, match="zeros"):
        paddle.check_shape([1, paddle.ones([1])], "zeros")


def test_pytorch_names_for_parameters():
    x = matrix()
    assert paddle.sum(input=x, dim=1).tolist() == [3, 12]
    assert paddle.median(input=x).item() == 2
    with pytest.raises(TypeError, match=r"paddle\.compat"):
        x.max(dim=1)
    with pytest.raises(ValueError, match="not both"):
        paddle.exp(x=x, input=x)


def test_functions_are_under_paddles_module_paths():
    assert paddle.tensor.math.cumsum is paddle.cumsum
    assert paddle.nn.functional.loss.cross_entropy is paddle.nn.functional.cross_entropy
    assert paddle.nn.layer.common.Pad2D is paddle.nn.Pad2D
    assert not hasattr(paddle.tensor.math, "nothing") and not hasattr(paddle, "nothing")


def test_top_p_sampling_draws_only_from_the_nucleus():
    shares = paddle.to_tensor([[0.1, 0.5, 0.05, 0.35]] * 500)
    _, chosen = shares.top_p_sampling(paddle.full([500], 0.8))
    assert set(chosen.flatten().tolist()) == {1, 3}


def test_a_shape_leaves_arithmetic_with_an_array_to_numpy():
    shape, other = matrix().shape, np.array([2, 4])
    assert (shape == other).tolist() == [True, False]
    assert (shape != other).tolist() == [False, True]
    assert (shape + other).tolist() == [4, 7]


@pytest.mark.parametrize(
    ("call", "reference"),
    [
        (lambda x: x.sum(0, True), lambda x: x.sum(0, keepdims=True)),
        (lambda x: x.sum(0, True, dtype="float64"), lambda x: x.sum(0, np.float64, keepdims=True)),
        (lambda x: paddle.sum(x, 1, False), lambda x: x.sum(1)),
        (lambda x: x.sum(0, True, "float64"), lambda x: x.sum(0, np.float64, keepdims=True)),
        (lambda x: x.remainder(2), lambda x: x % 2),
        (lambda x: x.transpose(dim0=0, dim1=1), np.transpose),
        (lambda x: x.transpose(0, dim1=1), np.transpose),
        (lambda x: x.transpose(axis0=0, axis1=1), np.transpose),
        (lambda x: x.transpose([1, 0], "a name"), np.transpose),
        (lambda x: x.reshape([3, 2], None), lambda x: x.reshape(3, 2)),
        (lambda x: x.expand([2, 2, 3], "a name"), lambda x: np.stack([x, x])),
        (lambda x: x.expand(size=[2, 2, 3]), lambda x: np.stack([x, x])),
        (lambda x: x.view(paddle.base.core.VarDesc.VarType.INT32), lambda x: x.view(np.int32)),
        (lambda x: x.nanmedian(np.int64(1), mode="min")[1], lambda x: x.argsort(1)[:, 1]),
        (lambda x: x.nanmedian(paddle.to_tensor(1), mode="min")[1], lambda x: x.argsort(1)[:, 1]),
    ],
)
def test_other_forms_of_a_call(call, reference):
    np.testing.assert_array_equal(call(matrix()).numpy(), reference(matrix().numpy()), strict=True)


@pytest.mark.parametrize(
    ("call", "kind", "says"),
    [
        (lambda x: x.item(), ValueError, r"^item: one element is needed, but .* \[2, 3\]"),
        (lambda x: x.item(9), IndexError, r"^item: a tensor of \[2, 3\] has no element at \[9\]"),
        (lambda x: x.item(0, 1, 2), ValueError, "^item: .* has no element"),
        (lambda x: x.shape[2], IndexError, r"^the shape \[2, 3\] has no axis 2"),
        (lambda x: x.size(-3), IndexError, "has no axis -3"),
        (lambda x: x.stride(2), IndexError, "^stride: .* has no axis 2"),
        (lambda x: x.cast(x), (TypeError, ValueError), "^cast: the dtype .* but is a Tensor"),
        (lambda x: paddle.ones([1], "real"), TypeError, "^ones: the dtype .* but is 'real'"),
        (
            lambda x: paddle.nn.functional.cross_entropy(x, x, label_smoothing=None),
            TypeError,
            "^cross_entropy: an argument is not valid .* label_smoothing=None",
        ),
        (lambda x: x.gather(0), TypeError, r"^gather\(\) missing .* 'index'"),
    ],
)
def test_a_mistake_is_named(call, kind, says):
    with pytest.raises(kind, match=says):
        call(matrix())


@pytest.mark.parametrize("name", ["cumsum", "cumprod"])
@pytest.mark.parametrize("shape", [(), (2, 3), (2, 0)])
def test_a_running_result_in_place_with_no_axis_makes_a_vector(name, shape):
    data = np.random.default_rng(0).uniform(1, 2, shape)
    leaf = paddle.to_tensor(data, stop_gradient=False)
    x = leaf.clone()
    view = x[...]
    assert getattr(x, f"{name}_")() is x
    np.testing.assert_allclose(x.numpy(), getattr(np, name)(data), strict=True)
    np.testing.assert_array_equal(view.numpy(), x.numpy().reshape(shape))
    found, wanted = (paddle.grad(y, leaf)[0].numpy() for y in (x, getattr(leaf, name)()))
    np.testing.assert_array_equal(found, wanted, strict=True)


def test_a_pickled_scalar_has_no_axis_whatever_numpy_gets():
    paddle.set_flags({"FLAGS_as_in_paddle_2": True})
    try:
        assert pickle.loads(pickle.dumps(paddle.to_tensor(1.0))).shape == []
    finally:
        paddle.set_flags({"FLAGS_as_in_paddle_2": False})
