"""Tensors, the tape that they record, `bind`, and the gate that every write goes through."""
