"""Layers of neural networks."""

from paddle.nn import functional as functional, init as init, initializer as initializer
from paddle.nn.clip import *
from paddle.nn.layer.common import *
from paddle.nn.layer.container import *
from paddle.nn.layer.layers import *
