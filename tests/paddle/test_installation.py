"""What `import paddle` loads, and what it refuses."""

import shutil

import pytest

import child_process
import paddle
from paddle._core.installation import refuse_mixed_installation


def test_import_and_small_eager_ops_load_no_slow_library():
    script = """
        import json, sys, paddle
        paddle.ones([2], requires_grad=True).exp().sum().backward()
        print(json.dumps([name for name in ("llvmlite", "scipy") if name in sys.modules]))
    """
    assert child_process.answer(script) == []


def test_import_refuses_a_directory_shared_with_paddlepaddle(tmp_path):
    shutil.copytree(paddle.__path__[0], tmp_path / "paddle")
    (tmp_path / "paddlepaddle_gpu-3.3.1.dist-info").mkdir()
    message = child_process.run("import paddle", PYTHONPATH=tmp_path).stderr.splitlines()[-1]
    assert message.startswith("ImportError: Oarlock and PaddlePaddle")
    assert "pip uninstall paddlepaddle-gpu oarlock" in message


def test_only_paddlepaddle_itself_is_refused(tmp_path):
    for name in ("paddleocr-3.0.dist-info", "paddlepaddle_notes.txt", "oarlock-1.0.dist-info"):
        (tmp_path / name).mkdir()
    refuse_mixed_installation(str(tmp_path / "paddle"))
    (tmp_path / "paddlepaddle-3.3.1.dist-info").mkdir()
    with pytest.raises(ImportError, match="pip uninstall paddlepaddle oarlock"):
        refuse_mixed_installation(str(tmp_path / "paddle"))
