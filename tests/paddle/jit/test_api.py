"""The arguments of `to_static`, and what `explain` reports."""

import copy
import types

import numpy as np
import pytest

import paddle
from oarlock.execute.report import STAGES
from paddle.jit import explain, to_static
from paddle.static import InputSpec


def swish(x):
    return x / (1 + paddle.exp(-x))


def counting(function, input_spec):
    traces = []

    def counted(x, y=None):
        traces.append(1)
        return function(x, y)

    return to_static(counted, input_spec, full_graph=True), traces


def test_an_open_size_is_traced_once():
    function, traces = counting(lambda x, y: x.sum(0), [InputSpec([None, 2])])
    assert [function(x=paddle.ones([n, 2])).tolist() for n in (2, 5)] == [[2, 2], [5, 5]]
    assert function(x=np.ones([7, 2], np.float32)).tolist() == [7, 7]
    assert len(traces) == 1


def test_specs_inside_lists_and_dicts():
    spec = InputSpec([-1])
    function, traces = counting(lambda x, y: x[0].sum() - y["k"].sum(), [[spec], {"k": spec}])
    for m, n in ((3, 3), (5, 2), (2, 6)):
        assert function([paddle.ones([m])], {"k": paddle.ones([n])}).item() == m - n
    assert len(traces) == 1


@pytest.mark.parametrize("full_graph", [True, False])
def test_an_argument_must_be_a_tensor_of_its_specs_rank(full_graph):
    function = to_static(swish, [InputSpec([None, 2])], full_graph=full_graph)
    with pytest.raises(ValueError, match=r"has the shape \[2\]"):
        function(paddle.ones([2]))
    with pytest.raises(TypeError, match="got str"):
        function("x")
    assert function(paddle.zeros([1, 3], "float64")).tolist() == [[0, 0, 0]]


@pytest.mark.parametrize(
    ("options", "kernels"),
    [
        ({}, 1),
        ({"backend": "CINN"}, 1),
        ({"backend": None}, 0),
        ({"backend": None, "build_strategy": types.SimpleNamespace(build_cinn_pass=True)}, 1),
    ],
)
def test_the_backend_decides_between_kernels_and_numpy(options, kernels):
    function, at = to_static(swish, **options), np.linspace(-2, 2, 5)
    assert len(explain(function, paddle.to_tensor(at)).kernels) == kernels
    np.testing.assert_allclose(function(paddle.to_tensor(at)).numpy(), at / (1 + np.exp(-at)))


@pytest.mark.parametrize(
    ("use", "error", "message"),
    [
        (lambda: to_static(swish, backend="cinn"), ValueError, "backend must be"),
        (lambda: to_static(swish, InputSpec([1])), TypeError, "input_spec must be a list"),
        (lambda: to_static(3), TypeError, "a function is needed"),
        (lambda: InputSpec(3), TypeError, "list or a tuple"),
        (lambda: InputSpec([-2]), ValueError, "None, -1 or more"),
        (lambda: paddle.jit.enable_to_static(0), TypeError, "takes a bool"),
        (lambda: explain(swish, paddle.ones([1]), stages="asm"), ValueError, "no stage 'asm'"),
    ],
)
def test_bad_arguments(use, error, message):
    with pytest.raises(error, match=message):
        use()


def test_enable_to_static_switches_compiling_off():
    function = to_static(lambda x: x.sum().tolist(), full_graph=True)
    paddle.jit.enable_to_static(False)
    try:
        assert function(paddle.ones([2])) == 2
        assert str(explain(swish, paddle.ones([2]))) == "Nothing was compiled."
    finally:
        paddle.jit.enable_to_static(True)


def test_a_compiled_method_uses_the_tensors_of_its_own_instance():
    class Scale:
        def __init__(self, factor):
            self.factor = paddle.to_tensor(factor)

        @to_static(full_graph=True)
        def apply(self, x):
            return x * self.factor

    x, first, second = paddle.ones([]), Scale(2.0), Scale(3.0)
    assert (first.apply(x).item(), second.apply(x).item()) == (2, 3)
    third = copy.copy(first)
    third.factor = paddle.to_tensor(4.0)
    assert (third.apply(x).item(), first.apply(x).item()) == (4, 2)


def test_explain_lists_the_ops_of_each_kernel():
    report = explain(lambda x, y: (x + y).exp().sum(1), paddle.ones([4, 8]), y=paddle.ones([8]))
    (kernel,) = report.kernels
    assert (kernel.ops, kernel.reads, kernel.writes) == (("add", "exp", "sum"), 2, 1)
    assert str(report).startswith("forward: 1 kernel\n  kernel 1: add, exp, sum\n")
    assert report.forward[0].native_calls == 1


def test_explain_covers_the_backward_pass():
    report = explain(paddle.sin, paddle.ones([4], requires_grad=True))
    assert [kernel.ops for kernel in report.backward[0].kernels] == [("sin_grad",)]
    assert "backward: 1 kernel" in str(report)


def test_explain_says_why_two_parts_did_not_fuse():
    report = explain(lambda x: x.sum(0).exp() * x.sum(1, keepdim=True), paddle.ones([512, 1024]))
    refusals = report.forward[0].refusals
    assert len(report.kernels) > 1
    assert any("sum" in refusal.subject for refusal in refusals)
    for refusal in refusals:
        assert refusal.reason
        assert f"not fused: {refusal.subject}, as {refusal.reason}" in str(report)


def test_explain_names_what_runs_on_numpy_and_what_ends_a_graph():
    def function(x):
        y = x.astype("complex64").exp().abs()
        return y * 2 if y.sum() > 0 else y

    report = explain(function, paddle.ones([4]))
    assert (len(report.forward), len(report.breaks)) == (2, 1)
    assert "on NumPy: exp, as " in str(report)
    assert f"graph break: {report.breaks[0]}" in str(report)


def test_explain_shows_each_stage():
    report = explain(paddle.nn.functional.softmax, paddle.ones([4, 64]), stages=True)
    stage = report.forward[0].stage
    assert ("reduce" in stage("simplify"), "define " in stage("llvm")) == (True, True)
    assert stage("given") != stage("inline")
    assert "for " in stage("loops")
    assert "run:" in stage("assembly")
    assert all(f"--- forward, {name}\n{stage(name)}" in str(report) for name in STAGES)
    assert str(explain(swish, paddle.ones([4]), stages="loops")).count("--- ") == 1


def test_sizes_that_data_decides_are_matched_when_the_graph_runs():
    function = paddle.jit.to_static(lambda x, y: (x[x > 0] * y[y > 0]).sum(), full_graph=True)
    x = paddle.to_tensor([1.0, -1.0, 2.0], stop_gradient=False)
    for values, total, gradient in (([3, 4, -1], 11, [1, 2, 0]), ([-1, 5, -1], 15, [0, 3, 0])):
        y = paddle.to_tensor(values, "float32", stop_gradient=False)
        result = function(x, y)
        assert (result.item(), paddle.grad(result, y)[0].tolist()) == (total, gradient)
    with pytest.raises(ValueError, match=r"multiply: .*\[3\] is to be \[2\]"):
        function(x, paddle.to_tensor([1.0, 1.0, 1.0], stop_gradient=False))


def test_a_spec_gains_and_loses_a_batch_axis():
    spec = paddle.static.InputSpec.from_numpy(np.ones((2, 3), "int32"))
    assert (spec.batch(None).shape, spec.dtype) == ((-1, 2, 3), paddle.int32)
    assert spec.unbatch().unbatch().shape == (3,)
