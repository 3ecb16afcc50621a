"""Simulates one cell, by handing it to the package for its policy's kind of rule.

Each such package has two functions:
- `sampler(prior, policy, run)` builds the tables for one run, and returns what fills its batches.
- `rough_seconds(policy, checkpoints)` guesses one replicate's CPU time, at once and without loading numba.
"""

import hashlib
import math
from collections.abc import Callable
from functools import lru_cache, partial
from types import ModuleType
from typing import TYPE_CHECKING, Any

import numpy as np

from pipeline.checks import InputError, whole_number
from pipeline.console.interrupts import interruptibly
from pipeline.console.progress import Progress, warming_up, working_time
from pipeline.derived import derived_variables
from pipeline.policies.base import Kind, Policy, check_cell
from pipeline.policies.facts import policy_facts, prior_facts
from pipeline.priors.base import Prior
from pipeline.simulation import boundaries, functions, recall, runs
from pipeline.simulation.checkpoints import Checkpoints, CheckpointSpec, checkpoint_grid
from pipeline.simulation.paths import Batch, Paths, Run, Sampler

if TYPE_CHECKING:
    import xarray as xr

# Raise this whenever a cell's draws change, so that no store mixes two samplers.
SAMPLER_VERSION = 3
MAX_SEED = 2**64 - 1
MAX_REPLICATES = 10**9
MAX_BYTES_IN_MEMORY = 16 * 2**30

_PACKAGES: dict[Kind, ModuleType] = {
    Kind.RUN: runs,
    Kind.BOUNDARY: boundaries,
    Kind.FUNCTION: functions,
    Kind.RECALL: recall,
}
# Progress is counted, and an interrupted thread ends, only between calls to a kernel.
_SECONDS_PER_CALL = 0.25
_MOST_GROWTH = 64
_MOST_KEPT_SAMPLERS = 2**15


def _reached(policy: Policy, checkpoints: Checkpoints) -> Checkpoints:
    return checkpoints[: np.searchsorted(checkpoints, policy.last_pull(int(checkpoints[-1])), side="right")]


def seconds_per_replicate(prior: Prior, policy: Policy, checkpoints: Checkpoints) -> float:
    """Guess one replicate's CPU time, for a plan. Raise InputError for a cell that is past a limit.

    The guess does not look at the prior, and can be off by a factor of 100 or more.
    """
    reached = _reached(policy, checkpoints)
    seconds = _PACKAGES[policy.kind].rough_seconds(policy, reached) if len(reached) else 0.0
    return max(seconds, 1e-8 * len(checkpoints))


@lru_cache(maxsize=2)
def _kept_samplers(prior: Prior, policy: Policy) -> dict[Run, Sampler]:
    """A sweep asks for a cell's replicates a few at a time, and its tables can cost more than those do."""
    return {}


def _sampler(prior: Prior, policy: Policy, run: Run) -> Sampler:
    kept = _kept_samplers(prior, policy)
    sampler = kept.get(run)
    if sampler is None:
        with warming_up():
            sampler = _PACKAGES[policy.kind].sampler(prior, policy, run)
        if len(kept) < _MOST_KEPT_SAMPLERS:
            kept[run] = sampler
    return sampler


def _key(*identity: object) -> np.ndarray:
    digest = hashlib.sha256("\n".join(map(str, identity)).encode()).digest()
    return np.frombuffer(digest, dtype="<u8").astype(np.uint64)


def _fill_in_steps(sampler: Sampler, whole: Batch, rows: int, advance: Callable[[int], object]) -> int:
    """Fill a batch, `rows` at first and then as many at a time as its pace allows. Return that number."""
    done, count = 0, len(whole.paths.successes)
    while done < count:
        rows = min(rows, count - done)
        paths = Paths(*(array[done : done + rows] for array in whole.paths))
        began = working_time()
        sampler(whole._replace(first_replicate=whole.first_replicate + done, paths=paths))
        seconds = working_time() - began
        advance(rows)
        done += rows
        rows = math.ceil(rows * _SECONDS_PER_CALL / max(seconds, _SECONDS_PER_CALL / _MOST_GROWTH))
    return rows


def sample_paths(
    prior: Prior,
    policy: Policy,
    checkpoints: Checkpoints,
    seed: int,
    replicates: range,
    advance: Callable[[float], object] = lambda replicates: None,
) -> Paths:
    """Simulate these consecutive replicates. Each row depends on its own number, and not on the others.

    `advance` is told of the work as it is done, counted in replicates.
    """
    paths = Paths(*np.empty((len(Paths._fields), len(replicates), len(checkpoints))))
    reached = _reached(policy, np.asarray(checkpoints, np.int64))
    for array in paths:
        array[:, len(reached) :] = np.nan
    if not len(reached) or not len(replicates):
        return paths
    tunings, rows = policy.tunings(reached), 1
    own_checkpoints = [reached] if policy.single_path else list(reached[:, None])
    costs = np.array([seconds_per_replicate(prior, policy, own) for own in own_checkpoints])
    shares = costs / costs.sum()
    # The longest run goes first: it is the likeliest to fail, and its pace is safe for the others.
    for column, own in reversed(list(enumerate(own_checkpoints))):
        horizon = int(checkpoints[-1] if policy.single_path else own[0])
        key = _key(seed, prior.label, policy.label, *([] if policy.single_path else [horizon]))
        rows = _fill_in_steps(
            _sampler(prior, policy, Run(float(tunings[column]), horizon, int(own[-1]))),
            Batch(key, replicates[0], own.copy(), paths, column),
            rows,
            lambda done, share=shares[column]: advance(done * share),  # type: ignore[misc]
        )
    return paths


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
    false, and Ctrl-C stops it.
    """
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
        work = partial(_dataset, prior, policy, grid, seed, replicates, shown.advance)
        return interruptibly(work, meanwhile=shown.refresh)


def _dataset(
    prior: Prior,
    policy: Policy,
    grid: Checkpoints,
    seed: int,
    replicates: int,
    advance: Callable[[float], object],
) -> "xr.Dataset":
    paths = sample_paths(prior, policy, grid, seed, range(replicates), advance)
    import xarray as xr

    facts = prior_facts(prior) | policy_facts(policy) | {"limit_kind": policy.limit_kind(prior).value}
    coordinates = {
        "replicate": np.arange(replicates),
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
