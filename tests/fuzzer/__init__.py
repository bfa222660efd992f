"""A differential fuzzer of whole programs: kernels against the NumPy rules.

`drawing` writes a `Program` from the `statements`. `checking` runs it both ways, within the room
that `rounding` finds. `shrinking` cuts a failure down, and `workers` outlives a crash or a hang.
"""
