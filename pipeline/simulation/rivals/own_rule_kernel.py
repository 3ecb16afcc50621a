"""The kernel of the user's own policy. It is compiled afresh for each rule, which it inlines."""

import random
from collections.abc import Callable

import numba
import numpy as np

from pipeline.policies.custom import Setting
from pipeline.simulation.arm_table import ArmTable, draw_arm
from pipeline.simulation.checkpoints import Checkpoints
from pipeline.simulation.paths import Paths, Streams
from pipeline.simulation.stream import new_stream, random_bits, restart


@numba.njit(nogil=True, error_model="numpy")
def fill_paths(
    stay: Callable[..., bool],
    settings: tuple[Setting, ...],
    is_random: bool,
    table: ArmTable,
    checkpoints: Checkpoints,
    streams: Streams,
    paths: Paths,
) -> None:
    rng = new_stream()
    for row in range(len(paths.successes)):
        restart(rng, streams.key, streams.first + row)
        if is_random:  # these are numba's generators for this thread, and not Python's or NumPy's own
            random.seed(int(np.uint32(random_bits(rng))))
            np.random.seed(np.uint32(random_bits(rng)))  # noqa: NPY002
        pulls = total = arm = successes = failures = run = 0
        staying, theta, shortfall, pseudo_regret = False, 0.0, 0.0, 0.0
        for column, checkpoint in enumerate(checkpoints):
            while pulls < checkpoint:
                if not staying:
                    theta, shortfall = draw_arm(table, rng)
                    staying, arm, successes, failures, run = True, arm + 1, 0, 0, 0
                pulls_before, successes_before = pulls, successes
                threshold = np.int64(theta * 2.0**62)
                while staying and pulls < checkpoint:
                    failed = int(np.int64(random_bits(rng) >> np.uint64(2)) >= threshold)
                    successes, failures, run = successes + 1 - failed, failures + failed, (run + 1) * failed
                    staying, pulls = stay(successes, failures, run, arm, *settings), pulls + 1
                total += successes - successes_before
                pseudo_regret += shortfall * (pulls - pulls_before)
            paths.successes[row, column] = total
            paths.arms[row, column] = arm
            paths.pseudo_regret[row, column] = pseudo_regret
