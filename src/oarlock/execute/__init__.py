"""Running graphs: plans, compiled functions, and the two ways to capture a function."""
