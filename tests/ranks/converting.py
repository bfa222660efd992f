"""Hugging Face's files into weights that two ranks share, and back: `converting.py FOLDER`."""

import sys
from pathlib import Path

import numpy as np
import pytest
from safetensors.numpy import load_file

import paddle
import paddle.distributed as dist
from paddle.distributed.flex_checkpoint.dcp.full_param import full_param

dist.init_parallel_env()
RANK, FOLDER = dist.get_rank(), Path(sys.argv[1])
STORED = load_file(FOLDER / "model.safetensors")
HEADS = "num_heads=4, num_key_value_groups=2"
CONFIG = {
    "aoa_statements": [
        f"q^T, k^T, v^T -> grouped, fused_qkv, {HEADS}",
        f"qkv^T -> old, fused_qkv_old, {HEADS}",
        "gate^T, up^T -> ffn, fused_ffn",
        "down^T -> down",
    ]
}


def half(array):
    return np.split(array, 2)[RANK].T


def columns(key, width):
    return dist.ShardedWeight(
        key, paddle.zeros([3, width]), (3, width), (3, 2 * width), (0, RANK * width)
    )


state = {key: columns(key, n) for key, n in {"grouped": 8, "old": 8, "ffn": 6, "down": 2}.items()}
dist.load_state_dict(state, FOLDER, aoa_config=CONFIG, safetensors=True)
expected = {
    "grouped": [STORED[key] for key in "qkv"],
    "old": np.split(STORED["qkv"], [8, 12]),
    "ffn": [STORED["gate"], STORED["up"]],
    "down": [STORED["down"]],
}
for key, roles in expected.items():
    np.testing.assert_equal(state[key].local_tensor.numpy(), np.hstack(list(map(half, roles))))

backwards = CONFIG | {"aoa_config_reverse": True}
alone = [dist.new_group([n]) for n in range(2)][RANK]
for groups in {}, {"h_group": alone, "v_group": dist.new_group([0, 1])}:
    found = {key: x.numpy() for key, x in full_param(state, backwards, **groups)}
    np.testing.assert_equal(found, STORED)

# As in a pipeline, each rank has tensors that the other lacks.
stages = dict(full_param({f"stage{RANK}": paddle.full([1], RANK, "bfloat16")}))
assert {key: x.tolist() for key, x in stages.items()} == {"stage0": [0], "stage1": [1]}

# One process undoes the grouping of a checkpoint that two have saved.
dist.save_state_dict(state, FOLDER / "saved", safetensors=True)
found = dist.load_merged_state_dict(FOLDER / "saved", aoa_config=backwards)
np.testing.assert_equal({key: x.numpy() for key, x in found.items()}, STORED)

with pytest.raises(KeyError, match="lacks absent"):
    dist.load_state_dict(
        {"absent" if RANK else "q": paddle.zeros([8, 3])}, FOLDER, safetensors=True
    )

# A group that is made by hand holds only the rank that has made it.
dist.all_reduce(x := paddle.ones([1]), group=type(alone)(0, None, [0]))
assert x.item() == 1
print("checked")
