"""Devices on a machine that has none: the answers, and errors that say what to install."""

import os
import sys

import pytest

import paddle
from child_process import answer

#: Hides the extras, and whatever driver this machine has.
BARE = """
    import json, sys
    sys.modules["pyopencl"] = sys.modules["cuda"] = None
    import paddle
    from paddle.base import core

    def outcome(text):
        try:
            return repr(eval(text))
        except Exception as error:
            return [[kind.__name__ for kind in type(error).__mro__], str(error)]

    print(json.dumps({{text: outcome(text) for text in {}}}))
"""
#: As Paddle's CPU build answers, but that waiting for the CPU is no error.
ANSWERS = {
    "paddle.get_device()": "'cpu'",
    "paddle.is_compiled_with_cuda(), paddle.is_compiled_with_xpu()": "(False, False)",
    "paddle.device.device_count(), paddle.device.is_available()": "(0, False)",
    "paddle.device.cuda.device_count(), paddle.device.xpu.device_count()": "(0, 0)",
    "paddle.cuda.is_available(), paddle.cuda.is_initialized()": "(False, False)",
    "paddle.cuda.current_device(), paddle.get_cudnn_version()": "(0, None)",
    "paddle.device.get_all_device_type(), paddle.device.get_available_device()": "([], [])",
    "paddle.device.get_all_custom_device_type(), paddle.get_cuda_rng_state()": "([], [])",
    "paddle.device.cuda.empty_cache(), paddle.device.synchronize()": "(None, None)",
    "paddle.cuda.manual_seed_all(1), paddle.device.cuda.get_rng_state().seed": "(None, 1)",
    "paddle.device.is_bf16_supported()": "True",
    "paddle.device('xpu', 1), paddle.device(0)": "('xpu:1', 'cuda:0')",
    "core.device_memory_stat_current_value('Allocated', 0)": "0",
    "paddle.framework._current_expected_place()": "Place(cpu)",
    "paddle.device.stream_guard(None).__enter__()": "None",
    "paddle.amp.is_float16_supported('gpu')": "False",
}
#: The type is that of Paddle's CPU build.
ERRORS = {
    "paddle.set_device('gpu')": ("ValueError", "extra 'cuda'"),
    "paddle.set_device('xpu')": ("ValueError", "extra 'opencl'"),
    "paddle.set_device('npu')": ("ValueError", "'cpu', 'gpu', 'xpu'"),
    "paddle.CUDAPlace(0)": ("ValueError", "extra 'cuda'"),
    "paddle.XPUPlace(0)": ("ValueError", "extra 'opencl'"),
    "paddle.CUDAPinnedPlace()": ("RuntimeError", "extra 'cuda'"),
    "paddle.XPUPinnedPlace()": ("RuntimeError", "extra 'opencl'"),
    "paddle.CustomPlace('npu', 0)": ("ValueError", "plug-ins"),
    "paddle.ones([2]).cuda()": ("ValueError", "extra 'cuda'"),
    "paddle.ones([2]).pin_memory()": ("RuntimeError", "extra 'cuda'"),
    "paddle.ones([2], device='xpu')": ("ValueError", "extra 'opencl'"),
    "paddle.nn.Linear(2, 2).xpu()": ("ValueError", "extra 'opencl'"),
    "paddle.static.Executor('gpu')": ("ValueError", "extra 'cuda'"),
    "paddle.static.cuda_places()": ("AssertionError", "extra 'cuda'"),
    "paddle.static.xpu_places()": ("AssertionError", "OARLOCK_XPU=1"),
    "paddle.get_rng_state('gpu')": ("ValueError", "extra 'cuda'"),
    "paddle.device.max_memory_allocated()": ("ValueError", "the device is the CPU"),
    "paddle.device.cuda.max_memory_allocated()": ("ValueError", "extra 'cuda'"),
    "paddle.device.cuda.synchronize()": ("RuntimeError", "extra 'cuda'"),
    "paddle.device.cuda.Stream()": ("RuntimeError", "extra 'cuda'"),
    "paddle.device.cuda.Event()": ("RuntimeError", "a GPU or an XPU"),
}


@pytest.fixture(scope="module")
def outcomes():
    return answer(BARE.format([*ANSWERS, *ERRORS]), OARLOCK_XPU=1)


@pytest.mark.parametrize("text", ANSWERS)
def test_answers(text, outcomes):
    assert outcomes[text] == ANSWERS[text]


@pytest.mark.parametrize("text", ERRORS)
def test_errors(text, outcomes):
    (kinds, message), (kind, advice) = outcomes[text], ERRORS[text]
    assert kind in kinds and advice in message


def test_importing_paddle_imports_no_back_end():
    script = """
        import json, sys, paddle
        unwanted = "pyopencl", "paddle.device", "oarlock.backends.gpu", "oarlock.backends.opencl"
        print(json.dumps([name for name in sys.modules if name.startswith(unwanted)]))
    """
    assert answer(script, OARLOCK_XPU=1) == []


def test_the_cpu_has_a_guard_and_a_generator():
    with paddle.device.device_guard("cpu"):
        assert paddle.ones([1]).place == paddle.CPUPlace()
    paddle.seed(2**63 + 1)
    state, expected = paddle.device.get_rng_state(), paddle.rand([3]).tolist()
    paddle.device.manual_seed(2**63 + 1)
    assert paddle.rand([3]).tolist() == expected
    paddle.device.set_rng_state(state)
    assert paddle.rand([3]).tolist() == expected


@pytest.mark.parametrize("file", ["pyopencl.py", "pyopencl/__init__.py"])
def test_a_script_named_pyopencl_or_a_broken_package_gives_no_device(tmp_path, file):
    (tmp_path / file).parent.mkdir(exist_ok=True)
    (tmp_path / file).write_text("raise ImportError('libOpenCL.so.1')")
    script = "import paddle; print(paddle.device.xpu.device_count())"
    assert (
        answer(script, OARLOCK_XPU=1, PYTHONPATH=os.pathsep.join([str(tmp_path), *sys.path])) == 0
    )


def test_a_script_named_cuda_is_not_taken_for_the_bindings(tmp_path):
    (tmp_path / "cuda.py").write_text("raise SystemExit('It was imported.')")
    script = "import json, paddle; print(json.dumps(paddle.ones([1]).tolist()))"
    assert answer(script, PYTHONPATH=os.pathsep.join([str(tmp_path), *sys.path])) == [1]
