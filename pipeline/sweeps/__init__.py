"""Plans a sweep, and runs it on a cluster into a store."""

from pipeline.lazy import lazy_names

__getattr__, __dir__, __all__ = lazy_names(
    __name__,
    {
        ".store.request": ["Request"],
        ".clusters.base": ["SweepFailed"],
        "run": ["run_requests", "sweep"],
        ".store.reading": ["open_store"],
        ".store.location": ["latest_store"],
    },
)
