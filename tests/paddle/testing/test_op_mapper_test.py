import numpy as np
import pytest

import paddle
from paddle.static._builder import in_mode
from wrong_rules import wrong_kernel

with in_mode(static=None):
    from paddle.testing import op_mapper_test


class Tanh(op_mapper_test.OpMapperTest):
    __test__ = False
    dtype, shape = "float32", (3, 4)

    def init_input_data(self):
        self.feed_data = {"x": self.random([3, 4], self.dtype, -1, 1)}

    def set_op_type(self):
        return "tanh"

    def set_op_inputs(self):
        return {"X": [paddle.static.data("x", self.shape, self.feed_data["x"].dtype)]}

    def set_op_attrs(self):
        return {"use_mkldnn": True}

    def set_op_outputs(self):
        return {"Out": [str(self.feed_data["x"].dtype)]}


@pytest.mark.parametrize("dtype", ["float64", "float32", "float16", "bfloat16"])
def test_kernels_are_set_against_numpy(dtype):
    test = type("Typed", (Tanh,), {"dtype": dtype})()
    test.check_outputs_and_grads()
    with wrong_kernel(), pytest.raises(AssertionError, match="kernels of tanh differs"):
        test.check_outputs_and_grads()


def test_an_output_may_overwrite_an_input():
    test = type("InPlace", (Tanh,), {"set_inplace_outputs": lambda self: {"Out": "X"}})()
    test.check_outputs_and_grads()
    np.testing.assert_allclose(test.cinn_outputs[0], np.tanh(test.feed_data["x"]), rtol=1e-6)


@pytest.mark.parametrize(
    ("members", "message"),
    [
        ({"shape": (4, 3)}, "The shape of x"),
        ({"skip_check_outputs": lambda self: {"Out"}}, "no output"),
    ],
)
def test_a_wrong_test_fails(members, message):
    with pytest.raises(AssertionError, match=message):
        type("Wrong", (Tanh,), members)().check_outputs_and_grads()


def test_random_has_each_kind_of_dtype():
    draws = [Tanh.random([99], dtype, 2, 5) for dtype in ("bool", "int32", "bfloat16")]
    assert [set(draw.tolist()) for draw in draws[:2]] == [{False, True}, {2, 3, 4}]
    assert draws[2].dtype == np.uint16


def test_an_output_that_is_only_listed_as_in_place_is_checked():
    members = {"set_inplace_outputs": lambda self: {"Out": "X"}, "set_op_outputs": lambda self: {}}
    with wrong_kernel(), pytest.raises(AssertionError, match="kernels of tanh differs"):
        type("InPlace", (Tanh,), members)().check_outputs_and_grads()


def test_an_unknown_dtype_is_left_to_the_op():
    attrs = {"dim": [0], "out_dtype": Tanh.nptype2paddledtype("unk")}
    members = {"set_op_type": lambda self: "reduce_sum", "set_op_attrs": lambda self: attrs}
    test = type("Sum", (Tanh,), members)()
    test.check_outputs_and_grads()
    assert attrs["out_dtype"] == paddle.base.core.VarDesc.VarType.RAW
    np.testing.assert_allclose(test.cinn_outputs[0], test.feed_data["x"].sum(0), atol=1e-6)
