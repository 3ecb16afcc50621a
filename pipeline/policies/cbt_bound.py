"""Chan and Hu's lower confidence bound L on an arm's chance of failure, and the boundary that it gives.

With failure share x after t pulls, L = max(x/width, x − width·√(x(1 − x)/t)). A width of 1 makes L = x.
"""

import math

import numpy as np

from pipeline.kernels.jit import inline
from pipeline.priors.base import Floats


@inline
def failure_bound(successes: float, failures: float, width: float) -> float:
    """Return L."""
    pulls = successes + failures
    share = failures / pulls
    if width == 1:
        return share
    return max(share / width, share - width * math.sqrt(share * (1 - share) / pulls))


def fewest_successes(failures: float, parameters: Floats) -> float:
    """Return the fewest successes with which L is at most ρ. This is a formula of (ρ, width)."""
    rho, width = parameters
    if rho >= 1:
        return 0.0
    # L's second term is ρ where `slack` is 0. That is concave, so Newton's steps rise to the root.
    successes = max(max(failures / width, failures - width * math.sqrt(failures)) / rho - failures, 1.0)
    step = math.inf
    while step > 1e-3 + 1e-15 * successes:
        pulls = successes + failures
        spread = width * math.sqrt(failures * successes / pulls)
        slack = rho * pulls + spread - failures
        step = max(-slack / (rho + spread * failures / (2 * successes * pulls)), 0.0)
        successes += step
    nearest = np.rint(successes)
    return nearest + (failure_bound(nearest, failures, width) > rho)
