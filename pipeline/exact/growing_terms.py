"""The terms of one arm of growing_run, at a batch of points.

They fill a row of real numbers: one complex term for each total, and last the `LOSS`, which is 1 less the
factor that the arm puts on all later terms.
"""

import math

from pipeline.exact.batches import (
    BATCH,
    ONE_MINUS_POWER,
    ONE_MINUS_Z,
    Batch,
    add_arm,
    add_listed,
    chances,
    clear_sums,
    count_left,
    count_size,
    list_arms,
    read,
    read_sum,
    scaled,
    write,
    write_powers,
)
from pipeline.exact.nodes import ALL, Nodes
from pipeline.jit import helper, inline
from pipeline.priors.base import Floats

# Arms count as kept where their chance of being left, over so many arms as the run, is below this.
_NEVER = 1e-12
LOSS = ALL + 1
LOSSES_AT, ROW = 2 * BATCH * LOSS, 2 * BATCH * (LOSS + 1)


@inline
def term(row: Floats, which: int, point: int) -> complex:
    return complex(row[2 * BATCH * which + point], row[2 * BATCH * which + BATCH + point])


@inline
def set_term(row: Floats, which: int, point: int, value: complex) -> None:
    row[2 * BATCH * which + point], row[2 * BATCH * which + BATCH + point] = value.real, value.imag


@helper
def write_stay(batch: Batch, nodes: Nodes, run: float, row: Floats) -> None:
    """Write E[amount·S] for regret and poor pulls, 1 for the count of arms, and the loss (1 − z) E[S]."""
    left = count_left(batch, nodes, run)
    clear_sums(batch)
    count_size(batch, scaled(nodes.from_here, left, 1.0), -1 / math.expm1(-batch.damping))
    add_arm(batch, 1.0, 0.0, 0.0, scaled(nodes.from_here, left, 1.0))
    add_listed(batch, run, list_arms(batch, nodes, 0, left, run, 1.0))
    for j in range(BATCH):
        for total in range(ALL):
            set_term(row, total, j, read_sum(batch, total, j))
        set_term(row, ALL, j, 1 + 0j)
        set_term(row, LOSS, j, read_sum(batch, ALL, j) * read(batch, ONE_MINUS_Z + j))


@helper
def write_switch(batch: Batch, nodes: Nodes, run: float, row: Floats) -> None:
    """Write what changes as the arm is left, with time counted from the end of its shortest stay.

    The next arm's amounts begin, this arm's end, and the count of arms rises. The loss is taken whole, for
    its digits: 1 − E[z^(T − N)] = ((1 − vᴺ)(1 − z) − θ·vᴺ·z·(1 − zᴺ)) / (1 − z + θ·z·(vz)ᴺ).
    """
    write_powers(batch, run)
    clear_sums(batch)
    for j in range(BATCH):
        one_minus_z = read(batch, ONE_MINUS_Z + j)
        write(batch, ONE_MINUS_POWER + j, read(batch, ONE_MINUS_POWER + j) * (1 - one_minus_z) / one_minus_z)
    left = 0
    while left < len(nodes.rate):
        hits, fails = chances(run * nodes.rate[left])
        if run * fails * nodes.from_here[left, ALL] < _NEVER * batch.damping:
            break
        exits = nodes.theta[left] * fails
        add_arm(batch, hits, -exits, exits, scaled(nodes.amounts, left, 1.0))
        left += 1
    add_arm(batch, 1.0, 0.0, 0.0, scaled(nodes.from_here, left, 1.0))
    for j in range(BATCH):
        one_minus_z = read(batch, ONE_MINUS_Z + j)
        loss = read_sum(batch, ALL, j) * one_minus_z
        for total in range(ALL):
            set_term(
                row, total, j, read_sum(batch, total, j) * one_minus_z - nodes.from_here[0, total] * loss
            )
        set_term(row, ALL, j, 1 - loss)
        set_term(row, LOSS, j, loss)
