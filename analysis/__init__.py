"""Answers questions about a sweep: how fast each policy approaches c, which is best, and from when."""

from pipeline.lazy import lazy_names

__getattr__, __dir__, __all__ = lazy_names(
    __name__,
    {
        "opening": ["open_sweep", "in_natural_order"],
        "curves": ["regret_curves"],
        "rates": ["convergence_rates"],
        "comparisons": ["compare", "best_policy", "best_k"],
        "worst_priors": ["worst_case"],
        "risk": ["gap_quantiles", "settling_time"],
        "crossings": ["crossovers"],
        "agreement": ["check_simulation"],
        "discounted": ["discounted_reward"],
        "names": ["readable_labels"],
        "latex": ["latex_table"],
        "report": ["write_report"],
        "figures": [],
    },
)
