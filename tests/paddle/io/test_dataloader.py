"""Datasets, samplers and the loader, with and without workers."""

import multiprocessing
import os
import signal
import time

import numpy as np
import pytest

import child_process
import paddle
from paddle import io

pytestmark = pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
WORKERS = pytest.mark.parametrize("workers", [0, 2])


class Made(io.Dataset):
    def __init__(self, make, count=7):
        self.make, self.count = make, count

    def __getitem__(self, index):
        return self.make(index)

    def __len__(self):
        return self.count


class Stream(io.IterableDataset):
    def __iter__(self):
        info = io.get_worker_info()
        return iter(range(7) if info is None else range(info.id, 7, info.num_workers))


def listed(loader):
    return [batch.tolist() for batch in loader]


@pytest.fixture(autouse=True)
def _no_worker_is_left():
    yield
    assert not multiprocessing.active_children()


@WORKERS
def test_fields_are_stacked(workers):
    def sample(i):
        return i, i / 2, "text", {"array": np.full(2, i, "int8")}, [paddle.to_tensor(i)]

    first, *_, last = loader = io.DataLoader(Made(sample), batch_size=3, num_workers=workers)
    ints, floats, texts, named, (tensors,) = first
    assert (ints.tolist(), tensors.tolist(), texts) == ([0, 1, 2], [0, 1, 2], ["text"] * 3)
    assert (floats.dtype, named["array"].dtype) == (paddle.float64, paddle.int8)
    assert last[3]["array"].tolist() == [[6, 6]] and len(loader) == len(loader()) == 3


@WORKERS
def test_order_is_that_of_numpys_seed(workers):
    np.random.seed(3)
    order = np.random.permutation(7).tolist()
    loader = io.DataLoader(range(7), batch_size=3, shuffle=True, drop_last=True)
    sampler = loader.batch_sampler
    np.random.seed(3)
    batches = list(sampler)
    assert batches == [order[:3], order[3:6]]
    assert listed(io.DataLoader(range(7), batch_sampler=batches, num_workers=workers)) == batches


def test_workers_fork_whatever_pythons_default_is_unless_told_to_spawn():
    script = """
        import json, multiprocessing, paddle
        multiprocessing.RLock()  # As tqdm does, which fixes the start method.
        def kind_of_worker():
            batches = iter(paddle.io.DataLoader(range(2), num_workers=1))
            assert next(batches).item() == 0
            return type(*multiprocessing.active_children()).__name__
        first = kind_of_worker()
        multiprocessing.set_start_method("spawn", force=True)
        print(json.dumps([first, kind_of_worker()]))
    """
    assert child_process.answer(script) == ["ForkProcess", "SpawnProcess"]


def test_streams():
    assert listed(io.DataLoader(Stream(), batch_size=3)) == [[0, 1, 2], [3, 4, 5], [6]]
    assert listed(io.DataLoader(Stream(), batch_size=3, num_workers=2)) == [
        [0, 2, 4],
        [1, 3, 5],
        [6],
    ]
    assert len(list(io.DataLoader(io.ChainDataset([Stream()] * 2), batch_size=None))) == 14


def test_workers_have_their_own_seeds_and_can_compute_on_kernels():
    large = paddle.ones([1 << 18]).exp()

    def sample(_):
        return np.array([np.random.rand(), paddle.rand([]).item(), large.log().sum().item()])

    first, second = listed(io.DataLoader(Made(sample, 2), batch_size=None, num_workers=2))
    assert first[0] != second[0] and first[1] != second[1]
    assert first[2] == pytest.approx(1 << 18)


@pytest.mark.parametrize("persistent", [False, True])
def test_workers_stay_only_if_asked(persistent):
    options = {"num_workers": 1, "persistent_workers": persistent}
    loader = io.DataLoader(Made(lambda _: os.getpid(), 1), **options)
    assert (listed(loader) == listed(loader)) == persistent


def test_a_pass_that_is_cut_short_does_not_spoil_the_next():
    loader = io.DataLoader(
        Made(lambda i: np.full(10**5, i)), num_workers=2, persistent_workers=True
    )
    next(iter(loader))
    assert [batch[0, 0].item() for batch in loader] == list(range(7))


@pytest.mark.parametrize("where", ["sample", "start"])
def test_a_failure_raises_with_the_workers_traceback(where):
    def faulty_line(number):
        return {}[number]

    dataset = Made(faulty_line if where == "sample" else int)
    start = faulty_line if where == "start" else None
    with pytest.raises(KeyError, match=r"(?s)worker 0 failed:\n.*in faulty_line.*KeyError: 0"):
        list(io.DataLoader(dataset, num_workers=2, worker_init_fn=start))


@pytest.mark.parametrize(
    ("end", "says"),
    [
        (lambda _: os.kill(os.getpid(), signal.SIGKILL), "was ended by SIGKILL"),
        (lambda _: os._exit(3), "exited with 3"),
        (lambda _: time.sleep(60), "gave no batch within"),
    ],
)
def test_a_dead_or_stuck_worker_raises(end, says):
    with pytest.raises(RuntimeError, match=f"worker 0 {says}"):
        list(io.DataLoader(Made(end), num_workers=1, timeout=2))


@WORKERS
def test_bad_batches_name_the_cause(workers):
    with pytest.raises(ValueError, match="one shape"):
        list(io.DataLoader(Made(np.ones), batch_size=2, num_workers=workers))
    with pytest.raises(RuntimeError, match="StopIteration"):
        list(io.DataLoader(Made(lambda _: next(iter([]))), num_workers=workers))


def test_datasets_of_datasets():
    numbers = io.TensorDataset([paddle.arange(3), paddle.arange(3) * 10])
    assert [x.item() for x in numbers[2]] == [2, 20]
    assert io.ComposeDataset([Made(lambda i: (i, -i)), Made(str)])[2] == (2, -2, "2")
    joined = io.ConcatDataset([[], [1, 2], [3]])
    assert [joined[i] for i in (0, 2, -1)] == [1, 3, 3] and len(joined) == 3
    first, second = io.random_split(range(7), [0.5, 0.5])
    assert len(first) == 4 and sorted([*first, *second]) == list(range(7))
    with pytest.raises(ValueError, match="random_split"):
        io.random_split(range(7), [3, 3])


def test_samplers():
    assert set(io.WeightedRandomSampler([0, 1, 0, 3], 99)) == {1, 3}
    assert sorted(io.SubsetRandomSampler([5, 9, 2])) == [2, 5, 9]
    assert len(list(io.RandomSampler(range(2), True, 9))) == 9


@pytest.mark.parametrize(
    ("count", "options", "batches"),
    [
        (7, (2, 1), [[2, 3], [6, 0]]),
        (11, (3, 2), [[4, 5], [10, 0]]),
        (7, (2, 0, True), [[6, 2], [3, 0]]),
        (5, (2, 1), [[2, 3], [0]]),
    ],
)
def test_each_process_gets_paddles_share(count, options, batches):
    sampler = io.DistributedBatchSampler(range(count), 2, *options)
    assert list(sampler) == batches and len(sampler) == 2


def test_a_batch_may_be_sparse():
    def collate(rows):
        return paddle.to_tensor(np.stack(rows)).to_sparse_coo(2)

    (batch,) = io.DataLoader(np.eye(2), batch_size=2, collate_fn=collate)
    np.testing.assert_array_equal(batch.to_dense().numpy(), np.eye(2))


def test_a_missing_field_is_named():
    with pytest.raises(KeyError, match="only some samples have the field 'a'"):
        list(io.DataLoader([{"a": 1}, {"b": 2}], batch_size=2))
