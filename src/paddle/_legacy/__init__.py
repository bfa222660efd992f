"""Paddle's legacy op types, with their slots and attributes, over the op table."""
