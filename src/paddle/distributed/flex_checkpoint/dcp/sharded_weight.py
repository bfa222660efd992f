"""Saying which part of a larger tensor each entry of a state dict is."""

from __future__ import annotations

import copy
from collections.abc import Mapping
from typing import TypeAlias

from paddle.distributed.communication.group import Group
from paddle.distributed.fleet.base.topology import model_group
from paddle.framework._sharded_weight import ShardedWeight, one_of, placed
from paddle.tensor.tensor import Tensor

__all__ = ["ShardedStateDict", "ShardedWeight", "build_sharded_state_dict", "shard_weight"]

ShardedStateDict: TypeAlias = dict[str, ShardedWeight]
ShardedWeight._usual_group = lambda: model_group(None)


def shard_weight(key: str, weight: Tensor, axis: int, group: Group) -> ShardedWeight:
    """`weight` as this rank's part of a tensor that `group` shares equally along `axis`."""
    if not group.is_member():
        raise ValueError(f"shard_weight: this rank is not one of {group.ranks}.")
    return one_of(key, weight, axis, group.rank, group.nranks)


def make_replicated_sharded_weight(key: str, tensor: Tensor) -> ShardedWeight:
    """`tensor` as one that every rank has whole."""
    return ShardedWeight(key, tensor, tuple(tensor.shape), tuple(tensor.shape), (0,) * tensor.ndim)


def create_sharded_weight_with_new_local(
    new_key: str, new_local_tensor: Tensor, reference_tensor: ShardedWeight
) -> ShardedWeight:
    """A part of another tensor, which lies where `reference_tensor` does."""
    weight = copy.copy(reference_tensor)
    weight.key, weight.local_tensor = new_key, new_local_tensor
    return weight


def build_sharded_state_dict(
    state_dict: Mapping[str, Tensor], shard_rules: Mapping[str, int] | None = None, prefix: str = ""
) -> ShardedStateDict:
    """`shard_rules` has an axis for each key whose tensor is cut over fleet's model group."""
    rules = shard_rules or {}
    return {
        prefix + key: shard_weight(prefix + key, tensor, rules[key], model_group(None))
        if key in rules
        else placed(prefix + key, tensor)
        for key, tensor in state_dict.items()
    }
