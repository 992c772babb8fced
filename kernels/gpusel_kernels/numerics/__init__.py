"""Elementary functions, bit masks and random numbers."""
