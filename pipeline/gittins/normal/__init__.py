"""Arms with Normal rewards of known variance."""
