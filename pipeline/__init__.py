"""Makes results: simulation, exact values, Gittins indices and sweeps."""

from pipeline.lazy import lazy_names

__version__ = "0.3.0"

__getattr__, __dir__, __all__ = lazy_names(
    __name__,
    {
        "checks": ["InputError"],
        "simulation": ["simulate"],
        "sweeps": ["sweep"],
        "exact": [
            "expected_regret",
            "expected_arms",
            "expected_share_below",
            "least_regret",
            "limit",
            "smallest_k",
            "verdict",
        ],
    },
)
