"""Forwards names that have moved."""

from pipeline.exact.boundaries.departures import Departures  # noqa: F401
