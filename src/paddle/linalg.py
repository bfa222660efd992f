"""Linear algebra. Each function takes a stack of matrices, unless it says otherwise."""

from paddle.tensor.linalg import cross, matmul, multi_dot, vecdot

__all__ = ["cross", "matmul", "multi_dot", "vecdot"]
