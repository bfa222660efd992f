"""Mixed precision, loss scaling, and the tools that debug them."""

import csv

import numpy as np
import pytest

import paddle
import paddle.nn.functional as F
from paddle import amp, nn
from paddle._ops.table import OPS
from paddle.amp import amp_lists, debugging

HALVES = pytest.mark.parametrize("half", ["float16", "bfloat16"])


def name_of(x):
    return str(x.dtype).removeprefix("paddle.")


def dtypes_in(**options):
    x = paddle.ones([2, 2])
    with amp.auto_cast(**options):
        product = x @ x
        return [name_of(y) for y in (product, product + x, F.relu(product), F.softmax(product))]


@HALVES
def test_levels_and_lists(half):
    single = "float32"
    assert dtypes_in(dtype=half) == [half, single, half, single]
    assert dtypes_in(dtype=half, level="OD") == [half, single, single, single]
    assert dtypes_in(dtype=half, level="O2", use_promote=False) == [half] * 4
    assert dtypes_in(dtype=half, custom_white_list=["elementwise_add"])[1] == half
    assert dtypes_in(dtype=half, custom_black_list=["matmul_v2"]) == [single] * 4
    assert dtypes_in(enable=False) == [single] * 4 and not paddle.is_autocast_enabled()


def test_the_lists_name_ops_of_the_table():
    listed = amp.white_list()["float16"]["O1"] | amp.black_list()["float16"]["O1"]
    listed |= {*amp_lists.UNCAST, *amp_lists.CAST_OPERANDS, *amp_lists._SYNONYMS.values()}
    assert listed <= OPS.keys()
    assert amp_lists.lists_for("O1", OPS, ())[0] == OPS.keys()


@HALVES
def test_attention_runs_in_16_bits_and_its_mask_does_not(half):
    x, hidden = paddle.ones([1, 2, 2, 4]), paddle.full([2, 2], -1e9)
    with amp.auto_cast(dtype=half):
        result = F.scaled_dot_product_attention(x, x, x, hidden)
    assert name_of(result) == half and (result == 1).all()
    for name in ("flash_attn", "scaled_dot_product_attention"):
        with amp.auto_cast(dtype=half, custom_black_list=[name]):
            assert name_of(F.scaled_dot_product_attention(*[result] * 3)) == "float32"


@pytest.mark.parametrize("full_graph", [True, False])
def test_a_compiled_function_follows_the_mode_of_each_call(full_graph):
    function, x = paddle.jit.to_static(lambda x: x @ x, full_graph=full_graph), paddle.ones([2, 2])
    with amp.auto_cast():
        inside = function(x)
    assert (name_of(inside), name_of(function(x))) == ("float16", "float32")


def losses_of(level, half):
    paddle.seed(1)
    model = nn.Sequential(
        nn.Conv2D(1, 4, 3), nn.BatchNorm2D(4), nn.ReLU(), nn.Flatten(), nn.Linear(16, 3)
    )
    optimizer, scaler = paddle.optimizer.SGD(0.05, model.parameters()), amp.GradScaler(True, 128.0)
    if level == "O2":
        amp.decorate(model, optimizer, "O2", half)
        assert [name_of(model[n].weight) for n in (0, 1)] == [half, "float32"]
    x, labels, losses = paddle.randn([8, 1, 4, 4]), paddle.arange(8) % 3, []
    for _ in range(15):
        with amp.auto_cast(level=level, dtype=half):
            loss = F.cross_entropy(model(x), labels)
        scaler.scale(loss).backward()
        scaler.step(optimizer)
        scaler.update()
        optimizer.clear_grad()
        losses.append(loss.item())
    return losses


@HALVES
@pytest.mark.parametrize("level", ["O1", "O2"])
def test_training_follows_float32(level, half):
    expected = losses_of("O0", half)
    assert expected[-1] < expected[0] / 2
    assert losses_of(level, half) == pytest.approx(expected, 0.05)


def test_master_weights_keep_steps_that_16_bits_would_lose():
    layer = nn.Linear(1, 1, nn.initializer.Constant(1.0), False)
    _, optimizer = amp.decorate(layer, paddle.optimizer.SGD(1e-4, layer.parameters()), "O2")
    for _ in range(100):
        layer.weight.sum().backward()
        optimizer.step()
        optimizer.clear_grad()
    assert layer.weight.item() == pytest.approx(0.99, abs=5e-4)


def test_the_scaler_skips_a_step_that_overflows_and_then_grows():
    weight = nn.Parameter(paddle.ones([1]))
    optimizer = paddle.optimizer.SGD(1.0, [weight])
    scaler, seen = amp.GradScaler(init_loss_scaling=8.0, incr_every_n_steps=2), []
    for slope in (np.inf, 0.25, 0.25):
        scaled = scaler.scale((weight * slope).sum())
        scaled.backward()
        scaler.minimize(optimizer, scaled)
        optimizer.clear_grad()
        seen.append((weight.item(), scaler.state_dict()["scale"].item()))
    assert seen == [(1, 4), (0.75, 4), (0.5, 8)]


def test_the_flag_names_the_op_that_gives_nan():
    paddle.set_flags({"FLAGS_check_nan_inf": True, "FLAGS_cudnn_deterministic": True})
    try:
        with pytest.raises(RuntimeError, match="divide gave NaN"):
            paddle.zeros([1]) / paddle.zeros([1])
    finally:
        paddle.set_flags({"FLAGS_check_nan_inf": False})
    assert (paddle.zeros([1]) / paddle.zeros([1])).isnan()


def test_checking_a_tensor_and_a_layer():
    counts, values = debugging.check_numerics(paddle.to_tensor([1.0, 0, 5]), "op", "x")
    assert (counts.tolist(), values.tolist()) == ([0, 0, 1], [5, 0, 2])

    class Log(nn.Layer):
        forward = debugging.check_layer_numerics(lambda self, x: x.log())

    with pytest.raises(RuntimeError, match=r"op=Log, tensor=output.*num_inf=1"):
        Log()(paddle.zeros([1]))


def test_comparing_two_runs(tmp_path):
    for dtype in ("float32", "float16"):
        mode, x = debugging.DebugMode.CHECK_ALL, paddle.full([2], 12, dtype)
        debugging.enable_tensor_checker(
            debugging.TensorCheckerConfig(True, mode, tmp_path / dtype, ["exp"])
        )
        (x + x).exp()
        debugging.disable_tensor_checker()
    debugging.compare_accuracy(tmp_path / "float32", tmp_path / "float16", tmp_path / "both.csv")
    (row,) = csv.DictReader((tmp_path / "both.csv").read_text().splitlines())
    assert (row["op"], row["first num_inf"], row["second num_inf"]) == ("exp", "0", "2")


def test_counting_ops(capsys):
    x = paddle.ones([2, 2])
    with debugging.collect_operator_stats(), amp.auto_cast():
        (x @ x).exp()
    _, *rows = (line.split() for line in capsys.readouterr().out.splitlines())
    assert rows == [["exp", "0", "0", "1", "0"], ["matmul", "1", "0", "0", "0"]]
