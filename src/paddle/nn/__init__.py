"""Layers of neural networks."""

from paddle._core.module_paths import also_under as _also_under
from paddle.nn import (
    attention as attention,
    functional as functional,
    init as init,
    initializer as initializer,
    quant as quant,
    utils as utils,
)
from paddle.nn.clip import *
from paddle.nn.decode import *
from paddle.nn.layer import loss as loss
from paddle.nn.layer.activation import *
from paddle.nn.layer.common import *
from paddle.nn.layer.container import *
from paddle.nn.layer.conv import *
from paddle.nn.layer.distance import *
from paddle.nn.layer.layers import *
from paddle.nn.layer.loss import *
from paddle.nn.layer.many_classes import *
from paddle.nn.layer.norm import *
from paddle.nn.layer.padding import *
from paddle.nn.layer.pooling import *
from paddle.nn.layer.rnn import *
from paddle.nn.layer.rnn_cells import *
from paddle.nn.layer.transformer import *
from paddle.nn.layer.vision import *
from paddle.nn.utils import spectral_norm as spectral_norm

_also_under("paddle.nn.layer", "activation common conv loss norm pooling rnn vision")
