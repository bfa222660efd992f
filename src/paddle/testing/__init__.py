"""Paddle's harnesses for testing ops. `python -m paddle.testing FILE` runs such a test."""

from paddle.testing.op_test import OpTest, OpTestTool
from paddle.testing.op_test_xpu import XPUOpTest

__all__ = ["OpTest", "OpTestTool", "XPUOpTest"]
