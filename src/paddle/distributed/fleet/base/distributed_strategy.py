"""What a program asks of `fleet`."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

#: These would change what is computed, and are not built.
_LACKING = (
    *("a_sync", "adaptive_localsgd", "amp", "asp", "auto", "dgc", "elastic", "gradient_merge"),
    *("lamb", "lars", "localsgd", "pipeline", "qat", "semi_auto", "sharding", "tensor_parallel"),
)


class DistributedStrategy:
    """`hybrid_configs` has the degree of each kind of parallelism. Assigning to it updates it."""

    def __init__(self) -> None:
        self._hybrid: dict[str, Any] = {
            "dp_degree": -1,
            **{f"{kind}_degree": 1 for kind in ("mp", "pp", "sharding", "sep")},
            "order": ["dp", "pp", "sharding", "sep", "mp"],
        }
        self._pipeline: dict[str, Any] = {"micro_batch_size": 1, "accumulate_steps": 1}
        self.find_unused_parameters = False
        self.fuse_grad_size_in_MB, self.last_comm_group_size_MB = 32, 1
        self.tensor_parallel_configs: dict[str, Any] = {"tensor_init_seed": -1}
        vars(self).update(dict.fromkeys(_LACKING, False))

    @property
    def hybrid_configs(self) -> dict[str, Any]:
        return self._hybrid

    @hybrid_configs.setter
    def hybrid_configs(self, configs: Mapping[str, Any]) -> None:
        self._hybrid = {**self._hybrid, **configs}

    @property
    def pipeline_configs(self) -> dict[str, Any]:
        return self._pipeline

    @pipeline_configs.setter
    def pipeline_configs(self, configs: Mapping[str, Any]) -> None:
        self._pipeline = {**self._pipeline, **configs}

    def _require_built(self) -> None:
        lacking = [name for name in _LACKING if getattr(self, name)]
        for key, degree in self._hybrid.items():
            is_built = key in ("dp_degree", "mp_degree", "pp_degree", "sharding_degree")
            lacking += [key] * (key.endswith("_degree") and not is_built and degree > 1)
        if lacking:
            raise NotImplementedError(f"fleet does not support {', '.join(lacking)}.")
