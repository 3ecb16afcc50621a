"""Chooses, for each distance to the next checkpoint, which panels to pool.

Panels are put in one order, common and short-lived first, and a round pools some leading stretch of them.
Pooling more saves draws of single arms, but widens the margin that the round must leave. The choice is
made by dynamic programming over a fixed cost model. It changes speed and the draws, and never their law.
"""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from pipeline.policies.failure_runs import GrowingRun, RunLengths, StationaryRun
from pipeline.priors.base import Floats, Prior
from pipeline.simulation.panels import NODE, PANEL, Panels, cut_into_panels
from pipeline.simulation.sure import SURE, surely_fitting

# Nanoseconds for a pull, a fresh arm while stepping, a single arm, a pooled type, and a round.
_PULL, _STEPPED_ARM, _SINGLE_ARM, _TYPE, _ROUND = 0.25, 22.0, 90.0, 25.0, 100.0
_LENGTH_DRAW = 25.0
_ALWAYS_STEP, _STEP_WHILE_GROWING = 128, 2048

STEP = -1
# Above this, a lone run limit's attempts are totalled by bits, and not length by length.
LONGEST_TALLIED_RUN = 256
# A level is half an octave of the pulls left: it starts at 2^i or at 1.5 · 2^i.
_LEVEL_STARTS = np.outer(2.0 ** np.arange(51), [1, 1.5]).ravel()

POOL = np.dtype(
    [
        ("panels", "i8"),  # how many are pooled, or STEP to go pull by pull
        ("nodes", "i8"),
        ("tallied", "i8"),  # the longest attempt that its nodes tally
        ("pulls", "f8"),  # the mean of the pooled pulls, per fresh arm
        ("variance", "f8"),
        ("scale", "f8"),
        ("single_spacing", "f8"),  # fresh arms per single arm
    ]
)


class RoundPlan(NamedTuple):
    """With no panels, N is the arm's number."""

    pools: np.ndarray  # by level
    panels: np.ndarray
    nodes: np.ndarray
    weight_of_last: Floats  # entry i is the total weight of the last i + 1 panels
    first_run: int
    run_pmf: Floats
    run_weight_of_last: Floats
    tail_shape: float


def _arms_to_cover(panels: np.ndarray, pulls: Floats) -> Floats:
    """Estimate how many arms it takes to use up each number of pulls."""
    return 1 / np.minimum(panels["stay"] / pulls[:, None], panels["weight"]).sum(axis=1)


def _in_pooling_order(cut: Panels, pulls: Floats, arms: Floats) -> Panels:
    """Sort by the distance at which a panel is both short-lived and common enough to repay its draws."""
    panels = cut.panels
    types = panels["nodes"] * (panels["longest"] - panels["shortest"] + 1)
    with np.errstate(divide="ignore", invalid="ignore"):
        common_from = np.interp(types * _TYPE / _SINGLE_ARM / panels["weight"], arms, pulls, right=np.inf)
    pooled_from = np.maximum(common_from, 8 * SURE * panels["longest_stay"])
    order = np.lexsort((panels["longest_stay"], pooled_from))
    order = order[panels["weight"][order] > 0]
    ends = np.cumsum(panels["nodes"])
    nodes = np.concatenate([np.arange(ends[i] - panels["nodes"][i], ends[i]) for i in order])
    return Panels(panels[order], cut.nodes[nodes])


def _leading_pools(panels: np.ndarray) -> tuple[np.ndarray, Floats]:
    """Return the pools of the first 0, 1, 2, … panels, and the cost of settling each."""
    width = panels["longest"] - panels["shortest"] + 1
    tallied = np.where((width > 1) | (panels["longest"] <= LONGEST_TALLIED_RUN), panels["longest"], 0)
    pools = np.zeros(len(panels) + 1, POOL)
    pools["panels"] = np.arange(len(pools))
    pools["nodes"][1:] = np.cumsum(panels["nodes"])
    pools["tallied"][1:] = np.maximum.accumulate(tallied)
    pools["pulls"][1:] = np.cumsum(panels["stay"])
    # Progress on a run never lengthens what is left of a stay, so E T^k ≤ k!·d^k, as for an exponential.
    pools["variance"][1:] = 2 * np.cumsum(panels["stay_squared"])
    pools["scale"][1:] = np.maximum.accumulate(panels["longest_stay"])
    node_cost = _TYPE * width + np.where(tallied, tallied, 2 * LONGEST_TALLIED_RUN)
    return pools, np.append(0, np.cumsum(panels["nodes"] * node_cost)) + _LENGTH_DRAW * pools["tallied"]


def _cheapest_pools(panels: np.ndarray, pulls: Floats, arms: Floats, first_run: int) -> np.ndarray:
    pools, settling = _leading_pools(panels)
    single_weight = np.append(np.cumsum(panels["weight"][::-1])[::-1], 0)
    pools["single_spacing"] = np.divide(
        1, single_weight, out=np.full(len(pools), np.inf), where=single_weight > 0
    )
    by_level = np.zeros(len(pulls), POOL)
    by_level["panels"] = STEP
    cost = _PULL * pulls + _STEPPED_ARM * arms
    for level in np.flatnonzero(pulls > _ALWAYS_STEP):
        distance, stay = pulls[level], pulls[level] / arms[level]
        usable = pools[: np.searchsorted(pools["scale"], distance / SURE)]
        span = surely_fitting.py_func(distance, stay, usable["variance"], usable["scale"], 0)  # type: ignore[attr-defined]
        margin, singles = distance - stay * span, single_weight[: len(usable)] * span
        total = _ROUND + settling[: len(usable)] + _SINGLE_ARM * singles + np.interp(margin, pulls, cost)
        best = np.where(margin <= pulls[level - 1], total, np.inf).argmin()
        if total[best] < cost[level]:
            by_level[level], cost[level] = pools[best], total[best]
            if singles[best] > max(16, first_run) and first_run <= LONGEST_TALLIED_RUN:
                by_level["tallied"][level] = max(pools["tallied"][best], LONGEST_TALLIED_RUN)
    return by_level


def _plan(pools: np.ndarray, cut: Panels, lengths: RunLengths) -> RoundPlan:
    last_panels, last_runs = np.cumsum(cut.panels["weight"][::-1]), np.cumsum(lengths.pmf[::-1])
    nodes = cut.nodes[: pools["nodes"].max()].copy()
    return RoundPlan(
        pools, cut.panels, nodes, last_panels, lengths.first, lengths.pmf, last_runs, lengths.tail_shape
    )


@lru_cache(maxsize=16)
def round_plan(prior: Prior, policy: StationaryRun | GrowingRun, horizon: int) -> RoundPlan:
    pulls = _LEVEL_STARTS[horizon >= _LEVEL_STARTS]
    if isinstance(policy, GrowingRun):
        pools = np.zeros(len(pulls), POOL)
        pools["panels"][pulls < _STEP_WHILE_GROWING] = STEP
        return _plan(pools, Panels(np.empty(0, PANEL), np.empty(0, NODE)), RunLengths(1, np.ones(1)))
    lengths = policy.run_lengths(prior)
    cut = cut_into_panels(prior, lengths, horizon)
    arms = _arms_to_cover(cut.panels, pulls)
    cut = _in_pooling_order(cut, pulls, arms)
    return _plan(_cheapest_pools(cut.panels, pulls, arms, lengths.first), cut, lengths)
