"""AOA statements, folders of safetensors, and `Layer.full`."""

import json
import re
import tracemalloc

import ml_dtypes
import numpy as np
import pytest
from safetensors.numpy import save_file

import jobs
import paddle
import paddle.distributed as dist
from paddle import nn
from paddle.distributed.flex_checkpoint.dcp.full_param import full_param

HEADS = "num_heads=4, num_key_value_groups=2"
GRID = {"a": [[0, 1, 2], [3, 4, 5]]}
QKV = {"q": [[0, 1, 2, 3]], "k": [[4, 5]], "v": [[6, 7]]}
LAYERS = {"l.1.w": [1], "l.10.w": [10], "l.2.w": [2]}


def config(*statements, **more):
    return {"aoa_statements": list(statements), **more}


def converted(given, *statements, **more):
    state = {key: paddle.to_tensor(x, "float32") for key, x in given.items()}
    return {key: x.tolist() for key, x in full_param(state, config(*statements, **more))}


def counted(*shape, start=0):
    return np.arange(start, start + np.prod(shape), dtype="float32").reshape(shape)


@pytest.mark.parametrize(
    ("given", "statements", "expected"),
    [
        (GRID | {"z": [9]}, ["a^T->b"], {"b": [[0, 3], [1, 4], [2, 5]], "z": [9]}),
        (GRID, ["a^T -> a", "a^T -> b"], {"b": GRID["a"]}),
        (GRID, ["a -> b", "a -> c"], {"b": GRID["a"], "c": GRID["a"]}),
        ({"a": [GRID["a"]]}, ['a -> b, permute="[1, 2, 0]"'], {"b": counted(2, 3, 1).tolist()}),
        (GRID, ["a -> m[1:4], axis=-1"], {f"m_{n + 1}": [[n], [n + 3]] for n in range(3)}),
        (QKV, ["v, k -> c, axis=0", "q -> d"], {"c": [[6, 7], [4, 5]], "d": QKV["q"]}),
        (QKV, ["v, k -> c, axis=0q -> d"], {"c": [[6, 7], [4, 5]], "d": QKV["q"]}),
        (QKV, [f"q, k, v -> f, fused_qkv, {HEADS}"], {"f": [[0, 1, 4, 6, 2, 3, 5, 7]]}),
        (QKV, [f"q, k, v -> f, fused_qkv_old, {HEADS}"], {"f": [list(range(8))]}),
        ({"g": [[0], [1]], "u": [[2], [3]]}, ["g^T, u^T -> f, fused_ffn"], {"f": QKV["q"]}),
        (LAYERS, ["l.$LAYER_ID.w -> m$LAYER_ID"], {"m1": [1], "m2": [2], "m10": [10]}),
        (LAYERS, ["l.$LAYER_ID_OFFSET.w -> m$LAYER_ID_OFFSET"], {"m0": [1], "m1": [2], "m9": [10]}),
        (LAYERS, ["l.$LAYER_ID.x -> m.$LAYER_ID"], LAYERS),
        ({"l.3.e.5": [1]}, ["l.$LAYER_ID.e.$EXPERT_ID -> m$EXPERT_ID.$LAYER_ID"], {"m5.3": [1]}),
    ],
)
def test_statements_and_their_reverse(given, statements, expected):
    assert converted(given, *statements) == expected
    assert converted(expected, *statements, aoa_config_reverse=True) == given


def test_stars_and_removals():
    assert converted(LAYERS, "l.*.w -> m, axis=0") == {"m": [1, 2, 10]}
    assert converted(LAYERS, "l.1.w -> _", "l.2.w -> _", "x -> _", "_ -> y") == {"l.10.w": [10]}


@pytest.mark.parametrize(
    ("statement", "cause"),
    [
        ("a b", "one '->'"),
        ("a ->", "name is missing"),
        ("a -> b^T", "only before"),
        ("a c -> b", "not a name"),
        ("aa -> b", "no tensor aa (the nearest name is a)"),
        ("a -> b, c", "axis is needed"),
        ("a -> b, c, axis=2", "no axis 2"),
        ("a -> b, c, axis=1", "no multiple of 2"),
        ("a, a^T -> b, axis=0", "cannot be joined"),
        ("a, a -> b, c, axis=0", "single name"),
        ("a -> b, dtype='half float'", "no dtype"),
        ("a -> b, src_dtype='float32'", "both src_dtype and dst_dtype"),
        ("a -> b, permute='[0, 0]'", "no order"),
        ("a -> b, colour=1", "no option 'colour'"),
        ("a, a, a -> b, fused_qkv", "needs num_heads"),
        (f"a, a, a -> b, fused_qkv, {HEADS}", "2 times as wide"),
        ("a, a, a -> b, fused_ffn", "1 or 2 names"),
        ("a -> b.$LAYER_ID", "has no value"),
        ("x.* -> b, axis=0", "no tensor matches"),
        ("a -> b[0:99999999999], axis=0", "1 to 100000 names"),
    ],
)
def test_a_bad_statement_is_quoted(statement, cause):
    with pytest.raises(ValueError, match=f'"{re.escape(statement)}": .*{re.escape(cause)}'):
        converted(GRID, statement)


def test_bad_configurations():
    with pytest.raises(ValueError, match="more than 200 steps"):
        converted(GRID, *["a^T -> a"] * 2000)
    with pytest.raises(ValueError, match="src_dtype and dst_dtype"):
        converted(GRID, "b -> a, dtype='float16'", aoa_config_reverse=True)
    with pytest.raises(TypeError, match="list of strings"):
        nn.Linear(1, 1).full({"aoa_statements": "weight -> w"})


