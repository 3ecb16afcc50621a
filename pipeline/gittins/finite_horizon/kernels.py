"""The backward pass of `finite_horizon`, which has the notation.

A cost and its derivative in λ lie side by side in one array, so each sum serves both.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pipeline.kernels.jit import helper, kernel

Floats = NDArray[np.float64]
Counts = NDArray[np.int64]

# A node is skipped while its likelihood ratio is below this throughout the band.
_LEAST_LOG_RATIO = -50.0
# Smaller factors become 0, as arithmetic on subnormal numbers is slow.
_LEAST_FACTOR = 1e-140


class Looks(NamedTuple):
    """When the rule sees the arm, and the band of states at each look. Counts omit the first pull."""

    pulls: Counts
    # The band holds `states` counts of successes, from `lowest` up, `spacing` apart.
    lowest: Counts
    states: Counts
    spacing: Counts
    # The step to the next look adds least_rise[law] + i·spacing successes, with chance chances[law, i].
    law: Counts
    least_rise: Counts
    rises: Counts
    chances: Floats


class Side(NamedTuple):
    """The prior's nodes on one side of λ. The likelihoods are logarithms, relative to the coin's."""

    weight: Floats
    distance: Floats
    per_success: Floats
    per_failure: Floats


@helper
def _combine(total: Floats, size: int, source: Floats, starts: Counts, factors: Floats, count: int) -> None:
    """Set total[:size] to the sum of `count` stretches of `source`, each times its factor."""
    for j in range(size):
        total[j] = 0.0
    while count % 4:
        starts[count], factors[count] = 0, 0.0
        count += 1
    for i in range(0, count, 4):
        a, b, c, d = (
            source[starts[i] :],
            source[starts[i + 1] :],
            source[starts[i + 2] :],
            source[starts[i + 3] :],
        )
        p, q, r, s = factors[i], factors[i + 1], factors[i + 2], factors[i + 3]
        for j in range(size):
            total[j] += (p * a[j] + q * b[j]) + (r * c[j] + s * d[j])


@helper
def _tabulate(table: Floats, row: int, side: Side, spacing: int) -> None:
    """Fill a row for each node with its terms from state to state, from the end at which they are largest."""
    for i in range(len(side.weight)):
        ratio, factor = math.exp(-spacing * abs(side.per_success[i] - side.per_failure[i])), 1.0
        for j in range(i * row, (i + 1) * row, 2):
            table[j], table[j + 1] = factor * side.distance[i], factor
            factor = factor * ratio if factor > _LEAST_FACTOR else 0.0


@helper
def _weigh(side: Side, successes: int, pulls: int, row: int, starts: Counts, factors: Floats) -> int:
    """List the nodes that matter, with their weights in this state, and return their number."""
    count = 0
    for i in range(len(side.weight)):
        log_ratio = successes * side.per_success[i] + (pulls - successes) * side.per_failure[i]
        if log_ratio > _LEAST_LOG_RATIO:
            starts[count], factors[count] = i * row, side.weight[i] * math.exp(log_ratio)
            count += 1
    return count


@kernel
def least_cost(
    looks: Looks,
    poor: Side,
    good: Side,
    bands: Floats,
    tables: Floats,
    starts: Counts,
    factors: Floats,
    edge: Floats,
) -> None:
    """Leave the cost after a first success, and its derivative, in bands[0, :2].

    `edge[look]` becomes the real count of successes below which the rule stops. The rest is scratch space.
    """
    cost, ahead, going_on, below, above = bands[0], bands[1], bands[2], bands[3], bands[4]
    last = len(looks.pulls) - 1
    row, tabulated = tables.shape[1] // max(len(poor.weight), len(good.weight), 1) // 2 * 2, 0
    for look in range(last, -1, -1):
        pulls, lowest, states = looks.pulls[look], looks.lowest[look], looks.states[look]
        spacing, law = looks.spacing[look], looks.law[look]
        if spacing != tabulated:
            _tabulate(tables[0], row, poor, spacing)
            _tabulate(tables[1], row, good, spacing)
            tabulated = spacing
        count = _weigh(poor, lowest, pulls, row, starts, factors)
        _combine(below, 2 * states, tables[0], starts, factors, count)
        count = _weigh(good, lowest + (states - 1) * spacing, pulls, row, starts, factors)
        _combine(above, 2 * states, tables[1], starts, factors, count)

        count = looks.rises[law] if look < last else 0
        for j in range(2 * (states + count)):
            ahead[j] = 0.0
        if look < last:
            # Where the next look keeps fewer counts, each stands for those that it skips.
            stride = looks.spacing[look + 1] // spacing
            at = (looks.lowest[look + 1] - lowest - looks.least_rise[law]) // spacing
            for j in range(looks.states[look + 1]):
                if 0 <= at < states + count:
                    ahead[2 * at], ahead[2 * at + 1] = stride * cost[2 * j], stride * cost[2 * j + 1]
                at += stride
        for i in range(count):
            starts[i], factors[i] = 2 * i, looks.chances[law, i]
        _combine(going_on, 2 * states, ahead, starts, factors, count)

        # Having seen the step, the rule may take back all of it but its first pull.
        refund = float(pulls - looks.pulls[look - 1] - 1) if look else 0.0
        left = looks.pulls[last] - pulls + refund
        found, higher_lead = False, 1.0
        edge[look] = lowest - 0.5
        for j in range(states - 1, -1, -1):
            mirrored = 2 * (states - 1 - j)
            stop, stay = left * above[mirrored], refund * below[2 * j] + going_on[2 * j]
            slope = (
                -left * above[mirrored + 1]
                if stop < stay
                else refund * below[2 * j + 1] + going_on[2 * j + 1]
            )
            cost[2 * j], cost[2 * j + 1] = below[2 * j] + min(stop, stay), below[2 * j + 1] + slope
            if not found:
                lead = (stop - stay) / (stop + stay) if stop != stay else 0.0
                if lead < 0:
                    found, edge[look] = True, lowest + spacing * (j + lead / (lead - higher_lead))
                higher_lead = lead
