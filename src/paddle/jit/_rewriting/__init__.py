"""Rewrites Python's control flow, so that a graph can hold the branches and loops on tensors.

`source` finds a function's syntax tree. `jumps` turns break, continue and return into flags, and
`blocks` then turns each branch and loop body into a function that `runtime` runs or traces, while
`effects` watches what it changes. `functions` puts these together.
"""
