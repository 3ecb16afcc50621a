"""Logs of Poisson chances and of binomial coefficients, with no large terms that cancel at 1e15 counts."""

import math

from pipeline.kernels.jit import helper

# From here on, four terms of Stirling's series are good to 2e-14.
_STIRLING_FROM = 16


@helper
def log_poisson_pmf(count: float, mean: float, excess: float) -> float:
    """Return the log-chance of a count, whole or not. `excess` is count − mean, with all its digits."""
    if count <= 0:
        return excess
    if count < _STIRLING_FROM:
        return count * math.log(mean) - mean - math.lgamma(count + 1)
    log_ratio = math.log1p(excess / mean) if abs(excess) < mean / 2 else math.log(count / mean)
    r = 1 / count
    stirling = r * (1 / 12 - r * r * (1 / 360 - r * r * (1 / 1260 - r * r / 1680)))
    return excess - count * log_ratio - math.log(2 * math.pi * count) / 2 - stirling


@helper
def log_orders(successes: float, failures: float) -> float:
    """Return log C(successes + failures, successes)."""
    if not successes or not failures:
        return 0.0
    pulls = successes + failures
    stirling = log_poisson_pmf(successes, successes, 0.0) + log_poisson_pmf(failures, failures, 0.0)
    entropy = successes * math.log1p(failures / successes) + failures * math.log1p(successes / failures)
    return entropy + stirling - log_poisson_pmf(pulls, pulls, 0.0)
