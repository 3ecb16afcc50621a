"""Chooses how to find a run policy's totals."""

import numpy as np

from pipeline.exact.arguments import Counts
from pipeline.exact.fourier_series import bands_of
from pipeline.exact.inversion import Totals, invert
from pipeline.exact.runs.blocks import Blocks
from pipeline.exact.runs.nodes import Spread, nodes_for
from pipeline.exact.runs.periodic.arm_by_arm import PAIRS_A_COUNT, arm_by_arm
from pipeline.exact.runs.periodic.many_run_lengths import ManyRunLengths
from pipeline.exact.runs.periodic.one_run_length import OneRunLength
from pipeline.exact.runs.run_length_rules import longest_run
from pipeline.exact.runs.scheduled import Scheduled
from pipeline.policies.failure_runs import RunLengths
from pipeline.policies.step_function import StepFunction
from pipeline.priors.base import Prior


def run_totals(
    prior: Prior,
    rule: RunLengths | StepFunction,
    n: Counts,
    poor_up_to: float | None,
    wanted: tuple[int, ...],
) -> Totals:
    """Return the `wanted` totals at rising counts, for a law of N or a schedule."""
    if isinstance(rule, StepFunction):
        blocks = Blocks(prior, poor_up_to, rule, n)
        if blocks.pulls[1] < n[-1]:
            return _scheduled_totals(blocks, n, wanted)
        rule = RunLengths(int(blocks.run[0]), np.ones(1))
    nodes = nodes_for(prior, Spread(rule.first, longest_run(rule), rule.tail_shape), poor_up_to)
    return invert((OneRunLength if len(rule.pmf) == 1 else ManyRunLengths)(nodes, rule, n[-1]), n, wanted)


def _scheduled_totals(blocks: Blocks, n: Counts, wanted: tuple[int, ...]) -> Totals:
    """Where steps show, go arm by arm, unless the whole circle is cheaper for all of a band's counts."""
    functions, totals = Scheduled(blocks), Totals.unknown(len(n))
    bands, which, counts = np.unique(bands_of(n), return_inverse=True, return_counts=True)
    is_slower = functions.pairs(bands, bands) > np.minimum(PAIRS_A_COUNT * counts, functions.most_pairs)
    has_steps = functions.ringing(bands)[list(wanted)].any(axis=0)
    at = np.flatnonzero((has_steps & (is_slower | (bands > functions.most_terms)))[which])
    if len(at):
        totals.improve(at, arm_by_arm(blocks, n[at], wanted))
    return invert(functions, n, wanted, known=totals)
