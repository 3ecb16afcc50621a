"""The nonparametric maximum-likelihood prior, held to the lowest top that the data allow.

Arm i shows s_i ~ Binomial(n_i, θ_i), and the prior is weights w on a grid of θ. The log-likelihood
Σ_i log Σ_j w_j·L_ji is concave in w, and a constrained Newton method maximises it. With
d_j = mean_i L_ji / Σ_k w_k·L_ki, no weights do better by more than arms × (max d − 1), which ends the search.

The maximum's own top atom is no estimate of c: one lucky arm can put it at 1, for almost no gain in
likelihood. No data can rule out rare better arms either, so c can be bounded only from below. So the fit
takes the lowest cap on θ that costs at most `ALLOWED_LOSS` of log-likelihood, and maximises under that cap.

Grids are laid out in the angle arcsin √θ, where an arm's standard error is 1/(2√n) whatever its θ.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import linalg, optimize, special
from threadpoolctl import ThreadpoolController

from pipeline.priors.base import Floats
from pipeline.priors.fitting.counts import Counts

# Half the 95% point of χ² with one degree of freedom, as for the end of a profile-likelihood interval.
ALLOWED_LOSS = 1.92
_TOLERANCE = 1e-3
_CAP_TOLERANCE = 5e-5
# Rounding stalls the search this close to the maximum, which only a frequency table's many arms would notice.
_ROUNDING = 1e-12
_MOST_STEPS = 200
_EVEN_POINTS = 128
_MOST_POINTS = 600
_MOST_OUTCOMES = 30_000
# Log-likelihoods are kept this close to each arm's best on the grid, so that squared ratios stay finite.
_LOG_RANGE = 150.0
_STEP_LENGTHS = [0.5**halvings for halvings in range(40)]
_THREADS = ThreadpoolController()


class Mixture(NamedTuple):
    theta: Floats
    weight: Floats
    log_likelihood: float  # up to a constant of the data


class Fit(NamedTuple):
    law: Mixture
    uncapped: Mixture
    # The arms that the top atom accounts for, each by its posterior probability, and their trials.
    top_arms: float
    top_trials: float


def fit_npmle(counts: Counts) -> Fit:
    """Return the fitted law, with atoms in rising order."""
    # On one thread, sums run in one order, and the same counts give the same bits.
    with _THREADS.limit(limits=1):
        theta, finest = _grid(counts)
        likelihood = _Likelihood(
            counts if len(counts.arms) <= _MOST_OUTCOMES else _pooled(counts, finest), theta
        )
        uncapped = likelihood.maximum()
        law = _lowest_allowed(likelihood, uncapped)
        on_top = likelihood.arms_on_top(law)
        return Fit(law, uncapped, float(on_top.sum()), float(on_top @ likelihood.counts.trials))


def _angles(counts: Counts) -> Floats:
    return np.arctan2(np.sqrt(counts.successes), np.sqrt(counts.failures))


def _grid(counts: Counts) -> tuple[Floats, float]:
    """Return values of θ that span the arms' rates, with one near each, and the finest spacing in angle."""
    angles, rates = _angles(counts), counts.successes / counts.trials
    # A power of two, so that arms of unlike sizes share points; at most half a standard error.
    spacing = 2.0 ** np.floor(np.log2(0.25 / np.sqrt(counts.trials)))
    while len(near := np.unique(np.round(angles / spacing) * spacing)) > _MOST_POINTS:
        spacing = np.maximum(spacing, 2 * spacing.min())
    even = np.linspace(angles.min(), angles.max(), _EVEN_POINTS)[1:-1]
    inside = np.sin(np.append(near, even)) ** 2
    theta = np.append(inside, [rates.min(), counts.pooled_rate, rates.max()])
    return np.unique(theta.clip(rates.min(), rates.max())), float(spacing.min())


def _pooled(counts: Counts, finest: float) -> Counts:
    """Replace arms with their mean, where sizes are within a fifth and rates 1/8 of a standard error."""
    size = np.floor(4 * np.log2(counts.trials))
    place = np.floor(_angles(counts) / np.maximum(2 ** (-size / 8) / 20, finest / 4))
    _, group = np.unique(size + 1j * place, return_inverse=True)
    arms = np.bincount(group, counts.arms)
    successes, failures = (
        np.bincount(group, counts.arms * x) / arms for x in (counts.successes, counts.failures)
    )
    return Counts(successes, successes + failures, arms.astype(float))


