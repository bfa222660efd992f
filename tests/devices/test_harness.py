"""The harnesses really test the device: they pass what is right, and catch what is wrong there."""

import os
import subprocess
import sys
import textwrap

import numpy as np
import pytest

import paddle
from paddle import static
from paddle.testing import OpTest, gradient_checker, helpers
from paddle.testing.op_test import get_places
from paddle.testing.op_test_xpu import XPUOpTest

WRAPPED = """
    import unittest

    import numpy as np
    from get_test_cover_info import XPUOpTestWrapper, create_test_class, get_xpu_op_support_types
    from op_test import convert_float_to_uint16
    from op_test_xpu import XPUOpTest
    from xpu.get_test_cover_info import xpu_matmul_quant_type_guard

    import paddle
    from paddle.base import core

    paddle.enable_static()
    if paddle.is_compiled_with_xpu():
        assert core.get_xpu_device_version(0) > core.XPUVersion.XPU1
        assert "scale" in core.get_xpu_device_op_list(core.get_xpu_device_version(0))


    class Wrapper(XPUOpTestWrapper):
        def __init__(self):
            self.op_name, self.use_dynamic_create_class = "scale", True

        def dynamic_create_class(self):
            return self.TestScale, [("TestDynamic", {"bias": 1.0})]

        class TestScale(XPUOpTest):
            bias = 0.0

            def setUp(self):
                is_bits = self.in_type == np.uint16
                held = convert_float_to_uint16 if is_bits else lambda x: x.astype(self.in_type)
                x = np.random.uniform(-1, 1, [5, 7])
                self.op_type, self.attrs = "scale", {"scale": 3.0, "bias": self.bias}
                self.inputs, self.outputs = {"X": held(x)}, {"Out": held(3 * x + self.bias)}

            def test_output(self):
                self.check_output_with_place(paddle.XPUPlace(0))

            def test_gradient(self):
                self.check_grad_with_place(paddle.XPUPlace(0), ["X"], "Out")


    for dtype in get_xpu_op_support_types("scale"):
        create_test_class(globals(), Wrapper, dtype)

    if __name__ == "__main__":
        unittest.main()
"""


def run_file(directory, switch):
    (path := directory / "test_scale_op_xpu.py").write_text(textwrap.dedent(WRAPPED))
    options = "-v", "-p", "no:cacheprovider", "-c", os.devnull, "--rootdir", directory
    command = [sys.executable, "-m", "paddle.testing", path, *options]
    environment = os.environ | {"OARLOCK_XPU": switch}
    return subprocess.run(command, env=environment, capture_output=True, text=True, timeout=300)


def test_a_wrapper_makes_and_passes_its_cases(tmp_path, kind):
    assert "no tests ran" in run_file(tmp_path, "0").stdout
    if kind == "xpu":
        output = run_file(tmp_path, "").stdout
        assert "12 passed" in output, output
        assert "TestScale_float32::test_output" in output
        assert "TestDynamic_bfloat16::test_gradient" in output


@pytest.fixture
def place(kind, device):
    """The device's place. The default is the CPU."""
    found = paddle.set_device(kind)
    paddle.set_device("cpu")
    return found


def sine(harness, **members):
    x = np.random.default_rng(0).uniform(-1, 1, [5, 7]).astype("float32")
    case = harness()
    case.op_type, case.inputs, case.outputs = "sin", {"X": x}, {"Out": np.sin(x)}
    vars(case).update(members)
    return case


def miscompile(monkeypatch, device, right, wrong):
    """Have the device's kernels call one function in place of another. The CPU is not affected."""
    build, changed = device.driver.build, []

    def building(sources):
        changed.extend(x for x in sources.values() if right in x)
        return build({name: x.replace(right, wrong) for name, x in sources.items()})

    monkeypatch.setattr(device.driver, "build", building)
    # No other test may get these kernels, nor this one theirs.
    monkeypatch.setattr(device, "_kernels", {})
    return changed


def test_the_places_have_a_gpu_but_no_xpu(kind):
    assert [x.is_gpu_place() for x in get_places()] == [False] + [
        True
    ] * paddle.is_compiled_with_cuda()


