"""The ways to call a legacy op: `append_op`, `LayerHelper`, `_C_ops` and `_legacy_C_ops`."""

import numpy as np
import pytest
from paddle.fluid.layer_helper import LayerHelper

import paddle
from oarlock.execute.report import Report, watching
from paddle import _C_ops, _legacy_C_ops, static
from paddle.testing.helpers import flags_guard
from static_programs import run, start

X = np.array([[1.0, -2.0]], "float32")


def appended(type, inputs, attrs=None, slot="Out"):
    helper = LayerHelper(type)
    out = helper.create_variable_for_type_inference("float32")
    helper.append_op(type=type, inputs=inputs, outputs={slot: out}, attrs=attrs)
    return out


def test_an_op_types_its_output_and_is_differentiated(main):
    x = static.data("x", [-1, 2])
    x.stop_gradient = False
    y = appended("reduce_sum", {"X": appended("square", {"X": "x"})}, {"dim": [1], "out_dtype": 6})
    assert (y.shape, y.dtype) == ([-1], paddle.float64)
    assert run([y, *static.gradients(y, x)], x=X) == [[5], [[2, -4]]]
    assert (y.op.type, y.op.attr("dim"), y.op.output("Out")) == ("reduce_sum", [1], [y.name])


def test_an_op_may_overwrite_its_input(main):
    x = static.data("x", [1, 2])
    before = x + 0
    main.global_block().append_op("scale", {"X": x}, {"Out": x}, {"scale": 2.0})
    assert run([before, x + 0], x=X) == [[[1, -2]], [[2, -4]]]


def test_a_layer_in_the_old_style(main):
    def dense(input, param_attr, act):
        helper = LayerHelper("dense", **locals())
        weight = helper.create_parameter(helper.param_attr, [2, 2], helper.input_dtype())
        product = appended("mul", {"X": helper.input(), "Y": weight})
        return helper.append_activation(helper.append_bias_op(product))

    y = dense(static.data("x", [1, 2]), paddle.nn.initializer.Assign(np.eye(2)), "relu")
    start()
    assert run([y], x=X) == [[[1, 0]]]


def test_an_initializer_that_appends_an_op(main):
    class Sevens(paddle.nn.initializer.Initializer):
        def forward(self, var, block):
            attrs = {"shape": var.shape, "value": 7.0, "dtype": var.dtype}
            block.append_op(type="fill_constant", outputs={"Out": var}, attrs=attrs)

    weight = paddle.create_parameter([2], "float32", default_initializer=Sevens())
    start()
    assert run([weight]) == [[7, 7]]


def test_a_clone_for_testing_sets_is_test(main):
    y = appended("dropout", {"X": static.data("x", [1, 2])}, {"dropout_prob": 0.5})
    assert run([y], main.clone(for_test=True), x=X) == [[[0.5, -1]]]


@pytest.mark.parametrize(
    ("type", "inputs", "attrs", "slot", "error", "message"),
    [
        ("sqare", "X", {}, "Out", ValueError, "no op type 'sqare'. Is it 'square'"),
        ("elementwise_add", "X", {}, "Out", ValueError, "elementwise_add: the input Y is missing"),
        ("relu", "X Z", {}, "Out", ValueError, "relu has no input 'Z'"),
        ("relu", "X", {}, "Y", ValueError, "relu has no output 'Y'"),
        ("scale", "X", {"scael": 2.0}, "Out", ValueError, "scale has no attribute 'scael'"),
        ("scale", "X", {"scale": "two"}, "Out", TypeError, "attribute scale must be float"),
        ("flip", "X", {}, "Out", ValueError, "attribute axis is missing"),
        ("cast", "X", {"out_dtype": 99}, "Out", ValueError, "attribute out_dtype must be a dtype"),
        ("prelu", "X Alpha", {"mode": "some"}, "Out", ValueError, "attribute mode must be one of"),
        ("softmax", "X", {"axis": 5}, "Out", ValueError, "softmax: the axis must be"),
        ("fill_constant", "", {"str_value": "x"}, "Out", ValueError, "attribute str_value"),
        ("split", "X", {"num": 2, "axis": 1}, "Out", ValueError, "Out has 2 tensors, but 1"),
    ],
)
def test_mistakes_are_named(type, inputs, attrs, slot, error, message, main):
    with pytest.raises(error, match=message):
        appended(type, dict.fromkeys(inputs.split(), static.data("x", [1, 2])), attrs, slot)


