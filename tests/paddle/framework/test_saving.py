"""`paddle.save` and `paddle.load`: Paddle's files, round trips, failures and hostile pickles."""

import collections
import copyreg
import errno
import fractions
import io
import json
import os
import pickle
from pathlib import Path

import numpy as np
import pytest
import safetensors.numpy

import child_process
import paddle
from paddle import nn

SAVED = Path(__file__).parents[2] / "saved"
NAMES = "StructuredToParameterName@@"
versions = pytest.mark.parametrize(
    "folder", [SAVED / "state-3.3", SAVED / "state-2.6"], ids=["3", "2"]
)


def dumped(item, **options):
    file = io.BytesIO()
    paddle.save(item, file, **options)
    return file.getvalue()


def loaded(data, **options):
    return paddle.load(io.BytesIO(data), **options)


def leaves(item, path):
    if not isinstance(item, dict | list | tuple):
        return {path: item}
    parts = item.items() if isinstance(item, dict) else enumerate(item)
    return {key: x for name, part in parts for key, x in leaves(part, f"{path}/{name}").items()}


@versions
def test_paddles_files_give_what_paddle_loads(folder):
    expected, arrays = (
        json.loads((folder / "expected.json").read_text()),
        np.load(folder / "expected.npz"),
    )
    found = leaves({file.name: paddle.load(file) for file in folder.glob("*.pd*")}, "")
    assert {key[1:] for key in found} == expected.keys()
    for key, wanted in expected.items():
        ours = found[f"/{key}"]
        if "tensor" in wanted:
            assert (str(ours.dtype), ours.name) == (f"paddle.{wanted['tensor']}", wanted["name"])
        else:
            assert not isinstance(ours, paddle.Tensor)
        wanted = arrays[key] if key in arrays else wanted["value"]
        np.testing.assert_array_equal(np.asarray(ours), wanted, strict=True)


@versions
def test_a_model_and_its_optimizer_go_on_from_paddles_files(folder):
    with paddle.utils.unique_name.guard():
        model = nn.Sequential(nn.Linear(4, 6), nn.BatchNorm1D(6), nn.ReLU(), nn.Linear(6, 2))
    schedule = paddle.optimizer.lr.StepDecay(0.01, 2)
    optimizer = paddle.optimizer.Adam(schedule, parameters=model.parameters())
    model.set_state_dict(paddle.load(folder / "model.pdparams"))
    optimizer.set_state_dict(paddle.load(folder / "model.pdopt"))
    model.eval()
    recorded = np.load(folder / "io.npz")
    np.testing.assert_allclose(
        model(paddle.to_tensor(recorded["in0"])), recorded["out0"], 1e-5, 1e-6
    )
    assert schedule.last_epoch == 3


@pytest.mark.parametrize(
    "name", ["model.pdparams", "model.pdopt", "dtypes.pdparams", "nested.pdparams"]
)
def test_what_is_written_is_what_paddle_wrote(name):
    theirs = (SAVED / "state-3.3" / name).read_bytes()
    np.testing.assert_equal(pickle.loads(dumped(loaded(theirs))), pickle.loads(theirs))


def test_training_resumes_where_it_stopped(tmp_path):
    def start():
        with paddle.utils.unique_name.guard():
            model = nn.Sequential(nn.Linear(3, 8), nn.Dropout(), nn.Linear(8, 1))
        schedule = paddle.optimizer.lr.LinearWarmup(
            paddle.optimizer.lr.StepDecay(0.1, 2), 2, 0.0, 0.1
        )
        return model, paddle.optimizer.AdamW(schedule, parameters=model.parameters()), schedule

    def train(model, optimizer, schedule):
        for _ in range(3):
            model(paddle.rand([5, 3])).square().mean().backward()
            optimizer.step()
            optimizer.clear_grad()
            schedule.step()
        return [parameter.tolist() for parameter in model.parameters()]

    first, path = start(), tmp_path / "a folder" / "é.pdparams"
    train(*first)
    paddle.save([first[0].state_dict(), first[1].state_dict(), paddle.get_rng_state()], path)
    wanted, second, states = train(*first), start(), paddle.load(path)
    second[0].set_state_dict(states[0])
    second[1].set_state_dict(states[1])
    paddle.set_rng_state(states[2])
    assert train(*second) == wanted


@pytest.mark.parametrize("protocol", [2, 3, 4])
def test_containers_views_and_plain_values(protocol):
    x = paddle.arange(6.0).reshape([2, 3])
    plain = [
        np.float32(2),
        {1, 2},
        1j,
        b"\xff",
        None,
        np.array(["é"]),
        np.array([[1], "a"], object),
    ]
    item = collections.OrderedDict(views=(x.T, x[0, 1], x[:0]), twice=[x, x], plain=plain)
    item["itself"] = item
    found = loaded(dumped(item, protocol=protocol))
    assert [view.tolist() for view in found["views"]] == [view.tolist() for view in item["views"]]
    assert found["twice"][0] is found["twice"][1]
    assert found["itself"] is found
    assert repr(found["plain"]) == repr(plain)


