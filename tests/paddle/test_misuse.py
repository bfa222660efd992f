"""No wrong argument crashes or hangs the process, or gets past compiled code. See tests/misuse."""

import inspect
import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

import child_process
import paddle
import paddle.nn.functional as F
from misuse.rows import ROWS
from oarlock.core.native import native
from op_database.case import resolve
from paddle import nn, ones, to_tensor
from paddle.vision import ops

TESTS = Path(__file__).parents[1]
LONGEST = 2**63 - 1
#: The share of each mode's calls, without and with --matrix.
SHARES = {
    "eager": (0.02, 1),
    "kernels": (0.0002, 0.003),
    "compiled": (0.0003, 0.005),
    "later": (0.004, 0.07),
}
NAMESPACES = (
    "linalg fft signal F. vision.ops Tensor sparse sparse.nn.functional geometric incubate "
    "incubate.nn.functional"
)
#: These take no tensor, or manage one without computing with it.
NO_OPS = """
    apply apply_ backward batch check_shape clear_grad clear_gradient create_tensor cuda data_ptr
    decode_jpeg get_device get_tensor gradient inference is_coalesced is_dense is_dist
    is_selected_rows is_sparse is_sparse_coo is_sparse_csr manual_seed pin_memory read_file
    reconstruct_from_ register_hook requires_grad_ retain_grads sdp_kernel seed value
    from_dlpack to_dlpack get_default_dtype set_default_dtype set_printoptions
    get_rng_state set_rng_state get_cuda_rng_state set_cuda_rng_state
"""


def test_no_call_is_a_fault(request):
    is_whole = request.config.getoption("matrix")
    options = [f"--{mode}={shares[is_whole]}" for mode, shares in SHARES.items()]
    command = [sys.executable, "-m", "misuse", *options]
    process = subprocess.run(command, cwd=TESTS, capture_output=True, text=True)
    assert process.returncode == 0, process.stdout + process.stderr
    counts = json.loads(process.stdout)
    assert all(counts[mode]["value"] and counts[mode]["refused"] for mode in SHARES)


@pytest.mark.parametrize("path", ["", *NAMESPACES.split()])
def test_every_function_is_called(path):
    owner = resolve(path.replace("F.", "nn.functional")) if path else paddle
    called = {resolve(case.name) for case in ROWS.values()}
    # A method and an in-place form go the way of the function, as tests/paddle/test_ops.py checks.
    names = {case.name.rpartition(".")[2] for case in ROWS.values() if resolve(case.name)}
    missing = [
        name
        for name, function in inspect.getmembers(owner, inspect.isfunction)
        if name in getattr(owner, "__all__", [name]) and not name.startswith("_")
        if path or function.__module__.startswith("paddle.tensor")
        if function not in called and name not in NO_OPS.split()
        if not ((path in ("", "Tensor") or name[-1] == "_") and {name, name[:-1]} & names)
    ]
    assert not missing


def test_the_worker_reports_each_end():
    found = child_process.answer(
        """
        import ctypes, json, os
        from misuse import worker

        def judge(code):
            try:
                with worker.limit(0.1):
                    return [eval(code)]
            except (MemoryError, worker.Looping) as error:
                return [type(error).__name__]

        trials = ["1", "ctypes.string_at(0)", "os.abort()", "any(0 for _ in range(2**60))"]
        trials += ["sum(range(2**60))", "[0] * 2**31", "2"]
        print(json.dumps(worker.outcomes(trials, judge)))
        """,
        PYTHONPATH=os.pathsep.join([str(TESTS), *sys.path]),
    )
    assert found == [[1], "SIGSEGV", "SIGABRT", ["Looping"], "SIGVTALRM", ["MemoryError"], [2]]


