"""The report's findings, in plain sentences. `Markup.format` escapes whatever a user wrote."""

from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from markupsafe import Markup

from analysis.dataset import labels, unfinished
from analysis.intervals import FEWEST_REPLICATES
from analysis.report.study import Study
from analysis.words import counted, listed, number, pulls

_LAWS = {
    "power": "falls as a power of n",
    "log": "falls only logarithmically",
    "plateau": "levels off above 0",
    "zero": "is 0",
}


class Finding(NamedTuple):
    topic: str
    text: Markup


def _names(names: Iterable[str], most: int = 4) -> Markup:
    return Markup(listed([Markup("<code>{}</code>").format(name) for name in names], most))


def _cells(table: pd.DataFrame) -> Markup:
    pairs = zip(table["policy"], table["prior"], strict=True)
    return Markup(listed([Markup("<code>{}</code> on <code>{}</code>").format(*pair) for pair in pairs], 2))


def _say(template: str, *values: object) -> Markup:
    return Markup(template).format(*values)


def _together(sentences: Iterable[Markup]) -> Markup:
    return Markup(" ").join(sentences)


def _is(count: int) -> str:
    return "is" if count == 1 else "are"


def _of(count: int, total: int, noun: str) -> str:
    if count < total:
        return f"{count:,} of the {counted(total, noun)}"
    return {1: f"the one {noun}", 2: f"both {noun}s"}.get(total, f"all {counted(total, noun)}")


def standings(study: Study, n: int) -> pd.DataFrame:
    """Return the ranking at `n`, beside each cell's verdict and rate."""
    rates = study.rates.drop(columns=["source", "note"])
    ranking = study.ranking[study.ranking["n"] == n]
    return ranking.merge(study.cells, on=["prior", "policy"]).merge(rates, on=["prior", "policy"])


def cautions(study: Study) -> Iterator[Markup]:
    """Yield what a reader must know before trusting the rest."""
    sweep, cells = study.sweep, study.cells
    if missing := unfinished(sweep):
        yield _say("<b>This sweep is unfinished:</b> {}. Run its command again to finish it.", missing)
    for status, verb in (("failed", "failed"), ("undefined", "has no meaning")):
        if len(found := cells[cells["status"] == status]):
            first = found.iloc[0]
            others = f" The tables list {len(found) - 1:,} more." * (len(found) > 1)
            reason = first["reason"].rstrip(".")
            yield _say(
                "{} {} on {}: {}.{}",
                _names([first["policy"]]),
                verb,
                _names([first["prior"]]),
                reason,
                others,
            )
    if skipped := int((cells["status"] == "not_requested").sum()):
        yield _say(
            "{} of prior and policy {} not part of any sweep into this store.",
            counted(skipped, "pair"),
            _is(skipped),
        )
    policies, last = np.array(labels(sweep, "policy")), sweep["policy_last_pull"].values
    for stop in np.unique(last[last < study.horizon]):
        early = _names(policies[last == stop].tolist())
        yield _say(
            "{} stopped early, at {} pulls: rankings beyond that leave out what stopped.", early, pulls(stop)
        )
    if tuned := policies[~sweep["policy_single_path"].values.astype(bool)].tolist():
        told = "{} {} told the horizon: each checkpoint comes from a run tuned to it, so there are no sample paths."
        yield _say(told, _names(tuned), _is(len(tuned)))
    if 0 < (replicates := sweep.sizes["replicate"]) < FEWEST_REPLICATES:
        few = "With {}, simulated means have no intervals; those need {} or more."
        yield _say(few, counted(replicates, "replicate"), FEWEST_REPLICATES)


