"""Control flow that can be a part of a graph."""

from paddle.static.nn.control_flow import cond, while_loop

__all__ = ["cond", "while_loop"]
