"""Sweeps: the grid (Hydra), the clusters (Dask), the store (Zarr) and the run."""

from pipeline.lazy import lazy_names

__getattr__, __dir__, __all__ = lazy_names(
    __name__,
    {
        "request": ["Request"],
        "clusters.base": ["SweepFailed"],
        "run": ["run_requests", "sweep"],
        "reading": ["open_store"],
        "location": ["latest_store"],
    },
)
