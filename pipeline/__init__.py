"""Makes results: simulation, exact values, Gittins indices and sweeps.

The names below load on first use, so that a command pays only for the libraries that it needs.
"""

from importlib import import_module
from typing import Any

_HOMES = {
    "InputError": "pipeline.checks",
    "simulate": "pipeline.simulation",
    "sweep": "pipeline.sweeps",
    "expected_regret": "pipeline.exact",
    "expected_arms": "pipeline.exact",
    "expected_share_below": "pipeline.exact",
    "limit": "pipeline.exact",
    "smallest_k": "pipeline.exact",
    "verdict": "pipeline.exact",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'pipeline' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)
