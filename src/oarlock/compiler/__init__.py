"""From a traced graph to loop nests: inline, simplify, fuse, and plan memory."""
