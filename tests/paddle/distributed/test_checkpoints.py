"""`save_state_dict` and `load_state_dict`."""

import copy
import io
import os
import pickle
import shutil
from pathlib import Path

import numpy as np
import pytest

import jobs
import paddle
import paddle.distributed as dist
from paddle import nn
from paddle.distributed.flex_checkpoint.dcp import _boxes
from paddle.distributed.flex_checkpoint.dcp.metadata import LocalTensorMetadata as Part
from paddle.distributed.flex_checkpoint.dcp.sharded_weight import build_sharded_state_dict

SAVED = Path(__file__).parents[2] / "saved" / "distributed"


@pytest.fixture(scope="module")
def killed(tmp_path_factory):
    """What a job of two ranks has left, one of which was killed as it saved."""
    folder = tmp_path_factory.mktemp("killed")
    process = jobs.launch(folder, 2, jobs.RANKS / "resuming.py", "killed", folder)
    files = list(folder.glob("tensor-sharded/*.distcp"))
    assert process.returncode != 0
    assert len(files) > 2, process.stdout + process.stderr
    return folder


@pytest.mark.parametrize("ranks", [2, 4, 1])
def test_a_killed_job_resumes_to_the_weights_of_one_that_went_on(ranks, killed, tmp_path):
    jobs.check(tmp_path, ranks, "resuming", "compiled" if ranks == 2 else "eager", killed)


@pytest.mark.parametrize("writer", ["paddle-3.3", "oarlock"])
def test_checkpoints_of_two_ranks_that_were_kept(writer):
    found = dist.load_merged_state_dict(SAVED / writer)
    whole = np.arange(12).reshape(2, 6)
    assert found["model.columns"].tolist() == found["model.flat"].tolist() == whole.tolist()
    assert (found["half"].dtype, found["half"].tolist()) == (paddle.bfloat16, [1.5, -2])
    assert (found["own0"].shape, found["own0"].item(), found["own1"].item()) == ([], 0, 1)
    middle = dist.ShardedWeight("columns", paddle.zeros([1, 4]), [1, 4], [2, 6], [1, 1])
    dist.load_state_dict({"model": {"columns": middle}}, SAVED / writer)
    assert middle.local_tensor.tolist() == [[7, 8, 9, 10]]
    assert set(dist.load_merged_state_dict(SAVED / writer, "model")) == {"columns", "flat"}
    if writer == "oarlock":
        assert (found["step"], found["schedule.last_lr"]) == (7, 0.5)
        assert found["random"][0].current_seed() == 3


def started(kind, dtype="float32", width=3):
    with paddle.utils.unique_name.guard():
        model = nn.Sequential(nn.Linear(2, width), nn.Tanh(), nn.Linear(width, 1)).to(dtype=dtype)
    options = {"multi_precision": True} if dtype == "bfloat16" else {}
    options |= {"batch_num": 2} if kind == "ASGD" else {}
    rate = paddle.optimizer.lr.StepDecay(0.05, 1, 0.8)
    return model, getattr(paddle.optimizer, kind)(rate, parameters=model.parameters(), **options)


def stepped(model, optimizer, count=2):
    for _ in range(count):
        model(paddle.ones([1, 2], model[0].weight.dtype)).square().sum().backward()
        optimizer.step()
        optimizer.clear_grad()
        optimizer._learning_rate.step()
    return [x.tolist() for x in model.parameters()]


def state_of(model, optimizer, form="plain"):
    if form == "plain":
        return {"model": model.state_dict(), "optimizer": optimizer.state_dict()}
    parts = model.sharded_state_dict()
    return parts | optimizer.sharded_state_dict(parts) | optimizer._learning_rate.state_dict()


@pytest.mark.parametrize("form", ["plain", "sharded"])
@pytest.mark.parametrize(("saved_at", "loaded_at"), [(2, 0), (2, 1), (0, 0)])
@pytest.mark.parametrize("kind", ["AdamW bfloat16", "Momentum", "SGD bfloat16", "ASGD", "Adadelta"])
def test_optimizers_go_on_as_they_would_have(kind, saved_at, loaded_at, form, tmp_path):
    first, second = started(*kind.split()), started(*kind.split())
    stepped(*first, saved_at), stepped(*second, loaded_at)
    dist.save_state_dict(state_of(*first, form), tmp_path)
    dist.load_state_dict(state := state_of(*second, form), tmp_path)
    if form == "plain":
        # As scripts for Paddle do.
        second[1].set_state_dict(state["optimizer"])
    else:
        second[1]._learning_rate.set_state_dict({k: state[k] for k in ("last_epoch", "last_lr")})
    assert stepped(*second) == stepped(*first)


