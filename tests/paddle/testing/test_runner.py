"""`python -m paddle.testing`."""

import importlib.util
import subprocess
import sys

FILE = """
import unittest

import numpy as np
from decorator_helper import prog_scope
from op_test import OpTest
from utils import dygraph_guard, own_helper

import paddle
from paddle.fluid.tests.unittests.eager_op_test import OpTest as Older


class TestB(unittest.TestCase):
    def test_runs_second(self):
        assert paddle.in_dynamic_mode() and own_helper() and Older is OpTest


class TestA(OpTest):
    @prog_scope()
    def test_runs_first(self):
        paddle.static.data("x", [1])
        with dygraph_guard():
            assert paddle.ones([]).item() == 1
        paddle.disable_static()

    def test_wrong(self):
        self.op_type, self.inputs, self.outputs = "exp", {"X": np.ones(2)}, {"Out": np.ones(2)}
        self.check_output()


if __name__ == "__main__":
    paddle.enable_static()
    unittest.main()
"""

BORROWER = """
import unittest

from cinn.common import *
from cinn.frontend import *
from mkldnn_op_test import format_reorder
from onednn_op_test import check_if_onednn_primitives_exist_in_bwd
from op import Operator
from test_newer import TestMixin
from test_older import test_class_maker
from utils import pir_executor_guard, to_pir_pt_test


class TestIt(TestMixin, unittest.TestCase):
    has_cudnn = is_compiled_with_cudnn()


if __name__ == "__main__":
    unittest.main()
"""


def run(directory, *arguments):
    command = [sys.executable, "-m", "paddle.testing", *arguments]
    return subprocess.run(command, cwd=directory, capture_output=True, text=True, timeout=120)


def test_a_file_runs_as_it_does_in_paddles_clone(tmp_path):
    (tmp_path / "test_it.py").write_text(FILE)
    (tmp_path / "op_test.py").write_text("raise ImportError('needs the native module')")
    (tmp_path / "utils.py").write_text("def own_helper(): return True")
    done = run(tmp_path, "test_it.py", "-q")
    assert (done.returncode, "1 failed, 2 passed" in done.stdout) == (1, True), done.stdout
    assert run(tmp_path, "test_it.py", "-k", "not wrong").returncode == 0


def test_a_file_borrows_from_the_legacy_tests(tmp_path):
    files = {
        "onednn/test_it.py": BORROWER,
        "onednn/test_plain.py": "def test_without_unittest(): assert 1 + 1 == 2",
        "legacy_test/test_newer.py": "class TestMixin:\n def test(self): assert not self.has_cudnn",
        "deprecated/legacy_test/test_older.py": "def test_class_maker(op_type): pass",
    }
    for name, text in files.items():
        (tmp_path / "test" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "test" / name).write_text(text)
    done = run(tmp_path, "test/onednn", "-q")
    assert (done.returncode, "2 passed" in done.stdout) == (0, True), done.stdout


def test_the_names_are_not_installed():
    assert importlib.util.find_spec("op_test") is None


def test_usage(tmp_path):
    done = run(tmp_path)
    assert (done.returncode, done.stderr[:6]) == (2, "usage:")