def _who_wins(ranked: pd.DataFrame, n: int) -> Iterator[Markup]:
    if ranked.groupby("prior").size().max() == 1:
        yield _say(
            "Each prior has one policy with a result at {} pulls, so there is nothing to rank.", pulls(n)
        )
        return
    leaders = ranked.drop_duplicates("prior")
    sure, priors = leaders[~leaders["tied"]], len(leaders)
    wins = sure["policy"].value_counts()
    if len(wins):
        share = _of(wins.iloc[0], priors, "prior")
        yield _say("At {} pulls, {} has the least regret on {}.", pulls(n), _names(wins.index[:1]), share)
    if len(wins) > 1:
        yield _say("{} {} best elsewhere.", _names(wins.index[1:], 3), _is(len(wins) - 1))
    if ties := priors - len(sure):
        yield _say("On {}, first place at {} pulls is a tie.", _of(ties, priors, "prior"), pulls(n))
    has_optimal = ranked.loc[ranked["verdict"] == "optimal", "prior"]
    if upsets := int(((sure["verdict"] == "not optimal") & sure["prior"].isin(has_optimal)).sum()):
        upset = "On {} the winner is not optimal in the limit, yet it beats every policy here that is."
        yield _say(upset, _of(upsets, priors, "prior"))


def _who_is_optimal(cells: pd.DataFrame) -> Iterator[Markup]:
    judged = cells[cells["verdict"].isin(["optimal", "not optimal", "unknown"])]
    verdicts = judged.groupby("policy", sort=False)["verdict"].agg(frozenset)
    always, never, unknown = (verdicts.index[verdicts == {v}] for v in ("optimal", "not optimal", "unknown"))
    mixed = verdicts.index[verdicts.map(len) > 1]
    claims = (
        (always, "{} {} optimal on every prior here: the average reward tends to c."),
        (mixed, "For {} the answer {} not the same on every prior."),
        (never, "{} {} optimal on none of these priors."),
        (unknown, "For {} the answer {} unknown."),
    )
    for names, claim in claims:
        if len(names):
            yield _say(claim, _names(names), "is" if claim.startswith("For") else _is(len(names)))


def _how_fast(rates: pd.DataFrame) -> Iterator[Markup]:
    rates = rates[rates["source"] != ""]
    counts = rates["law"].value_counts()
    if named := [
        f"{phrase} in {counted(counts[law], 'cell')}" for law, phrase in _LAWS.items() if law in counts
    ]:
        yield _say("The gap {}.", listed(named))
    if "unclear" in counts:
        yield _say(
            "In {} the curve does not show its law by this horizon.", counted(counts["unclear"], "cell")
        )
    if len(odd := rates[rates["law"] != rates["apparent_law"]]):
        yield _say("Among them, {} may look settled, but by theory must change course later.", _cells(odd))


def agreement(study: Study) -> Iterator[Markup]:
    outcome = study.check["outcome"]
    checked, wrong = int((outcome != "not checked").sum()), study.check[outcome == "disagrees"]
    if not checked:
        exact_only = not study.sweep.sizes["replicate"]
        yield _say(
            "Nothing was simulated." if exact_only else "No cell has both replicates and an exact curve."
        )
    if len(wrong):
        share = _of(len(wrong), checked, "checked cell")
        yield _say(
            "<b>Simulation and theory disagree</b> in {}: {}. Do not rely on those.", share, _cells(wrong)
        )
    if agreeing := int((outcome == "agrees").sum()):
        yield _say(
            "The simulation agrees with the exact curves in {}.", _of(agreeing, checked, "checked cell")
        )
    if doubtful := int((outcome == "inconclusive").sum()):
        rare = "In {} the check is inconclusive: runs too rare to be among the replicates could explain the difference."
        yield _say(rare, counted(doubtful, "cell"))


def overall(study: Study) -> list[Finding]:
    ranked = standings(study, study.horizon).dropna(subset="mean")
    nothing = [_say("No cell has a result at {} pulls.", pulls(study.horizon))]
    answers = {
        "Which policy is best?": _who_wins(ranked, study.horizon) if len(ranked) else nothing,
        "Which are optimal in the limit?": _who_is_optimal(study.cells),
        "How fast do they get there?": _how_fast(study.rates),
        "Does the simulation match theory?": agreement(study),
    }
    findings = [Finding(topic, _together(sentences)) for topic, sentences in answers.items()]
    return [finding for finding in findings if finding.text]


