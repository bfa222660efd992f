"""The engine under `paddle`: tensors, autograd and a fusing compiler.

Everything in this package is internal and may change in any release. Programs use `paddle`.
"""

__version__ = "0.1.0"
