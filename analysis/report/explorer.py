"""The data of the page's interactive view."""

import math
from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd

from analysis.figures import palette
from analysis.figures.layout import spread
from analysis.report.study import Study, of_prior
from analysis.report.tables import MOST_ROWS
from analysis.typography import pulls

_MOST_CHECKPOINTS = 100
_FIELDS = ("mean", "joint_low", "joint_high", "rank", "worst_rank", "exact")


def _numbers(values: Iterable[float]) -> list[float | None]:
    """Return twelve digits, which leave enough of them in an excess, and None for NaN."""
    rounded = (float(f"{value:.12g}") for value in values)
    return [None if math.isnan(value) else int(value) if value.is_integer() else value for value in rounded]


def _curve(points: pd.DataFrame, n: np.ndarray) -> dict[str, Any]:
    at = pd.Index(points["n"]).get_indexer(n)
    fields = {field: np.where(at < 0, np.nan, points[field].to_numpy(float)[at]) for field in _FIELDS}
    for end in ("joint_low", "joint_high"):
        fields[end][fields["exact"] == 1] = np.nan
    return {field: _numbers(values) for field, values in fields.items() if np.isfinite(values).any()}


def data(study: Study) -> dict[str, Any] | None:
    """Return the curves of the priors shown, or None if there are none. Of many policies, keep the best."""
    n = study.sweep["n"].values
    n = n[spread(len(n), _MOST_CHECKPOINTS)]
    place_of = {policy: j for j, policy in enumerate(study.policies["policy"])}
    priors, used = [], set()
    for prior in study.shown_priors:
        curves = of_prior(study.curves, prior)
        best_of_late = curves[curves["n"] >= math.sqrt(n[-1])].groupby("policy")["rank"].min()
        merit = best_of_late.reindex(curves["policy"].unique())
        kept = merit.sort_values(kind="stable").index[:MOST_ROWS]
        lines = curves[curves["policy"].isin(kept)].groupby("policy", sort=False)
        used |= {place_of[policy] for policy in kept}
        if len(curves):
            about = of_prior(study.priors, prior).iloc[0]
            priors.append(
                {
                    "name": about["name"],
                    "c": _numbers([about["c"]])[0],
                    "least": _numbers(study.sweep["least_regret"].sel(prior=prior, n=n).values),
                    "left_out": len(merit) - len(kept),
                    "curves": [{"policy": place_of[policy], **_curve(points, n)} for policy, points in lines],
                }
            )
    looks = palette.looks(study.sweep, sorted(used))
    policies = {
        j: {
            "name": study.policies["name"][j],
            "colour": look["color"],
            "dashed": look.get("linestyle", "-") != "-",
        }
        for j, look in looks.items()
    }
    return (
        {"n": n.tolist(), "pulls": list(map(pulls, n)), "priors": priors, "policies": policies}
        if priors
        else None
    )
