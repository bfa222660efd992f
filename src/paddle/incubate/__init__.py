"""What Paddle offers ahead of its stable API."""

from paddle.incubate import (
    autograd as autograd,
    jit as jit,
    nn as nn,
    optimizer as optimizer,
    tensor as tensor,
)
from paddle.incubate._graphs import *
from paddle.incubate._operators import *
from paddle.incubate.jit import inference as inference
from paddle.incubate.optimizer import LookAhead as LookAhead, ModelAverage as ModelAverage