def _lead(ranked: pd.DataFrame, leaders: pd.DataFrame) -> Iterator[Markup]:
    best, n = ranked.iloc[0], ranked["n"].iloc[0]
    first, rest = ranked[ranked["rank"] == 1], ranked[ranked["rank"] > 1]
    size = f"a gap of {number(best['gap'])} to c = {number(best['c'], 6)}"
    if len(first) > 1:
        yield _say(
            "At {} pulls, {} are tied for first place, the best with {}.",
            pulls(n),
            _names(first["policy"]),
            size,
        )
    else:
        yield _say(
            f"At {{}} pulls, {{}} {'is best, with' if len(rest) else 'has'} {{}}.",
            pulls(n),
            _names(first["policy"]),
            size,
        )
        others = leaders[leaders["best"] != best["policy"]]
        if len(rest) and len(others):
            since = leaders.loc[leaders["n"] > others["n"].max(), "n"].min()
            yield _say("It has led since about {} pulls.", number(since, 1))
    if len(rest) and best["mean"] > 0:
        ratio = rest["mean"].iloc[0] / best["mean"]
        more = (
            f"{number(ratio, 2)} times the regret"
            if ratio > 1.95
            else f"{number(100 * (ratio - 1), 2)}% more regret"
        )
        yield _say("Next comes {}, with {}.", _names(rest["policy"].iloc[:1]), more)
    if best["over_lower_bound"] > 0:
        yield _say(
            "The least regret is {} times the asymptotic lower bound.", number(best["over_lower_bound"])
        )


def _future(ranked: pd.DataFrame) -> Iterator[Markup]:
    best: Any = ranked.iloc[0]
    name = _names([best["policy"]])
    if best["verdict"] == "optimal":
        rate = (
            _say("falls like n<sup>{}</sup>", number(best["exponent"], 2))
            if best["law"] == "power"
            else _LAWS.get(best["law"])
        )
        yield _say("{} is optimal in the limit{}.", name, _say(", and its gap {}", rate) if rate else "")
    elif best["verdict"] == "not optimal":
        end = "a random value" if np.isnan(best["limit"]) else f"{number(best['c'] - best['limit'])}"
        yield _say("{} is not optimal in the limit: its gap tends to {}.", name, end)
        if len(optimal := ranked[ranked["verdict"] == "optimal"]):
            behind = "The best policy that is optimal, {}, has a gap of {} here."
            yield _say(behind, _names(optimal["policy"].iloc[:1]), number(optimal["gap"].iloc[0]))


def _best_k(best: pd.Series) -> Iterator[Markup]:
    if not np.isnan(best["k"]):
        tie = f" (tied from {best['k_low']:g} to {best['k_high']:g})" * bool(best["tied"])
        edge = ", the largest swept, so a larger one may do better" * bool(
            best["at_edge"] and not best["tied"]
        )
        yield _say("The best k for <code>fixed_run</code> is {:g}{}{}.", best["k"], tie, edge)


def on_prior(study: Study, prior: str, ranked: pd.DataFrame) -> Markup:
    """Return a paragraph on one prior, from its standings at the last checkpoint that has any."""
    ranked = ranked.dropna(subset="mean")
    if not len(ranked):
        return _say("No policy has a result at {} pulls.", pulls(study.horizon))
    leaders = study.best_policy[study.best_policy["prior"] == prior]
    k = [] if study.best_k is None else _best_k(study.best_k[study.best_k["prior"] == prior].iloc[-1])
    return _together([*_lead(ranked, leaders[leaders["n"] <= ranked["n"].iloc[0]]), *_future(ranked), *k])
