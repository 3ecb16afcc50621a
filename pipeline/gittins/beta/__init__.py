"""Bernoulli arms with Beta beliefs."""
