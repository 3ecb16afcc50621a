"""Rules for when to leave an arm."""

from pipeline.policies import m_dist
from pipeline.policies.base import Policy
from pipeline.policies.custom import Custom
from pipeline.policies.failure_runs import FixedRun, HeavyRun, RandomRun
from pipeline.policies.gittins import Gittins
from pipeline.policies.horizon_index import HorizonIndex
from pipeline.policies.index import Index
from pipeline.policies.recalling import EmpiricalCBT, ForcedSampling, Greedy, Thompson, UCBAir
from pipeline.policies.rival_boundaries import CBT, AlphaRate, KFailure, SuccessRun, TwoTarget
from pipeline.policies.schedules import GrowingRun
from pipeline.policies.user_boundary import Boundary

__all__ = [
    "CBT",
    "AlphaRate",
    "Boundary",
    "Custom",
    "EmpiricalCBT",
    "FixedRun",
    "ForcedSampling",
    "Gittins",
    "Greedy",
    "GrowingRun",
    "HeavyRun",
    "HorizonIndex",
    "Index",
    "KFailure",
    "Policy",
    "RandomRun",
    "SuccessRun",
    "Thompson",
    "TwoTarget",
    "UCBAir",
    "m_dist",
]
