"""Backward passes over the tape, and gradient state of single tensors."""
