"""Exact values: long-run limits, verdicts, rates and expectations at any horizon, with no Monte Carlo."""

from pipeline.exact.curves import (
    RELATIVE_ERROR,
    Curves,
    exact_curves,
    expected_arms,
    expected_regret,
    expected_share_below,
    seconds_for_curves,
)
from pipeline.exact.least_regrets import least_regret, no_recall_regret, seconds_for_least_regret
from pipeline.exact.rates import Rate, lower_bound, predicted_rate
from pipeline.exact.verdicts import Verdict, limit, smallest_k, verdict

__all__ = [
    "RELATIVE_ERROR",
    "Curves",
    "Rate",
    "Verdict",
    "exact_curves",
    "expected_arms",
    "expected_regret",
    "expected_share_below",
    "least_regret",
    "limit",
    "lower_bound",
    "no_recall_regret",
    "predicted_rate",
    "seconds_for_curves",
    "seconds_for_least_regret",
    "smallest_k",
    "verdict",
]
