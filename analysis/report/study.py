"""Runs every analysis on one sweep, reading its replicates once, and lays the results out as tables."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from analysis.agreement import check_simulation
from analysis.comparisons import best_k, best_policy, compare, places
from analysis.crossings import MAX_PAIRS, crossovers, pairs_of
from analysis.curves import evidence_of, regret_curves
from analysis.dataset import CELL, CURVE, SIMULATED, labels, thinned
from analysis.figures.choices import several_k
from analysis.figures.layout import MOST_PANELS, NothingToDraw, spread
from analysis.names import name_parts, readable_labels
from analysis.rates import convergence_rates
from analysis.replicates import fits_in_a_block, moments, with_moments
from pipeline.estimates.mean_regret import estimate_jointly

_RULE_FACTS = [
    *("rule_kind", "told_horizon", "told_prior", "stationary", "remembers_discarded", "returns_to_arms"),
    *("rule_fidelity", "rule_source", "rule_description"),
]
_SAMPLED = [*SIMULATED, "arm_gap"]


@dataclass(frozen=True)
class Study:
    sweep: xr.Dataset
    names: dict[str, str]  # readable, under each prior's or policy's label
    priors: pd.DataFrame
    policies: pd.DataFrame
    cells: pd.DataFrame
    ranking: pd.DataFrame
    rates: pd.DataFrame
    best_policy: pd.DataFrame
    best_k: pd.DataFrame | None
    crossovers: pd.DataFrame | None
    check: pd.DataFrame
    curves: pd.DataFrame

    @property
    def horizon(self) -> int:
        return int(self.sweep["n"][-1])

    @property
    def tables(self) -> dict[str, pd.DataFrame | None]:
        return {name: getattr(self, name) for name in self.__annotations__ if name not in ("sweep", "names")}

    @cached_property
    def shown_priors(self) -> list[str]:
        """The priors that the page goes through one by one."""
        return self.priors["prior"].iloc[spread(len(self.priors), MOST_PANELS)].tolist()

    @cached_property
    def name_parts(self) -> dict[str, list[str]]:
        return name_parts(without_shared_law_of_m(self.sweep), "policy")

    @cached_property
    def facts(self) -> dict[tuple[str, str], Any]:
        """Each cell's verdict, rate and check as a named tuple, under its prior and policy."""
        cells = self.cells.merge(self.rates, on=list(CELL)).merge(
            self.check[[*CELL, "outcome"]], on=list(CELL)
        )
        return {(cell.prior, cell.policy): cell for cell in cells.itertuples(index=False)}

    @cached_property
    def points(self) -> dict[tuple[str, str], dict[int, Any]]:
        """The rows of `curves` as named tuples, under their prior and policy and then their n."""
        found: dict[tuple[str, str], dict[int, Any]] = {}
        for point in self.curves[self.curves["prior"].isin(self.shown_priors)].itertuples(index=False):
            found.setdefault((point.prior, point.policy), {})[point.n] = point
        return found


def milestones(n: Sequence[int], most: int) -> list[int]:
    """Return up to so many checkpoints that end at the last and lie whole decades apart, where they can.

    >>> milestones([10**power for power in range(7)], 3), milestones([1, 5], 3)
    ([100, 10000, 1000000], [5])
    """
    logs = np.log10(n)
    step = max(1, math.ceil(logs[-1] / most))
    wanted = np.arange(logs[-1], 0.5, -step)[::-1]
    return list(dict.fromkeys([*(n[np.abs(logs - at).argmin()] for at in wanted), n[-1]]))


def of_prior(table: pd.DataFrame, prior: str) -> pd.DataFrame:
    return table[table["prior"] == prior]


def _best_first(ranked: pd.DataFrame) -> pd.DataFrame:
    """Sort each prior's policies by mean regret. Rounding keeps exact ties in the policies' own order."""
    return ranked.iloc[np.lexsort((ranked["mean"].astype("float32"), pd.factorize(ranked["prior"])[0]))]


def as_table(result: xr.Dataset, dims: tuple[str, ...]) -> pd.DataFrame:
    return result.reset_coords(drop=True).to_dataframe(dims).reset_index()


