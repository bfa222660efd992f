"""Building programs: variables, declared shapes, modes and mistakes."""

import copy
import threading

import numpy as np
import pytest

import paddle
import paddle.nn.functional as F
from paddle import static
from static_programs import run, start

pytestmark = pytest.mark.usefixtures("main")


def floats(*values):
    return np.array(values, "float32")


def test_a_variable_has_a_type_and_a_name(main):
    x = static.data("x", [None, 3], "uint16")
    assert (x.shape, x.dtype, x.name, x.stop_gradient) == ([-1, 3], paddle.bfloat16, "x", True)
    assert isinstance(x, paddle.pir.Value)
    assert paddle.is_tensor(x)
    assert main.global_block().var("x") is x
    assert x.block.program is main


@pytest.mark.parametrize(
    ("build", "shape"),
    [
        (lambda x, n: x + paddle.ones([5, 1]), [5, 6]),
        (lambda x, n: x.reshape([-1, 2, 3]), [-1, 2, 3]),
        (lambda x, n: x.reshape([0, -1, 2]), [-1, 3, 2]),
        (lambda x, n: x.reshape([-1, 11]), [-1, 11]),
        (lambda x, n: x.reshape([paddle.shape(x)[0], 6]), [-1, 6]),
        (lambda x, n: x[:3], [-1, 6]),
        (lambda x, n: x[:1], [-1, 6]),
        (lambda x, n: x[-1:, :1], [-1, 1]),
        (lambda x, n: x[:1].sum(0, keepdim=True), [1, 6]),
        (lambda x, n: x[0], [6]),
        (lambda x, n: x.T @ x, [6, 6]),
        (lambda x, n: paddle.ones([4, 7]) @ x, [4, 6]),
        (lambda x, n: paddle.concat([x, x], 1), [-1, 12]),
        (lambda x, n: x.sum(n), [-1]),
        (lambda x, n: x[x > 0], [-1]),
        (lambda x, n: paddle.zeros([n, 2]), [-1, 2]),
        (lambda x, n: paddle.nonzero(x), [-1, 2]),
        (lambda x, n: paddle.zeros_like(x), [-1, 6]),
        (lambda x, n: x.size, []),
    ],
)
def test_declared_shapes(build, shape):
    assert build(static.data("x", [-1, 6]), static.data("n", [], "int64")).shape == shape


@pytest.mark.parametrize("size", [1, 2, 3, (None, 4)])
@pytest.mark.parametrize("pool", [F.adaptive_avg_pool2d, F.adaptive_max_pool2d])
def test_adaptive_pooling_declares_its_size(pool, size):
    y = pool(static.data("x", [-1, 3, -1, -1]), size)
    assert y.shape == [-1, 3, *([size] * 2 if isinstance(size, int) else [-1, 4])]
    for shape in [(2, 3, 12, 12), (1, 3, 5, 7), (2, 3, 24, 12)]:
        x = np.random.default_rng(0).random(shape, "float32")
        with paddle.base.dygraph.guard():
            expected = pool(paddle.to_tensor(x), size).numpy()
        np.testing.assert_allclose(run([y], x=x)[0], expected, rtol=1e-5)


@pytest.mark.parametrize(
    "use", [bool, float, np.array, len, paddle.Tensor.numpy, paddle.Tensor.item]
)
def test_a_variable_has_no_value(use):
    with pytest.raises(TypeError, match=r"only a run knows|no value until|no length"):
        use(static.data("x", [-1]))


@pytest.mark.parametrize(
    "mistake",
    [
        lambda: static.data(1, [2]),
        lambda: static.data("x", 2),
        lambda: paddle.sqrt(1),
        lambda: paddle.concat(np.ones(2)),
        lambda: F.softmax(static.data("x", [2], "int32")),
        lambda: F.relu(np.ones(2)),
        lambda: static.data("i", [2], "int32") + static.data("x", [2]),
        lambda: static.program_guard("main").__enter__(),
    ],
)
def test_type_errors(mistake):
    with pytest.raises(TypeError):
        mistake()


def test_a_shape_error_comes_at_once_and_adds_no_op(main):
    with pytest.raises(ValueError, match="matmul"):
        static.data("x", [-1, 3]) @ static.data("y", [4, 2])
    assert not main.global_block().ops


def test_the_tape_is_refused():
    x = static.data("x", [2])
    for use in (x.sum().backward, lambda: paddle.grad(x.sum(), x)):
        with pytest.raises(AssertionError, match=r"static\.gradients"):
            use()
    with pytest.raises(NotImplementedError, match="minimize"):
        paddle.optimizer.SGD().step()


def test_modes():
    x = static.data("x", [2])
    assert not paddle.in_dynamic_mode()
    with paddle.base.dygraph.guard():
        assert (paddle.ones([2]) + 1).tolist() == [2, 2]
        with pytest.raises(AssertionError, match="enable_static"):
            static.data("y", [2])
        with pytest.raises(RuntimeError, match="variable of a static program"):
            x + 1
    assert isinstance(paddle.ones([2]), static.Variable)


def test_another_thread_stays_eager():
    seen = []
    thread = threading.Thread(target=lambda: seen.append(paddle.ones([1]).tolist()))
    thread.start()
    thread.join()
    assert seen == [[1]]


def test_a_variable_of_another_program_is_refused():
    x = static.data("x", [2])
    with static.program_guard(static.Program()), pytest.raises(ValueError, match="'x' belongs"):
        x + 1


