"""Downloads from a server on loopback, and unpacking."""

import concurrent.futures
import hashlib
from pathlib import Path

import numpy as np
import pytest

import child_process
from paddle.dataset import common
from paddle.utils import download
from served_files import serving, tarred, zipped

CONTENT = np.random.RandomState(0).bytes(200_000)


@pytest.fixture
def server():
    with serving() as server:
        yield server


def files_in(folder):
    paths = (path for path in folder.rglob("*") if path.is_file() and path.suffix != ".lock")
    return sorted(path.relative_to(folder).as_posix() for path in paths)


@pytest.mark.parametrize("name", ["weights.bin", "权重 1.bin"])
def test_a_file_is_fetched_once(server, tmp_path, name):
    url, md5 = server.offer(name, CONTENT)
    for _ in range(2):
        assert download.get_path_from_url(url, tmp_path / "new", md5) == str(
            tmp_path / "new" / name
        )
    assert (tmp_path / "new" / name).read_bytes() == CONTENT
    assert len(server.requests) == 1
    download.get_path_from_url(url, tmp_path / "new", md5, check_exist=False)
    assert len(server.requests) == 2


def test_a_damaged_file_is_replaced_or_named(server, tmp_path):
    url, md5 = server.offer("a.bin", CONTENT)
    (tmp_path / "a.bin").write_bytes(b"half")
    assert Path(download.get_path_from_url(url, tmp_path, md5)).read_bytes() == CONTENT
    (tmp_path / "a.bin").write_bytes(b"half")
    server.files.clear()
    with pytest.raises(RuntimeError, match=r"404.*a\.bin.*is damaged"):
        download.get_path_from_url(url, tmp_path, md5)
    assert (tmp_path / "a.bin").read_bytes() == b"half"


def test_a_wrong_md5_leaves_nothing(server, tmp_path):
    url, md5 = server.offer("a.bin", CONTENT)
    with pytest.raises(RuntimeError, match=f"md5 is {md5}, where 00 was"):
        download.get_path_from_url(url, tmp_path, "00")
    assert files_in(tmp_path) == []


def test_a_transfer_that_breaks_off_is_tried_again_and_never_kept(server, tmp_path):
    url, _ = server.offer("a.bin", CONTENT)
    server.cuts = 4
    with pytest.raises(RuntimeError, match="only 100000 of its 200000 bytes"):
        download.get_path_from_url(url, tmp_path)
    assert files_in(tmp_path) == []
    assert Path(download.get_path_from_url(url, tmp_path)).read_bytes() == CONTENT


def test_processes_that_ask_together_share_one_transfer(server, tmp_path):
    url, md5 = server.offer("a.tgz", tarred({"data/a": CONTENT}))
    script = f"""
        import json, os, time
        from paddle.dataset.common import md5file
        from paddle.utils.download import get_path_from_url
        os.mkdir(f"{{os.environ['READY']}}/{{os.getpid()}}")
        while len(os.listdir(os.environ["READY"])) < 2:
            time.sleep(0.001)
        print(json.dumps(md5file(get_path_from_url({url!r}, os.environ["ROOT"], {md5!r}) + "/a")))
    """
    (tmp_path / "ready").mkdir()
    places = {"READY": tmp_path / "ready", "ROOT": tmp_path}
    with concurrent.futures.ThreadPoolExecutor() as pool:
        sums = list(pool.map(lambda _: child_process.answer(script, **places), range(2)))
    assert sums == [hashlib.md5(CONTENT).hexdigest()] * 2
    assert server.requests == ["a.tgz"]


@pytest.mark.parametrize("pack", [tarred, zipped])
@pytest.mark.parametrize(
    ("names", "result", "unpacked"),
    [
        (["a.txt"], "a.txt", ["a.txt"]),
        (["d/a", "d/e/b"], "d", ["d/a", "d/e/b"]),
        (["./d/a", "./d/b"], "d", ["d/a", "d/b"]),
        (["a", "d/b"], "x.v1", ["x.v1/a", "x.v1/d/b"]),
    ],
)
def test_an_archive_is_unpacked(server, tmp_path, pack, names, result, unpacked):
    url, md5 = server.offer("x.v1.pack", pack(dict.fromkeys(names, b"content")))
    assert download.get_path_from_url(url, tmp_path, md5, decompress=False).endswith(".pack")
    assert files_in(tmp_path) == ["x.v1.pack"]
    assert download.get_path_from_url(url, tmp_path, md5) == str(tmp_path / result)
    assert files_in(tmp_path) == sorted([*unpacked, "x.v1.pack"])
    assert (tmp_path / unpacked[0]).read_bytes() == b"content"


def test_a_file_of_zeros_is_not_taken_for_an_archive(server, tmp_path):
    url, _ = server.offer("zeros.bin", bytes(4096))
    assert download.get_path_from_url(url, tmp_path) == str(tmp_path / "zeros.bin")


@pytest.mark.parametrize("pack", [tarred, zipped])
@pytest.mark.parametrize("name", ["../out", "d/../../out", "{}/out"])
def test_a_member_cannot_leave_the_folder(tmp_path, pack, name):
    (archive := tmp_path / "a" / "b" / "x.pack").parent.mkdir(parents=True)
    archive.write_bytes(pack({"first": b"", name.format(tmp_path): b""}))
    with pytest.raises(ValueError, match="would land outside"):
        download._decompress(archive)
    assert files_in(tmp_path) == ["a/b/x.pack"]


def test_a_link_becomes_a_copy_or_is_refused(tmp_path):
    (archive := tmp_path / "x.tgz").write_bytes(tarred({"d/a": b"content", "d/b": "a"}))
    copy = Path(download._decompress(archive), "b")
    assert not copy.is_symlink() and copy.read_bytes() == b"content"
    for target in (str(tmp_path), "link"):
        archive.write_bytes(tarred({"link": target}))
        with pytest.raises(ValueError, match="holds 'link'"):
            download._decompress(archive)


@pytest.mark.parametrize("mode", ["w", "w:gz", "w:xz"])
def test_a_damaged_archive_is_named(tmp_path, mode):
    (archive := tmp_path / "x.tar").write_bytes(tarred({"a": CONTENT}, mode)[:150_000])
    with pytest.raises(ValueError, match=r"x\.tar is damaged"):
        download._decompress(archive)
    assert files_in(tmp_path) == ["x.tar"]


def test_what_is_not_an_address_or_an_archive_is_refused(server, tmp_path):
    with pytest.raises(AssertionError, match="not an http"):
        download.get_path_from_url(str(tmp_path / "a"), tmp_path)
    with pytest.raises(ValueError, match="name of a file"):
        download.get_path_from_url(server.url, tmp_path)
    with pytest.raises(TypeError, match="neither a tar nor a zip"):
        download._decompress(__file__)


def test_each_host_has_one_endpoint():
    assert download._get_unique_endpoints(["b:2", "a:3", "a:1", "b:1"]) == {"a:1", "b:1"}


def test_data_sets_have_a_folder_each(server, tmp_path, monkeypatch):
    monkeypatch.setattr(common, "DATA_HOME", str(tmp_path))
    url, md5 = server.offer("a.tgz", tarred({"a": b""}))
    assert common.md5file(common.download(url, "letters", md5)) == md5
    common.download(url, "letters", md5, save_name="b")
    assert files_in(tmp_path) == ["letters/a.tgz", "letters/b"]
