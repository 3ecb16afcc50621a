"""What the rivals' estimates of time and memory share."""

from typing import NamedTuple

import numpy as np

from pipeline.checks import InputError
from pipeline.policies.base import Policy
from pipeline.priors.base import Floats, Prior
from pipeline.simulation.sketch import sketch

MAX_OPEN_ARMS = 10**7
_MOST_SAMPLED = 64


class Contest(NamedTuple):
    """The open arms of some runs, shaped (run, rank) by the sketch's ranks."""

    theta: Floats
    failure: Floats
    weight: Floats
    gap: Floats  # below the best arm that the run is likely to open
    most_pulls: Floats  # if the run were shared evenly by this arm and the better ones

    @property
    def variance(self) -> Floats:
        return self.theta * self.failure

    def lead_changes(self, pulls: Floats) -> Floats:
        """Estimate how often an arm gives up the lead in so many pulls: more often as θ falls."""
        return np.minimum(pulls, np.sqrt(pulls * self.failure / self.theta))

    def overtakings(self, pulls: Floats, trials: float) -> Floats:
        """The same where arms are ranked by successes, so that only one with some in its `trials` leads."""
        return self.lead_changes(pulls) * np.minimum(2 * self.theta * trials, 1)

    def rivalry(self, trials: float) -> Floats:
        """Return the share of arms that a run cannot tell from its best, weighted by their overtakings."""
        tied = self.gap**2 * self.most_pulls[:, -1:] < self.variance
        return (tied * self.overtakings(self.most_pulls, trials) / np.sqrt(self.most_pulls)) @ self.weight


def contest(prior: Prior, arms: Floats, lengths: Floats) -> Contest:
    failure, shortfall, _, weight = sketch(prior)
    better = arms[:, None] * np.cumsum(weight)
    best = shortfall[np.count_nonzero(better[:, :-1] < 0.5, axis=1), None]
    theta, gap = (prior.c - shortfall).clip(1e-30), (shortfall - best).clip(1e-30)
    return Contest(theta, failure, weight, gap, lengths[:, None] / better.clip(1))


def sampled_runs(tunings: Floats, checkpoints: np.ndarray) -> tuple[Floats, Floats, float]:
    """Return the tunings and lengths of some of a replicate's runs, and how many runs each stands for."""
    step = -(-len(tunings) // _MOST_SAMPLED)
    lengths = checkpoints[-len(tunings) :][::-step]
    return tunings[::-step], lengths.astype(float), len(tunings) / len(lengths)


def check_open_arms(prior: Prior, policy: Policy, arms: float, checkpoints: np.ndarray) -> None:
    if arms > MAX_OPEN_ARMS:
        raise InputError(
            f"{policy.label} on {prior.label} would hold about {arms:.2g} arms in memory by pull "
            f"{checkpoints[-1]:.3g}, and the limit is {MAX_OPEN_ARMS:,}. "
            "Use policy.max_horizon to stop it early."
        )
