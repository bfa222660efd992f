"""Paddle 3's names for programs and their parts. They are the same classes as the older ones."""

from paddle.pir import core as core
from paddle.static import Operator as Operation, Program, Variable as Value
from paddle.static._program import Block

__all__ = ["Block", "Operation", "Program", "Value"]
