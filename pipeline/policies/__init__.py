"""Rules for when to leave an arm."""

from pipeline.policies import m_dist
from pipeline.policies.base import Policy
from pipeline.policies.custom import Custom
from pipeline.policies.failure_runs import FixedRun, GrowingRun, HeavyRun, RandomRun
from pipeline.policies.gittins import Gittins
from pipeline.policies.recalling import EmpiricalCBT, ForcedSampling, Greedy, Thompson, UCBAir
from pipeline.policies.thresholds import CBT, AlphaRate, KFailure, SuccessRun, TwoTarget

__all__ = [
    "CBT",
    "AlphaRate",
    "Custom",
    "EmpiricalCBT",
    "FixedRun",
    "ForcedSampling",
    "Gittins",
    "Greedy",
    "GrowingRun",
    "HeavyRun",
    "KFailure",
    "Policy",
    "RandomRun",
    "SuccessRun",
    "Thompson",
    "TwoTarget",
    "UCBAir",
    "m_dist",
]
