"""The family of `k_failure`, `alpha_rate`, `success_run`, `two_target` and `cbt`."""

from functools import lru_cache

import numpy as np
from scipy.special import betainc, gammaincc

from pipeline.policies.horizons import Tuned
from pipeline.policies.thresholds import Boundary, KFailure, Threshold
from pipeline.priors.base import Floats, Prior
from pipeline.simulation.checkpoints import Checkpoints
from pipeline.simulation.paths import Paths, Streams
from pipeline.simulation.rivals.costs import sampled_runs
from pipeline.simulation.sketch import sketch

_MOST_POOLED_SUCCESSES, _MOST_POOLED_FAILURES = 4096, 1024


@lru_cache(maxsize=1024)
def pooled_failures(policy: Threshold) -> Floats:
    """Return the last failure of each stay that can be pooled. Their number is a power of two."""
    failures = policy.last_failure(np.arange(_MOST_POOLED_SUCCESSES, dtype=float))
    size = int(np.count_nonzero(failures <= _MOST_POOLED_FAILURES))
    # One stay that ends at its first failure stands for none: the kernel checks it against the boundary.
    return failures[: 1 << size.bit_length() - 1] if size else np.ones(1)


def _boundaries(prior: Prior, policy: Threshold, tunings: Floats) -> Floats:
    return np.column_stack(np.broadcast_arrays(tunings, *policy.boundary(prior, tunings))[1:]).astype(float)


def fill(prior: Prior, policy: Threshold, checkpoints: Checkpoints, streams: Streams, paths: Paths) -> None:
    from pipeline.simulation.arm_table import arm_table
    from pipeline.simulation.rivals.short_stays import short_stays
    from pipeline.simulation.rivals.thresholds_kernel import fill_paths
    from pipeline.simulation.rivals.typed_stays import typed_stays

    boundaries = _boundaries(prior, policy, policy.tunings(checkpoints))
    short = typed_stays(prior, policy) if isinstance(policy, KFailure) else short_stays(prior, policy)
    fill_paths(short, arm_table(prior), boundaries, checkpoints, streams, paths)


def _arms_used(prior: Prior, boundary: Boundary, lengths: Floats) -> Floats:
    """Estimate how many arms each run takes, from their mean stay. An arm that is kept stays to the end."""
    failure, _, _, weight = sketch(prior)
    rate = np.where(boundary.rate < 1, boundary.rate * boundary.width, 0)
    # An arm drifts to the boundary, or with no drift it wanders there.
    approach = np.abs(failure - rate) + np.sqrt(failure / lengths)
    theta, failures = (1 - failure).clip(1e-30), np.maximum(boundary.failures, 1)
    meets_first = np.exp(boundary.first_target * np.log1p(-failure.clip(0, 1 - 1e-16)))
    stay = np.minimum((1 + meets_first * (failures - 1)) / approach, lengths)
    meets_both = np.minimum(meets_first, gammaincc(failures, boundary.target * failure / theta))
    kept = np.where(boundary.rate < 1, 1 - failure / boundary.rate.clip(1e-300), meets_both)
    mean_stay = (stay + kept.clip(0) * lengths) @ weight
    return np.minimum(lengths[:, 0] / mean_stay, boundary.most_arms[:, 0])


def _long_share(prior: Prior, policy: Threshold, boundary: Boundary, arms: Floats) -> Floats:
    """Estimate, for each run, the share of its arms that are played one by one."""
    failures, (failure, _, _, weight) = pooled_failures(policy), sketch(prior)
    sizes = 2 ** np.arange(len(failures).bit_length())
    shares = betainc(sizes[:, None], failures[sizes - 1, None], 1 - failure) @ weight
    # With recall, a level is pooled only once some arm has outlasted it.
    pooled = np.isinf(boundary.most_arms) | (arms[:, None] * shares >= 1)
    if isinstance(policy, Tuned):
        by_rate = np.where(boundary.rate < 1, np.maximum(1 / (boundary.rate * boundary.width) - 1, 1), 0)
        pooled &= sizes <= np.maximum(boundary.first_target, by_rate)
    return np.where(pooled, shares, 1).min(axis=1)


def seconds(prior: Prior, policy: Threshold, checkpoints: Checkpoints) -> float:
    tunings, lengths, stands_for = sampled_runs(policy.tunings(checkpoints), checkpoints)
    boundary = Boundary(*_boundaries(prior, policy, tunings).T[:, :, None])
    arms = _arms_used(prior, boundary, lengths[:, None])
    per_checkpoint = arms * len(tunings) / len(checkpoints)
    # Each checkpoint takes a few rounds of pooling, and then some arms one by one.
    closing = np.minimum(3e-8 * per_checkpoint, 8e-7 * np.log(per_checkpoint + 2))
    if isinstance(policy, KFailure):
        return float(len(checkpoints) * (5e-7 + 5 * closing[0]))
    each_long = np.full_like(lengths, 2e-7 if isinstance(policy, Tuned) else 2e-6)
    # Where the boundary allows nearly all failures, a stay goes by words until it has some 200 successes.
    rate, (failure, _, _, weight) = boundary.rate[:, 0], sketch(prior)
    allowed = np.divide(rate, 1 - rate, out=np.zeros_like(rate), where=rate < 1)
    each_long += np.minimum(1e-7 * allowed, 2e-7 / ((1 - failure) @ weight + 1e-30))
    searching = np.minimum(each_long * arms * _long_share(prior, policy, boundary, arms), 5e-8 * lengths)
    return float(stands_for * (searching + len(checkpoints) / len(tunings) * (closing + 3e-7)).sum())