def test_a_layer_goes_to_files_and_back(tmp_path):
    first, second = nn.Linear(2, 3), nn.Linear(2, 3)
    first.weight.set_value(counted(2, 3))
    statements = config("w^T -> weight, src_dtype='bfloat16', dst_dtype='float32'")
    tensors = dict(first.full(statements | {"aoa_config_reverse": True}))
    assert (tensors["w"].dtype, tensors["w"].shape) == (paddle.bfloat16, [3, 2])
    paddle.save(tensors, tmp_path / "model.safetensors", safetensors=True)
    dist.load_state_dict(second.state_dict(), tmp_path, aoa_config=statements, safetensors=True)
    assert second.weight.tolist() == GRID["a"]
    tensors["bias"][:] = 1
    assert first.bias.tolist() == [0, 0, 0]
    shares = [dict(first.full(num_splits=2, shard_idx=n)) for n in range(2)]
    assert list(map(list, shares)) == [["weight"], ["bias"]]
    assert [path.name for path in tmp_path.iterdir()] == ["model.safetensors"]


def test_an_index_says_which_file_has_a_tensor(tmp_path):
    save_file({"a": np.array([1.5], ml_dtypes.bfloat16)}, tmp_path / "one.safetensors")
    save_file({"a": counted(1), "b": np.array(7)}, tmp_path / "two.safetensors")
    state = {"a": paddle.zeros([1]), "b": paddle.zeros([], "int64"), "kept": paddle.ones([1])}
    options = {"aoa_config": config("_ -> kept", "kept -> kept"), "safetensors": True}
    with pytest.raises(ValueError, match="a is in both"):
        dist.load_state_dict(state, tmp_path, **options)
    index = {"weight_map": {"a": "one.safetensors", "b": "two.safetensors"}}
    (tmp_path / "model.safetensors.index.json").write_text(json.dumps(index))
    dist.load_state_dict(state, tmp_path, **options)
    assert [x.tolist() for x in state.values()] == [[1.5], 7, [1]]
    (tmp_path / "two.safetensors").unlink()
    with pytest.raises(FileNotFoundError, match=r"two\.safetensors"):
        dist.load_state_dict(state, tmp_path, **options)


def test_a_failed_load_changes_nothing(tmp_path):
    state, path = {"a": paddle.zeros([2]), "b": paddle.zeros([2, 3])}, tmp_path / "m.safetensors"
    with pytest.raises(FileNotFoundError, match=r"no \.safetensors file"):
        dist.load_state_dict(state, tmp_path, safetensors=True)
    save_file({"a": counted(2), "w": counted(2, 3)}, path)
    with pytest.raises(KeyError, match="lacks b"):
        dist.load_state_dict(state, tmp_path, safetensors=True)
    with pytest.raises(ValueError, match=r'\[3, 2\] after the AOA statement "w\^T -> b"'):
        dist.load_state_dict(
            state, tmp_path, aoa_config=config("w^T -> b", "b -> b"), safetensors=True
        )
    path.write_bytes(path.read_bytes()[:-1])
    with pytest.raises(ValueError, match=r"m\.safetensors' is damaged"):
        dist.load_state_dict(state, tmp_path, aoa_config=config("w -> b"), safetensors=True)
    assert state["a"].tolist() == [0, 0]


@pytest.mark.parametrize("safetensors", [False, True])
def test_a_checkpoint_is_converted_into_a_flattened_part(tmp_path, safetensors):
    saved = {"a": paddle.to_tensor(GRID["a"], "bfloat16"), "step": 3}
    dist.save_state_dict(saved, tmp_path, safetensors=safetensors)
    assert (tmp_path / "0_0.safetensors").exists() == safetensors
    assert paddle.load(tmp_path / "0.metadata").state_dict_metadata["a"][0].global_shape == (2, 3)
    part = dist.ShardedWeight("b", paddle.zeros([3]), [2, 2], [3, 2], [1, 0], True, slice(1, 4))
    state = {"b": part, "step": 0}
    dist.load_state_dict(state, tmp_path, aoa_config=config("a^T -> b"), safetensors=safetensors)
    assert (part.local_tensor.tolist(), state["step"]) == ([4, 2, 5], 3)


def test_tensors_are_read_one_at_a_time(tmp_path):
    one = counted(256, 256)
    save_file({f"w.{n}": one for n in range(32)}, tmp_path / "model.safetensors")
    statements = config("w.$LAYER_ID^T -> w.$LAYER_ID")
    tracemalloc.start()
    try:
        state = {f"w.{n}": paddle.to_tensor(one) for n in range(32)}
        before = tracemalloc.get_traced_memory()[0]
        dist.load_state_dict(state, tmp_path, aoa_config=statements, safetensors=True)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak - before < 8 * one.nbytes
    np.testing.assert_equal(state["w.31"].numpy(), one.T)


def test_weights_that_two_ranks_share(tmp_path):
    rows = {"q": 8, "k": 4, "v": 4, "qkv": 16, "gate": 6, "up": 6, "down": 4}
    stored = {key: counted(rows[key], 3, start=100 * n) for n, key in enumerate(rows)}
    save_file(stored, tmp_path / "model.safetensors")
    jobs.check(tmp_path, 2, "converting", tmp_path)
