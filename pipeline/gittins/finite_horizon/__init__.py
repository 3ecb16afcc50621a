"""An arm with a horizon and no discount: its index, and the stopping rule that attains it."""

from pipeline.gittins.finite_horizon.index import INDEX_EXACT_HORIZON, best_stopping, finite_horizon_index

__all__ = ["INDEX_EXACT_HORIZON", "best_stopping", "finite_horizon_index"]
