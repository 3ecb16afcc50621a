"""A run policy's totals: one epoch under a law of N, or an epoch for each N of a schedule."""

import numpy as np

from pipeline.exact.arguments import Counts
from pipeline.exact.fourier_series import bands_of
from pipeline.exact.inversion import TOLERANCE, invert
from pipeline.exact.renewal import Renewal
from pipeline.exact.runs.blocks import Blocks
from pipeline.exact.runs.nodes import Spread, nodes_for
from pipeline.exact.runs.periodic.arm_by_arm import PAIRS_A_COUNT, arm_by_arm
from pipeline.exact.runs.periodic.block_edges import uneven_blocks
from pipeline.exact.runs.periodic.many_run_lengths import ManyRunLengths
from pipeline.exact.runs.periodic.one_run_length import OneRunLength
from pipeline.exact.runs.scheduled import Scheduled
from pipeline.exact.totals import Totals
from pipeline.policies.failure_runs import StationaryRun
from pipeline.policies.run_lengths import RunLengths
from pipeline.policies.schedules import GrowingRun
from pipeline.policies.step_function import StepFunction
from pipeline.priors.base import Prior

# A series converges slowly near the bend at the end of a block, so past a short horizon it stops sooner.
_SHORT, _UNEVEN_TOLERANCE = 2**12, 3.4e-7
# Trains of bends that are too faint to be worth resolving stay within this relative error.
_UNRESOLVED = 3e-7


def policy_totals(
    prior: Prior,
    policy: StationaryRun | GrowingRun,
    n: Counts,
    poor_up_to: float | None,
    wanted: tuple[int, ...],
) -> Totals:
    """Return the `wanted` totals at rising counts."""
    rule = policy.run_rule(prior)
    if isinstance(rule, StepFunction):
        blocks = Blocks(prior, poor_up_to, rule, n)
        if blocks.pulls[1] < n[-1]:
            return _scheduled_totals(blocks, n, wanted)
        rule = RunLengths(int(blocks.run[0]), np.ones(1))
    nodes = nodes_for(prior, Spread(rule.first, rule.longest, rule.tail_shape), poor_up_to)
    if len(rule.pmf) == 1:
        return invert(OneRunLength(nodes, rule, n[-1]), n, wanted)
    return invert(Renewal([ManyRunLengths(nodes, rule, n[-1])]), n, wanted)


def _scheduled_totals(blocks: Blocks, n: Counts, wanted: tuple[int, ...]) -> Totals:
    """Where steps show, go arm by arm, unless the whole circle is cheaper for all of a band's counts."""
    functions, totals = Scheduled(blocks), Totals.unknown(len(n))
    bands, which, counts = np.unique(bands_of(n), return_inverse=True, return_counts=True)
    is_slower = functions.pairs(bands, bands) > np.minimum(PAIRS_A_COUNT * counts, functions.most_pairs)
    has_steps = functions.steps.ringing(bands)[list(wanted)].any(axis=0)
    at = np.flatnonzero((has_steps & (is_slower | (bands > functions.most_terms)))[which])
    if len(at):
        totals.improve(at, arm_by_arm(blocks, n[at], wanted))
    if not uneven_blocks(blocks)[-1]:
        return invert(functions, n, wanted, known=totals)
    values, errors = invert(functions, n, wanted, np.where(n > _SHORT, _UNEVEN_TOLERANCE, TOLERANCE), totals)
    # Near several bends at once, the estimate can be half the error.
    return Totals(values, 2 * errors).less_exact(_UNRESOLVED)
