"""The family of `greedy` and `empirical_cbt`, which pull the arm whose bound L on failure is least."""

import numpy as np

from pipeline.policies.horizons import given_or_root
from pipeline.policies.recalling import EmpiricalCBT, Greedy
from pipeline.policies.thresholds import confidence_width
from pipeline.priors.base import Floats, Prior
from pipeline.simulation.checkpoints import Checkpoints
from pipeline.simulation.paths import Paths, Streams
from pipeline.simulation.rivals.costs import check_open_arms, contest, sampled_runs
from pipeline.simulation.sketch import sketch

LeastBound = Greedy | EmpiricalCBT

RULE = np.dtype(
    [
        ("subsample", "f8"),  # arms to pull once at the start
        ("width", "f8"),  # of L, as in `Boundary`
        ("n", "f8"),  # a new arm is taken if every L exceeds (all failures)/n; never if this is 0
    ]
)


def _rules(policy: LeastBound, tunings: Floats) -> np.ndarray:
    rules = np.zeros(len(tunings), RULE)
    if isinstance(policy, Greedy):
        rules["subsample"], rules["width"] = given_or_root(policy.arms, tunings), 1
    else:
        rules["width"], rules["n"] = confidence_width(tunings), tunings
    return rules


def _arms_used(prior: Prior, policy: LeastBound, tunings: Floats, lengths: Floats) -> Floats:
    if isinstance(policy, Greedy):
        return np.minimum(given_or_root(policy.arms, tunings), lengths)
    # Arms are opened until there are enough for a good one, and their failures lift the bar to its L.
    failure, _, _, weight = sketch(prior)
    enough = np.maximum(
        1 / np.cumsum(weight), tunings[:, None] * failure / confidence_width(tunings)[:, None]
    )
    return np.minimum(enough.min(axis=1), lengths)


def fill(prior: Prior, policy: LeastBound, checkpoints: Checkpoints, streams: Streams, paths: Paths) -> None:
    from pipeline.simulation.arm_table import arm_table
    from pipeline.simulation.rivals.least_bound_kernel import fill_paths

    tunings = policy.tunings(checkpoints)
    capacity = 2 * int(_arms_used(prior, policy, tunings[-1:], checkpoints[-1:].astype(float))[0]) + 1000
    row = 0
    while row < len(paths.successes):
        # A replicate that outgrows its arrays starts again, on the same stream, in larger ones.
        row = fill_paths(
            _rules(policy, tunings), arm_table(prior), capacity, checkpoints, streams, paths, row
        )
        capacity *= 4


def seconds(prior: Prior, policy: LeastBound, checkpoints: Checkpoints) -> float:
    tunings, lengths, stands_for = sampled_runs(policy.tunings(checkpoints), checkpoints)
    arms = _arms_used(prior, policy, tunings, lengths)
    check_open_arms(prior, policy, arms.max(), checkpoints)
    field, heap_step = contest(prior, arms, lengths), 1.2e-8 * np.log2(arms + 2)
    if isinstance(policy, Greedy):
        # With c = 1, few arms ever lead. Arms that share the best θ keep overtaking one another.
        overtakings = field.rivalry(1) * (lengths / arms) ** 0.3 * np.minimum((arms - 1) / 100, 1)
        each = (5e-8 if prior.c == 1 else heap_step) + heap_step * overtakings
    else:
        # An arm is pulled until its bound rules it out.
        needed = field.variance * (confidence_width(tunings)[:, None] ** 2 - 1) / field.gap**2
        each = heap_step * (1 + field.overtakings(np.minimum(needed, field.most_pulls), 1) @ field.weight)
    return float(stands_for * (arms * each + 5e-7).sum() + 1e-7 * len(checkpoints))
