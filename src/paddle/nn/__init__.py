"""Layers of neural networks."""

from paddle.nn import functional as functional, initializer as initializer
from paddle.nn.clip import *
from paddle.nn.layer.container import *
from paddle.nn.layer.layers import *
