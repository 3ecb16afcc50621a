"""`simulate`: checks its arguments, has the driver sample one cell, and returns the paths as a dataset."""

import warnings
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from pipeline.checks import InputError, whole_number
from pipeline.console.interrupts import interruptibly
from pipeline.console.progress import Progress
from pipeline.derived import derived_variables
from pipeline.policies.base import Policy, check_cell
from pipeline.policies.facts import policy_facts, prior_facts
from pipeline.priors.base import Prior
from pipeline.simulation.checkpoints import Checkpoints, CheckpointSpec, checkpoint_grid
from pipeline.simulation.driver import MAX_REPLICATES, MAX_SEED, SAMPLER_VERSION, sample_paths
from pipeline.simulation.limits import OutOfRoom

if TYPE_CHECKING:
    import xarray as xr

    from pipeline.simulation.recorder import Paths

MAX_BYTES_IN_MEMORY = 16 * 2**30


def simulate(
    prior: Prior,
    policy: Policy,
    horizon: int = 10**9,
    replicates: int = 200,
    seed: int = 0,
    checkpoints: CheckpointSpec = 4,
    progress: bool = True,
) -> "xr.Dataset":
    """Simulate one policy on one prior, and return the numbers that a sweep would store for that cell.

    The dataset holds `successes`, `arms`, `pseudo_regret`, `arm_gap`, `regret`, `gap` and `average_reward`
    over (replicate, n), with the facts about the prior and the policy. `checkpoints` is a number of them a
    decade, a list of pull counts, or "all". A long call shows its progress on stderr unless `progress` is
    false, and Ctrl-C stops it. If the policy runs out of room for arms, it warns, and the later checkpoints
    are NaN.
    """
    from pipeline.simulation.recorder import Paths  # loads numba

    check_cell(prior, policy)
    if reason := policy.undefined_reason(prior):
        raise InputError(f"{policy.label} is undefined on {prior.label}: {reason}")
    grid = checkpoint_grid(horizon, checkpoints)
    replicates = whole_number("replicates", replicates, 0, MAX_REPLICATES)
    seed = whole_number("seed", seed, 0, MAX_SEED)
    # Three derived variables join the recorded ones.
    size = 8 * (len(Paths._fields) + 3) * replicates * len(grid)
    if size > MAX_BYTES_IN_MEMORY:
        raise InputError(
            f"{replicates:,} replicates at {len(grid):,} checkpoints need {size / 2**30:,.0f} GiB, and the "
            f"limit in memory is {MAX_BYTES_IN_MEMORY // 2**30}. Use fewer, or pipeline.sweep with a store."
        )
    with Progress(replicates, progress) as shown:
        work = partial(sample_paths, prior, policy, grid, seed, range(replicates), shown.advance)
        try:
            paths = interruptibly(work, meanwhile=shown.refresh)
        except OutOfRoom as error:
            if not error.reach:
                raise
            warnings.warn(str(error), RuntimeWarning, stacklevel=2)
            paths = error.paths
    return _dataset(prior, policy, grid, seed, paths)


def _dataset(prior: Prior, policy: Policy, grid: Checkpoints, seed: int, paths: "Paths") -> "xr.Dataset":
    import xarray as xr

    facts = prior_facts(prior) | policy_facts(policy) | {"limit_kind": policy.limit_kind(prior).value}
    coordinates = {
        "replicate": np.arange(len(paths.successes)),
        "n": grid,
        "prior": prior.label,
        "policy": policy.label,
        "c": prior.c,
        "policy_single_path": policy.single_path,
    }
    recorded: dict[str, Any] = {name: (array, {}) for name, array in paths._asdict().items()}
    variables = recorded | derived_variables(paths.successes, prior.c, grid)
    samples = {name: (("replicate", "n"), *parts) for name, parts in variables.items()}
    settings = {"seed": seed, "sampler_version": SAMPLER_VERSION}
    return xr.Dataset(samples, coordinates | facts, settings)
