"""The data of the page's interactive view. Its numbers are written out here, as the tables' are."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from analysis.figures import palette
from analysis.figures.end_tags import coinciding
from analysis.report import entries
from analysis.report.study import Study, of_prior
from analysis.report.tables import MOST_ROWS
from analysis.typography import pulls, typeset

_MOST_CHECKPOINTS, _MOST_POINTS = 100, 12_000


def _drawn(value: float) -> float | None:
    """Return twelve digits, which leave enough of them in an excess, or None for NaN."""
    return None if math.isnan(value) else float(f"{value:.12g}")


def _checkpoints(study: Study) -> list[int]:
    """Return every checkpoint, or every second, fourth and so on, so that the page stays small."""
    n = study.sweep["n"].values
    most = min(
        _MOST_CHECKPOINTS, _MOST_POINTS / (len(study.shown_priors) * min(len(study.policies), MOST_ROWS))
    )
    step = 2 ** max(0, math.ceil(math.log2(len(n) / most)))
    return list(n[::-step][::-1].tolist())


def _point(point: Any, best: Any, c: float) -> list[Any]:
    """Return the mean, whether it is exact, the average reward as text, and the ranking's entries."""
    reward = typeset(entries.regret_text(point).reward(point.n, c))
    return [_drawn(point.mean), int(point.exact), reward, *entries.ranking(point, best)]


def _on_prior(study: Study, prior: str, n: Sequence[int], places: dict[str, int]) -> dict[str, Any]:
    curves, c = of_prior(study.curves, prior), of_prior(study.priors, prior)["c"].iloc[0]
    best_of_late = curves[curves["n"] >= math.sqrt(n[-1])].groupby("policy")["rank"].min()
    merit = best_of_late.reindex(curves["policy"].unique())
    kept = sorted(merit.sort_values(kind="stable").index[:MOST_ROWS], key=places.__getitem__)
    lines = [[study.points[prior, policy].get(at) for at in n] for policy in kept]
    best = [
        min(filter(None, there), key=lambda p: p.mean, default=None) for there in zip(*lines, strict=True)
    ]
    means = np.array([[point.mean if point else np.nan for point in line] for line in lines])
    same = [group for group in coinciding(means, range(len(kept))) if len(group) > 1]
    return {
        "name": study.names[prior],
        "c": _drawn(c),
        "least": list(map(_drawn, study.sweep["least_regret"].sel(prior=prior, n=n).values)),
        "left_out": len(merit) - len(kept),
        "coinciding": [[places[kept[j]] for j in group] for group in same],
        "curves": [
            {
                "policy": places[policy],
                "points": [p and _point(p, lead, c) for p, lead in zip(line, best, strict=True)],
            }
            for policy, line in zip(kept, lines, strict=True)
        ],
    }


def data(study: Study) -> dict[str, Any] | None:
    """Return the curves of the priors shown, or None if there are none. Of many policies, keep the best."""
    n, places = _checkpoints(study), {policy: j for j, policy in enumerate(study.policies["policy"])}
    with_curves = set(study.curves["prior"])
    priors = [_on_prior(study, prior, n, places) for prior in study.shown_priors if prior in with_curves]
    looks = palette.looks(study.sweep, sorted({curve["policy"] for one in priors for curve in one["curves"]}))
    policies = {
        j: {
            "name": study.policies["name"][j],
            "colour": look["color"],
            "dashed": look.get("linestyle", "-") != "-",
        }
        for j, look in looks.items()
    }
    return {"n": n, "pulls": list(map(pulls, n)), "priors": priors, "policies": policies} if priors else None
