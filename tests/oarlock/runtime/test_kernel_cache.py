"""The kernel cache spares a compile, and whatever happens to it costs no more than one."""

import os

import pytest

import child_process
from oarlock.runtime.kernel_cache import KernelCache

SCRIPT = """
    import json, paddle
    from oarlock.backends.cpu.jit import counters
    y = paddle.jit.to_static(lambda x: x * x + 1)(paddle.to_tensor([2.0, 3.0]))
    print(json.dumps([y.tolist(), counters["compiled"], counters["loaded"]]))
"""


def compiled_and_loaded(directory):
    y, *counts = child_process.answer(SCRIPT, OARLOCK_CACHE_DIR=directory)
    assert y == [5, 10]
    return tuple(counts)


def test_a_second_process_compiles_nothing_but_what_is_damaged(tmp_path):
    count, loaded = compiled_and_loaded(tmp_path)
    assert (count > 1, loaded) == (True, 0)
    assert compiled_and_loaded(tmp_path) == (0, count)
    entry = next((tmp_path / "kernels").iterdir())
    entry.write_bytes(entry.read_bytes()[:-100])
    assert compiled_and_loaded(tmp_path) == (1, count - 1)
    assert compiled_and_loaded(tmp_path) == (0, count)


def test_a_process_works_when_the_cache_cannot_be_written(tmp_path):
    # Permissions do not stop root, but a file in the place of a directory does.
    (tmp_path / "file").write_text("kept")
    assert compiled_and_loaded(tmp_path / "file")[1] == 0
    assert (tmp_path / "file").read_text() == "kept"


@pytest.mark.parametrize(
    "damage",
    [
        lambda entry: b"",
        lambda entry: entry[:10],
        lambda entry: entry[:-1],
        lambda entry: entry + b"\0",
        lambda entry: entry[:-1] + b"?",
    ],
)
def test_a_damaged_entry_is_a_miss_until_it_is_written_again(tmp_path, damage):
    cache = KernelCache(tmp_path)
    cache.write("key", b"code")
    path = cache.directory / "key"
    path.write_bytes(damage(path.read_bytes()))
    assert cache.read("key") is None
    cache.write("key", b"code")
    assert cache.read("key") == b"code"


def test_an_entry_under_another_key_is_a_miss(tmp_path):
    cache = KernelCache(tmp_path)
    cache.write("key", b"code")
    (cache.directory / "key").rename(cache.directory / "other")
    assert (cache.read("key"), cache.read("other")) == (None, None)


def test_a_failed_write_leaves_no_draft(tmp_path):
    cache = KernelCache(tmp_path)
    (cache.directory / "key").mkdir(parents=True)
    cache.write("key", b"code")
    assert (cache.read("key"), os.listdir(cache.directory)) == (None, ["key"])


@pytest.mark.parametrize("is_one_process", [True, False])
def test_the_size_is_capped_and_what_is_in_use_stays(tmp_path, is_one_process):
    cache, code = KernelCache(tmp_path, 10_000), bytes(968)
    cache.write("used", code)
    for number in range(30):
        cache = cache if is_one_process else KernelCache(tmp_path, 10_000)
        cache.write(str(number), code)
        os.utime(cache.directory / str(number), (number, number))
        assert sum(path.stat().st_size for path in cache.directory.iterdir()) <= 10_000
        assert cache.read("used") == code
    assert (cache.read("0"), cache.read("29")) == (None, code)
