"""The tensor functions, with Paddle's signatures and under its module paths."""