def test_options_and_several_objects_in_one_file():
    x = paddle.to_tensor([1.5], "bfloat16")
    file = io.BytesIO(dumped({"a": x}) + dumped(x) + dumped({"a": x}))
    assert paddle.load(file, keep_name_table=True)[NAMES] == {"a": x.name}
    assert paddle.load(file, return_numpy=True).tolist() == [0x3FC0]
    assert paddle.load(file)["a"].dtype == paddle.bfloat16


def test_arrays_as_other_writers_leave_them():
    class Static:
        def __reduce__(self):
            return eval, ("data", {"data": grid})

    grid = np.arange(6, dtype="float32").reshape(2, 3)
    slices = {"w": {"OriginShape": (2, 3), "slices": ["w@@.0", "w@@.1"]}}
    sliced = {"w@@.0": grid[0], "w@@.1": grid[1], "UnpackBigParamInfor@@": slices}
    for item in (
        {"w": np.asfortranarray(grid)},
        {"w": grid.astype(">f4")},
        {"w": Static()},
        sliced,
    ):
        for protocol in (2, 5):
            (found,) = loaded(pickle.dumps(item, protocol)).values()
            np.testing.assert_array_equal(found.numpy(), grid, strict=True)


def test_safetensors(tmp_path):
    path, grid = tmp_path / "model.safetensors", np.arange(6, dtype="float32").reshape(2, 3)
    paddle.save({"t": paddle.to_tensor(grid).T, "n": np.array(3)}, path, safetensors=True)
    np.testing.assert_equal(safetensors.numpy.load_file(path), {"t": grid.T, "n": 3})
    assert paddle.load(path)["t"].tolist() == grid.T.tolist()
    data = dumped({"b": paddle.to_tensor([1.5], "bfloat16")}, safetensors=True)
    assert b'"BF16"' in data
    assert loaded(data, safetensors=True)["b"].astype("float32").item() == 1.5
    with pytest.raises(ValueError, match="'epoch' is not"):
        dumped({"epoch": 3}, safetensors=True)


def calling(function, *arguments):
    return type("Call", (), {"__reduce__": lambda _: (function, arguments)})()


def test_no_code_from_a_file_runs(tmp_path):
    made = tmp_path / "made"
    for item, name in (
        (calling(os.mkdir, str(made)), "mkdir"),
        (calling(eval, f"open({str(made)!r}, 'w')", {}), "eval"),
        (fractions.Fraction(1, 3), "fractions.Fraction"),
        (np.zeros(1, [("a", object)]), "an array of"),
    ):
        with pytest.raises(ValueError, match=f"{name}.*trusted=True"):
            loaded(pickle.dumps({"item": item}))
    assert not made.exists()
    assert loaded(dumped([fractions.Fraction(1, 3)]), trusted=True) == [fractions.Fraction(1, 3)]


def test_the_registry_of_extensions_is_neither_read_nor_changed():
    copyreg.add_extension("fractions", "Fraction", 240)
    try:
        data = pickle.dumps(fractions.Fraction(1, 3))
        assert pickle.loads(data) == fractions.Fraction(1, 3)
        with pytest.raises(ValueError, match=r"copyreg.*trusted=True"):
            loaded(data)
    finally:
        copyreg.remove_extension("fractions", "Fraction", 240)


def test_bytes_never_become_pointers():
    scalar = np.float32(0).__reduce__()[0]
    for item in (
        calling(np.ndarray, (1,), np.dtype(object), b"A" * 8),
        calling(scalar, np.dtype(object), b"A" * 8),
    ):
        with pytest.raises(ValueError, match="cannot be read"):
            loaded(pickle.dumps(item))


def test_the_binary_format():
    tensors = [paddle.to_tensor([[1.5, 2]], "bfloat16").T, paddle.to_tensor(True), paddle.ones([0])]
    file = io.BytesIO(b"".join(dumped(x, use_binary_format=True) for x in tensors))
    for x in tensors:
        np.testing.assert_array_equal(paddle.load(file).numpy(), x.numpy(), strict=True)
    with pytest.raises(NotImplementedError, match="one tensor"):
        dumped({"x": tensors[0]}, use_binary_format=True)


