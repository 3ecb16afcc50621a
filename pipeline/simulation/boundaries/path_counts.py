"""Counts the orders of pulls that a boundary lets through, and weighs them by a prior.

An arm that ends with s successes is left at one particular failure F(s), and so at pull s + F(s). The orders
of pulls that reach a state are equally likely whatever θ is, so the share of them that survive is counted
once. That share lies between 0 and 1, and the recursions only average it, so nothing overflows or cancels.
"""

import math
from typing import NamedTuple

import numpy as np

from pipeline.kernels.jit import helper, inline, kernel
from pipeline.policies.step_function import StepFunction
from pipeline.priors.base import NEGLIGIBLE, Floats
from pipeline.simulation.boundaries.outline import last_failure
from pipeline.simulation.draws.distributions import log_poisson_pmf

# Advancing by more pulls than this takes one convolution, which costs about as much.
MOST_SINGLE_STEPS = 512
_DEPTH = -math.log(NEGLIGIBLE)
_LOG_IMPOSSIBLE = -100.0


class Nodes(NamedTuple):
    """Values of θ, best first."""

    theta: Floats
    log_success: Floats
    log_failure: Floats
    weight: Floats
    shortfall: Floats


@kernel
def fill_last_failures(steps: StepFunction, first: int, failures: Floats) -> None:
    """Fill in F(s) for s = first, first + 1, …. It is infinite where an arm is never left."""
    failure = 1.0
    for i in range(len(failures)):
        if failure < math.inf:
            failure = last_failure(steps, float(first + i), failure)
        failures[i] = failure


@inline
def most_successes(pulls: float, theta: float) -> int:
    """Return a count of successes that no arm up to this θ passes, but with a negligible probability."""
    spread = math.sqrt(2 * _DEPTH * pulls * min(theta, 0.5) * (1 - min(theta, 0.5)))
    return int(min(pulls, pulls * theta + spread + _DEPTH))


@helper
def _log_orders(successes: float, failures: float) -> float:
    """Return log C(successes + failures, successes), without subtracting large log-factorials."""
    if not successes or not failures:
        return 0.0
    pulls = successes + failures
    stirling = log_poisson_pmf(successes, successes) + log_poisson_pmf(failures, failures)
    entropy = successes * math.log1p(failures / successes) + failures * math.log1p(successes / failures)
    return entropy + stirling - log_poisson_pmf(pulls, pulls)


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


@kernel
def count_orders(
    buffers: Floats, pulls: float, first: int, failures: Floats, best_theta: float, log_orders: Floats
) -> int:
    """Carry the surviving shares past the ends of the stays with first, first + 1, … successes.

    Entry s + 1 of `buffers[0]` is the share for s successes in `pulls`. Return the row that holds them at the
    end. Entry i of `log_orders` is for first + i successes: at the stay's end, or after the last of those.
    """
    row, low = 0, first
    for failure in failures:
        while pulls < low + failure:
            added = low + failure - pulls if low + failure - pulls > MOST_SINGLE_STEPS else 1.0
            high = max(most_successes(pulls + added, best_theta), low)
            before, after = buffers[row], buffers[1 - row]
            if added == 1:
                _add_one_pull(before[low : high + 2], after[low + 1 : high + 2], low, pulls + 1)
            else:
                for successes in range(low, high + 1):
                    after[successes + 1] = _after_many_pulls(before, successes, pulls, added)
            row, pulls = 1 - row, pulls + added
        log_orders[low - first] = math.log(buffers[row, low + 1]) + _log_orders(float(low), failure)
        buffers[0, low + 1] = buffers[1, low + 1] = 0.0
        low += 1
    for successes in range(low, first + len(log_orders)):
        orders = _log_orders(float(successes), pulls - successes)
        log_orders[successes - first] = math.log(buffers[row, successes + 1]) + orders
    return row


@kernel
def weigh(
    log_orders: Floats, first: int, failures: Floats, nodes: Nodes, by_state: Floats, by_node: Floats
) -> None:
    """Add up P(state | θ) for the states with first, first + 1, … successes and these failures.

    `by_state` gets its mean over the prior, and that of its product with the shortfall. `by_node` gets its
    sum over the states. It falls on both sides of the state's share of successes, so few nodes matter.
    """
    nearest = len(nodes.theta)
    for i in range(len(log_orders)):
        successes = first + i
        share = successes / (successes + failures[i])
        while nearest and nodes.theta[nearest - 1] <= share:
            nearest -= 1
        while nearest < len(nodes.theta) and nodes.theta[nearest] > share:
            nearest += 1
        for node, direction in ((nearest, 1), (nearest - 1, -1)):
            while 0 <= node < len(nodes.theta):
                log_chance = successes * nodes.log_success[node] + failures[i] * nodes.log_failure[node]
                if log_orders[i] + log_chance < _LOG_IMPOSSIBLE:
                    break
                chance = math.exp(log_orders[i] + log_chance)
                by_node[node] += chance
                by_state[0, i] += chance * nodes.weight[node]
                by_state[1, i] += chance * nodes.weight[node] * nodes.shortfall[node]
                node += direction
