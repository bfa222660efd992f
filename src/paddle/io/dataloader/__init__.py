"""The parts of `paddle.io.DataLoader`."""
