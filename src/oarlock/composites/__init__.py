"""Named ops made of primitives, which stay whole in a graph until the compiler inlines them."""