def _described(sweep: xr.Dataset, dim: str, names: dict[str, str], facts: list[str]) -> pd.DataFrame:
    stored = labels(sweep, dim)
    columns = {dim: stored, "name": [names[label] for label in stored]}
    return pd.DataFrame(columns | {name: sweep[name].values for name in facts})


def _cells(sweep: xr.Dataset) -> pd.DataFrame:
    names = ["policy_name", "policy_single_path", "status", "reason", "c", "limit", "verdict"]
    facts = sweep.reset_coords()[[*names, "verdict_reason", "limit_kind", "proved_by"]]
    replicates = moments(sweep, "pseudo_regret").size[..., 0].astype(int)
    cells = as_table(facts.assign(replicates=(CELL, replicates)), CELL)
    return cells.assign(
        has_verdict=(cells["verdict"] != "") & ~cells["status"].isin(["undefined", "not_requested"]),
        limit_is_random=cells["limit_kind"] == "random",
        limit_gap=cells["c"] - cells["limit"],
    )


def _ranking(sweep: xr.Dataset) -> pd.DataFrame:
    """Rank at the horizon and, if some policies stop early, at the last checkpoint that they all reach."""
    n = sweep["n"].values
    is_exact = sweep["expected_regret"].notnull().any("prior").values
    all_reach = (is_exact | (n <= sweep["policy_last_pull"].values[:, None])).all(axis=0)
    ranked = sorted({int(n[-1]), *n[all_reach][-1:].tolist()}, reverse=True)
    table = as_table(compare(sweep, ranked), ("n", *CELL))
    table.insert(2, "n", table.pop("n"))
    return pd.concat([_best_first(table[table["n"] == at]) for at in ranked], ignore_index=True)


def _curves(sweep: xr.Dataset, local_slope: xr.DataArray) -> pd.DataFrame:
    curves, joint = regret_curves(sweep), estimate_jointly(evidence_of(sweep))
    ends = {"joint_low": joint.low, "joint_high": joint.high}
    ranked = {name: np.where(joint.trusted, end, np.nan) for name, end in ends.items()} | places(joint)
    ranked["error"] = np.where(joint.exact, joint.high - joint.mean, joint.sample.error)
    gap = curves["mean"] / curves["n"]
    curves = curves.assign({name: (CURVE, values) for name, values in ranked.items()})
    curves = curves.assign(gap=gap, average_reward=sweep["c"] - gap, local_slope=local_slope)
    stored = sweep[["expected_arms", "expected_poor_share", "lower_bound", "least_regret"]]
    return as_table(curves.assign(stored), CURVE).dropna(subset="mean")


def _best_k(sweep: xr.Dataset) -> pd.DataFrame | None:
    try:
        return as_table(best_k(several_k(sweep)), ("prior", "n"))
    except NothingToDraw:
        return None


def without_shared_law_of_m(sweep: xr.Dataset) -> xr.Dataset:
    """Drop the coordinates of M's law if all the policies share it, as it only lengthens their names."""
    law = [name for name in map(str, sweep.coords) if name.startswith("m_dist_")]
    is_shared = sweep.sizes["policy"] > 1 and all(len(pd.unique(sweep[name].values)) == 1 for name in law)
    return sweep.drop_vars(law) if is_shared else sweep


def study(ds: xr.Dataset) -> Study:
    sweep = thinned(ds)
    large = [] if fits_in_a_block(sweep["successes"]) else _SAMPLED
    sweep = with_moments(sweep.assign(sweep.drop_vars(large).compute().data_vars), SIMULATED)
    names, rates = readable_labels(without_shared_law_of_m(sweep)), convergence_rates(sweep)
    return Study(
        sweep=sweep,
        names=names,
        priors=_described(sweep, "prior", names, ["prior_name", "c", "prior_mean", "prior_provenance"]),
        policies=_described(sweep, "policy", names, ["policy_name", "policy_k", *_RULE_FACTS]),
        cells=_cells(sweep),
        ranking=_ranking(sweep),
        rates=as_table(rates.drop_dims("n"), CELL),
        best_policy=as_table(best_policy(sweep), ("prior", "n")),
        best_k=_best_k(sweep),
        crossovers=crossovers(sweep).to_pandas() if pairs_of(sweep) <= MAX_PAIRS else None,  # type: ignore[arg-type]
        check=as_table(check_simulation(sweep), CELL),
        curves=_curves(sweep, rates["local_slope"]),
    )
