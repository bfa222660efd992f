"""The ops of neural networks, as functions."""

from paddle.nn.functional.activation import *
from paddle.nn.functional.common import *
from paddle.nn.functional.conv import *
from paddle.nn.functional.input import *
from paddle.nn.functional.norm import *
from paddle.nn.functional.pooling import *
from paddle.nn.functional.resampling import *
from paddle.tensor.diagonals import diag_embed as diag_embed
from paddle.tensor.ops import sigmoid as sigmoid, tanh as tanh
