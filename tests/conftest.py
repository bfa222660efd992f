"""What every test shares: a fresh kernel cache, verified passes, a seed, and no skipping."""

import tempfile
from pathlib import Path

import pytest

import paddle


def pytest_addoption(parser):
    parser.addoption(
        "--matrix",
        action="store_true",
        help="compile every row of the op database in every dtype, not only a sample",
    )
    parser.addoption(
        "--device",
        choices=["xpu", "gpu"],
        help="also run tests/devices, on the first device of this kind",
    )
    parser.addoption(
        "--nvrtc",
        action="store_true",
        help="also run tests/cuda, which needs the extra 'cuda' and a C++ compiler, but no GPU",
    )
    parser.addoption(
        "--ocr",
        action="store_true",
        help="also run tests/ocr, which needs rapidocr-paddle and rapidocr-onnxruntime",
    )
    parser.addoption(
        "--browser",
        action="store_true",
        help="also run tests/browser, which needs playwright, and chromium on PATH",
    )
    parser.addoption(
        "--neighbours",
        action="store_true",
        help="also run tests/neighbours, which needs torch, jax and matplotlib",
    )
    parser.addoption(
        "--namespaces",
        action="store_true",
        help="also run tests/hosts, which makes network namespaces, and so needs root and iproute2",
    )


def pytest_ignore_collect(collection_path, config):
    switches = {"devices": "device", "cuda": "nvrtc", "ocr": "ocr", "hosts": "namespaces"}
    switches["browser"] = "browser"
    switches["neighbours"] = "neighbours"
    switch = switches.get(collection_path.name)
    is_optional = switch and collection_path.parent == Path(__file__).parent
    return True if is_optional and not config.getoption(switch) else None


def pytest_configure(config):
    cache, patch = tempfile.TemporaryDirectory(prefix="oarlock-tests-"), pytest.MonkeyPatch()
    patch.setenv("OARLOCK_CACHE_DIR", cache.name)
    patch.setenv("OARLOCK_DEBUG", "verify")
    config.add_cleanup(cache.cleanup)
    config.add_cleanup(patch.undo)


@pytest.fixture(autouse=True)
def _seeded():
    paddle.set_device("cpu")
    paddle.seed(0)


def _without_skip(report):
    """A skipped test or module, or an expected failure, would let a run pass that proved less."""
    if report.skipped:
        report.outcome = "failed"
        report.longrepr = f"A skip counts as a failure: {report.longrepr}"
        vars(report).pop("wasxfail", None)
    return report


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_runtest_makereport():
    return _without_skip((yield))


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_make_collect_report():
    return _without_skip((yield))
