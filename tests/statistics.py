"""Shared statistical checks. Each has one stated false-alarm rate."""

import numpy as np
from scipy import stats

# The whole suite makes about ten thousand comparisons, so it cries wolf on about one seed in a thousand.
FALSE_ALARM = 1e-7


def fit_pvalue(sample, cdf, edges):
    """Return the p-value of Pearson's test that `sample` has this cdf, on bins that end at `edges`."""
    edges = np.unique(edges)
    expected = len(sample) * np.diff(cdf(edges), prepend=0, append=1)
    counts = np.bincount(np.searchsorted(edges, sample), minlength=len(expected))
    possible = expected > 1e-9
    if counts[~possible].any():
        return 0.0
    statistic = ((counts - expected)[possible] ** 2 / expected[possible]).sum()
    return stats.chi2.sf(statistic, possible.sum() - 1)


def same_law_pvalue(first, second):
    """Return the Kolmogorov–Smirnov p-value, which ties make conservative."""
    return stats.ks_2samp(first, second, method="asymp").pvalue
