"""One store's worth of work, checked."""

import hashlib
import os
import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from pipeline.checks import InputError, real_number, whole_number
from pipeline.console.formatting import natural_key
from pipeline.model import Model, canonical
from pipeline.policies.base import Policy
from pipeline.priors.base import Prior, check_prior
from pipeline.simulation import SAMPLER_VERSION, checkpoint_grid
from pipeline.simulation.checkpoints import Checkpoints, CheckpointSpec
from pipeline.simulation.driver import MAX_REPLICATES, MAX_SEED
from pipeline.store.answer_spec import answer_json
from pipeline.store.layout import digest_of
from pipeline.store.location import RESULTS_FOLDER

# `least_regret` solves a stopping problem for each prior and checkpoint. Past these, it must be asked for.
MOST_PRIORS_WITH_OPTIMUM, MOST_CHECKPOINTS_WITH_OPTIMUM = 50, 1000
_POLICY_SOURCE = "pipeline.policies, such as FixedRun(2)"


@dataclass(frozen=True, eq=False)
class Request:
    """Every prior with every policy. They are put in natural order, with one model for each label.

    Policies with one label can differ in `max_horizon`. The furthest is kept, as it holds the others'
    checkpoints.
    """

    priors: Sequence[Prior]
    policies: Sequence[Policy]
    horizon: int = 10**9
    replicates: int = 200
    seed: int = 0
    checkpoints: CheckpointSpec = 4
    exact: bool = True
    store: str | os.PathLike[str] | None = None
    experiment: str = "sweep"
    # Budgets. The last two count only what the store still lacks.
    max_cells: int = 1_000_000
    max_cpu_hours: float | None = None  # None leaves it to the cluster
    max_gigabytes: float = 100.0
    # Read back every finished chunk, and recompute those that are damaged or missing.
    repair: bool = False
    # Handed to fsspec, and never saved or shown.
    storage_options: Mapping[str, Any] | None = field(default=None, repr=False)
    # Whether to compute `least_regret`. None leaves that to the size of the sweep.
    optimum: bool | None = None
    # What the experiment asks, in words.
    question: str = ""
    # What the table of its answer measures, and how its rows are grouped. It is kept as JSON.
    answer: Mapping[str, Any] | str | None = None

    def __post_init__(self) -> None:
        one_shot = isinstance(self.checkpoints, Iterable) and not isinstance(self.checkpoints, str)
        priors = _listed(self.priors, "prior", "pipeline.priors, such as Beta(1, 3)")
        policies = _listed(self.policies, "policy", _POLICY_SOURCE)
        for prior in priors:
            check_prior(prior)
        for policy in policies:
            if not isinstance(policy, Policy):
                raise InputError(f"{policy!r} is no policy. Use one from {_POLICY_SOURCE}.")
        horizon = whole_number("horizon", self.horizon, 1)
        policies.sort(key=lambda policy: -policy.last_pull(horizon))
        checked = {
            "priors": _distinct(priors),
            "policies": _distinct(policies),
            "_given_policies": policies,
            "horizon": horizon,
            "question": "" if self.question is None else str(self.question),
            "answer": answer_json(self.answer),
            "replicates": whole_number("replicates", self.replicates, 0, MAX_REPLICATES),
            "seed": whole_number("seed", self.seed, 0, MAX_SEED),
            "checkpoints": tuple(self.checkpoints) if one_shot else self.checkpoints,  # type: ignore[arg-type]
            "max_cells": whole_number("max_cells", self.max_cells, 1),
            "max_gigabytes": real_number("max_gigabytes", self.max_gigabytes, 0, ends="()"),
        }
        if self.max_cpu_hours is not None:
            checked["max_cpu_hours"] = real_number("max_cpu_hours", self.max_cpu_hours, 0, ends="()")
        for name, value in checked.items():
            object.__setattr__(self, name, value)
        self._check_options()
        self.grid  # noqa: B018  # refuses bad checkpoints now
        if self.cells > self.max_cells:
            raise InputError(
                f"{len(self.priors):,} priors by {len(self.policies):,} policies make {self.cells:,} cells, "
                f"and the budget is {self.max_cells:,}. Narrow the grid, or raise max_cells."
            )

    def _check_options(self) -> None:
        for name in ("exact", "repair"):
            if not isinstance(getattr(self, name), bool):
                raise InputError(f"{name}={getattr(self, name)!r} is not allowed. Use true or false.")
        if not isinstance(self.optimum, bool | None):
            raise InputError(f"optimum={self.optimum!r} is not allowed. Use true, false or null.")
        if not (self.replicates or self.exact or self.optimum):
            raise InputError("replicates=0 with exact=false leaves nothing to compute. Change one of them.")
        if self.store is not None and not (isinstance(self.store, str | os.PathLike) and str(self.store)):
            raise InputError(
                f"store={self.store!r} is not allowed. Use a path or URL, such as results/my.zarr."
            )
        if not isinstance(self.storage_options, Mapping | None):
            raise InputError("storage_options must be a mapping, such as {endpoint_url: ...}.")

    @property
    def cells(self) -> int:
        return len(self.priors) * len(self.policies)

    @property
    def wants_optimum(self) -> bool:
        if self.optimum is not None:
            return self.optimum
        return (
            len(self.priors) <= MOST_PRIORS_WITH_OPTIMUM and len(self.grid) <= MOST_CHECKPOINTS_WITH_OPTIMUM
        )

    @property
    def merged_stops(self) -> dict[str, list[int]]:
        """For each label that was given with several last pulls, those pulls, in rising order."""
        stops = defaultdict(set)
        for policy in vars(self)["_given_policies"]:
            stops[policy.label].add(policy.last_pull(self.horizon))
        return {label: sorted(pulls) for label, pulls in stops.items() if len(pulls) > 1}

    @cached_property
    def grid(self) -> Checkpoints:
        return checkpoint_grid(self.horizon, self.checkpoints)

    @cached_property
    def grid_digest(self) -> str:
        return digest_of(self.grid)

    @property
    def grid_text(self) -> str:
        """The checkpoints in a few words."""
        if isinstance(self.checkpoints, tuple):
            return canonical(tuple(self.grid.tolist()))
        return "all" if self.checkpoints == "all" else f"{self.checkpoints:g} a decade"

    @cached_property
    def fingerprint(self) -> str:
        """A digest of the cells and of the settings that one store cannot mix."""
        labels = [model.label for model in (*self.priors, *self.policies)]
        text = "\n".join([str(SAMPLER_VERSION), str(self.seed), self.grid_digest, *labels])
        return hashlib.sha256(text.encode()).hexdigest()[:10]

    @property
    def target(self) -> str:
        """The store's path or URL."""
        if self.store is not None:
            return os.fspath(self.store)
        name = re.sub(r"[^\w.-]+", "_", self.experiment)
        return os.path.join(RESULTS_FOLDER, f"{name}-{self.fingerprint}.zarr")


def _listed(given: Any, word: str, source: str) -> list[Any]:
    models = list(given) if isinstance(given, Iterable) and not isinstance(given, str) else [given]
    if not models:
        raise InputError(f"The sweep has no {word}. Give at least one from {source}.")
    return models


def _distinct(models: Sequence[Model]) -> tuple[Any, ...]:
    """Return the first model with each label."""
    by_label = {model.label: model for model in reversed(models)}
    return tuple(by_label[label] for label in sorted(by_label, key=natural_key))
