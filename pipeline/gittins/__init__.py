"""Gittins indices: of beliefs, Beta arms and Markov chains, and the policies that use them.

The names below load on first use, so that a single index does not pay for SciPy or xarray.
"""

from importlib import import_module
from typing import Any

_HOMES = {
    "bernoulli_index": "bernoulli",
    "bernoulli_bounds": "bernoulli",
    "bernoulli_table": "bernoulli",
    "chain_indices": "chains",
    "BetaArm": "arms",
    "Chain": "arms",
    "Belief": "beliefs",
    "next_arm": "bandits",
    "index_value": "bandits",
    "greedy_value": "bandits",
    "optimal_value": "bandits",
    "greedy_counterexample": "bandits",
    "prior_index": "boundary",
    "stopping_boundary": "boundary",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'pipeline.gittins' has no attribute {name!r}")
    return getattr(import_module(f"pipeline.gittins.{_HOMES[name]}"), name)
