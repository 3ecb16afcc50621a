"""Forwards names that have moved."""

from pipeline.priors.gauss import ORDER, condense  # noqa: F401
