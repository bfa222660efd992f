"""What a model's case is, and the inputs that cases share. This runs under both frameworks."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

import paddle

IS_OARLOCK = paddle.version.commit.startswith("oarlock")


@dataclass
class Case:
    model: paddle.nn.Layer
    inputs: tuple[Any, ...]
    #: What is compiled and compared: a function of the inputs. By default it is the model.
    call: Callable[..., Any] | None = None
    #: Whether the model is in training mode. Its dropout is then switched off.
    trains: bool = False
    #: Why `full_graph=True` must refuse the model, if it must.
    reads_values: str = ""
    #: Whether the reference is computed in float64, because PaddlePaddle's gradients in float32 are
    #: further from those than the tolerance.
    needs_float64: bool = False


def floats(*shape, low=-1.0, high=1.0):
    return paddle.to_tensor(np.random.uniform(low, high, shape).astype("float32"))


def images(side, batch=2):
    return floats(batch, 3, side, side)


def tokens(length=12, batch=2):
    return paddle.to_tensor(np.random.randint(5, 90, (batch, length)).astype("int64"))
