"""The loop IR: scalar expressions, and the loops and stores that evaluate them."""
