"""Gittins indices: of Beta, Normal and other arms, Whittle indices, and the policies that use them."""

from pipeline.lazy import lazy_names

__getattr__, __dir__, __all__ = lazy_names(
    __name__,
    {
        "beta.index": ["bernoulli_index", "bernoulli_bounds", "bernoulli_table"],
        "chains.index": ["chain_indices"],
        "normal.index": ["normal_index", "normal_table"],
        "restless.index": ["whittle_indices", "NotIndexable"],
        "arms": ["BetaArm", "Chain"],
        "beliefs.belief": ["Belief"],
        "several_arms.values": [
            "next_arm",
            "index_value",
            "greedy_value",
            "optimal_value",
            "greedy_counterexample",
        ],
        "finite_horizon": ["finite_horizon_index"],
        "any_prior.boundary": ["prior_index", "stopping_boundary"],
    },
)
