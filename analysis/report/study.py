"""Runs every analysis on one sweep, reading its replicates once, and lays the results out as tables."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import xarray as xr

from analysis.agreement import check_simulation
from analysis.comparisons import best_k, best_policy, compare
from analysis.crossings import MAX_PAIRS, crossovers, pairs_of
from analysis.curves import regret_curves
from analysis.dataset import CELL, SIMULATED, labels, limit_is_random, thinned
from analysis.rates import convergence_rates
from analysis.replicates import moments, with_moments


@dataclass(frozen=True)
class Study:
    sweep: xr.Dataset
    # Each prior's JSON text on its origin, where it has one.
    provenance: dict[str, str]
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

    def standings(self, n: int) -> pd.DataFrame:
        """Return the ranking at `n`, beside each cell's verdict and rate."""
        ranking, rates = self.ranking[self.ranking["n"] == n], self.rates.drop(columns=["source", "note"])
        return ranking.merge(self.cells, on=list(CELL)).merge(rates, on=list(CELL))

    @property
    def tables(self) -> dict[str, pd.DataFrame | None]:
        return {name: table for name, table in vars(self).items() if name not in ("sweep", "provenance")}


def _table(result: xr.Dataset, dims: tuple[str, ...]) -> pd.DataFrame:
    return result.reset_coords(drop=True).to_dataframe(dims).reset_index()


def _cells(sweep: xr.Dataset) -> pd.DataFrame:
    facts = sweep[
        ["policy_name", "policy_single_path", "status", "reason", "c", "limit", "verdict", "verdict_reason"]
    ]
    replicates = moments(sweep, "pseudo_regret").size[..., 0].astype(int)
    return _table(
        facts.assign(replicates=(CELL, replicates), limit_is_random=(CELL, limit_is_random(sweep))), CELL
    )


def _ranked_checkpoints(sweep: xr.Dataset) -> list[int]:
    """Return the horizon and, if some policies stop early, the last checkpoint that they all reach."""
    n = sweep["n"].values
    reached = n[n <= sweep["policy_last_pull"].values.min()]
    return sorted({int(n[-1]), *reached[-1:].tolist()}, reverse=True)


def _ranking(sweep: xr.Dataset, n: int) -> pd.DataFrame:
    table = _table(compare(sweep, n), CELL)
    table.insert(2, "n", n)
    priors = pd.factorize(table["prior"])[0]
    # Rounding keeps exact ties in the policies' own order.
    return table.iloc[np.lexsort((table["mean"].astype("float32"), priors))]


def _curves(sweep: xr.Dataset) -> pd.DataFrame:
    curves = regret_curves(sweep).assign(sweep[["expected_arms", "expected_poor_share", "lower_bound"]])
    return _table(curves, (*CELL, "n")).dropna(subset="mean")


def study(ds: xr.Dataset) -> Study:
    sweep = with_moments(thinned(ds), SIMULATED)
    sweep = sweep.assign(sweep.drop_vars(SIMULATED).compute().data_vars)
    origins = zip(labels(sweep, "prior"), labels(sweep, "prior_provenance"), strict=True)
    several_k = (sweep["policy_name"].values == "fixed_run").sum() > 1
    return Study(
        sweep=sweep,
        provenance={prior: text for prior, text in origins if text},
        cells=_cells(sweep),
        ranking=pd.concat([_ranking(sweep, n) for n in _ranked_checkpoints(sweep)], ignore_index=True),
        rates=_table(convergence_rates(sweep).drop_dims("n"), CELL),
        best_policy=_table(best_policy(sweep), ("prior", "n")),
        best_k=_table(best_k(sweep), ("prior", "n")) if several_k else None,
        crossovers=crossovers(sweep).to_pandas() if pairs_of(sweep) <= MAX_PAIRS else None,  # type: ignore[arg-type]
        check=_table(check_simulation(sweep), CELL),
        curves=_curves(sweep),
    )
