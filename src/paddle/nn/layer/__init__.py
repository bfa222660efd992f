"""The layer classes, under Paddle's module paths."""
