"""The graph IR: typed SSA with nested regions, its printer and its verifier."""
