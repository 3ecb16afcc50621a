"""Counts the orders of pulls that a boundary lets through, and weighs them by a prior.

An arm that ends with s successes is left at one particular failure F(s), and so at pull s + F(s). The orders
of pulls that reach a state are equally likely whatever θ is, so the share of them that survive is counted
once. That share lies between 0 and 1, and the recursions only average it, so nothing overflows or cancels.
"""

import math
from typing import NamedTuple

import numpy as np

from pipeline.checks import InputError
from pipeline.kernels.jit import inline, kernel
from pipeline.policies.step_function import StepFunction, first_above
from pipeline.priors.base import NEGLIGIBLE, Floats
from pipeline.stays.log_chances import log_orders
from pipeline.stays.nodes import ARMS, POOR, REGRET, Nodes

# Advancing by more pulls than this takes one convolution, which costs about as much.
MOST_SINGLE_STEPS = 512
_DEPTH = -math.log(NEGLIGIBLE)
# A share above this is 1, but for rounding.
_ALL = 1 - 1e-15


class States(NamedTuple):
    """States with `first`, `first` + 1, … successes, and the share of the orders that reach each alive."""

    first: int
    failures: Floats
    shares: Floats


class Survivors(NamedTuple):
    """The shares for `first`, `first` + 1, … successes after so many pulls. Past the last, all survive."""

    pulls: float = 0.0
    first: int = 0
    shares: Floats = np.empty(0)

    def states(self, best_theta: float) -> States:
        """Return every state that an arm up to this θ may be in."""
        successes = np.arange(self.first, most_successes(self.pulls, best_theta) + 1, dtype=float)
        shares = np.append(self.shares, np.ones(len(successes)))[: len(successes)]
        return States(self.first, self.pulls - successes, shares)


class Weighed(NamedTuple):
    by_state: Floats  # (state, total): the nodes' amounts, times their chances of the state
    by_node: Floats  # the chance of being in any of the states
    log_orders: Floats  # by state: the log of the number of orders that reach it alive


def last_failures(needed: StepFunction, first: int, count: int, horizon: float) -> Floats:
    """Return F(first), F(first + 1), …, for as many of `count` stays as end before the horizon."""
    failures = np.empty(count)
    ended = _fill_last_failures(needed, first, float(horizon), failures)
    if ended < count and math.isnan(failures[ended]):
        raise InputError("The boundary raises or gives NaN at some count. Make it answer from 1 to 1e15.")
    return failures[:ended]


@kernel
def _fill_last_failures(needed: StepFunction, first: int, horizon: float, failures: Floats) -> int:
    failure = 1.0
    for i in range(len(failures)):
        failures[i] = failure = first_above(needed, float(first + i), failure)
        if not first + i + failure < horizon:
            return i
    return len(failures)


def most_successes(pulls: float, theta: float) -> int:
    """Return a count of successes that no arm up to this θ passes, but with a negligible probability."""
    spread = math.sqrt(2 * _DEPTH * pulls * min(theta, 0.5) * (1 - min(theta, 0.5)))
    return int(min(pulls, pulls * theta + spread + _DEPTH))


_most_successes = inline(most_successes)


def end_stays(survivors: Survivors, failures: Floats, best_theta: float) -> tuple[States, Survivors]:
    """Carry the survivors past the next stays, which end at these F. Return those stays, and who is left.

    With needed(f) = f, the stays end at 1, 2, 3, … failures, and their orders are Catalan's numbers:

    >>> ended, _ = end_stays(Survivors(), np.arange(1.0, 6), 1.0)
    >>> [round(share * math.comb(2 * s + 1, s)) for s, share in enumerate(ended.shares)]
    [1, 1, 2, 5, 14]
    """
    first, after = survivors.first, survivors.first + len(failures)
    pulls = after - 1 + float(failures[-1]) if len(failures) else survivors.pulls
    rows, ended = np.ones((2, max(most_successes(pulls, best_theta), after) + 2)), np.empty(len(failures))
    rows[:, : first + 1], rows[0, first + 1 :][: len(survivors.shares)] = 0.0, survivors.shares
    row, high = _carry(rows, survivors, failures, best_theta, ended)
    return States(first, failures, ended), Survivors(pulls, after, rows[row, after + 1 : high + 2].copy())


