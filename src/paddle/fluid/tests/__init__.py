"""Where Paddle 2 kept its tests."""
