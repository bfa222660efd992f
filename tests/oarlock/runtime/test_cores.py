"""The number of threads follows the user, affinity and CPU quotas."""

import os

import pytest

from oarlock.runtime.cores import second_cache_bytes, thread_count

GROUPS = "sys/fs/cgroup"
NESTED = {"proc/self/cgroup": "0::/jobs/mine\n"}


@pytest.fixture(autouse=True)
def _eight_cores(monkeypatch):
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: set(range(8)), raising=False)
    monkeypatch.delenv("OARLOCK_NUM_THREADS", raising=False)


def version_1(quota, folder="cpu"):
    return {
        f"{GROUPS}/{folder}/cpu.cfs_quota_us": quota,
        f"{GROUPS}/{folder}/cpu.cfs_period_us": "100000",
    }


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ({}, 8),
        ({f"{GROUPS}/cpu.max": "max 100000\n"}, 8),
        ({f"{GROUPS}/cpu.max": "250000 100000\n"}, 2),
        ({f"{GROUPS}/cpu.max": "10000 100000\n"}, 1),
        ({f"{GROUPS}/cpu.max": "6400000 100000\n"}, 8),
        ({f"{GROUPS}/cpu.max": "100 0"}, 8),
        ({f"{GROUPS}/cpu.max": ""}, 8),
        ({**NESTED, f"{GROUPS}/jobs/mine/cpu.max": "3 1"}, 3),
        ({**NESTED, f"{GROUPS}/jobs/mine/cpu.max": "6 1", f"{GROUPS}/jobs/cpu.max": "4 1"}, 4),
        ({**NESTED, f"{GROUPS}/jobs/other/cpu.max": "3 1"}, 8),
        (version_1("300000\n"), 3),
        (version_1("-1\n"), 8),
        # A container is told its group's path on the host, but has that group at the root.
        ({**NESTED, f"{GROUPS}/cpu.max": "150000 100000\n"}, 1),
        ({"proc/self/cgroup": "4:cpu,cpuacct:/docker/3f\n", **version_1("400000\n")}, 4),
        # Both versions are mounted, and the first has the processors.
        ({"proc/self/cgroup": "3:cpuset:/\n2:cpu:/a\n0::/b\n", **version_1("500000", "cpu/a")}, 5),
        (
            {
                "proc/self/cgroup": "5:pids:/\n4:cpu,cpuacct:/job\n",
                **version_1("200000", "cpu/job"),
            },
            2,
        ),
    ],
)
def test_quotas(tmp_path, files, expected):
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    assert thread_count(tmp_path) == expected


def test_the_users_choice_comes_first(monkeypatch, tmp_path):
    monkeypatch.setenv("OARLOCK_NUM_THREADS", "12")
    assert thread_count(tmp_path) == 12


@pytest.mark.parametrize("text", ["0", "-1", "two", "1.5", "100000"])
def test_a_bad_choice_is_refused(monkeypatch, text):
    monkeypatch.setenv("OARLOCK_NUM_THREADS", text)
    with pytest.raises(ValueError, match="OARLOCK_NUM_THREADS must be"):
        thread_count()


def test_the_second_cache_s_size_is_the_system_s_or_a_usual_one(tmp_path):
    folder = tmp_path / "known/sys/devices/system/cpu/cpu0/cache/index2"
    folder.mkdir(parents=True)
    (folder / "size").write_text("1280K\n")
    assert [second_cache_bytes(tmp_path / name) for name in ("known", "unknown")] == [
        1280 << 10,
        1 << 20,
    ]
