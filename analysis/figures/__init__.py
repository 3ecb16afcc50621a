"""Figures. Each function takes a sweep, or any selection from one, and returns a matplotlib Figure.

One with nothing to draw raises InputError, and says what it needs.
"""

from analysis.figures.choices import best_k, best_policy_map, limits
from analysis.figures.curves import gap, local_slopes, m_distributions, poor_share, regret_over_bound
from analysis.figures.indices import index_map
from analysis.figures.paths import sample_paths

__all__ = [
    "best_k",
    "best_policy_map",
    "gap",
    "index_map",
    "limits",
    "local_slopes",
    "m_distributions",
    "poor_share",
    "regret_over_bound",
    "sample_paths",
]
