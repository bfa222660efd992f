"""What running code needs from the machine: memory, cores and the kernel cache."""
