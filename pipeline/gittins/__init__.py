"""Gittins indices: of Beta, Normal and other arms, Whittle indices, and the policies that use them."""

from pipeline.lazy import lazy_names

__getattr__, __dir__, __all__ = lazy_names(
    __name__,
    {
        "bernoulli": ["bernoulli_index", "bernoulli_bounds", "bernoulli_table"],
        "chains": ["chain_indices"],
        "normal": ["normal_index", "normal_table"],
        "whittle": ["whittle_indices", "NotIndexable"],
        "arms": ["BetaArm", "Chain"],
        "beliefs": ["Belief"],
        "bandits": ["next_arm", "index_value", "greedy_value", "optimal_value", "greedy_counterexample"],
        "finite_horizon": ["finite_horizon_index"],
        "boundary": ["prior_index", "stopping_boundary"],
    },
)
