"""Cuts the arms of a stationary policy into panels, and gives the short-lived panels a few types each.

A panel is a band of run limits N by an interval of ranks, narrow enough that the mean stay
d = (e^(Nλ) − 1)/θ varies by a modest factor across it. Its types are the nodes of a Gauss rule in λ for the
prior restricted to it, so pooled arms keep the moments of their stays, successes and regret.
"""

import math
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pipeline.policies.run_lengths import RunLengths
from pipeline.priors.base import Floats, Prior
from pipeline.priors.gauss import gauss_rules
from pipeline.priors.quadrature import Quadrature, quadrature

Indices = NDArray[np.int64]

_BAND_RATIO = 1.06
_PANEL_WIDTH = 2.0  # in Nλ
_MOST_NODES = 10

PANEL = np.dtype(
    [
        ("shortest", "i8"),  # the band of N; past the table's end it stands for the law's whole tail
        ("longest", "i8"),
        ("best_rank", "f8"),
        ("rank_width", "f8"),
        ("weight", "f8"),
        ("stay", "f8"),  # Σ weight · d over its types; infinite for a panel that has none
        ("stay_squared", "f8"),
        ("longest_stay", "f8"),
        ("nodes", "i8"),
    ]
)
NODE = np.dtype(
    [
        ("shortest", "i8"),
        ("longest", "i8"),
        ("theta", "f8"),
        ("shortfall", "f8"),
        ("rate", "f8"),
        ("growth", "f8"),  # 1/(1 − θ)
        ("weight", "f8"),  # under the prior alone
    ]
)


class Panels(NamedTuple):
    """Every arm lies in one panel. The nodes are listed panel by panel."""

    panels: np.ndarray
    nodes: np.ndarray


def mean_stay(rate: Floats, run_limit: Floats | float) -> Floats:
    rate = np.maximum(rate, 1e-300)
    with np.errstate(over="ignore"):
        return np.expm1(rate * run_limit) / -np.expm1(-rate)


def bands_between(first: int, last: int) -> Iterator[tuple[int, int]]:
    """Cut these run limits into bands that are narrow enough to share their nodes."""
    while first <= last:
        longest = min(max(first, int(first * _BAND_RATIO)), last)
        yield first, longest
        first = longest + 1


def _spread(shortest: int, longest: int, depth: float) -> Callable[[Floats], Floats]:
    """Return a scale that moves as fast as min(Nλ, depth) does for any N in the range."""

    def spread(rate: Floats) -> Floats:
        exponent = longest * np.minimum(rate, depth / shortest) / depth
        return depth * (np.minimum(exponent, 1) + np.log(np.maximum(exponent, 1)))

    return spread


def _band_nodes(
    rule: Quadrature, c: float, band: tuple[int, int], starts: Indices, tolerance: Floats
) -> np.ndarray:
    """Return the nodes, shaped (panel, node), of the panels that begin at these strips."""
    rate, shortfall, weight = (
        column[starts[0] :].ravel() for column in (rule.failure_rate, rule.shortfall, rule.weight)
    )
    starts = (starts - starts[0]) * rule.weight.shape[1]
    # Offsets from each panel's best arm keep a lone atom exact.
    sizes = np.diff(starts, append=len(rate))
    offset = rate - np.repeat(rate[starts], sizes)
    node_offset, node_weight = gauss_rules(offset * band[1], weight, sizes, _MOST_NODES, tolerance)
    node_offset /= band[1]
    nodes = np.zeros(node_weight.shape, NODE)
    nodes["shortest"], nodes["longest"], nodes["weight"] = *band, node_weight
    nodes["rate"] = np.maximum(rate[starts, None] + node_offset, 0)
    nodes["theta"], nodes["growth"] = -np.expm1(-nodes["rate"]), np.exp(nodes["rate"])
    best = shortfall[starts, None]
    nodes["shortfall"] = np.clip(best + (1 - c + best) * np.expm1(-node_offset), 0, c)
    return nodes


def _unpooled(shortest: int, longest: int, rank_width: float, band_weight: float) -> np.ndarray:
    return np.array(
        [(shortest, longest, 0, rank_width, rank_width * band_weight, np.inf, np.inf, np.inf, 0)], PANEL
    )


def _band_panels(rule: Quadrature, c: float, band: tuple[int, int], pmf: Floats, horizon: int) -> Panels:
    exponent = band[1] * rule.failure_rate.max(axis=1)
    # The best arms stay too long to be pooled at any checkpoint.
    lasting = int(np.count_nonzero(exponent > math.log(horizon)))
    best = _unpooled(*band, rule.rank_edges[lasting], pmf.sum())
    if lasting == len(exponent):
        return Panels(best, np.empty(0, NODE))
    starts = lasting + np.flatnonzero(np.diff(exponent[lasting:] // _PANEL_WIDTH, prepend=-1))
    # A panel's m arms have a relative spread of 1/√m, and its bias is kept below 1e-4 of that.
    weight = np.add.reduceat(rule.weight.sum(axis=1), starts) * pmf.sum()
    most_arms = horizon * np.minimum(weight, np.exp(_PANEL_WIDTH - exponent[starts]))
    nodes = _band_nodes(rule, c, band, starts, 1e-4 / np.sqrt(np.maximum(most_arms, 1e6)))
    stay = mean_stay(nodes["rate"][..., None], np.arange(band[0], band[1] + 1.0))
    weight = nodes["weight"][..., None] * pmf
    panels = np.zeros(len(starts), PANEL)
    panels["shortest"], panels["longest"], panels["best_rank"] = *band, rule.rank_edges[starts]
    panels["rank_width"] = nodes["weight"].sum(axis=1)
    panels["weight"] = weight.sum(axis=(1, 2))
    panels["stay"] = (weight * stay).sum(axis=(1, 2))
    panels["stay_squared"] = (weight * stay**2).sum(axis=(1, 2))
    panels["longest_stay"] = np.where(weight > 0, stay, 0).max(axis=(1, 2))
    panels["nodes"] = np.count_nonzero(nodes["weight"], axis=1)
    return Panels(np.append(best, panels), nodes[nodes["weight"] > 0])


def cut_into_panels(prior: Prior, lengths: RunLengths, horizon: int) -> Panels:
    # A run limit that under one arm in `horizon` reaches is too rare to pool.
    at_least = np.cumsum(lengths.pmf[::-1])[::-1]
    last_pooled = lengths.first + max(int(np.count_nonzero(at_least * horizon > 1)) - 1, 0)
    rule = quadrature(prior, _spread(lengths.first, last_pooled, math.log(horizon) + 1))
    parts = [
        _band_panels(
            rule, prior.c, (low, high), lengths.pmf[low - lengths.first : high + 1 - lengths.first], horizon
        )
        for low, high in bands_between(lengths.first, last_pooled)
    ]
    rare = _unpooled(last_pooled + 1, lengths.last, 1, lengths.pmf[last_pooled + 1 - lengths.first :].sum())
    tail = _unpooled(lengths.last + 1, lengths.last + 1, 1, lengths.tail_weight)
    return Panels(
        np.concatenate([*(part.panels for part in parts), rare, tail]),
        np.concatenate([part.nodes for part in parts]),
    )
