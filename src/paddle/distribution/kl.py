"""The Kullback-Leibler divergence."""

from __future__ import annotations

import itertools
from collections.abc import Callable
from typing import Any, TypeVar

from paddle.tensor.tensor import Tensor

Divergence = TypeVar("Divergence", bound=Callable[..., Tensor])

_registered: dict[tuple[type, type], Callable[..., Tensor]] = {}


def register_kl(cls_p: type, cls_q: type) -> Callable[[Divergence], Divergence]:
    """A decorator that makes a function the divergence between two classes of distribution."""

    def register(function: Divergence) -> Divergence:
        _registered[cls_p, cls_q] = function
        return function

    return register


def kl_divergence(p: Any, q: Any) -> Tensor:
    """The mean under `p` of `log p - log q`, by the most specific rule for their classes."""
    for pair in itertools.product(type(p).__mro__, type(q).__mro__):
        if pair in _registered:
            return _registered[pair](p, q)
    family = next(kind for kind in type(p).__mro__ if "_divergence" in vars(kind))
    is_general = family.__module__ == "paddle.distribution.distribution"
    if not isinstance(q, type(p) if is_general else family):
        raise NotImplementedError(
            f"There is no divergence of {type(p).__name__} from {type(q).__name__}. "
            "register_kl adds one."
        )
    return p._divergence(q)
