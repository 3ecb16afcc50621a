"""Random numbers inside kernels: streams, distributions, arms, pulls as bits, and bounds on their sums."""
