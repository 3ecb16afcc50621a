"""What the report says of any prior: who is best, by how much, how far from the least regret, and for good?

`curves` is `Study.on(prior)`, and `ranked` is its rows at one checkpoint, best first.
"""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from markupsafe import Markup

from analysis.figures.end_tags import coinciding
from analysis.report.sentences import LAW_NAMES, LAWS, about, as_much_as, factor, limit_gap, regret_of, say
from analysis.report.study import Study, of_prior
from analysis.typography import number, pulls


def at_the_end(curves: pd.DataFrame) -> pd.DataFrame:
    return curves[curves["n"] == curves["n"].max()]


def same_curves(study: Study, curves: pd.DataFrame) -> list[list[str]]:
    """Return the groups of policies whose exact curves coincide."""
    exact = curves[curves["exact"]].pivot(index="policy", columns="n", values="mean")
    policies = [policy for policy in study.policies["policy"] if policy in exact.index]
    if exact.shape[1] < 2:
        return []
    groups = coinciding(exact.loc[policies].to_numpy(), range(len(policies)))
    return [[policies[j] for j in group] for group in groups if len(group) > 1]


def against_the_least(cell: pd.Series) -> Markup:
    """Return a clause that measures a regret against the least possible, or nothing if that is unknown."""
    if not cell["over_least_regret"] > 0:
        return Markup()
    ratio, excess = factor(cell["over_least_regret"]), number(cell["excess_regret"])
    return say(", which is {}{} times the least possible (an excess of {})", about(cell), ratio, excess)


def winner(study: Study, curves: pd.DataFrame) -> Iterator[Markup]:
    ranked = at_the_end(curves)
    best, first = ranked.iloc[0], ranked.loc[ranked["rank"] == 1, "policy"].tolist()
    who, n, regret = study.names.of(first), pulls(best["n"]), regret_of(best) + against_the_least(best)
    if len(first) == 1:
        role = "is best, with" if len(ranked) > 1 else "has"
        yield say("At {} pulls, {} {} a regret of {}.", n, who, role, regret)
    elif any(set(first) <= set(group) for group in same_curves(study, curves[curves["policy"].isin(first)])):
        yield say("At {} pulls, {}, whose curves coincide, are best, with a regret of {}.", n, who, regret)
    else:
        yield say("At {} pulls, {} are tied for first place. The lowest mean regret is {}.", n, who, regret)


def _since(leaders: pd.DataFrame) -> Iterator[Markup]:
    """Say since when the last leader has led. A crossing that lies within noise is no answer."""
    since, ties = leaders["since"].iloc[-1], leaders.index[leaders["tied"]]
    if len(ties) and since <= ties[-1] < leaders.index[-1]:
        clear = leaders.index[leaders.index > ties[-1]][0]
        yield say("It has been clear of every tie since about {} pulls.", number(clear, 2))
    elif since > leaders.index[0]:
        yield say("It has led since about {} pulls.", number(since, 2))


def margin(study: Study, curves: pd.DataFrame) -> Iterator[Markup]:
    ranked = at_the_end(curves)
    best, rest = ranked.iloc[0], ranked[ranked["rank"] > 1]
    if len(rest) == len(ranked) - 1 > 0:
        yield from _since(of_prior(study.best_policy, best["prior"]).set_index("n").loc[: best["n"]])
    if len(rest) and best["mean"] > 0:
        second = rest.iloc[0]
        yield say("Next comes {}, with {}.", study.names(second["policy"]), as_much_as(second, best))


def power(exponent: float, log_factor: bool = False) -> Markup:
    return say("n<sup>{}</sup>{}", number(round(exponent, 3)), " log n" * bool(log_factor))


def predicted_rate(cell: pd.Series) -> Markup:
    if cell["predicted_law"] == "power" and not np.isnan(cell["predicted_exponent"]):
        return power(cell["predicted_exponent"], cell["predicted_log_factor"])
    return Markup(LAW_NAMES.get(cell["predicted_law"], ""))


def rate(cell: pd.Series) -> Markup:
    """Return how the gap falls, as a predicate, or nothing if the curve has no slope."""
    if cell["law"] in LAWS and cell["law"] != "power":
        return Markup(LAWS[cell["law"]])
    if np.isnan(cell["exponent"]):
        return Markup()
    seen = "falls like {}" if cell["law"] == "power" else "shows no clear law yet, and for now moves like {}"
    predicted = predicted_rate(cell)
    return say(seen, power(cell["exponent"])) + (predicted and say(" (in theory: {})", predicted))


def in_the_limit(study: Study, curves: pd.DataFrame) -> Iterator[Markup]:
    ranked = at_the_end(curves)
    best = ranked.iloc[0]
    name = study.names(best["policy"]) if (ranked["rank"] == 1).sum() > 1 else "It"
    if not best["policy_single_path"]:
        name = say("Tuned afresh to each horizon, {}", "it" if name == "It" else name)
    if best["verdict"] == "optimal":
        speed = rate(best)
        yield say("{} is optimal in the limit.{}", name, speed and say(" Its gap {}.", speed))
    elif best["verdict"] == "not optimal":
        yield say("{} is not optimal in the limit: its gap tends to {}.", name, limit_gap(best))
        if len(optimal := ranked[ranked["verdict"] == "optimal"]) and best["mean"] > 0:
            cell = optimal.iloc[0]
            behind = "The best policy that is optimal, {}, has {} here."
            yield say(behind, study.names(cell["policy"]), as_much_as(cell, best))


def coincidences(study: Study, curves: pd.DataFrame) -> Iterator[Markup]:
    for group in same_curves(study, curves):
        yield say("{} have the same curve on this prior.", study.names.of(group))
