"""Chooses, for each distance to the next checkpoint, which panels to pool.

Panels are put in one order, common and short-lived first, and a round pools some leading stretch of them.
Pooling more saves draws of single arms, but widens the margin that the round must leave. The choice is
made by dynamic programming over a fixed cost model. It changes speed and the draws, and never their law.
"""

from typing import NamedTuple

import numpy as np

from pipeline.checks import MAX_HORIZON
from pipeline.policies.run_lengths import RunLengths
from pipeline.policies.step_function import StepFunction
from pipeline.priors.base import Floats, Prior
from pipeline.simulation.draws.tail_bounds import TAIL_EXPONENT, most_that_fit
from pipeline.simulation.runs.panels import NODE, PANEL, Panels, bands_between, cut_into_panels
from pipeline.simulation.runs.round_plan import LONGEST_TALLIED_RUN, POOL, SINGLE_ARM_COST, RoundPlan

# Nanoseconds for a pull, a fresh arm while stepping, a pooled type, a round, and a tallied length.
_PULL, _STEPPED_ARM, _TYPE, _ROUND, _LENGTH_DRAW = 0.25, 22.0, 25.0, 100.0, 25.0
_ALWAYS_STEP, _STEP_WHILE_UNPOOLED = 128, 2048
_LEVEL_STARTS = np.outer(2.0 ** np.arange(51), [1, 1.5]).ravel()
# A schedule's smaller blocks are played arm by arm, and so are the bands that few paths reach.
_FEWEST_POOLED_ARMS = 400
_HORIZONS_PLANNED = 30
_NO_SCHEDULE = StepFunction(0, np.empty(0))


class _BandPlan(NamedTuple):
    pools: np.ndarray  # by level
    cut: Panels
    least_run: float
    greatest_run: float


def _arms_to_cover(panels: np.ndarray, pulls: Floats) -> Floats:
    """Estimate how many arms it takes to use up each number of pulls."""
    return 1 / np.minimum(panels["stay"] / pulls[:, None], panels["weight"]).sum(axis=1)


def _in_pooling_order(cut: Panels, pulls: Floats, arms: Floats) -> Panels:
    """Sort by the distance at which a panel is both short-lived and common enough to repay its draws."""
    panels = cut.panels
    types = panels["nodes"] * (panels["longest"] - panels["shortest"] + 1)
    with np.errstate(divide="ignore", invalid="ignore"):
        common_from = np.interp(types * _TYPE / SINGLE_ARM_COST / panels["weight"], arms, pulls, right=np.inf)
    pooled_from = np.maximum(common_from, 8 * TAIL_EXPONENT * panels["longest_stay"])
    order = np.lexsort((panels["longest_stay"], pooled_from))
    order = order[panels["weight"][order] > 0]
    ends = np.cumsum(panels["nodes"])
    nodes = np.concatenate([np.arange(ends[i] - panels["nodes"][i], ends[i]) for i in order])
    return Panels(panels[order], cut.nodes[nodes])


def _leading_pools(panels: np.ndarray) -> np.ndarray:
    """Return the pools of the first 0, 1, 2, … panels."""
    width = panels["longest"] - panels["shortest"] + 1
    tallied = np.where((width > 1) | (panels["longest"] <= LONGEST_TALLIED_RUN), panels["longest"], 0)
    pools = np.zeros(len(panels) + 1, POOL)
    pools["single_panels"] = np.arange(len(pools))[::-1]
    pools["nodes"][1:] = np.cumsum(panels["nodes"])
    pools["tallied"][1:] = np.maximum.accumulate(tallied)
    pools["pulls"][1:] = np.cumsum(panels["stay"])
    # Progress on a run never lengthens what is left of a stay, so E T^k ≤ k!·d^k, as for an exponential.
    pools["variance"][1:] = 2 * np.cumsum(panels["stay_squared"])
    pools["scale"][1:] = np.maximum.accumulate(panels["longest_stay"])
    pools["single_spacing"] = np.append(1 / np.cumsum(panels["weight"][::-1])[::-1], np.inf)
    node_cost = _TYPE * width + np.where(tallied, tallied, 2 * LONGEST_TALLIED_RUN)
    pools["cost"] = np.append(0, np.cumsum(panels["nodes"] * node_cost)) + _LENGTH_DRAW * pools["tallied"]
    return pools


