"""Verdicts on run policies that the far tail of the law decides, as ζ need not be finite everywhere.

N counts the tosses of a `coin` up to the M-th head, so a law of N itself is the case coin = 1. With ζ the
generating function of M, an arm's mean stay is (ζ(coin/(coin − θ)) − 1)/θ.
"""

import math
from typing import NamedTuple

import numpy as np

from pipeline.policies.long_run_gap import generating_gap, log_ratio, log_xi_moment, mixed_power_gap
from pipeline.policies.theory import (
    RANDOM_LIMIT,
    Verdict,
    has_finite_moment,
    optimal,
    plateau,
    unknown,
    unknown_moment,
)
from pipeline.priors.base import Floats, Prior

FINITE_STAY = "Renewal reward theorem: the mean stay is finite."
_NEVER_FAILS = "An arm with θ = 1 comes soon, and is never left."
_CUT = "The table ends so low that it may have been cut, and the rest would decide. Give it as a SciPy law."
# A table that ends below this share of its peak may have been cut there: its sum would not show it.
_FADED = 1e-5


class GeometricTail(NamedTuple):
    """M − least is negative binomial with this `chance` and `order`. Order 0 is the logarithmic series."""

    least: int
    chance: float
    order: float

    def long_run(self, prior: Prior, coin: float) -> Verdict:
        """The mean stay has a pole of this order at θ = coin · chance."""
        pole = coin * self.chance
        if math.isclose(pole, prior.c, rel_tol=1e-14):
            pole, moment = prior.c, f"E[ξ^{self.order:g}]" if self.order else "E[log ξ]"
            finite = _has_finite_power(prior, self.order)
            if finite is None:
                return unknown_moment(moment)
            if not finite:
                return optimal(prior, f"Strong law: {moment} is infinite, and so is the mean stay.")
        if pole < prior.c:
            reason = f"Arms above θ = {pole:.6g} have infinite mean stays, and the best outlast the others."
            return optimal(prior, reason)

        def log_zeta(t: Floats) -> Floats:
            of_coin, of_pole = log_ratio(prior.c, coin, t), log_ratio(prior.c, pole, t)
            if self.order:
                return self.least * of_coin + self.order * (of_pole - of_coin)
            return (self.least - 1) * of_coin + np.log1p((of_coin - of_pole) / math.log(self.chance))

        return plateau(prior, generating_gap(prior, log_zeta), FINITE_STAY)


class PowerLawTail:
    """P(M > m) falls like a power, m^−p."""

    def long_run(self, prior: Prior, coin: float) -> Verdict:
        """With λ = −log(1 − θ), P(T > t) is like (λ/log t)^p, so poor arms keep a share of the records."""
        if prior.atoms is not None and (prior.c == 1 or prior.atoms.theta[1] == 0):
            return optimal(prior, _NEVER_FAILS if prior.c == 1 else "Every arm with θ > 0 has θ = c.")
        if prior.c == 1 and not _has_finite_power(prior, 0):
            return unknown_moment("every moment of log ξ")
        reason = (
            "N has a power tail, so now and then a poor arm outlasts all the earlier arms together, and the "
            "average reward never settles."
        )
        return RANDOM_LIMIT._replace(verdict_reason=reason)


def _has_finite_power(prior: Prior, order: float) -> bool | None:
    """Say whether E[ξ^order] is finite, with log ξ for order 0, or return None if that is not known."""
    if prior.atoms is not None:
        return False
    if prior.power_tail is not None:
        return order < prior.power_tail.beta
    return has_finite_moment(prior, max(math.ceil(order), 1)) or None


def may_be_cut(pmf: Floats) -> bool:
    return bool(pmf[pmf > 0][-1] < _FADED * pmf.max())


def cut_table_verdict(
    prior: Prior, coin: float, first: int, pmf: Floats, is_finite: bool | None = None
) -> Verdict:
    """Return the verdict that a table shares with a law that goes on falling as the table does at its end.

    Where coin = c, `is_finite` is what the law itself says of E ζ(ξ).
    """
    m, logs = first + np.flatnonzero(pmf).astype(float), np.log(pmf[pmf > 0])
    if prior.c == 1 and prior.atoms is not None:
        return optimal(prior, _NEVER_FAILS)
    if _falls_ever_more_slowly(m, logs):
        return unknown(_CUT)
    if coin < prior.c or (coin == prior.c and False in (is_finite, has_finite_moment(prior, int(m[-1])))):
        return optimal(prior, "The mean stay is infinite, and the best arms outlast the others.")
    if coin > prior.c:
        tilted = logs - m * math.log1p(-prior.c / coin)
    elif is_finite:
        tilted = logs + [log_xi_moment(prior, int(order)) for order in m]
    else:
        return unknown(_CUT)
    if not tilted[-1] < tilted.max() + math.log(_FADED):
        return unknown(_CUT)
    return plateau(prior, mixed_power_gap(prior, coin, m, logs), FINITE_STAY)


def _falls_ever_more_slowly(m: Floats, logs: Floats) -> bool:
    """Say whether a table falls more slowly than a geometric law. It may then have a power tail."""
    at = np.unique(np.linspace(logs.argmax(), len(logs) - 1, 5).round().astype(int))
    falls = -np.diff(logs[at]) / np.diff(m[at])
    return len(falls) > 1 and bool(falls[-1] < 0.9 * falls[max(len(falls) - 3, 0)])
