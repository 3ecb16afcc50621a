"""Answers questions about a sweep: how fast each policy approaches c, which is best, and from when.

The names below load on first use, so that a command pays only for the libraries that it needs.
"""

from importlib import import_module
from typing import Any

_HOMES = {
    "open_sweep": "analysis.dataset",
    "regret_curves": "analysis.curves",
    "convergence_rates": "analysis.rates",
    "compare": "analysis.comparisons",
    "best_policy": "analysis.comparisons",
    "best_k": "analysis.comparisons",
    "crossovers": "analysis.crossings",
    "check_simulation": "analysis.agreement",
    "discounted_reward": "analysis.discounted",
    "write_report": "analysis.report",
}
__all__ = [*_HOMES, "figures"]


def __getattr__(name: str) -> Any:
    if name == "figures":
        return import_module("analysis.figures")
    if name not in _HOMES:
        raise AttributeError(f"module 'analysis' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)


def __dir__() -> list[str]:
    return __all__
