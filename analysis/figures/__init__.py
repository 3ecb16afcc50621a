"""Figures. Each function takes a sweep, or any selection from one, and returns a matplotlib Figure.

`figsize` is the new figure's width and height in inches. With a height of None, as in `(6.5, None)`, it is as
tall as its panels need. Or `ax` is your own Axes, or a list or array of them with one for each prior. The
figure is then drawn there, in your style and with no footnote. The first of them has the legend, which lies
outside the panels; if your figure has no layout engine, it gets the constrained one to make room.
`labels` maps stored labels to your own text, which matplotlib reads as it does any other; the rest get their
`analysis.readable_labels`.

A figure with nothing to draw raises InputError, and says what it needs.
"""

from analysis.figures.choices import best_k, limits
from analysis.figures.curves import (
    average_reward,
    excess_regret,
    gap,
    local_slopes,
    m_distributions,
    poor_share,
    regret_over_bound,
    regret_over_least,
)
from analysis.figures.indices import index_map
from analysis.figures.policy_map import best_policy_map
from analysis.figures.replicates import arm_gap, distribution, gap_quantiles, sample_paths

__all__ = [
    "arm_gap",
    "average_reward",
    "best_k",
    "best_policy_map",
    "distribution",
    "excess_regret",
    "gap",
    "gap_quantiles",
    "index_map",
    "limits",
    "local_slopes",
    "m_distributions",
    "poor_share",
    "regret_over_bound",
    "regret_over_least",
    "sample_paths",
]
