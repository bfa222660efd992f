"""Starting jobs, and how they end."""

import json
import multiprocessing
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

import jobs
import paddle.distributed as dist
from paddle.distributed.launch._layout import _program

#: Each rank starts a process of its own, and leaves both their ids.
WITH_HELPERS = """
import subprocess
dist.init_parallel_env()
rank, helper = dist.get_rank(), subprocess.Popen(["sleep", "600"])
open(f"ids-{rank}", "w").write(f"{os.getpid()} {os.getppid()} {helper.pid}")
dist.barrier()
"""
#: Far longer than a test may take, so a job that has ended has not waited for it.
FOR_EVER = "time.sleep(1e5)"


def still_running(folder):
    def is_running(pid):
        try:
            return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
        except OSError:
            return False

    ids = [pid for path in folder.glob("ids-*") for pid in path.read_text().split()]
    assert ids
    for _ in range(100):
        if not any(map(is_running, ids)):
            break
        time.sleep(0.05)
    return list(filter(is_running, ids))


def test_what_a_rank_is_told(tmp_path):
    script = jobs.script_of(
        tmp_path,
        """
        import json
        from oarlock.runtime.cores import thread_count
        names = "PADDLE_TRAINER_ID PADDLE_TRAINERS_NUM PADDLE_RANK_IN_NODE FLAGS_selected_gpus"
        told = [os.environ[name] for name in names.split()]
        cores = sorted(os.sched_getaffinity(0))
        print(json.dumps([told, sys.argv[1:], os.getcwd(), sys.path[0], cores, thread_count()]))
        """,
    )
    arguments = ["--devices", "a b", "$HOME;'", ":", "-n"]
    words = [*jobs.LAUNCH, "--gpus=3,1", "--log_dir", "日志 1", script, *arguments]
    process = jobs.run(words, tmp_path)
    found = [json.loads((tmp_path / f"日志 1/workerlog.{n}").read_text()) for n in (0, 1)]
    assert (process.returncode, json.loads(process.stdout)) == (0, found[0])
    assert [x[0] for x in found] == [["0", "2", "0", "3"], ["1", "2", "1", "1"]]
    assert [x[1:4] for x in found] == [[arguments, str(tmp_path), str(tmp_path)]] * 2
    allowed = sorted(os.sched_getaffinity(0))
    assert sorted({*found[0][4], *found[1][4]}) == allowed
    assert len(found[0][4] + found[1][4]) == max(len(allowed), 2)
    assert all(threads <= len(cores) for *_, cores, threads in found)


def test_a_job_on_one_machine_has_no_network_socket(tmp_path):
    script = jobs.script_of(
        tmp_path,
        """
        import glob
        dist.all_reduce(paddle.ones([1 << 20]))
        sockets, pid = set(), os.getpid()
        for _ in ("rank", "its watcher", "mpiexec", "launcher"):
            for path in filter(os.path.islink, glob.glob(f"/proc/{pid}/fd/*")):
                sockets.add(os.readlink(path))
            with open(f"/proc/{pid}/stat") as file:
                pid = file.read().rpartition(")")[2].split()[1]
        assert any(name.startswith("socket:") for name in sockets)
        for table in glob.glob("/proc/net/[tu][cd]p") + glob.glob("/proc/net/[tu][cd]p6"):
            with open(table) as rows:
                assert not [row for row in rows if f"socket:[{row.split()[9]}]" in sockets]
        """,
    )
    process = jobs.launch(tmp_path, 2, script)
    assert process.returncode == 0, process.stdout + process.stderr


@pytest.mark.parametrize(
    ("fault", "status", "shown"),
    [
        ("raise KeyError('the cause')", 1, "KeyError: 'the cause'\nRank 1 failed with status 1."),
        ("sys.exit(7)", 7, "Rank 1 failed with status 7."),
        ("print('last words'); os.kill(os.getpid(), 9)", 137, "last words\nRank 1 was killed"),
    ],
)
@pytest.mark.parametrize("others", ["dist.barrier()", FOR_EVER])
def test_a_rank_that_fails_ends_the_job(tmp_path, fault, status, shown, others):
    script = jobs.script_of(tmp_path, f"{WITH_HELPERS}if rank == 1:\n    {fault}\n{others}")
    process = jobs.launch(tmp_path, 2, script, PYTHONWARNINGS="")
    assert (process.returncode, still_running(tmp_path)) == (status, [])
    assert shown in process.stderr


