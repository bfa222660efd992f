"""Computer vision."""

from paddle.vision import ops as ops