def test_an_array_is_taken_as_it_was():
    array = floats(1, 2)
    y = paddle.to_tensor(array) * 2
    array[0] = 9
    assert run([y]) == [[2, 4]]


def test_a_write_changes_one_variable_from_then_on():
    x, fed = static.data("x", [2, 2]), np.ones((2, 2), "float32")
    before, view = x * 1, x.reshape([4])
    x[0] = 5
    view.add_(paddle.ones([4]))
    paddle.assign(paddle.zeros([3]), before)
    assert run([x, view, before, x * 1], x=fed) == [
        [[5, 5], [1, 1]],
        [2] * 4,
        [0] * 3,
        [[5, 5], [1, 1]],
    ]
    assert fed.tolist() == [[1, 1], [1, 1]]


def test_a_variable_can_be_renamed():
    y = static.data("x", [1]) + 1
    y.name = "result"
    assert run(["result"], x=floats(1)) == [[2]]


def test_the_default_dtype_and_amp_are_those_of_the_build():
    paddle.set_default_dtype("float64")
    try:
        third = paddle.to_tensor(1 / 3)
    finally:
        paddle.set_default_dtype("float32")
    with paddle.amp.auto_cast(dtype="bfloat16"):
        product = static.data("x", [1, 1]) @ paddle.ones([1, 1])
    assert product.dtype == paddle.bfloat16
    assert run([third, product.float32()], x=floats([1.001])) == [1 / 3, [[1.0]]]


def test_a_clone_goes_its_own_way(main):
    y = static.data("x", [1]) + 1
    other = main.clone()
    with static.program_guard(other):
        z = y * 10
    assert run([y, z], other, x=floats(1)) == [[2], [20]]
    with pytest.raises(ValueError, match="another program"):
        run([z], main, x=floats(1))


def test_parameters_of_one_name_are_shared(main):
    x = static.data("x", [1, 2])
    outputs = [static.nn.fc(x, 2, weight_attr="w", bias_attr=False) for _ in range(2)]
    start()
    first, second = run(outputs, x=floats([1, 2]))
    assert first == second
    assert [p.name for p in main.all_parameters()] == ["w"]
    with pytest.raises(ValueError, match="'w' is already"):
        static.nn.fc(x, 3, weight_attr="w")


def test_a_copied_layer_has_parameters_of_its_own(main):
    copy.deepcopy(paddle.nn.Linear(2, 2))
    start()
    assert len(main.state_dict("param")) == 4


def test_a_program_prints_its_ops(main):
    F.relu(static.data("x", [-1, 2]))
    assert "data x: float32[-1, 2]" in str(main)
    assert ": float32[-1, 2] = relu(x)" in str(main)
    assert [op.name() for op in main.global_block().ops] == ["pd_op.relu"]


@pytest.mark.parametrize(
    ("layer", "shape", "count"),
    [
        (lambda x: static.nn.fc([x, x], 5, 2, activation="relu"), [2, 4, 5], 3),
        (lambda x: static.nn.conv2d(x, 6, 3, groups=2, act="tanh_shrink"), [2, 6, 3, 4], 2),
        (lambda x: static.nn.conv3d(x[:, :, None], 2, 1, bias_attr=False), [2, 2, 1, 5, 6], 1),
        (lambda x: static.nn.conv2d_transpose(x, 2, [11, 13], stride=2), [2, 2, 11, 13], 2),
        (lambda x: static.nn.conv3d_transpose(x[:, :, None], 2, None, 2), [2, 2, 2, 6, 7], 2),
        (static.nn.batch_norm, [2, 4, 5, 6], 4),
        (lambda x: static.nn.layer_norm(x, shift=False), [2, 4, 5, 6], 1),
        (lambda x: static.nn.group_norm(x, 2), [2, 4, 5, 6], 2),
        (static.nn.instance_norm, [2, 4, 5, 6], 2),
        (lambda x: static.nn.spectral_norm(x[0]), [4, 5, 6], 2),
        (lambda x: static.nn.deform_conv2d(x, x[:, :2], None, 3, 1), [2, 3, 5, 6], 2),
        (lambda x: static.nn.prelu(x, "channel"), [2, 4, 5, 6], 1),
        (lambda x: static.nn.embedding(x[0, 0].astype("int64"), [3, 7]), [5, 6, 7], 1),
        (lambda x: static.nn.bilinear_tensor_product(x[:, 0, 0], x[:, 1, 0], 3), [2, 3], 2),
    ],
)
@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_layers_as_functions(layer, shape, count, dtype, main):
    y = layer(static.data("x", [-1, 4, 5, 6], dtype))
    start()
    assert list(np.shape(run([y], x=np.ones((2, 4, 5, 6), dtype))[0])) == shape
    assert len(main.all_parameters()) == count


@pytest.mark.parametrize(
    ("padding", "kernel"),
    [
        (1, [4, 4]),
        ("VALID", [2, 2]),
        ("SAME", [2, 2]),
        ([1, 0, 2, 1], [3, 5]),
        ([[0, 0], [0, 0], [1, 0], [2, 1]], [3, 5]),
    ],
)
def test_an_output_size_chooses_the_kernel_with_any_form_of_padding(padding, kernel, main):
    x = static.data("x", [1, 2, 4, 4])
    y = static.nn.conv2d_transpose(x, 3, [8, 8], padding=padding, stride=2)
    assert (y.shape, main.all_parameters()[0].shape) == ([1, 3, 8, 8], [2, 3, *kernel])
