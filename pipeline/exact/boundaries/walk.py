"""Forwards names that have moved."""

from pipeline.exact.boundaries.staged_walk import _departures as departures_of  # noqa: F401