SAMPLES = {
    "nested": lambda: (SAVED / "state-3.3" / "nested.pdparams").read_bytes(),
    "flat": lambda: (SAVED / "state-2.6" / "model.pdparams").read_bytes(),
    "protocol2": lambda: (SAVED / "state-3.3" / "protocol2.pdparams").read_bytes(),
    "binary": lambda: (SAVED / "static-3.3" / "tensor").read_bytes(),
    "safetensors": lambda: safetensors.numpy.save({"a": np.ones((2, 3)), "b": np.arange(9)}),
}


@pytest.mark.parametrize("kind", SAMPLES)
def test_a_damaged_file_raises_or_loads(kind):
    data, random = SAMPLES[kind](), np.random.default_rng(0)
    for length in range(0, len(data), 7):
        with pytest.raises(ValueError, match="cut short"):
            loaded(data[:length], safetensors=kind == "safetensors")
    refused = []
    for _ in range(300):
        changed = bytearray(data)
        changed[random.integers(len(data))] ^= 1 << random.integers(8)
        try:
            loaded(bytes(changed), safetensors=kind == "safetensors")
        except ValueError as error:
            refused.append(str(error))
    assert 0 < len(refused) < 300
    assert all("the file" in message for message in refused)


@pytest.mark.parametrize("opcode", [pickle.BINBYTES8, pickle.BYTEARRAY8, pickle.FRAME])
def test_a_length_is_not_believed(tmp_path, opcode):
    (path := tmp_path / "model").write_bytes(b"\x80\x05" + opcode + (1 << 50).to_bytes(8, "little"))
    # Python 3.15 asks for a long value in pieces, of which the first is 1 MiB.
    with pytest.raises(ValueError, match=f"at least ({1 << 50}|{1 << 20}) more bytes are due"):
        paddle.load(path)


def test_nesting_is_limited_and_sharing_costs_nothing():
    wide = []
    for _ in range(100):
        wide = [wide, wide]
    assert len(loaded(pickle.dumps(wide))) == 2
    assert loaded(b"]r\xff\xff\xff\xff.") == []
    with pytest.raises(ValueError, match="nested more than 200 deep"):
        loaded(b"]" * 100_000 + b"a" * 99_999 + b".")


@pytest.mark.parametrize(
    ("start", "hint"),
    [
        (b"PK\x03\x04....", "zip archive"),
        (b"version https://git-lfs.github.com/spec/v1\n", "Git LFS"),
        (b"\n<!DOCTYPE html>", "web page"),
        (safetensors.numpy.save({"a": np.ones(1)}), "safetensors=True"),
    ],
    ids=lambda x: x if isinstance(x, str) else "",
)
def test_another_kind_of_file_is_named(tmp_path, start, hint):
    (path := tmp_path / "model.pdparams").write_bytes(start)
    with pytest.raises(ValueError, match=hint):
        paddle.load(path)


def test_mistakes(tmp_path):
    x, path = paddle.ones([1]), tmp_path / "x"
    for call, message in (
        (lambda: paddle.load(path), "no file"),
        (lambda: paddle.load(tmp_path), "no file"),
        (lambda: paddle.load(3), "path or a binary file"),
        (lambda: paddle.save(x, f"{path}/"), "path or a binary file"),
        (lambda: paddle.save(x, path, protocol=5), "2, 3 or 4"),
        (lambda: paddle.save(x, path, compress=True), "'compress'"),
        (lambda: paddle.save({"model": nn.ReLU()}, path), "state_dict"),
    ):
        with pytest.raises(ValueError, match=message):
            call()
    assert not list(tmp_path.iterdir())


def test_a_link_and_the_permissions_stay(tmp_path):
    real, link = tmp_path / "real", tmp_path / "latest"
    real.touch(0o600)
    link.symlink_to(real)
    paddle.save(7, link)
    assert (link.is_symlink(), paddle.load(real), real.stat().st_mode & 0o777) == (True, 7, 0o600)


@pytest.mark.parametrize("ending", ["full", "killed"])
def test_a_save_that_does_not_finish_leaves_the_old_file(tmp_path, ending):
    paddle.save(paddle.ones([3]), path := tmp_path / "model")
    script = """
        import os, resource, paddle
        class Last:
            def __reduce__(self):
                os._exit(9)
        if os.environ["ENDING"] == "full":
            resource.setrlimit(resource.RLIMIT_FSIZE, (1 << 16, 1 << 16))
        paddle.save([paddle.zeros([300_000]), Last()], os.environ["TARGET"])
    """
    process = child_process.run(script, ENDING=ending, TARGET=path)
    assert paddle.load(path).tolist() == [1, 1, 1]
    if ending == "full":
        assert f"Errno {errno.EFBIG}" in process.stderr
        assert list(tmp_path.iterdir()) == [path]
    else:
        assert process.returncode == 9
