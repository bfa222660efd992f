"""The profiler and the page of `explain`, on a device."""

import numpy as np

import paddle
from paddle.profiler import Profiler, ProfilerTarget, load_profiler_result


def scaled(x):
    return (x - x.sum(0)[::-1]).exp().sum(1)


def test_the_device_times_each_kernel_within_its_call(device, tmp_path):
    compiled, x = paddle.jit.to_static(scaled, full_graph=True), paddle.rand([64, 64]) / 64
    wanted, report = compiled(x).numpy(), paddle.jit.explain(compiled, x)
    with Profiler(on_trace_ready=lambda p: p.export(tmp_path / "trace.json")):
        found = compiled(x)
    np.testing.assert_array_equal(found.numpy(), wanted)
    step, call, *kernels = load_profiler_result(tmp_path / "trace.json").events
    assert [x.name for x in kernels] == [", ".join(x.ops) for x in report.kernels]
    assert all(x.device == str(device) and x.parent is call and x.device_ns > 0 for x in kernels)
    assert step.device_ns == sum(x.device_ns for x in kernels) < call.host_ns

    with Profiler(targets=[ProfilerTarget.CPU], on_trace_ready=lambda _: None) as running:
        compiled(x)
    assert [x.name for x in running.profiler_result.events] == ["ProfileStep#0", "scaled"]


def test_the_page_measures_both_passes(device):
    x = (paddle.rand([64, 64]) / 64).requires_grad_()
    page = paddle.jit.explain(scaled, x).html()
    assert page.count(f"moved · on {device}".replace("·", "&#183;")) == 4
    assert "did not run" not in page
    assert x.grad is None
