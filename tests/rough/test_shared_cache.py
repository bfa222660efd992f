"""Processes that fill one kernel cache together, and one that is killed while it writes."""

import multiprocessing
import os
import signal
from pathlib import Path

import child_process
import paddle
from oarlock.backends.cpu.jit import counters
from oarlock.runtime.kernel_cache import KernelCache


def exit_codes(work, count):
    context = multiprocessing.get_context("fork")
    processes = [context.Process(target=work, args=[number]) for number in range(count)]
    for process in processes:
        process.start()
    for process in processes:
        process.join()
    return [process.exitcode for process in processes]


def fill(count):
    cache = Path(os.environ["OARLOCK_CACHE_DIR"], "kernels")

    def compile_(number):
        for size in range(2, 2 + count):
            assert paddle.jit.to_static(lambda x: (x + 2).sum())(paddle.ones([size])) == 3 * size

    def be_killed(number):
        os.replace = lambda *_: os.kill(os.getpid(), signal.SIGKILL)
        compile_(number)

    def drafts():
        return list(cache.glob("tmp*"))

    assert exit_codes(be_killed, 2) == [-signal.SIGKILL] * 2
    old, recent = drafts()
    os.utime(old, (0, 0))
    assert exit_codes(compile_, 3) == [0] * 3
    # For all that they can tell, the recent one is still being written.
    assert drafts() == [recent]
    compile_(0)
    return counters["compiled"], counters["loaded"]


def test_what_they_compile_serves_the_next_and_dead_drafts_go(tmp_path, sized):
    count = sized(2, 40)
    assert child_process.call(fill, count, OARLOCK_CACHE_DIR=tmp_path) == [0, count + 1]


def churn(folder, count):
    def work(number):
        cache = KernelCache(Path(folder), 20_000)
        for turn in range(count):
            cache.write(str(turn % 50), bytes([turn % 50]) * 1000)
            other = (turn * 7 + number) % 50
            assert cache.read(str(other)) in (None, bytes([other]) * 1000)

    return exit_codes(work, 4)


def test_they_evict_each_others_entries_and_never_read_a_part(tmp_path, sized):
    assert child_process.call(churn, str(tmp_path), sized(100, 5000)) == [0] * 4
    entries = list((tmp_path / "kernels").iterdir())
    assert all(path.name.isdecimal() for path in entries)
    # Each may fill the quarter that it last saw free.
    assert sum(path.stat().st_size for path in entries) <= 20_000 * 2


def test_an_entry_that_vanishes_does_not_stop_an_eviction(tmp_path):
    cache = KernelCache(tmp_path, 10_000)
    cache.directory.mkdir()
    (cache.directory / "gone").symlink_to("nowhere")
    for number in range(30):
        cache.write(str(number), bytes(968))
    assert len(os.listdir(cache.directory)) <= 11