IMAGE = [1, 1, 4, 4]
REFUSED = {
    "arange": ("more than 2", lambda: paddle.arange(LONGEST)),
    "linspace": ("more than 2", lambda: paddle.linspace(0, 1, LONGEST)),
    "one_hot": ("more than 2", lambda: F.one_hot(to_tensor([0]), LONGEST)),
    "product of sizes": ("more than 2", lambda: paddle.ones([2**32, 2**32]).sum()),
    "parameter": ("more than 2", lambda: nn.Linear(LONGEST, 2)),
    "stride": ("at most", lambda: F.conv2d(ones(IMAGE), ones(IMAGE), stride=LONGEST)),
    "resize": ("at most", lambda: F.interpolate(ones(IMAGE), [2, LONGEST], mode="area")),
    "pieces": ("too many", lambda: paddle.tensor_split(ones([3]), 2**31)),
    "levels": ("1024 levels", lambda: ops.distribute_fpn_proposals(ones([1, 4]), 2, 2**31, 4, 9)),
    "no groups": ("must divide", lambda: ops.deform_conv2d(*[ones(IMAGE)] * 3, None, 1, 0, 1, 0)),
    "empty weight": ("positive", lambda: nn.SpectralNorm([0, 2])),
    "list as a number": ("single number", lambda: paddle.diag(ones([2]), 0, [1, 2])),
    "data_format": ("data_format", lambda: F.pad(ones(IMAGE), [1] * 4, data_format="HWCN")),
    "div_value": ("positive", lambda: nn.AdaptiveLogSoftmaxWithLoss(4, 4, [2], div_value=0)),
}


@pytest.mark.parametrize("is_compiled", [False, True])
@pytest.mark.parametrize("name", REFUSED)
def test_is_refused(name, is_compiled):
    message, call = REFUSED[name]
    with pytest.raises(ValueError, match=message):
        (paddle.jit.to_static(call, full_graph=True) if is_compiled else call)()


@pytest.mark.parametrize("name", ["smooth_l1_loss", "log_loss", "kl_div", "poisson_nll_loss"])
def test_a_column_does_not_meet_a_row_of_labels(name):
    with pytest.raises(ValueError, match=rf"^{name}: each input needs its own label"):
        getattr(F, name)(ones([3, 1]), ones([3]))
    assert getattr(F, name)(ones([2, 3]), ones([3])).isfinite().all()


def test_pad_takes_a_format_in_lower_case():
    assert F.pad(ones([1, 2, 2, 3]), [1] * 4, data_format="nhwc").shape == [1, 4, 4, 3]


def test_proposals_need_an_anchor_for_each_score():
    anchors = ones([2, 2, 2, 4])
    with pytest.raises(ValueError, match="shapes must be"):
        ops.generate_proposals(ones([1, 1, 2, 2]), ones([1, 8, 2, 2]), ones([1, 2]), *[anchors] * 2)


def test_the_widest_window_hides_no_key(monkeypatch):
    x, ends = paddle.randn([5, 2, 4]), (to_tensor([0, 2, 5]), to_tensor([0, 3, 5]))
    expected = F.flash_attention_v3_varlen(x, x, x, *ends, 3, 3)[0]
    monkeypatch.setattr(native, "primitive_size", 1)
    monkeypatch.setattr(native, "composite_size", 1)
    found = F.flash_attention_v3_varlen(x, x, x, *ends, 3, 3, window_size=(LONGEST, LONGEST))[0]
    assert paddle.allclose(found, expected, atol=1e-5)


def test_a_graph_refuses_labels_of_no_classes():
    with pytest.raises(IndexError, match="each label"):
        paddle.jit.to_static(F.cross_entropy, full_graph=True)(ones([2, 0]), to_tensor([0, 0]))


def test_a_tensor_of_sizes_is_not_listed_if_it_is_huge():
    with pytest.raises(ValueError, match="too many"):
        ones([1]).reshape(to_tensor([1]).as_strided([2**40], [0]))


def test_an_error_by_chance_keeps_its_type_and_names_the_op():
    with pytest.raises(TypeError, match=r"^leaky_relu: .*NoneType.*\(float32\[2\], None\)\.$"):
        F.leaky_relu(ones([2]), None)
    with pytest.raises(ValueError, match=r"^bincount: a Tensor is needed, but got int\."):
        paddle.bincount(to_tensor([1]), 3)


def test_an_error_in_a_function_of_the_user_is_left_alone():
    with pytest.raises(ZeroDivisionError, match=r"^division by zero$"):
        F.triplet_margin_with_distance_loss(*[ones([2, 2])] * 3, lambda x, y: 1 / 0)