def test_a_failed_job_leaves_no_shared_memory(tmp_path):
    script = jobs.script_of(
        tmp_path,
        """
        import pathlib
        dist.barrier()
        pathlib.Path(f"maps-{dist.get_rank()}").write_bytes(open("/proc/self/maps", "rb").read())
        dist.barrier()
        os.kill(os.getpid(), 9)
        """,
    )
    assert jobs.launch(tmp_path, 2, script, PYTHONWARNINGS="").returncode == 137
    words = [word for n in (0, 1) for word in (tmp_path / f"maps-{n}").read_text().split()]
    shared = [Path(word) for word in words if word.startswith("/dev/shm/")]
    assert shared
    assert not [path for path in shared if path.exists()]


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_stopping_the_launcher_ends_the_job(tmp_path, number):
    script = jobs.script_of(tmp_path, f"{WITH_HELPERS}print('up')\n{FOR_EVER}")
    words = [*jobs.LAUNCH, "--nproc_per_node=2", script]
    with subprocess.Popen(
        words,
        cwd=tmp_path,
        stdout=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        assert process.stdout.readline() == b"up\n"
        process.send_signal(number)
        assert process.wait(60) in (128 + number, -signal.SIGKILL)
    assert still_running(tmp_path) == []


@pytest.mark.parametrize(
    ("calls", "cause"),
    [
        ("rank or dist.barrier()", "rank 1 has ended without taking part"),
        ("rank or dist.recv(x, 1)", "rank 1 has ended without taking part"),
        ("rank or dist.new_group([0, 1])", "rank 1 has ended without taking part"),
        ("dist.all_reduce(paddle.ones([2 + rank]))", "has asked for something else"),
        ("dist.broadcast(x, 0) if rank else dist.all_reduce(x)", "has asked for something else"),
        ("dist.broadcast(x, rank)", "has asked for something else"),
        ("dist.alltoall_single(x, x, [2, 0], [1, 1])", "has asked for something else"),
        ("dist.send(x.astype('int32'), 0) if rank else dist.recv(x, 1)", "another size or dtype"),
        (f"{FOR_EVER} if rank else dist.barrier(hasty)", "have not answered in 0.2 seconds"),
    ],
)
def test_ranks_that_disagree_get_an_error_and_no_hang(tmp_path, calls, cause):
    script = jobs.script_of(
        tmp_path,
        f"""
        import datetime
        hasty = dist.new_group(timeout=datetime.timedelta(seconds=0.2))
        rank, x = dist.get_rank(), paddle.ones([2])
        {calls}
        """,
    )
    process = jobs.launch(tmp_path, 2, script)
    assert process.returncode == 1
    assert cause in process.stdout + process.stderr


def test_a_rank_that_ends_before_it_joins(tmp_path):
    script = jobs.script_of(tmp_path, "dist.get_rank() or dist.init_parallel_env()")
    process = jobs.launch(tmp_path, 2, script)
    assert process.returncode == 1
    assert "Rank 1 has ended without joining" in process.stderr


def test_a_rank_may_go_on_after_the_others_have_ended(tmp_path):
    text = "dist.all_reduce(paddle.ones([1 << 20]), sync_op=False)\n"
    script = jobs.script_of(tmp_path, f"{text}time.sleep(not dist.get_rank())\nprint('saved')")
    process = jobs.launch(tmp_path, 2, script)
    assert (process.returncode, process.stdout) == (0, "saved\n")


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("absent.py", "There is no file 'absent.py'"),
        ("--nproc_per_node 0 x.py", "must be from 1 to"),
        ("--nproc_per_node 2 --devices 0 x.py", "too few for 2 ranks"),
        ("--nnodes 2 x.py", "need --ips, or --master"),
        ("--nnodes 3 --ips 127.0.0.1,127.0.0.2 x.py", "the number of --ips"),
        ("--ips 127.0.0.1,127.0.0.2 x.py", "Say so with --rank"),
        ("--nnodes 2 --master 127.0.0.1:port x.py", "HOST:PORT"),
    ],
)
def test_mistakes_in_the_flags(flags, cause, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "argv", ["launch", *flags.split()])
    with pytest.raises(SystemExit, match="2"):
        dist.launch()
    assert cause in capsys.readouterr().err


def test_a_script_that_mpiexec_starts(tmp_path):
    text = """
        dist.all_reduce(x := paddle.full([], dist.get_rank() + 1))
        assert x.item() == 3
        if dist.get_rank() and sys.argv[1:]:
            raise KeyError("the cause")
        time.sleep(1e5 * len(sys.argv[1:]))
    """
    script = jobs.script_of(tmp_path, text).rename(tmp_path / "ascii.py")
    words = [_program("mpiexec.gforker"), "-n", 2, sys.executable, script]
    assert jobs.run(words, tmp_path, UCX_TLS="self,sm").returncode == 0
    process = jobs.run([*words, "fail"], tmp_path, UCX_TLS="self,sm")
    assert process.returncode
    assert "KeyError: 'the cause'" in process.stderr


def test_spawn(tmp_path):
    script = jobs.script_of(
        tmp_path,
        """
        def work(factor):
            dist.init_parallel_env()
            dist.all_reduce(x := paddle.to_tensor(dist.get_rank() + 1))
            print("你好") if dist.get_rank() == 1 else None
            return dist.get_rank(), x.item() // (factor or 1 - dist.get_rank())

        if __name__ == "__main__":
            context = dist.spawn(work, (1,), nprocs=3, join=False)
            assert context.join()
            print([results.get() for results in context.return_queues])
            dist.spawn(work, (0,), nprocs=2)
        """,
    )
    process = jobs.run([sys.executable, script], tmp_path)
    assert process.stdout.startswith("你好\n[(0, 6), (1, 6), (2, 6)]\n")
    assert "RuntimeError: Rank 1 failed with status 1." in process.stderr
    assert process.stderr.splitlines()[-1].startswith("ZeroDivisionError: ")


def test_spawn_names_what_it_cannot_send():
    with pytest.raises(TypeError, match="Manager's queue"):
        dist.spawn(print, (multiprocessing.Queue(),), nprocs=2)


def test_spawn_without_a_guard_does_not_spawn_for_ever(tmp_path):
    script = jobs.script_of(tmp_path, "dist.spawn(print, nprocs=2)")
    assert "if __name__ == '__main__'" in jobs.run([sys.executable, script], tmp_path).stderr
