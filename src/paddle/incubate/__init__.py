"""What Paddle offers ahead of its stable API."""

from paddle.incubate import nn as nn, optimizer as optimizer, tensor as tensor
