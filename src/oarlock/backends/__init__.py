"""Back ends, which turn loop nests into code for a device."""