@pytest.mark.parametrize("hint", ["use_mkldnn", "use_onednn", "use_cudnn"])
def test_onednn_selects_kernels(hint, main):
    y, report = appended("exp", {"X": static.data("x", [1, 2])}, {hint: True}), Report()
    with flags_guard(FLAGS_use_cinn=False), watching(report, {}):
        run([y], x=X)
    assert len(report.kernels) == (hint != "use_cudnn")


def test_the_helper_works_eagerly():
    assert appended("relu", {"X": paddle.to_tensor(X)}).tolist() == [[1, 0]]


def test_kernel_names():
    x = paddle.to_tensor(X)
    assert _C_ops.matmul(x, x, False, True).tolist() == [[5]]
    assert _C_ops.sum(x, [1], None, True).tolist() == [[-1]]
    assert _C_ops.full([2], 3, paddle.int32, paddle.CPUPlace()).tolist() == [3, 3]
    assert _C_ops.layer_norm(x, None, None, 0.0, 1).tolist() == [[1, -1]]
    assert [part.tolist() for part in _C_ops.split(x, [1, 1], 1)] == [[[1]], [[-2]]]
    assert _C_ops.scale_(x, 2.0, 0.0, True) is x
    assert x.tolist() == [[2, -4]]
    _C_ops.sgd_(x, paddle.to_tensor([0.5]), x, None, False)
    assert x.tolist() == [[1, -2]]
    with pytest.raises(AttributeError, match="no_such"):
        _C_ops.no_such  # noqa: B018
    with pytest.raises(TypeError, match="relu takes X"):
        _C_ops.relu(x, x)


def test_legacy_names():
    x = paddle.to_tensor(X)
    assert _legacy_C_ops.matmul_v2(x, x, "trans_x", True).tolist() == [[1, -2], [-2, 4]]
    out, old = _legacy_C_ops.reshape2(x, None, "shape", [2])
    assert (out.shape, old.shape) == ([2], [0, 1, 2])
    assert len(_legacy_C_ops.split(x, 2, "num", 2, "axis", 1)) == 2
    _legacy_C_ops.fill_constant(x, "shape", [1, 2], "value", 4.0)
    assert x.tolist() == [[4, 4]]


def test_both_are_one_op_of_a_program(main):
    y = _legacy_C_ops.scale(_C_ops.relu(static.data("x", [-1, 2])), "bias", 1.0)
    assert [op.type for op in main.global_block().ops] == ["relu", "scale"]
    assert run([y], x=X) == [[[2, 1]]]


def test_old_import_paths():
    from paddle.fluid.executor import Executor  # noqa: PLC0415

    from paddle.fluid import core, framework  # noqa: PLC0415
    from paddle.framework import LayerHelper as Helper, core as same, in_pir_mode  # noqa: PLC0415

    assert (Executor, framework.Program, Helper) == (static.Executor, static.Program, LayerHelper)
    assert paddle.ones([1], core.VarDesc.VarType.FP16).dtype == paddle.float16
    assert same.VarDesc is core.VarDesc
    assert not in_pir_mode()


def test_a_clone_for_testing_switches_off_a_dropout_that_has_a_mask(main):
    block, x = main.global_block(), static.data("x", [1, 2])
    out, mask = block.create_var(), block.create_var()
    block.append_op("dropout", {"X": x}, {"Out": out, "Mask": mask}, {"dropout_prob": 0.75})
    assert run([out], main.clone(for_test=True), x=X) == [(X / 4).tolist()]


def test_a_clone_for_testing_switches_the_calls_of_c_ops(main):
    x = static.data("x", [1, 2])
    dropped = _C_ops.dropout(x, None, 0.75, False, "downgrade_in_infer", 0, False)
    mean, variance = paddle.ones([2]), paddle.full([2], 4.0)
    normal = _C_ops.batch_norm(x, mean, variance, None, None, False, 0.9, 0.0, "NCHW", False, False)
    found = run([dropped, normal[0], _C_ops.abs(x)], main.clone(for_test=True), x=X)
    assert found == [(X / 4).tolist(), ((X - 1) / 2).tolist(), abs(X).tolist()]


@pytest.mark.parametrize(("axis", "shape"), [(-1, [2]), (-2, [2, 1])])
def test_scales_lie_along_a_negative_axis(axis, shape):
    x, scales = paddle.full([2, 2], 127.0), np.array([1, 2], "float32")
    inputs = {"X": x, "Scale": paddle.to_tensor(scales)}
    found = appended("dequantize_linear", inputs, {"quant_axis": axis}, "Y")
    assert found.tolist() == np.broadcast_to(scales.reshape(shape), [2, 2]).tolist()
