"""Sweeps: the grid (Hydra), the clusters (Dask), the store (Zarr) and the run.

The names below load on first use, so that `longrun-sweep --help` imports none of those libraries.
"""

from importlib import import_module
from typing import Any

_HOMES = {
    "Request": "pipeline.sweeps.request",
    "SweepFailed": "pipeline.sweeps.clusters.base",
    "run_requests": "pipeline.sweeps.run",
    "sweep": "pipeline.sweeps.run",
    "open_store": "pipeline.sweeps.reading",
    "latest_store": "pipeline.sweeps.location",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'pipeline.sweeps' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)