def test_the_keys_of_sharded_state_are_paddles():
    model, optimizer = started("AdamW", "bfloat16")
    keys = optimizer.sharded_state_dict(model.sharded_state_dict("net."))
    names = "moment1_0", "moment2_0", "beta1_pow_acc_0", "beta2_pow_acc_0", "w_0"
    assert {key for key in keys if "2.bias" in key} == {f"net.2.bias.{name}" for name in names}
    with pytest.raises(ValueError, match=r"lacks linear_1\.w_0"):
        optimizer.sharded_state_dict(model[0].sharded_state_dict())


def test_a_layer_can_describe_its_own_parts():
    class Head(nn.Linear):
        def sharded_state_dict(self, structured_name_prefix=""):
            return build_sharded_state_dict({"w": self.weight}, {"w": 1}, structured_name_prefix)

    found = paddle.DataParallel(nn.Sequential(Head(2, 3))).sharded_state_dict()
    assert [(key, x.key, x.global_shape) for key, x in found.items()] == [("0.w", "0.w", (2, 3))]


def test_an_optimizer_is_never_left_unloaded_in_silence(tmp_path):
    model, optimizer = started("Adam")
    stepped(model, optimizer)
    dist.save_state_dict(state_of(model, optimizer), tmp_path / "nested")
    dist.save_state_dict({**model.state_dict(), **optimizer.state_dict()}, tmp_path / "flat")
    model, optimizer = started("Adam")
    with pytest.raises(ValueError, match="optimizer has no tensors"):
        dist.load_state_dict({"optimizer": dict(optimizer.state_dict())}, tmp_path / "nested")
    with pytest.raises(KeyError, match="nothing under 'other'"):
        dist.load_state_dict({"other": optimizer.state_dict()}, tmp_path / "nested")
    with pytest.warns(UserWarning, match="an optimizer's state, such as linear_0"):
        dist.load_state_dict({**model.state_dict(), **optimizer.state_dict()}, tmp_path / "flat")
    dist.load_state_dict(optimizer.state_dict(), tmp_path / "flat")
    assert len(optimizer.state_dict()) == 17
    renamed = paddle.optimizer.Adam(parameters=[paddle.create_parameter([2, 3], "float32")])
    for other, error, message in (
        (renamed, KeyError, "belongs to no parameter"),
        (started("Momentum")[1], KeyError, r"lacks optimizer\.linear_0\.w_0_velocity"),
        (
            started("Adam", width=4)[1],
            ValueError,
            r"is float32\[2, 3\] in .* needs float32\[2, 4\]",
        ),
    ):
        with pytest.raises(error, match=message):
            dist.load_state_dict({"optimizer": other.state_dict()}, tmp_path / "nested")


def test_an_optimizers_dict_is_stored_and_copied_as_any_other():
    model, optimizer = started("Adam")
    stepped(model, optimizer)
    paddle.save({"optimizer": optimizer.state_dict(), "list": []}, file := io.BytesIO())
    assert b"paddle" not in file.getvalue()
    keys = optimizer.state_dict().keys()
    assert paddle.load(io.BytesIO(file.getvalue()))["optimizer"].keys() == keys
    assert copy.deepcopy(optimizer.state_dict()).keys() == keys


def test_entries_of_every_kind(tmp_path):
    dtypes = "bool", "uint8", "int64", "float16", "bfloat16", "float64", "complex64"
    tensors = {name: paddle.arange(6).reshape([2, 3]).astype(name).T for name in dtypes}
    tensors |= {"none": paddle.zeros([0, 2]), "scalar": paddle.to_tensor(2.5)}
    values = {"text": "名", "list": [1, (2.5, None)], "table": {1: 2}, "array": np.arange(3)}
    values |= {"random": paddle.get_rng_state(), "scaler": paddle.amp.GradScaler().state_dict()}
    dist.save_state_dict({"a": {"b.c": tensors}, "values": values}, tmp_path, async_save=True)
    blank = {key: paddle.zeros_like(x) for key, x in tensors.items()}
    blank["float64"] = blank["float64"].astype("float32")
    found = dict.fromkeys(values) | {"scaler": dict.fromkeys(values["scaler"])}
    dist.load_state_dict({"a": {"b.c": blank}, "values": found}, tmp_path)
    assert [x.tolist() for x in blank.values()] == [x.tolist() for x in tensors.values()]
    assert (blank["float64"].dtype, type(found["array"])) == (paddle.float32, np.ndarray)
    np.testing.assert_equal(found, values)
    paddle.set_rng_state(found["random"])


