"""Rules for when to leave an arm."""

from pipeline.policies import m_dist
from pipeline.policies.base import Policy
from pipeline.policies.failure_runs import FixedRun, GrowingRun, HeavyRun, RandomRun

__all__ = [
    "FixedRun",
    "GrowingRun",
    "HeavyRun",
    "Policy",
    "RandomRun",
    "m_dist",
]
