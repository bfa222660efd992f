"""Saving and loading the values of a program's variables."""

import os
import pickle
import shutil
from pathlib import Path

import numpy as np
import pytest

import paddle
from paddle import fluid, static
from static_programs import run, start

PADDLES = Path(__file__).parents[2] / "saved" / "static-3.3"
#: Of the three steps that Paddle took after it had saved.
NEXT_LOSSES = [0.0016434223, 0.010628469, 0.0029769917]


@pytest.fixture
def loss(main):
    hidden = static.nn.fc(static.data("x", [None, 4]), 3, activation="tanh")
    paddle.optimizer.Adam(0.1).minimize(loss := static.nn.fc(hidden, 1).square().mean())
    return loss


def values(program):
    return {name: np.array(x) for name, x in program.state_dict().items()}


def unpickled(path):
    return pickle.loads(path.read_bytes())


def test_training_goes_on_from_paddles_files(main, loss):
    static.load(main, PADDLES / "model")
    x = np.arange(8, dtype="float32").reshape(2, 4) / 8
    np.testing.assert_allclose([run([loss], x=x)[0] for _ in range(3)], NEXT_LOSSES, rtol=1e-4)


def test_what_is_written_is_what_paddle_wrote(main, loss, tmp_path):
    static.set_program_state(main, static.load_program_state(PADDLES / "model.pdparams"))
    static.save(main, tmp_path / "模 型")
    for suffix in (".pdparams", ".pdopt"):
        ours, theirs = unpickled(tmp_path / f"模 型{suffix}"), unpickled(PADDLES / f"model{suffix}")
        assert ours.keys() == theirs.keys()
        for name, array in ours.items():
            np.testing.assert_array_equal(array, theirs[name], strict=True)
    fluid.io.save_params(None, tmp_path / "loose")
    static.save_vars(None, tmp_path, vars=main.all_parameters(), filename="combined")
    paddle.save(main.state_dict()["fc_0.w_0"], tmp_path / "tensor", use_binary_format=True)
    for name in ("combined", "tensor", *(f"loose/{x.name}" for x in main.all_parameters())):
        assert (tmp_path / name).read_bytes() == (PADDLES / name).read_bytes()


def test_every_way_to_read_loose_and_combined_files(main, loss):
    expected, parameters = unpickled(PADDLES / "model.pdparams"), main.all_parameters()
    combined = PADDLES / "combined"
    for call in (
        lambda: fluid.io.load_params(None, PADDLES / "loose"),
        lambda: fluid.io.load_params(None, PADDLES, main, "combined"),
        lambda: static.load_vars(None, None, vars=parameters, filename=combined.read_bytes()),
        lambda: static.load(main, combined, var_list=parameters),
        lambda: static.set_program_state(main, paddle.load(PADDLES / "loose")),
    ):
        start()
        call()
        np.testing.assert_equal({name: values(main)[name] for name in expected}, expected)
    np.testing.assert_equal(static.load_program_state(PADDLES / "loose"), expected)
    found = paddle.load(PADDLES / "tensor", return_numpy=True)
    np.testing.assert_array_equal(found, expected["fc_0.w_0"], strict=True)


def test_bfloat16(main, tmp_path):
    variable = static.create_global_var([2], 1.5, "bfloat16", persistable=True)
    start()
    static.save(main, tmp_path / "model")
    fluid.io.save_persistables(None, tmp_path / "loose")
    for path in ("model", "loose"):
        with static.scope_guard(static.Scope()):
            static.load(main, tmp_path / path)
            assert run([variable.astype("float32")]) == [[1.5, 1.5]]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"fc_1.b_0": np.ones(2, "float32")}, r"'fc_1.b_0' is float32\[1\] in the program, but"),
        ({"fc_1.b_0": np.ones(1, "float64")}, "float64"),
        ({"fc_1.b_0": os.mkdir}, "mkdir"),
        ({}, "no value for 'fc_1.b_0'"),
    ],
)
def test_a_file_that_does_not_fit_changes_nothing(main, loss, tmp_path, change, message):
    start()
    before, state = values(main), unpickled(PADDLES / "model.pdparams")
    del state["fc_1.b_0"]
    (tmp_path / "model.pdparams").write_bytes(pickle.dumps(state | change))
    shutil.copy(PADDLES / "model.pdopt", tmp_path)
    with pytest.raises(ValueError, match=message) as raised:
        static.load(main, tmp_path / "model")
    assert "model" in str(raised.value)
    np.testing.assert_equal(values(main), before)


def test_a_failed_save_replaces_neither_file(main, loss, tmp_path):
    start()
    (old := tmp_path / "model.pdparams").write_bytes(b"old")
    (folder := tmp_path / "model.pdopt").mkdir()
    with pytest.raises(IsADirectoryError):
        static.save(main, tmp_path / "model")
    assert (old.read_bytes(), set(tmp_path.iterdir())) == (b"old", {old, folder})


def test_mistakes(main, loss, tmp_path):
    outside = static.create_global_var([1], 0, "float32", persistable=True, name="../outside")
    with pytest.raises(RuntimeError, match="startup program"):
        static.save(main, tmp_path / "model")
    start()
    for call, message in (
        (lambda: static.save(main, f"{tmp_path}/"), "end with a name"),
        (lambda: static.save(main, tmp_path / "model", 5), "2, 3 or 4"),
        (lambda: static.save_vars(None, tmp_path, vars=[outside]), "outside"),
        (lambda: static.load(main, tmp_path / "model"), "no file"),
        (lambda: static.load(main, PADDLES / "combined"), "var_list"),
        (lambda: static.load_vars(None, PADDLES, filename="combined"), "holds 4 tensors"),
    ):
        with pytest.raises(ValueError, match=message):
            call()
    assert not list(tmp_path.iterdir())
    with pytest.warns(UserWarning, match="no variables for these values: other"):
        static.set_program_state(main, {"other": np.ones(1)})


def test_a_state_dict_with_an_unfit_value_changes_nothing(main):
    first, second = (static.create_global_var([2], 1, "float32", True) for _ in range(2))
    start()
    with pytest.raises(ValueError, match="but the value is"):
        main.set_state_dict({first.name: np.zeros(2, "f"), second.name: np.zeros(3, "f")})
    assert run([first, second]) == [[1, 1], [1, 1]]
