"""The hub, on a folder and on a server on loopback."""

import hashlib
import io
import sys

import numpy as np
import pytest

import paddle
from paddle import hub
from served_files import serving, zipped

HUBCONF = b'''
from paddle import nn
dependencies = ["numpy"]

def line(width=2):
    """A linear layer."""
    return nn.Linear(width, 1)

def _helper(): ...
'''


@pytest.fixture
def server():
    with serving() as server:
        yield server


@pytest.fixture(autouse=True)
def _only_here(server, tmp_path, monkeypatch):
    monkeypatch.setattr(hub, "HUB_DIR", str(tmp_path / "hub"))
    sources = {name: (server.url + "{}/{}/{}.zip", x[1]) for name, x in hub._SOURCES.items()}
    monkeypatch.setattr(hub, "_SOURCES", sources)


def test_a_folder_offers_its_models(tmp_path):
    (tmp_path / "beside_hubconf.py").write_text("def other(): return 7")
    (tmp_path / "hubconf.py").write_bytes(HUBCONF + b"from beside_hubconf import other")
    path = list(sys.path)
    assert hub.list(str(tmp_path), "local") == ["line", "other"]
    assert hub.help(tmp_path, "line", "local") == "A linear layer."
    assert hub.load(tmp_path, "line", "local", width=5).weight.shape == [5, 1]
    assert sys.path == path


def test_mistakes_are_named(tmp_path):
    with pytest.raises(RuntimeError, match=r"has no hubconf\.py"):
        hub.list(tmp_path, "local")
    (tmp_path / "hubconf.py").write_bytes(HUBCONF + b"dependencies += ['no_such_package']")
    with pytest.raises(RuntimeError, match=r"no model 'circle', only \['line'\]"):
        hub.help(tmp_path, "circle", "local")
    with pytest.raises(RuntimeError, match=r"dependencies.*: no_such_package\."):
        hub.load(tmp_path, "line", "local")
    with pytest.raises(ValueError, match="source must be"):
        hub.list(tmp_path, "gitlab")
    with pytest.raises(ValueError, match="pass source='local'"):
        hub.list(tmp_path)


@pytest.mark.parametrize(
    ("source", "suffix", "branch"),
    [("github", "", "main"), ("gitee", "", "master"), ("github", ":release/2", "release/2")],
)
def test_a_remote_repository_is_kept_until_it_is_reloaded(server, source, suffix, branch):
    name, repository = f"me/zoo/{branch}.zip", f"me/zoo{suffix}"
    server.offer(name, zipped({"zoo-1/hubconf.py": HUBCONF}))
    assert hub.load(repository, "line", source).weight.shape == [2, 1]
    server.offer(name, zipped({"zoo-2/hubconf.py": b"def newer(): ..."}))
    assert hub.list(repository, source) == ["line"]
    assert hub.list(repository, source, force_reload=True) == ["newer"]
    server.files.clear()
    with pytest.raises(RuntimeError, match="404"):
        hub.list(repository, source, force_reload=True)
    assert hub.list(repository, source) == ["newer"]


def test_a_state_dict_is_loaded_from_an_address(server):
    paddle.save({"w": paddle.arange(3)}, file := io.BytesIO())
    digest = hashlib.sha256(file.getvalue()).hexdigest()
    url, _ = server.offer(f"w-{digest[:8]}.pdparams", file.getvalue())
    state = hub.load_state_dict_from_url(url, check_hash=True, map_location="cpu")
    assert state["w"].tolist() == [0, 1, 2]
    url, _ = server.offer("w.zip", zipped({"w.pdparams": file.getvalue()}))
    assert isinstance(hub.load_state_dict_from_url(url, map_location="numpy")["w"], np.ndarray)
    url, _ = server.offer("w-00000000.pdparams", file.getvalue())
    with pytest.raises(RuntimeError, match=f"SHA-256 is {digest}"):
        hub.load_state_dict_from_url(url, check_hash=True)
