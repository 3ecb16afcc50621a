"""Gittins indices: of beliefs, Beta arms and Markov chains, and the policies that use them."""

from pipeline.lazy import lazy_names

__getattr__, __dir__, __all__ = lazy_names(
    __name__,
    {
        "bernoulli": ["bernoulli_index", "bernoulli_bounds", "bernoulli_table"],
        "chains": ["chain_indices"],
        "arms": ["BetaArm", "Chain"],
        "beliefs": ["Belief"],
        "bandits": ["next_arm", "index_value", "greedy_value", "optimal_value", "greedy_counterexample"],
        "finite_horizon": ["finite_horizon_index"],
        "boundary": ["prior_index", "stopping_boundary"],
    },
)