def test_any_two_parts_meet_as_their_indices_do():
    random, whole = np.random.default_rng(0), np.arange(1, 61).reshape(3, 4, 5)

    def some_part():
        ends = [sorted(random.choice(n + 1, 2, replace=False).tolist()) for n in whole.shape]
        box = whole[tuple(slice(*pair) for pair in ends)]
        run = tuple(sorted(random.integers(0, box.size + 1, 2).tolist()))
        run = run if random.random() < 0.7 else None
        part = Part(tuple(a for a, _ in ends), box.shape, "int64", whole.shape, bool(run), run)
        return part, box.ravel()[slice(*run)] if run else box

    for _ in range(500):
        (stored, source), (wanted, elements) = some_part(), some_part()
        _boxes.copy_overlap(source, stored, found := np.zeros(elements.shape, int), wanted)
        np.testing.assert_equal(found, np.where(np.isin(elements, source), elements, 0))
        assert _boxes.overlap(stored, wanted) == found.any()


def test_numbers_and_replacing(tmp_path):
    def saved(**options):
        return dist.load_merged_state_dict(tmp_path, **options)["x"].item()

    for value, number in enumerate([None, None, 9, 10, None, 9]):
        dist.save_state_dict({"x": paddle.to_tensor(value)}, tmp_path, unique_id=number)
    (tmp_path / "0_11.distcp").write_bytes(b"what a killed save has left")
    assert (saved(), saved(unique_id=9), saved(unique_id=0)) == (4, 5, 1)
    assert len(os.listdir(tmp_path)) == 7
    with pytest.raises(FileNotFoundError, match=r"11\.metadata' is missing"):
        saved(unique_id=11)
    with pytest.raises(FileNotFoundError, match="no whole checkpoint"):
        dist.load_state_dict({}, tmp_path / "other")


def test_what_does_not_fit_changes_nothing(tmp_path):
    dist.save_state_dict({"a": paddle.ones([2]), "b": paddle.ones([2]), "step": 1}, tmp_path)
    for other, error, message in (
        ({"c": paddle.ones([2]), "epoch": 0}, KeyError, "lacks c, epoch"),
        ({"b": paddle.ones([3])}, ValueError, r"b is float32\[2\] in .* needs float32\[3\]"),
        ({"b": paddle.ones([2], "int32")}, ValueError, r"needs int32\[2\]"),
    ):
        state = {"a": paddle.zeros([2]), "step": 0} | other
        with pytest.raises(error, match=message):
            dist.load_state_dict(state, tmp_path)
        assert (state["a"].tolist(), state["step"]) == ([0, 0], 0)


def test_what_cannot_be_saved(tmp_path):
    x, cycle = paddle.ones([2]), {}
    cycle["again"] = cycle
    for state, error, message in (
        ([x], TypeError, "a dict with strings for keys"),
        ({"list": [x]}, TypeError, "list cannot be saved"),
        ({"a.b": x, "a": {"b": x}}, ValueError, "would have one key"),
        (cycle, ValueError, "in a cycle"),
        ({"x": dist.ShardedWeight("x", x, [2], [2], [1])}, ValueError, "does not lie within"),
        ({"x": dist.ShardedWeight("x", x, [3], [3], [0])}, ValueError, r"said to have the shape"),
    ):
        with pytest.raises(error, match=message):
            dist.save_state_dict(state, tmp_path)
    with pytest.raises(NotImplementedError, match="save_replicas"):
        dist.save_state_dict({"x": x}, tmp_path, save_replicas=True)
    assert not os.listdir(tmp_path)


class MakesAFolder:
    def __init__(self, path):
        self.path = str(path)

    def __reduce__(self):
        return os.mkdir, (self.path,)


@pytest.mark.parametrize("name", ["0.metadata", "1_0.distcp"])
@pytest.mark.parametrize("writer", ["paddle-3.3", "oarlock"])
def test_damaged_files_are_named_and_no_code_is_run(writer, name, tmp_path):
    folder = shutil.copytree(SAVED / writer, tmp_path / "copy")
    data = (folder / name).read_bytes()
    cases = [
        b"",
        data[: len(data) // 2],
        pickle.dumps({}),
        pickle.dumps(MakesAFolder(folder / "x")),
    ]
    if name == "0.metadata":
        cases.append(data.replace(b"1_0.distcp", b"../a.distc"))
    elif writer == "oarlock":
        cases.append(data.replace(np.float32(11).tobytes(), np.float32(12).tobytes()))
    for case in cases:
        (folder / name).write_bytes(case)
        with pytest.raises(ValueError, match=f"{name}' is damaged"):
            dist.load_merged_state_dict(folder)
    assert not (folder / "x").exists()
