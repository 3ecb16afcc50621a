"""The report's paragraph on each prior."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from markupsafe import Markup

from analysis.report.sentences import LAWS, code, names, say, together
from analysis.report.study import Study
from analysis.typography import number, pulls

_MEMORYLESS = ("fixed_run", "growing_run", "random_run", "heavy_run")


def _lead(ranked: pd.DataFrame, leaders: pd.DataFrame) -> Iterator[Markup]:
    best, first = ranked.iloc[0], ranked.loc[ranked["rank"] == 1, "policy"]
    role = "are tied for first place, the best with" if len(first) > 1 else "is best, with"
    size = f"a gap of {number(best['gap'])} to c = {number(best['c'], 6)}"
    yield say(
        "At {} pulls, {} {} {}.", pulls(best["n"]), names(first), role if len(ranked) > 1 else "has", size
    )
    since = leaders.loc[leaders["n"] == best["n"], "since"].iloc[0]
    if len(first) == 1 and since > leaders["n"].min():
        yield say("It has led since about {} pulls.", number(since, 2))


def _excess(cell: pd.Series, best: pd.Series) -> str:
    ratio = cell["mean"] / best["mean"]
    return f"{number(ratio, 2)} times the" if ratio > 1.95 else f"{number(100 * (ratio - 1), 2)}% more"


def _margins(ranked: pd.DataFrame) -> Iterator[Markup]:
    best, rest = ranked.iloc[0], ranked[ranked["rank"] > 1]
    memoryless = ranked[ranked["policy_name"].isin(_MEMORYLESS)]
    if len(rest) and best["mean"] > 0:
        trailing = memoryless.head(1).query("rank > 1")
        if rest.index[0] not in trailing.index:
            cell = rest.iloc[0]
            yield say("Next comes {}, with {} regret.", code(cell["policy"]), _excess(cell, best))
        for _, cell in trailing.iterrows():
            price = "The best of the paper's memoryless policies, {}, has {} regret."
            yield say(price, code(cell["policy"]), _excess(cell, best))
    if best["over_lower_bound"] > 0:
        yield say(
            "The least regret is {} times the asymptotic lower bound.", number(best["over_lower_bound"])
        )


def _rate(cell: pd.Series) -> Markup:
    if cell["law"] != "power":
        return say(", and its gap {}", LAWS[cell["law"]]) if cell["law"] in LAWS else Markup()
    seen = say(", and its gap now falls like n<sup>{}</sup>", number(cell["exponent"], 2))
    if np.isnan(cell["predicted_exponent"]):
        return seen
    factor = " log n" * bool(cell["predicted_log_factor"])
    return seen + say(" (in theory, n<sup>{}</sup>{})", number(cell["predicted_exponent"], 2), factor)


def _future(ranked: pd.DataFrame) -> Iterator[Markup]:
    best = ranked.iloc[0]
    if best["verdict"] == "optimal":
        yield say("{} is optimal in the limit{}.", code(best["policy"]), _rate(best))
    elif best["verdict"] == "not optimal":
        unknown = "a random value" if best["limit_is_random"] else "a value above 0"
        end = number(best["c"] - best["limit"]) or unknown
        claim = "{} is not optimal in the limit: its gap tends to {}."
        if not best["policy_single_path"]:
            claim = "{} is tuned to this horizon. Left to go on, its gap would tend to {}."
        yield say(claim, code(best["policy"]), end)
        if len(optimal := ranked[ranked["verdict"] == "optimal"]):
            behind = "The best policy that is optimal, {}, has a gap of {} here."
            yield say(behind, code(optimal["policy"].iloc[0]), number(optimal["gap"].iloc[0]))


def _best_k(best: pd.Series, leader: str) -> Iterator[Markup]:
    if np.isnan(best["k"]):
        return
    if leader != f"fixed_run(k={best['k']:.0f})":
        tie = f" (tied from {best['k_low']:.0f} to {best['k_high']:.0f})" * bool(best["tied"])
        yield say("The best k for <code>fixed_run</code> is {:.0f}{}.", best["k"], tie)
    if best["at_edge"]:
        yield say("A larger k than those swept may do better.")


def paragraph(study: Study, prior: str, standings: pd.DataFrame) -> Markup:
    """Describe one prior, from its standings at the last ranked checkpoint that has any."""
    ranked = standings.dropna(subset="mean")
    if not len(ranked):
        return say("No policy has a result at {} pulls.", pulls(study.horizon))
    sentences = [
        *_lead(ranked, study.best_policy[study.best_policy["prior"] == prior]),
        *_margins(ranked),
        *_future(ranked),
    ]
    if study.best_k is not None:
        sentences += _best_k(study.best_k[study.best_k["prior"] == prior].iloc[-1], ranked["policy"].iloc[0])
    return together(sentences)
