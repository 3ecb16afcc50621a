"""One step of the recursion behind `no_recall_regret`."""

import numpy as np
from numpy.typing import NDArray

from pipeline.kernels.jit import kernel

Floats = NDArray[np.float64]


@kernel
def fresh_arm_regret(
    success: Floats, shortfall: Floats, optima: Floats, regret: Floats, ahead: Floats
) -> float:
    """Return the least regret with len(optima) pulls left, given the optimum for each smaller number.

    `success` and `shortfall` are posterior means, by pulls and then successes. The rest is scratch space.
    """
    left = len(optima)
    for s in range(left + 1):
        ahead[s] = 0.0
    for pulls in range(left - 1, -1, -1):
        first = pulls * (pulls + 1) // 2
        chance, loss, after_success = success[first:], shortfall[first:], ahead[1:]
        fresh = optima[left - pulls] if pulls else np.inf
        for s in range(pulls + 1):
            regret[s] = min(loss[s] + ahead[s] + chance[s] * (after_success[s] - ahead[s]), fresh)
        regret, ahead = ahead, regret
    return float(ahead[0])