def _cheapest_pools(panels: np.ndarray, pulls: Floats, arms: Floats) -> np.ndarray:
    pools = _leading_pools(panels)
    scale, variance, settling = pools["scale"], pools["variance"], _ROUND + pools["cost"]
    per_arm = SINGLE_ARM_COST / pools["single_spacing"]
    chosen, steps, cost = (
        np.zeros(len(pulls), int),
        np.ones(len(pulls), bool),
        _PULL * pulls + _STEPPED_ARM * arms,
    )
    for level in np.flatnonzero(pulls > _ALWAYS_STEP):
        distance, stay = pulls[level], pulls[level] / arms[level]
        usable = slice(np.searchsorted(scale, distance / TAIL_EXPONENT))
        span = most_that_fit.py_func(distance, stay, variance[usable], scale[usable], 0)  # type: ignore[attr-defined]
        margin = distance - stay * span
        total = settling[usable] + per_arm[usable] * span + np.interp(margin, pulls, cost)
        best = np.where(margin <= pulls[level - 1], total, np.inf).argmin()
        if total[best] < cost[level]:
            chosen[level], steps[level], cost[level] = best, False, total[best]
    by_level = pools[chosen]
    by_level["steps"], by_level["arms"] = steps, arms
    return by_level


def _planned_band(prior: Prior, lengths: RunLengths, horizon: int, least_run: float) -> _BandPlan:
    pulls, cut = _LEVEL_STARTS[horizon >= _LEVEL_STARTS], cut_into_panels(prior, lengths, horizon)
    arms = _arms_to_cover(cut.panels, pulls)
    panels, nodes = _in_pooling_order(cut, pulls, arms)
    pools = _cheapest_pools(panels, pulls, arms)
    cut = Panels(panels[::-1].copy(), nodes[: pools["nodes"].max()].copy())
    for kinds in cut:
        kinds["shortest"] -= lengths.first
        kinds["longest"] -= lengths.first
    return _BandPlan(pools, cut, least_run, lengths.last)


def _unpooled_band(horizon: int) -> _BandPlan:
    pulls = _LEVEL_STARTS[horizon >= _LEVEL_STARTS]
    pools = np.zeros(len(pulls), POOL)
    pools["steps"], pools["single_spacing"] = pulls < _STEP_WHILE_UNPOOLED, 1
    return _BandPlan(pools, Panels(np.empty(0, PANEL), np.empty(0, NODE)), 0, 0)


def _plan(bands: list[_BandPlan], schedule: StepFunction, lengths: RunLengths) -> RoundPlan:
    pools = np.stack([band.pools for band in bands])
    panels, nodes = zip(*(band.cut for band in bands), strict=True)
    for name, parts in (("first_panel", panels), ("first_node", nodes)):
        pools[name] = np.cumsum([0, *map(len, parts[:-1])])[:, None]
    return RoundPlan(
        pools=pools,
        bands=np.array([[band.least_run for band in bands], [band.greatest_run for band in bands]], float),
        nodes=np.concatenate(nodes),
        panels=np.concatenate(panels),
        weight_so_far=np.concatenate([np.cumsum(part["weight"]) for part in panels]),
        longest_tallied=max(int(pools["tallied"].max()), LONGEST_TALLIED_RUN),
        schedule=schedule,
        first_run=lengths.first,
        run_pmf=np.array(lengths.pmf, float),
        run_weight_of_last=np.cumsum(lengths.pmf[::-1]),
        tail=np.array(lengths.tail, float, order="C"),
    )


def plan_for_law(prior: Prior, lengths: RunLengths, horizon: int) -> RoundPlan:
    return _plan([_planned_band(prior, lengths, horizon, lengths.first)], _NO_SCHEDULE, lengths)


def plan_for_schedule(prior: Prior, schedule: StepFunction, horizon: int) -> RoundPlan:
    """Plan each band for its greatest N. A smaller N only shortens a stay, so the same bounds hold for it."""
    tops = [top for _, top in bands_between(1, horizon)]
    edges = np.minimum(schedule.first_above([0, *tops]), MAX_HORIZON)
    starts, ends = edges[:-1], edges[1:]
    large = ends - starts >= _FEWEST_POOLED_ARMS
    bands, horizons = [_unpooled_band(horizon)], 0.0
    for start, end in zip(starts[large], ends[large], strict=True):
        least, greatest = schedule.at([start, end - 1])
        first_end, last_start = np.minimum(schedule.first_above([least, greatest - 1]), end)
        if max(first_end - start, end - last_start) >= _FEWEST_POOLED_ARMS:
            bands.append(_planned_band(prior, RunLengths(int(greatest), np.ones(1)), horizon, least))
            horizons += (end - start) / bands[-1].pools["arms"][-1]
            if horizons > _HORIZONS_PLANNED:
                break
    return _plan(bands, schedule, RunLengths(0, np.ones(1)))
