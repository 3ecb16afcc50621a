"""Figures. Each function takes a sweep, or any selection from one, and returns a matplotlib Figure.

`ax` is your own Axes, or a list or array of them with one for each prior. The figure is then drawn there, in
your style, with its legend on the first and no footnote. `labels` maps stored labels to your own text, which
matplotlib reads as it does any other; the rest get their `analysis.readable_labels`.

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
from analysis.figures.replicates import arm_gap, distribution, sample_paths

__all__ = [
    "arm_gap",
    "average_reward",
    "best_k",
    "best_policy_map",
    "distribution",
    "excess_regret",
    "gap",
    "index_map",
    "limits",
    "local_slopes",
    "m_distributions",
    "poor_share",
    "regret_over_bound",
    "regret_over_least",
    "sample_paths",
]
