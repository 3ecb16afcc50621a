"""Lists the blocks of a schedule."""

from pipeline.checks import MAX_HORIZON
from pipeline.jit import kernel
from pipeline.policies.step_function import StepFunction, first_above, value_at
from pipeline.priors.base import Floats

# A longer run, or a longer block, is as good as endless.
_ENDLESS = 8.0 * MAX_HORIZON
# Blocks whose runs differ by less than this share are merged, and get their mean run. That moves the totals
# by about (30·this)²/24 of themselves, and leaves half a million blocks at most where N = i makes 5e7.
_CLOSE = 2.0**-16
# None is merged so few runs before a count that is asked for, where each arm's earliest start shows.
_NEAR = 64.0


@kernel
def list_blocks(
    schedule: StepFunction, arms: float, pulls: float, last_pull: float, counts: Floats, table: Floats
) -> int:
    """Write each block's run, and the arms and pulls at its end. Return how many, or −1 on a fault."""
    filled = count = 0
    first_run, first_arm, first_pull = -1.0, arms, pulls
    while pulls < last_pull:
        run = max(value_at(schedule, min(arms + 1, MAX_HORIZON)), 1.0)
        end = first_above(schedule, run, arms + 1) - 1
        if not (end > arms and max(value_at(schedule, min(end, MAX_HORIZON)), 1.0) == run):
            return -1
        run, end = min(run, _ENDLESS), min(end, _ENDLESS)
        after = pulls + run * (end - arms)
        while count + 1 < len(counts) and counts[count] < first_pull:
            count += 1
        is_near = first_pull <= counts[count] < after + _NEAR * run
        if is_near or run > first_run * (1 + _CLOSE) or end > first_arm * (1 + 4 * _CLOSE):
            if filled == table.shape[1]:
                break
            filled += 1
            first_run, first_arm, first_pull = run, arms, pulls
        arms, pulls = end, after
        table[0, filled - 1] = run if run == first_run else (pulls - first_pull) / (arms - first_arm)
        table[1, filled - 1], table[2, filled - 1] = arms, pulls
    return filled