class _Likelihood:
    """Each outcome's likelihood at each θ of a grid, shaped (θ, outcome)."""

    def __init__(self, counts: Counts, theta: Floats) -> None:
        self.counts, self.theta = counts, theta
        self._outcomes = np.array([counts.successes, counts.failures])
        logs = self._logs(theta)
        self._offset = logs.max(axis=0)
        self._matrix = self._scaled(logs)

    def _logs(self, theta: Floats) -> Floats:
        with np.errstate(divide="ignore"):
            logs = np.array([np.log(theta), np.log1p(-theta)]).T
        # A finite stand-in for log 0 lets a count of 0 cancel it.
        return np.maximum(logs, -1e100) @ self._outcomes

    def _scaled(self, logs: Floats) -> Floats:
        logs -= self._offset
        return np.exp(logs.clip(-_LOG_RANGE, _LOG_RANGE, out=logs), out=logs)

    def at(self, theta: Floats) -> Floats:
        return self._scaled(self._logs(theta))

    def arms_on_top(self, law: Mixture) -> Floats:
        """Return how many arms of each outcome the top atom accounts for."""
        rows = self.at(law.theta)
        return self.counts.arms * law.weight[-1] * rows[-1] / (law.weight @ rows)

    def pull_on_top(self, law: Mixture) -> float:
        """Return the log-likelihood's derivative in the top atom's θ, which lies inside (0, 1)."""
        successes, failures = self._outcomes @ self.arms_on_top(law)
        return float(successes / law.theta[-1] - failures / (1 - law.theta[-1]))

    def maximum(self) -> Mixture:
        nearest = np.searchsorted(self.theta, self.counts.successes / self.counts.trials)
        start = np.bincount(nearest.clip(max=len(self.theta) - 1), self.counts.arms, len(self.theta))
        return _maximise(self.theta, self._matrix, self.counts.arms, start)

    def maximum_below(self, cap: float, start: Mixture) -> Mixture:
        below = np.searchsorted(self.theta, cap)
        theta = np.append(self.theta[:below], cap)
        matrix = np.vstack([self._matrix[:below], self.at(theta[-1:])])
        nearest = np.searchsorted(theta[:-1], start.theta)
        nearest[-1] = below
        return _maximise(theta, matrix, self.counts.arms, np.bincount(nearest, start.weight))


def _lowest_allowed(likelihood: _Likelihood, uncapped: Mixture) -> Mixture:
    """Return the maximum under the lowest allowed cap, which is never below the arms' pooled rate.

    The root of the loss is nearly linear in the cap, so Newton's method finds it, within a bracket.
    """
    pooled, top = likelihood.counts.pooled_rate, float(uncapped.theta[-1])
    floor = pooled if pooled < 1 else 0.0
    low, high, law, allowed, last_miss = -math.inf, top, uncapped, uncapped, math.inf
    # As if the top atom's arms alone set the cap.
    trials = likelihood.arms_on_top(uncapped) @ likelihood.counts.trials
    cap = math.sin(max(math.asin(math.sqrt(top)) - math.sqrt(ALLOWED_LOSS / (2 * trials)), 0)) ** 2
    for _ in range(_MOST_STEPS):
        cap = max(cap, floor)
        law = likelihood.maximum_below(cap, law)
        loss = max(uncapped.log_likelihood - law.log_likelihood, 0)
        if loss < ALLOWED_LOSS + _CAP_TOLERANCE:
            high, allowed = cap, law
        else:
            low = cap
        if abs(loss - ALLOWED_LOSS) < _CAP_TOLERANCE or high - max(low, floor) <= 2 * math.ulp(high):
            break
        miss = math.sqrt(loss) - math.sqrt(ALLOWED_LOSS)
        pull = likelihood.pull_on_top(law) if 0 < law.theta[-1] == cap < 1 else 0
        if pull > 0 and abs(miss) < 0.9 * last_miss:
            cap += 2 * math.sqrt(loss) * miss / pull
        if not low < cap < high:
            cap = (low + high) / 2 if low > -math.inf else high - 4 * (top - high + math.ulp(top))
        last_miss = abs(miss)
    return allowed


def _maximise(theta: Floats, matrix: Floats, arms: Floats, start: NDArray[Any]) -> Mixture:
    total = arms.sum()
    share, weight = arms / total, start / start.sum()
    for _ in range(_MOST_STEPS):
        (support,) = weight.nonzero()
        rows = matrix[support]
        # A step of EM at once restores any arm that a Newton step has left with almost no likelihood.
        held = weight[support]
        held *= rows @ (share / (held @ rows))
        weight[support], mixed = held, held @ rows
        slope = matrix @ (share / mixed)
        if slope.max() - 1 < max(_TOLERANCE / total, _ROUNDING):
            break
        peaks, rise = slope > 1, slope[1:] - slope[:-1]
        peaks[1:] &= rise >= 0
        peaks[:-1] &= rise <= 0
        (free,) = (peaks | (weight > 0)).nonzero()
        weight[free] = _newton_step(matrix[free] / mixed, share, weight[free], slope[free])
    support = np.flatnonzero(weight)
    return Mixture(theta[support], weight[support], float(arms @ np.log(weight[support] @ matrix[support])))


def _newton_step(ratios: Floats, share: Floats, weight: Floats, slope: Floats) -> Floats:
    """Return better weights. Subtracting Σw from the objective stands in for the constraint that Σw = 1."""
    rooted = ratios * np.sqrt(share)
    hessian = rooted @ rooted.T
    scale = np.sqrt(hessian.diagonal())
    # The small pull towards the present weights keeps the factor finite, and does not move the maximum.
    damping = 1e-10
    hessian /= scale * scale[:, None]
    hessian.flat[:: len(scale) + 1] += damping
    factor = np.linalg.cholesky(hessian).T
    target = linalg.blas.dtrsv(factor, (2 * slope - 1) / scale + damping * scale * weight, trans=1)
    step = optimize.nnls(factor, target, maxiter=100 * len(scale))[0] / scale - weight
    change = step @ ratios
    for length in _STEP_LENGTHS:
        gain = special.xlog1py(share, np.maximum(length * change, -1)).sum() - length * step.sum()
        if gain > 0:
            return (weight + length * step) / (1 + length * step.sum())
    return weight
