"""Recording Python code as a graph."""
