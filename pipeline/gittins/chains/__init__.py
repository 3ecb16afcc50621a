"""Arms that are finite Markov chains, and the files that hold them."""
