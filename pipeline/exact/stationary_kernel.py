"""The generating functions of a policy that draws every N from one law."""

import math
from typing import NamedTuple

import numpy as np

from pipeline.exact.batches import (
    BATCH,
    ONE_MINUS_Z,
    Batch,
    Complexes,
    add_arm,
    add_listed,
    count_left,
    count_size,
    count_up_to,
    list_arms,
    read,
    read_sum,
    scaled,
    start_batch,
)
from pipeline.exact.gauss import ORDER
from pipeline.exact.moments import RECORD, add_moments, record_moments, start_record, terms_needed
from pipeline.exact.nodes import ALL, STRIDE, Nodes
from pipeline.exact.run_rules import RunRules
from pipeline.jit import helper, kernel, macro
from pipeline.priors.base import Floats

# The most that zᴺ may turn, in radians, across one Gauss rule in N, at the frequency where a series ends.
TURN = 9.0


class Records(NamedTuple):
    """What a series' first batch leaves for the others: a row for each run of the rules, or none."""

    rows: Floats
    are_written: bool


@macro
def _add_run(
    batch: Batch, nodes: Nodes, first: int, end: int, rules: RunRules, at: int, records: Records
) -> None:
    run = rules.run[at]
    terms = terms_needed(batch, run, records.rows[at]) if records.are_written else 0
    if not terms:
        count = list_arms(batch, nodes, first, end, run, rules.weight[at])
        is_first = len(records.rows) > 0 and not records.are_written
        if is_first:
            start_record(batch, count, records.rows[at])
            terms = terms_needed(batch, run, records.rows[at])
        add_listed(batch, run, 0 if terms else count)
        if is_first:
            record_moments(batch, records.rows[at])
    if terms:
        add_moments(batch, run, records.rows[at], terms)


@macro
def _add_rule(
    batch: Batch, nodes: Nodes, first: int, end: int, rules: RunRules, rule: int, records: Records
) -> None:
    """Add a span of nodes, over one rule for N."""
    regret = poor = pulls = 0.0  # of the arms that are never left
    for at in range(rules.starts[rule], rules.starts[rule + 1]):
        left = max(first, count_left(batch, nodes, rules.run[at]))
        for node in range(left, end):
            amounts = scaled(nodes.amounts, node, rules.longer[at])
            count_size(batch, amounts, 1 / batch.damping)
            regret, poor, pulls = regret + amounts[0], poor + amounts[1], pulls + amounts[2]
        end = min(end, left)
        if end == first:
            break
        _add_run(batch, nodes, first, end, rules, at, records)
    add_arm(batch, 1.0, 0.0, 0.0, (regret, poor, pulls))


@helper
def _add_all(batch: Batch, nodes: Nodes, rules: RunRules, top_frequency: float, records: Records) -> None:
    """Add each node over the widest panels in N across which both vᴺ and zᴺ are smooth."""
    end = len(nodes.rate)
    # Half the stays outlast the median run, so rare short runs can be passed over from the start.
    shortest = math.expm1(-rules.median * batch.damping) / math.expm1(-batch.damping)
    count_size(batch, scaled(nodes.from_here, 0, 0.5), shortest)
    for rule in range(len(rules.starts) - 1):
        wider = ORDER * 2.0 ** (rule + 1)
        is_widest = rule == len(rules.starts) - 2 or wider * top_frequency > TURN
        first = 0 if is_widest else count_up_to(nodes.rate, STRIDE / wider)
        if first < end:
            _add_rule(batch, nodes, first, end, rules, rule, records)
            end = first


@helper
def _write_values(batch: Batch, values: Complexes) -> None:
    for j in range(BATCH):
        one_minus_z = read(batch, ONE_MINUS_Z + j)
        values[ALL, j] = 1 / (one_minus_z * one_minus_z * read_sum(batch, ALL, j))
        for total in range(ALL):
            values[total, j] = values[ALL, j] * read_sum(batch, total, j)


@kernel
def stationary_transform(nodes: Nodes, rules: RunRules, dampings: Floats, frequencies: Floats) -> Complexes:
    """Return E[amount·S] / ((1 − z)² E[S]) for regret and poor pulls, and 1 / ((1 − z)² E[S]) for arms.

    Each band has a damping and a row of frequencies. The result is shaped (band, total, point).
    """
    values = np.empty((len(dampings), 3, frequencies.shape[1]), np.complex128)
    rows = np.empty((len(rules.run) if frequencies.shape[1] > BATCH else 0, RECORD))
    for band in range(len(dampings)):
        for first in range(0, frequencies.shape[1], BATCH):
            batch = start_batch(dampings[band], frequencies[band, first : first + BATCH], len(nodes.rate))
            _add_all(batch, nodes, rules, frequencies[band, -1], Records(rows, first > 0))
            _write_values(batch, values[band, :, first : first + BATCH])
    return values