@kernel
def _carry(
    rows: Floats, survivors: Survivors, failures: Floats, best_theta: float, ended: Floats
) -> tuple[int, int]:
    """Entry s + 1 of a row is the share for s successes. Return the last row, and its last s below 1."""
    row, pulls, low = 0, survivors.pulls, survivors.first
    high = low + len(survivors.shares) - 1
    for stay, failure in enumerate(failures):
        while pulls < low + failure:
            added = low + failure - pulls if low + failure - pulls > MOST_SINGLE_STEPS else 1.0
            high = max(min(high + int(added), _most_successes(pulls + added, best_theta)), low)
            before, after = rows[row], rows[1 - row]
            if added == 1:
                _add_one_pull(before[low : high + 2], after[low + 1 : high + 2], low, pulls + 1)
            else:
                for successes in range(low, high + 1):
                    after[successes + 1] = _after_many_pulls(before, successes, pulls, added)
            while high >= low and after[high + 1] > _ALL:
                before[high + 1] = after[high + 1] = 1.0
                high -= 1
            row, pulls = 1 - row, pulls + added
        ended[stay] = rows[row, low + 1]
        rows[0, low + 1] = rows[1, low + 1] = 0.0
        low, high = low + 1, max(high, low)
    return row, high


@inline
def _add_one_pull(before: Floats, after: Floats, low: int, pulls: float) -> None:
    """The last of `pulls` pulls is a success in s/pulls of the orders. `before` starts one count lower."""
    each = 1 / pulls
    for i in range(len(after)):
        after[i] = ((low + i) * before[i] + (pulls - low - i) * before[i + 1]) * each


@inline
def _after_many_pulls(shares: Floats, successes: int, pulls: float, added: float) -> float:
    """Average over the successes among the added pulls, which are hypergeometric, outwards from their mode.

    Entry s + 1 of `shares` is for s successes in `pulls`.
    """
    failures = pulls + added - successes
    mode = np.floor((successes + 1) * (added + 1) / (pulls + added + 2))
    total, weights = shares[successes - int(mode) + 1], 1.0
    for direction in (1.0, -1.0):
        gained, weight = mode, 1.0
        while True:
            if direction > 0:
                weight *= (successes - gained) * (added - gained)
                weight /= (gained + 1) * (failures - added + gained + 1)
            else:
                weight *= gained * (failures - added + gained)
                weight /= (successes - gained + 1) * (added - gained + 1)
            if weight < NEGLIGIBLE:
                break
            gained += direction
            total, weights = total + weight * shares[successes - int(gained) + 1], weights + weight
    return total / weights


def weigh(states: States, nodes: Nodes, least_log_chance: float) -> Weighed:
    """Add up P(state | θ) both ways, leaving out the chances whose log is below the least."""
    count = len(states.shares)
    weighed = Weighed(np.zeros((count, 3)), np.zeros(len(nodes.theta)), np.empty(count))
    _weigh(states, nodes, nodes.log_success, nodes.log_failure, least_log_chance, weighed)
    return weighed


@kernel
def _weigh(
    states: States, nodes: Nodes, log_success: Floats, log_failure: Floats, least: float, weighed: Weighed
) -> None:
    """A state's chance falls on both sides of its share of successes, so few nodes matter."""
    nearest, amounts = 0, nodes.amounts
    for i, failures in enumerate(states.failures):
        successes = float(states.first + i)
        weighed.log_orders[i] = orders = math.log(states.shares[i]) + log_orders(successes, failures)
        likeliest = successes / (successes + failures)
        while nearest and nodes.theta[nearest - 1] > likeliest:
            nearest -= 1
        while nearest < len(amounts) and nodes.theta[nearest] <= likeliest:
            nearest += 1
        regret = poor = arms = 0.0
        for node, direction in ((nearest, 1), (nearest - 1, -1)):
            while 0 <= node < len(amounts):
                log_chance = orders + successes * log_success[node] + failures * log_failure[node]
                if log_chance < least:
                    break
                chance = math.exp(log_chance)
                weighed.by_node[node] += chance
                regret += chance * amounts[node, REGRET]
                poor += chance * amounts[node, POOR]
                arms += chance * amounts[node, ARMS]
                node += direction
        weighed.by_state[i, REGRET], weighed.by_state[i, POOR], weighed.by_state[i, ARMS] = regret, poor, arms
