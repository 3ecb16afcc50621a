"""Simulates the Gittins policy in jumps.

An arm with s successes is left at a known pull if it has no more, and a success only puts that pull off. So
all the pulls up to it are one binomial draw; or, where failures are rare, the pulls up to the next one are a
geometric draw. An arm whose chance of ever meeting the boundary is below 1e-20 is kept for good.
"""

import math

import numpy as np

from pipeline.gittins.boundary import Boundary
from pipeline.jit import helper, inline, kernel
from pipeline.simulation.arm_table import ArmTable, count_at_most, draw_arm
from pipeline.simulation.checkpoints import Checkpoints
from pipeline.simulation.draws import binomial, geometric, log_reciprocal
from pipeline.simulation.paths import Paths, Streams
from pipeline.simulation.stream import Stream, new_stream, restart
from pipeline.simulation.sure import SURE
from pipeline.simulation.words import WORD, low_bits, next_successes, ones, spend


@inline
def _leave_at(boundary: Boundary, successes: float) -> float:
    if successes < len(boundary.table):
        return boundary.table[int(successes)]
    heights, pulls = boundary.anchor_successes, boundary.anchor_pulls
    if successes >= heights[-1]:
        return math.inf
    i = count_at_most(heights, successes)
    if i == 0:
        return pulls[0] + 1
    share = (successes - heights[i - 1]) / (heights[i] - heights[i - 1])
    return np.floor(pulls[i - 1] + share * (pulls[i] - pulls[i - 1])) + 1


@inline
def _is_safe(boundary: Boundary, theta: float, failure: float, pulls: float, successes: float) -> bool:
    """The chance of ever losing a lead is below exp(−lead·log r), where r is θ's odds over the slope's."""
    lead, ahead, behind = (
        successes - boundary.slope * pulls - boundary.height,
        theta * (1 - boundary.slope),
        failure * boundary.slope,
    )
    return lead > 0 and 2 * (ahead - behind) * lead > SURE * (ahead + behind)


@inline
def _jump(
    rng: Stream, theta: float, failure: float, streak_rate: float, sure: float, room: float
) -> tuple[float, float]:
    """Return the pulls and successes of one jump, of at most `room` pulls. The arm stays for `sure` more."""
    if failure * sure < 1 and failure < 0.5:
        streak = min(geometric(rng, streak_rate), room)
        return min(streak + 1, room), streak
    pulls = min(sure, room)
    if pulls > WORD:
        return pulls, binomial(rng, pulls, theta, failure)
    wins = ones(next_successes(rng, theta) & low_bits(int(pulls)))
    spend(rng, int(pulls))
    return pulls, float(wins)


@helper
def _one_path(
    table: ArmTable, boundary: Boundary, checkpoints: Checkpoints, rng: Stream, paths: Paths, row: int
) -> None:
    now = total = arms = past_regret = 0.0
    theta = shortfall = failure = streak_rate = pulls = successes = end = 0.0
    for column in range(len(checkpoints)):
        while now < checkpoints[column]:
            if pulls >= end:
                past_regret += shortfall * pulls
                theta, shortfall = draw_arm(table, rng)
                failure, arms, pulls, successes = 1 - table.c + shortfall, arms + 1, 0.0, 0.0
                streak_rate = log_reciprocal(theta, failure) if failure < 0.5 else math.inf
                end = _leave_at(boundary, 0.0)
            jump, wins = _jump(rng, theta, failure, streak_rate, end - pulls, checkpoints[column] - now)
            now, pulls, total, successes = now + jump, pulls + jump, total + wins, successes + wins
            if wins and end < math.inf:
                safe = _is_safe(boundary, theta, failure, pulls, successes)
                end = math.inf if safe else _leave_at(boundary, successes)
        paths.successes[row, column], paths.arms[row, column] = total, arms
        paths.pseudo_regret[row, column] = past_regret + shortfall * pulls
        paths.arm_gap[row, column] = shortfall


@kernel
def fill_paths(
    table: ArmTable, boundary: Boundary, checkpoints: Checkpoints, streams: Streams, paths: Paths
) -> None:
    rng = new_stream()
    for row in range(len(paths.successes)):
        restart(rng, streams.key, streams.first + row)
        _one_path(table, boundary, checkpoints, rng, paths, row)
