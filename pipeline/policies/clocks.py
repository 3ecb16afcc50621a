"""A clock in place of the horizon, for any boundary that has one.

Write b_H(f) for the boundary with the horizon H. At an arm's f-th failure it asks for b_H(f) + f pulls. A
clock takes, at each f, the least H that is κ times those pulls, and no less than a multiple of the pulls
before the arm. The stay's clock has no such multiple, so it gives one boundary.
"""

import math
from dataclasses import dataclass, field
from functools import lru_cache, partial
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from pipeline.checks import MAX_HORIZON, InputError
from pipeline.model import LAST_IN_LABEL
from pipeline.policies.boundary import BoundaryPolicy
from pipeline.policies.epochs import EPOCH_STARTS, CountedIn, Epochs
from pipeline.policies.horizons import Tuned
from pipeline.policies.theory import Verdict, unknown
from pipeline.priors.base import Floats, Prior

if TYPE_CHECKING:
    from pipeline.policies.step_function import StepFunction


class Clock(NamedTuple):
    times_pulls_asked: float  # κ
    times_pulls_before: float
    description: str

    def horizons(self, pulls_before: int = 0) -> list[int]:
        """Return the powers of two that H can lie between, for an arm that is opened after so many pulls."""
        shortest = max(self.times_pulls_before * pulls_before, self.times_pulls_asked)
        # They go on past 1e15: to hold H there would tell the rule its horizon.
        longest = 2 * self.times_pulls_asked * MAX_HORIZON
        return [2**power for power in range(int(math.log2(shortest)), int(math.log2(longest)) + 1)]


CLOCKS = {
    "pulls": Clock(3, 4, "It is not told the horizon: the pulls so far stand in for that."),
    "stay": Clock(16, 0, "It is not told the horizon: the length of the arm's own stay stands in for that."),
}
# The boundary is read at every early failure, and then 64 times an octave.
_FAILURES = np.union1d(np.arange(1.0, 256), np.geomspace(256, MAX_HORIZON, 42 * 64).round())


@dataclass(frozen=True)
class TunedBoundary(Tuned, BoundaryPolicy):
    """A boundary that contains the horizon. With a `clock`, "pulls" or "stay", it runs without one."""

    clock: str | None = field(default=None, kw_only=True, metadata=LAST_IN_LABEL)

    def __post_init__(self) -> None:
        if self.clock is not None:
            self._check_clock()
        super().__post_init__()

    def _check_clock(self) -> None:
        if self.clock not in tuple(CLOCKS):
            raise InputError(f"clock={self.clock!r} is unknown. Use pulls or stay, or leave it out.")
        if self.tuned_for is not None:
            raise InputError(
                f"clock={self.clock} and tuned_for={self.tuned_for} both set the horizon. Give only one."
            )
        if not self.has_horizon:
            raise InputError(
                f"clock={self.clock} stands in for the horizon, and this rule has none. Leave the clock out."
            )

    @property
    def has_horizon(self) -> bool:
        """Whether `needed` reads its horizon."""
        return True

    @property
    def told_horizon(self) -> bool:
        return self.has_horizon and self.clock is None

    @property
    def full_description(self) -> str:
        return f"{self.description} {CLOCKS[self.clock].description}" if self.clock else self.description

    @property
    def counted_in(self) -> CountedIn | None:
        return CountedIn.PULLS if self.clock and CLOCKS[self.clock].times_pulls_before else None

    def clock_horizons(self) -> list[int]:
        """Return the horizons at which the clock, if there is one, reads `needed`."""
        return CLOCKS[self.clock].horizons() if self.clock else []

    def epochs(self, prior: Prior, horizon: float) -> Epochs:
        if self.clock is None:
            return super().epochs(prior, horizon)
        starts = EPOCH_STARTS if self.counted_in else EPOCH_STARTS[:1]
        return Epochs(CountedIn.PULLS, starts, partial(_on_clock, self, prior, CLOCKS[self.clock]))

    def long_run(self, prior: Prior) -> Verdict:
        return super().long_run(prior) if self.clock is None else self.long_run_on_a_clock(prior)

    def long_run_on_a_clock(self, prior: Prior) -> Verdict:
        """Its slope at 1e15 failures says little, as the horizon behind it goes on growing."""
        return unknown("No theorem here covers this rule on a clock.")


@lru_cache(maxsize=512)
def _needed_for(policy: TunedBoundary, prior: Prior, horizon: int) -> Floats:
    return policy.needed(prior, float(horizon)).at(_FAILURES)


@lru_cache(maxsize=512)
def _on_clock(policy: TunedBoundary, prior: Prior, clock: Clock, pulls_before: int) -> "StepFunction":
    """Return an arm's boundary. b_H is known at powers of two, and is interpolated in log H."""
    from pipeline.policies.step_function import from_knots  # loads numba, which a plan does not need

    horizons = clock.horizons(pulls_before)
    needed = np.array([_needed_for(policy, prior, horizon) for horizon in horizons])
    # By how many octaves each H is too short for the pulls that it asks.
    too_short = np.log2(clock.times_pulls_asked * (needed + _FAILURES) / np.array(horizons)[:, None])
    too_short[-1] = too_short[-1].clip(max=0)
    enough, each = (too_short <= 0).argmax(axis=0), np.arange(len(_FAILURES))
    short = np.maximum(enough - 1, 0)
    with np.errstate(invalid="ignore", divide="ignore"):
        share = too_short[enough, each] / (too_short[enough, each] - too_short[short, each])
        between = needed[enough, each] + share * (needed[short, each] - needed[enough, each])
    values = np.where(np.isfinite(between), between, needed[enough, each])
    # b_H need not rise with H. Taking off a half rounds to the nearest success.
    return from_knots(_FAILURES, np.maximum.accumulate(values) - 0.5)
