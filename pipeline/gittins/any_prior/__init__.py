"""Bernoulli arms from any prior, with a fresh one always on offer."""
