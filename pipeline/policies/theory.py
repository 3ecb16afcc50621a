"""The values in which a policy states what it does in the long run."""

import math
from enum import StrEnum
from typing import Literal, NamedTuple

from pipeline.policies.long_run_gap import FEW_MOMENTS, log_xi_moment
from pipeline.priors.base import Prior


class LimitKind(StrEnum):
    """What the average reward tends to. A constant limit need not have been computed."""

    CONSTANT = "constant"
    RANDOM = "random"
    UNKNOWN = "unknown"


class ProvedBy(StrEnum):
    """Whose argument a verdict rests on. This project's are unrefereed."""

    PAPER = "paper"
    PROJECT = "project"
    NOBODY = ""


class Verdict(NamedTuple):
    """Whether the average reward tends to c. It says nothing about any finite horizon."""

    limit: float  # NaN where it is unknown or random
    verdict: Literal["optimal", "not optimal", "unknown"]
    verdict_reason: str
    limit_kind: LimitKind
    proved_by: ProvedBy

    def because(self, preface: str) -> "Verdict":
        """Return this verdict, carried over to another policy by an argument of this project's."""
        proved_by = self.proved_by and ProvedBy.PROJECT
        return self._replace(verdict_reason=f"{preface} {self.verdict_reason}", proved_by=proved_by)


class Rate(NamedTuple):
    """The gap's law, or "" where none is predicted.

    "log" is a power of log n. "subpower" says only that the gap falls more slowly than any power of n.
    """

    predicted_law: Literal["plateau", "power", "log", "subpower", "zero", ""]
    predicted_exponent: float = math.nan  # the gap's slope on log-log axes: negative, or 0 on a plateau
    predicted_log_factor: bool = False  # whether the power is multiplied by log n


RANDOM_LIMIT = Verdict(
    math.nan,
    "not optimal",
    "The limit is random: a run that goes on for ever can settle on an arm below c.",
    LimitKind.RANDOM,
    ProvedBy.PROJECT,
)


def optimal(prior: Prior, reason: str, proved_by: ProvedBy = ProvedBy.PROJECT) -> Verdict:
    return Verdict(prior.c, "optimal", reason, LimitKind.CONSTANT, proved_by)


def not_optimal(prior: Prior, gap: float, reason: str, proved_by: ProvedBy = ProvedBy.PROJECT) -> Verdict:
    """Return the verdict on a constant limit of c − gap. The gap is NaN if it is not computed."""
    return Verdict(prior.c - gap, "not optimal", reason, LimitKind.CONSTANT, proved_by)


def plateau(prior: Prior, gap: float, reason: str, proved_by: ProvedBy = ProvedBy.PROJECT) -> Verdict:
    """Return the same for a gap that was integrated, and so is NaN only if it is out of reach."""
    if math.isnan(gap):
        reason += " The limit hangs on arms too rare to compute."
    return not_optimal(prior, gap, reason, proved_by)


def unknown(reason: str) -> Verdict:
    return Verdict(math.nan, "unknown", reason, LimitKind.UNKNOWN, ProvedBy.NOBODY)


def unknown_moment(moment: str) -> Verdict:
    return unknown(f"The prior does not know whether {moment} is finite.")


def is_one_point(prior: Prior) -> bool:
    return prior.atoms is not None and len(prior.atoms.theta) == 1


def has_finite_moment(prior: Prior, m: int) -> bool | None:
    """Say whether E[ξ^m] is finite, or return None if the prior does not know."""
    log_moment = log_xi_moment(prior, min(m, FEW_MOMENTS))
    if math.isnan(log_moment):
        return None
    if math.isinf(log_moment) or m <= FEW_MOMENTS:
        return math.isfinite(log_moment)
    return prior.power_tail is None or m < prior.power_tail.beta


def has_finite_stay(prior: Prior, k: int) -> bool | None:
    """Say whether the mean wait for k failures in a row is finite, or return None if that is not known."""
    return prior.c < 1 or has_finite_moment(prior, k)
