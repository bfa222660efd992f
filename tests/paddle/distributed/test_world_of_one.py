"""One process needs no MPI, and gets what a job of one rank would."""

import sys

import numpy as np
import pytest

import jobs
import paddle
import paddle.distributed as dist
from oarlock.runtime import cores
from oarlock.runtime.ranks import Placement, placement
from paddle import nn
from paddle.distributed import fleet
from paddle.distributed.sharding import group_sharded_parallel

WITHOUT_MPI = "import sys; sys.modules['mpi4py'] = None\n"


def test_every_collective_without_mpi(tmp_path):
    script = f"{WITHOUT_MPI}import runpy; runpy.run_path({str(jobs.RANKS / 'collectives.py')!r})"
    process = jobs.run([sys.executable, "-c", script], tmp_path)
    assert process.stdout == "checked\n", process.stderr


def test_a_job_without_mpi_says_what_to_install(tmp_path):
    script = f"{WITHOUT_MPI}import paddle; paddle.distributed.init_parallel_env()"
    process = jobs.run([sys.executable, "-c", script], tmp_path, PADDLE_TRAINERS_NUM="2")
    assert "pip install 'oarlock[mpi]'" in process.stderr


def test_the_wrappers_change_nothing():
    fleet.init(is_collective=True)
    assert (dist.get_rank(), dist.get_world_size(), dist.is_initialized()) == (0, 1, False)
    assert (dist.ParallelEnv().local_rank, fleet.worker_num()) == (0, 1)
    column = fleet.meta_parallel.ColumnParallelLinear(2, 3, has_bias=True)
    model = paddle.DataParallel(fleet.distributed_model(column))
    optimizer = fleet.distributed_optimizer(paddle.optimizer.SGD(1.0, model.parameters()))
    model, optimizer, _ = group_sharded_parallel(model, optimizer, "os_g")
    assert list(model.state_dict()) == ["weight", "bias"]
    model(paddle.ones([4, 2])).sum().backward()
    optimizer.step()
    assert column.bias.tolist() == [-4] * 3


def test_a_converted_batch_norm_keeps_its_scale_and_bias():
    plain, x = nn.BatchNorm1D(3, bias_attr=nn.initializer.Constant(2.0)), paddle.randn([5, 3])
    converted = nn.SyncBatchNorm.convert_sync_batchnorm(plain)
    assert list(converted.state_dict()) == list(plain.state_dict())
    np.testing.assert_array_equal(converted(x).numpy(), plain(x).numpy())


def test_mistakes():
    x = paddle.ones([2])
    for call, cause in [
        (lambda: dist.all_reduce(x, "sum"), "op must be a ReduceOp"),
        (lambda: dist.all_reduce([x]), "a Tensor is needed"),
        (lambda: dist.all_reduce(x + 1j, dist.ReduceOp.MAX), "complex numbers have no max"),
        (lambda: dist.broadcast(x, 1), r"src must be one of the ranks \[0\]"),
        (lambda: dist.send(x, 0), "cannot be both ends"),
        (lambda: dist.scatter(x, [x, x]), "1 parts of float32"),
        (lambda: dist.alltoall_single(x, x, [3], [2]), "cannot be cut"),
        (lambda: dist.new_group([0, 0]), "must be distinct"),
    ]:
        with pytest.raises(ValueError, match=cause):
            call()
    strategy = fleet.DistributedStrategy()
    strategy.hybrid_configs = {"mp_degree": 2}
    with pytest.raises(ValueError, match="do not fit a job of 1 ranks"):
        fleet.init(strategy=strategy)
    strategy.hybrid_configs = {"sep_degree": 2}
    with pytest.raises(NotImplementedError, match="sep_degree"):
        fleet.init(strategy=strategy)


@pytest.mark.parametrize(
    "variables",
    [
        "OMPI_COMM_WORLD_RANK=5 OMPI_COMM_WORLD_SIZE=7 OMPI_COMM_WORLD_LOCAL_RANK=1 "
        "OMPI_COMM_WORLD_LOCAL_SIZE=2",
        "PMI_RANK=5 PMI_SIZE=7 MPI_LOCALRANKID=1 MPI_LOCALNRANKS=2",
        "SLURM_PROCID=5 SLURM_STEP_NUM_TASKS=7 SLURM_LOCALID=1 SLURM_STEP_TASKS_PER_NODE=2(x3),1",
        "PMI_RANK=5 PMI_SIZE=7 SLURM_LOCALID=1 SLURM_STEP_TASKS_PER_NODE=2",
    ],
)
def test_each_launcher_s_variables(variables, monkeypatch):
    monkeypatch.delenv("OARLOCK_NUM_THREADS", raising=False)
    monkeypatch.setattr(cores.os, "sched_getaffinity", lambda _: range(12))
    monkeypatch.setattr(cores, "_quota", lambda _: 100)
    for variable in variables.split():
        monkeypatch.setenv(*variable.split("="))
    assert placement() == Placement(5, 7, 1, 2)
    assert cores.thread_count() == 6
