"""Each flag changes what the compiler does, and none changes a result."""

import numpy as np
import pytest

import child_process
import paddle

FLAGS = {
    "FLAGS_use_cinn": True,
    "FLAGS_prim_all": True,
    "FLAGS_prim_enable_dynamic": True,
    "FLAGS_allow_cinn_ops": "",
    "FLAGS_deny_cinn_ops": "",
}

#: Leaves `kernels`, the ops of each kernel, and `y`. It runs here and in other processes.
PROGRAM = """
import json, paddle
function = paddle.jit.to_static(
    lambda x: paddle.nn.functional.softmax(x.sin()).exp(),
    [paddle.static.InputSpec([{rows}, 3])],
    full_graph=True,
)
x = paddle.to_tensor([[1.0, 2.0, 3.0], [0.0, -1.0, 5.0]])
kernels = sorted(sorted(kernel.ops) for kernel in paddle.jit.explain(function, x).kernels)
y = function(x).tolist()
"""

FUSED, APART = [["exp", "sin", "softmax"]], [["exp"], ["sin"], ["softmax"]]
EFFECTS = [
    ("FLAGS_use_cinn", "false", 2, []),
    ("FLAGS_prim_all", "0", 2, APART),
    ("FLAGS_prim_enable_dynamic", "False", None, APART),
    ("FLAGS_deny_cinn_ops", "sin;exp", 2, [["softmax"]]),
    ("FLAGS_allow_cinn_ops", "sin;softmax", 2, [["sin", "softmax"]]),
]


@pytest.fixture(autouse=True)
def _restored():
    before = paddle.get_flags(list(FLAGS))
    paddle.set_flags(FLAGS)
    yield
    paddle.set_flags(before)


def assert_right(y):
    weights = np.exp(np.sin([[1, 2, 3], [0, -1, 5]]))
    np.testing.assert_allclose(y, np.exp(weights / weights.sum(1, keepdims=True)), rtol=1e-6)


def kernels_with(rows):
    space = {}
    exec(PROGRAM.format(rows=rows), space)
    assert_right(space["y"])
    return space["kernels"]


@pytest.mark.parametrize(("name", "value", "rows", "expected"), EFFECTS)
def test_a_flag_from_set_flags(name, value, rows, expected):
    assert kernels_with(rows) == FUSED
    paddle.set_flags({name: value})
    assert kernels_with(rows) == expected


@pytest.mark.parametrize(("name", "value", "rows", "expected"), EFFECTS)
def test_a_flag_from_the_environment(name, value, rows, expected):
    script = PROGRAM.format(rows=rows) + "print(json.dumps([kernels, y]))"
    kernels, y = child_process.answer(script, **{name: value})
    assert kernels == expected
    assert_right(y)


def test_the_flag_for_unknown_sizes_leaves_known_ones_alone():
    paddle.set_flags({"FLAGS_prim_enable_dynamic": False})
    assert kernels_with(2) == FUSED


def test_an_allow_list_overrides_the_deny_list():
    paddle.set_flags({"FLAGS_allow_cinn_ops": "exp", "FLAGS_deny_cinn_ops": "exp"})
    assert kernels_with(2) == [["exp"]]


@pytest.mark.parametrize("full_graph", [True, False])
def test_a_flag_reaches_a_function_that_is_already_compiled_and_its_gradient(full_graph):
    function = paddle.jit.to_static(paddle.sin, full_graph=full_graph)
    x = paddle.ones([2], requires_grad=True)
    for denied, count in (("", 1), ("", 1), ("sin", 0), ("", 1)):
        paddle.set_flags({"FLAGS_deny_cinn_ops": denied})
        report = paddle.jit.explain(function, x)
        assert [len(graph.kernels) for graph in report.forward + report.backward] == [count] * 2


def test_get_flags_gives_what_was_set():
    paddle.set_flags({"FLAGS_use_cinn": 0, "FLAGS_deny_cinn_ops": "exp"})
    assert paddle.get_flags("FLAGS_use_cinn") == {"FLAGS_use_cinn": False}
    assert paddle.get_flags(["FLAGS_deny_cinn_ops"]) == {"FLAGS_deny_cinn_ops": "exp"}


@pytest.mark.parametrize(
    "bad", [{"FLAGS_nothing": 1}, {"FLAGS_prim_all": "maybe"}, {"FLAGS_deny_cinn_ops": ["exp"]}]
)
def test_a_bad_flag_is_named_and_changes_nothing(bad):
    with pytest.raises(ValueError, match=next(iter(bad))):
        paddle.set_flags({"FLAGS_use_cinn": False, **bad})
    assert paddle.get_flags(list(FLAGS)) == FLAGS


def test_a_bad_flag_in_the_environment_is_named():
    assert "FLAGS_use_cinn must be" in child_process.run("import paddle", FLAGS_use_cinn="2").stderr
