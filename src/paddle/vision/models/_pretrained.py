"""Fills a model with its published weights."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import TypeVar

import paddle
from paddle import nn

_Model = TypeVar("_Model", bound=nn.Layer)

#: The two places where Paddle's makers publish weights.
HAPI = "https://paddle-hapi.bj.bcebos.com/models"
IMAGENET = "https://paddle-imagenet-models-name.bj.bcebos.com/dygraph"


def built(
    make: Callable[[], _Model], pretrained: bool, name: str, urls: Mapping[str, tuple[str, str]]
) -> _Model:
    """What `make` gives. If `pretrained`, it has the weights whose address and md5 `urls` holds."""
    if not pretrained:
        return make()
    if name not in urls:
        raise AssertionError(
            f"No weights are published for {name}, only for {', '.join(urls)}. "
            "Pass pretrained=False."
        )
    from paddle.utils import download  # noqa: PLC0415

    model = make()
    model.set_state_dict(paddle.load(download.get_weights_path_from_url(*urls[name])))
    return model