@pytest.mark.parametrize("harness", [OpTest, XPUOpTest])
def test_every_route_runs_on_the_place(harness, place, device):
    seen = []

    def api(x):
        seen.append(paddle.in_dynamic_mode() and x.place)
        return paddle.sin(x)

    case = sine(harness, python_api=api)
    for check in (
        case.check_output_with_place,
        lambda x, **y: case.check_grad_with_place(x, ["X"], "Out", **y),
    ):
        before = device.counts["launches"]
        check(place, check_dygraph=True, check_pir=True)
        assert device.counts["launches"] >= before + 3
    assert seen == [place, False] * 2


def test_a_wrong_kernel_is_caught(place, device, monkeypatch):
    changed = miscompile(monkeypatch, device, "sin(", "tan(")
    case = sine(XPUOpTest)
    case.inputs, case.outputs = {"X": case.inputs["X"][:3]}, {"Out": case.outputs["Out"][:3]}
    case.check_output_with_place(paddle.CPUPlace())
    with pytest.raises(AssertionError, match=r"The output Out of sin.* differs"):
        case.check_output_with_place(place)
    assert changed


def test_a_wrong_gradient_is_caught(place, device, monkeypatch):
    changed = miscompile(monkeypatch, device, "cos(", "cosh(")
    case = sine(XPUOpTest)
    case.inputs, case.outputs = {"X": case.inputs["X"][:2]}, {"Out": case.outputs["Out"][:2]}
    case.check_output_with_place(place)
    with pytest.raises(AssertionError, match=r"The gradient of sin for X.* differs"):
        case.check_grad_with_place(place, ["X"], "Out")
    assert changed


def test_a_test_can_ask_for_the_devices_gradients(place):
    case = sine(XPUOpTest)
    (found,) = case.get_grad_with_place(place, ["X"], "Out")
    np.testing.assert_allclose(found, np.cos(case.inputs["X"]) / 35, rtol=1e-5)


def test_results_from_the_cpu_are_caught(place, monkeypatch):
    with pytest.raises(AssertionError, match=r"A result of sin is on Place\(cpu\)"):
        sine(OpTest, python_api=lambda x: x.cpu().sin()).check_output_with_place(place)
    with pytest.raises(AssertionError, match="ran no kernel"):
        sine(OpTest, python_api=lambda x: x.cpu().sin().to(place)).check_output_with_place(place)

    run = static.Executor.run

    def on_the_cpu(self, *args, **kwargs):
        results = run(static.Executor("cpu"), *args, **kwargs)
        for result in results:
            result.set(result, self.place)
        return results

    monkeypatch.setattr(static.Executor, "run", on_the_cpu)
    with pytest.raises(AssertionError, match="no kernel run"):
        sine(XPUOpTest).check_output_with_place(place)


@pytest.mark.parametrize("name", ["reshape2", "cholesky", "fill_constant"])
def test_an_op_needs_no_kernel_if_it_has_none(name, place):
    x, case = np.array([[4, 2], [2, 5]], "float32"), OpTest()
    case.op_type = name
    case.inputs, case.attrs, expected = {
        "reshape2": ({"X": x}, {"shape": [4]}, x.ravel()),
        "cholesky": ({"X": x}, {}, np.linalg.cholesky(x)),
        "fill_constant": ({}, {"shape": [2], "value": 3.0}, np.full(2, 3.0)),
    }[name]
    case.outputs = {"Out": expected}
    case.check_output_with_place(place)
    case.outputs = {"Out": expected + 1}
    with pytest.raises(AssertionError, match="differs"):
        case.check_output_with_place(place)


def test_the_gradient_checker_runs_on_its_place(place, device):
    before = device.counts["launches"]
    with helpers.static_guard(), helpers.prog_scope():
        x = static.data("x", [2], "float64")
        assert gradient_checker.grad_check(x, x * x, np.array([1.0, 2.0]), place)
    assert device.counts["launches"] > before


def test_seeding_adds_no_op_to_a_program():
    with helpers.static_guard(), helpers.prog_scope():
        paddle.seed(3)
        assert not static.default_main_program().global_block().ops
    drawn = paddle.rand([4]).tolist()
    paddle.seed(3)
    assert paddle.rand([4]).tolist() == drawn
