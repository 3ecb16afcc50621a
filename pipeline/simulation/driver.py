"""Samples a cell's replicates, in batches that are as large as their pace allows."""

import hashlib
import math
import time
from collections.abc import Callable
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from pipeline.policies.base import Policy
from pipeline.priors.base import Floats, Prior
from pipeline.simulation.checkpoints import Checkpoints
from pipeline.simulation.limits import OutOfRoom
from pipeline.simulation.paths import Batch, CutShort, PathSpec
from pipeline.simulation.samplers import reached_by, ready_sampler, seconds_per_replicate
from pipeline.simulation.watch import Watch

if TYPE_CHECKING:
    from pipeline.simulation.recorder import Paths

# Raise this whenever a cell's draws change, so that no store mixes two samplers.
SAMPLER_VERSION = 4
MAX_SEED = 2**64 - 1
MAX_REPLICATES = 10**9

# An interrupted thread ends only between calls to a kernel.
_SECONDS_PER_CALL = 0.25
_MOST_GROWTH = 64
_MOST_ROWS = 2**13  # a sampler may hold some state for each


class _Path(NamedTuple):
    spec: PathSpec
    key: np.ndarray
    checkpoints: Checkpoints
    first_column: int
    earlier_pulls: float  # of the replicate's paths before this one
    share: float  # of the replicate's work, by the rough guess


def _stream_key(*identity: object) -> np.ndarray:
    digest = hashlib.sha256("\n".join(map(str, identity)).encode()).digest()
    return np.frombuffer(digest, dtype="<u8").astype(np.uint64)


def _pulls_to_reach(policy: Policy, checkpoints: Checkpoints) -> Floats:
    return checkpoints.astype(float) if policy.single_path else np.cumsum(checkpoints, dtype=float)


def _paths_of(prior: Prior, policy: Policy, reached: Checkpoints, horizon: int, seed: int) -> list[_Path]:
    """Return a replicate's one path, or a path tuned to each checkpoint."""
    identity, tunings = (seed, prior.label, policy.label), policy.tunings(reached).tolist()
    owned = [reached] if policy.single_path else list(reached[:, None])
    costs = np.array([seconds_per_replicate(prior, policy, own) for own in owned])
    shares, earlier_pulls = costs / costs.sum(), np.append(0, _pulls_to_reach(policy, reached))
    paths = []
    for column, own in enumerate(owned):
        last = int(own[-1])
        spec = PathSpec(tunings[column], horizon if policy.single_path else last, last)
        key = _stream_key(*identity) if policy.single_path else _stream_key(*identity, last)
        paths.append(_Path(spec, key, own.copy(), column, earlier_pulls[column], shares[column]))
    return paths


def _fill_rows(
    prior: Prior, policy: Policy, paths: list[_Path], first: int, rows: "Paths", done: float, watch: Watch
) -> list[float]:
    """Fill in the replicates from number `first` on, and return the seconds that each path took."""
    count, seconds = len(rows.successes), []
    for path in paths:
        batch = Batch(path.key, first, path.checkpoints, rows, path.first_column, watch.gauge)
        sampler = ready_sampler(prior, policy, path.spec)
        # The gauge does not say which row is in play, so only a lone one counts before it ends.
        per_pull = path.share / path.spec.last_pull if count == 1 else 0.0
        began = time.perf_counter()
        with watch.following(path.earlier_pulls, done, per_pull):
            sampler(batch)
        seconds.append(time.perf_counter() - began)
        done += count * path.share
        watch.reach(done)
    return seconds


def sample_paths(
    prior: Prior,
    policy: Policy,
    checkpoints: Checkpoints,
    seed: int,
    replicates: range,
    advance: Callable[[float], object] = lambda replicates: None,
    *,
    seconds: float = math.inf,
    patience: float = math.inf,
) -> "Paths":
    """Simulate these consecutive replicates. Each row depends on its own number, and not on the others.

    `advance` is told of the work as it is done, counted in replicates. No batch is begun after `seconds`, and
    the one in hand is dropped after `patience`: either way the rows so far are returned, or `TooSlow` is
    raised if there are none. `OutOfRoom` holds the rows, at the checkpoints that all of them reached.
    """
    from pipeline.simulation.recorder import Paths  # loads numba

    values = np.full((len(Paths._fields), len(replicates), len(checkpoints)), np.nan)
    reached, horizon = reached_by(policy, np.asarray(checkpoints, np.int64)), int(checkpoints[-1])
    if not len(reached):
        return Paths(*values)
    paths, no_room = _paths_of(prior, policy, reached, horizon, seed), None
    done, rows, most_rows = 0, 1, _MOST_ROWS
    with Watch(advance, patience) as watch:
        while done < len(replicates) and (seconds > 0 or not done):
            rows, began = min(rows, most_rows, len(replicates) - done), time.perf_counter()
            batch = Paths(*values[:, done : done + rows])
            try:
                took = _fill_rows(prior, policy, paths, replicates[done], batch, done, watch)
            except CutShort:
                if done:
                    break
                pulls = np.full(len(checkpoints), np.nan)
                pulls[: len(reached)] = _pulls_to_reach(policy, reached)
                # Where the work per pull is bounded, a power above 1 would be noise.
                raise watch.too_slow(pulls, most_power=2 if policy.rescores else 1) from None
            except OutOfRoom as error:
                if rows > 1:  # go through them again singly, to see which ran out and where
                    values[:, done : done + rows], most_rows = np.nan, 1
                    continue
                reached, no_room = reached[np.isfinite(batch.successes[0, : len(reached)])], error
                if not len(reached):
                    raise
                paths = _paths_of(prior, policy, reached, horizon, seed)
                took = [time.perf_counter() - began]
            done, seconds = done + rows, seconds - sum(took)
            growth = min(_SECONDS_PER_CALL / max(took), seconds / sum(took), _MOST_GROWTH)
            rows = max(math.ceil(rows * growth), 1)
    # A mean over only the replicates that had room would be biased.
    values[:, :, len(reached) :] = np.nan
    if no_room:
        raise no_room.keeping(Paths(*values[:, :done]), reached)
    return Paths(*values[:, :done])
