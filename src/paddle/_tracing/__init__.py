"""What `paddle.jit` and `paddle.static` share: input specs, and values under control flow."""
