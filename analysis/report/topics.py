"""What a sweep is about, judged from the policies that it compares, and what it finds on each prior.

A question is free text, so the report cannot read it. It answers whatever the sweep was built to compare.
"""

from collections.abc import Callable, Iterator
from itertools import groupby
from typing import NamedTuple

import pandas as pd
from markupsafe import Markup

from analysis.figures.layout import spread
from analysis.report import by_prior, overall
from analysis.report.by_prior import against_the_least, at_the_end
from analysis.report.sentences import (
    LAWS,
    about,
    as_much_as,
    factor,
    is_too_small_to_show,
    limit_gap,
    milestones,
    regret_of,
    say,
    series,
    together,
)
from analysis.report.study import Study, of_prior
from analysis.typography import listed, number, pulls

_MOST_LINES, _MOST_POINTS = 8, 5


class Topic(NamedTuple):
    """`summary` speaks of the whole sweep. `answer` gives the lines on one prior, from its curves."""

    summary: Callable[[Study], Iterator[Markup]]
    answer: Callable[[Study, pd.DataFrame], Iterator[Markup]]


def _best_policy(study: Study, curves: pd.DataFrame) -> Iterator[Markup]:
    yield together(by_prior.winner(study, curves))
    yield together(by_prior.in_the_limit(study, curves))


def _with(study: Study, coordinate: str) -> list[str]:
    """Return the policies that have this parameter."""
    if coordinate not in study.sweep.coords:
        return []
    values = pd.Series(study.sweep[coordinate].values)
    return study.policies["policy"][values.notna() & (values != "")].tolist()


def _named(study: Study, family: str) -> list[str]:
    return study.policies["policy"][study.policies["policy_name"] == family].tolist()


def _last_of(curves: pd.DataFrame, policies: list[str]) -> Iterator[pd.Series]:
    """Yield the last point of each of these curves, or of an even spread of them."""
    last = curves.drop_duplicates("policy", keep="last").set_index("policy", drop=False)
    present = [policy for policy in policies if policy in last.index]
    return (last.loc[present[at]] for at in spread(len(present), _MOST_LINES))


def _fate(cell: pd.Series) -> Markup:
    if cell["verdict"] == "not optimal":
        return say("It is not optimal in the limit: its gap tends to {}.", limit_gap(cell))
    return say("It is optimal in the limit." if cell["verdict"] == "optimal" else "Its limit is unknown.")


class _Memory(NamedTuple):
    """The best policy of each class at one checkpoint, or None."""

    without: pd.Series | None  # it knows only the current run of failures
    blind: pd.Series | None  # it has memory, and is not told the horizon
    told: pd.Series | None  # it is told the horizon

    @classmethod
    def among(cls, ranked: pd.DataFrame) -> "_Memory":
        told, is_run = ranked["told_horizon"], ranked["rule_kind"] == "run"
        classes = (is_run & ~told, ~is_run & (ranked["rule_kind"] != "") & ~told, told)
        return cls(*(ranked[chosen].iloc[0] if chosen.any() else None for chosen in classes))

    @property
    def gains_the_prior_too(self) -> bool:
        """Whether the policy that is told the horizon has the prior as a further advantage."""
        told, untold = self.told, self.best_untold
        return told is not None and untold is not None and told["told_prior"] and not untold["told_prior"]

    @property
    def best_untold(self) -> pd.Series | None:
        return min((c for c in self[:2] if c is not None), key=lambda cell: cell["mean"], default=None)


class _Saving(NamedTuple):
    """What an advantage does to the regret, as the start and the end of a predicate."""

    effect: str
    size: str = ""

    def __str__(self) -> str:
        return f"{self.effect} {self.size}".strip()


def _saving(without: pd.Series | None, given: pd.Series | None) -> _Saving | None:
    if without is None or given is None or not min(without["mean"], given["mean"]) > 0:
        return None
    if given["joint_high"] < without["joint_low"]:
        ratio = about(without, given) + factor(without["mean"] / given["mean"])
        return _Saving("divides the regret", f"by {ratio}")
    return _Saving(
        "saves nothing" if without["joint_high"] < given["joint_low"] else "makes no clear difference"
    )


def _advantage(without: pd.Series, blind: pd.Series) -> str:
    """Name what the policy with memory has that the other lacks."""
    return (
        "having memory and the prior" if blind["told_prior"] and not without["told_prior"] else "memory alone"
    )


def _where_memory_helps_most(study: Study, curves: pd.DataFrame) -> Iterator[Markup]:
    pairs = [_Memory.among(ranked)[:2] for _, ranked in curves.groupby("n")]
    gains: list[tuple[pd.Series, pd.Series]] = [
        (plain, blind) for plain, blind in pairs if (saving := _saving(plain, blind)) and saving.size
    ]
    if gains:
        plain, blind = max(gains, key=lambda pair: pair[0]["mean"] / pair[1]["mean"])
        if blind["n"] < curves["n"].max():
            what, who = _advantage(plain, blind).capitalize(), study.names(blind["policy"])
            most = "{} helps most at about {} pulls, where {} {}."
            yield say(most, what, number(blind["n"], 2), who, _saving(plain, blind))


def _price_of_memory(study: Study, curves: pd.DataFrame) -> Iterator[Markup]:
    n, best = pulls(curves["n"].max()), _Memory.among(at_the_end(curves))
    roles = ("without memory", "with memory but not the horizon", "that is told the horizon")
    for role, cell in zip(roles, best, strict=True):
        if cell is not None:
            name, regret = study.names(cell["policy"]), regret_of(cell) + against_the_least(cell)
            yield say("At {} pulls, the best {} is {}, with a regret of {}.", n, role, name, regret)
    worth = []
    if alone := _saving(best.without, best.blind):
        worth.append(say("So among these, {} {}.", _advantage(*best[:2]), alone))
    if told := _saving(best.best_untold, best.told):
        prior_too = " and the prior" * bool(best.gains_the_prior_too)
        worth.append(say("Knowing the horizon{} as well {}.", prior_too, told))
    yield together(
        [*(say("<strong>{}</strong>", part) for part in worth), *_where_memory_helps_most(study, curves)]
    )


def _prior_by_prior(study: Study, savings: dict[str, _Saving | None]) -> Iterator[Markup]:
    """Yield a predicate for each effect, with the priors on which it holds."""
    found: dict[str, dict[str, list[str]]] = {}
    for prior, saving in savings.items():
        if saving:
            found.setdefault(saving.effect, {}).setdefault(saving.size, []).append(prior)
    for effect, sizes in found.items():
        parts = [say("{} on {}", size, study.names.priors(priors)).strip() for size, priors in sizes.items()]
        yield say("{} {}", effect, series(parts))


def _memory_overall(study: Study) -> Iterator[Markup]:
    yield together(overall.who_wins(study))
    best = {
        prior: _Memory.among(study.on(prior).query("n == @study.horizon")) for prior in study.shown_priors
    }
    too = [classes.gains_the_prior_too for classes in best.values()]
    known = "it and the prior" if all(too) else "it, and in places the prior," if any(too) else "it"
    advantages = {
        "The price of having no memory: at {} pulls, memory without the horizon": {
            prior: _saving(classes.without, classes.blind) for prior, classes in best.items()
        },
        f"The worth of the horizon: at {{}} pulls, knowing {known} as well": {
            prior: _saving(classes.best_untold, classes.told) for prior, classes in best.items()
        },
    }
    for subject, savings in advantages.items():
        if effects := list(_prior_by_prior(study, savings)):
            yield say("{} {}.", subject.format(pulls(study.horizon)), Markup(". It ").join(effects))
    yield say(
        "A policy without memory knows only its current run of failures. Each figure compares the best of "
        "the policies swept, and an untried one may do better: at most, as well as the least possible."
    )


def _twins(study: Study) -> dict[str, str | None]:
    """Return for each policy that assumes a prior the same rule told the true one, if the sweep has it."""
    assuming = _with(study, "assumed_name")
    parameters = study.sweep["policy"].to_dataframe("label").filter(regex="^(policy|m_dist)_(?!last_pull)")
    rules = {policy: tuple(map(str, values)) for policy, values in parameters.iterrows()}
    told_the_truth = {rule: policy for policy, rule in rules.items() if policy not in assuming}
    return {policy: told_the_truth.get(rules[policy]) for policy in assuming}


def _wrong_prior(study: Study, curves: pd.DataFrame) -> Iterator[Markup]:
    twins = _twins(study)
    for cell in _last_of(curves, list(dict.fromkeys(filter(None, twins.values())))):
        name, regret = study.names(cell["policy"]), regret_of(cell) + against_the_least(cell)
        yield say(
            "Told the true prior, {} has a regret at {} pulls of {}. {}",
            name,
            pulls(cell["n"]),
            regret,
            _fate(cell),
        )
    for cell in _last_of(curves, list(twins)):
        twin = curves[(curves["policy"] == twins[cell["policy"]]) & (curves["n"] == cell["n"])]
        cost = f"a regret of {regret_of(cell)} at {pulls(cell['n'])} pulls"
        if len(twin) and (right := twin.iloc[0])["mean"] > 0:
            cost = f"{as_much_as(cell, right)} as with the true prior"
        yield say("{} has {}. {}", study.names(cell["policy"]), cost, _fate(cell))
    yield from by_prior.winner(study, curves)


def _overtaken(study: Study, cell: pd.Series, others: list[str]) -> Markup:
    """Say who is the first to overtake this policy and stay ahead up to the horizon."""
    if study.crossovers is None:
        return Markup()
    flips = of_prior(study.crossovers, cell["prior"])
    flips = flips[(flips[["winner", "loser"]] == cell["policy"]).any(axis=1)]
    rival = flips["winner"].where(flips["loser"] == cell["policy"], flips["loser"])
    final = flips[~rival.duplicated(keep="last") & flips["winner"].isin(others)]
    if not len(final):
        return Markup()
    first = final.iloc[0]
    return say(
        " {} overtakes it at about {} pulls, and stays ahead.",
        study.names(first["winner"]),
        number(first["n"], 2),
    )


def _discounting(study: Study, curves: pd.DataFrame) -> Iterator[Markup]:
    discounted = _with(study, "policy_discount")
    others = [policy for policy in study.policies["policy"] if policy not in discounted]
    for cell in _last_of(curves, discounted):
        loss = say(
            "{} has a gap of {}{} at {} pulls.",
            study.names(cell["policy"]),
            about(cell),
            number(cell["gap"]),
            pulls(cell["n"]),
        )
        yield together([loss, _fate(cell)]) + _overtaken(study, cell, others)
    yield from by_prior.winner(study, curves)


def _poor_arms(study: Study, curves: pd.DataFrame) -> Iterator[Markup]:
    for cell in _last_of(curves, _named(study, "heavy_run")):
        shares = curves[curves["policy"] == cell["policy"]].set_index("n")["expected_poor_share"].dropna()
        if len(shares):
            points = [f"{number(shares[n], 2)} at {pulls(n)}" for n in milestones(shares.index.tolist(), 3)]
            poor = "Under {}, the share of pulls on poor arms (θ ≤ c/2) is {} pulls. The gap ends at {}."
            yield say(poor, study.names(cell["policy"]), listed(points), number(cell["gap"]))
    yield from by_prior.winner(study, curves)


def _laws_of_m(study: Study, curves: pd.DataFrame) -> Iterator[Markup]:
    facts = of_prior(study.facts, curves["prior"].iloc[0])
    facts = facts[facts["policy"].isin(_named(study, "random_run")) & (facts["status"] != "undefined")]
    if len(optimal := facts.loc[facts["verdict"] == "optimal", "policy"]):
        yield say("Optimal in the limit: {}.", study.names.of(optimal))
    if len(short := facts[facts["verdict"] == "not optimal"]):
        parts = [
            say("{} (its gap tends to {})", study.names(c["policy"]), limit_gap(c))
            for _, c in short.head(_MOST_LINES).iterrows()
        ]
        if unnamed := len(short) - len(parts):
            parts.append(say("{:,} more, which the tables name", unnamed))
        yield say("Not optimal: {}.", series(parts))
    yield from by_prior.winner(study, curves)


def _best_k_by_horizon(best: pd.DataFrame) -> Iterator[Markup]:
    best = best.dropna(subset="k").set_index("n")
    if not len(best):
        return
    rows = best.loc[milestones(best.index.tolist(), _MOST_POINTS)]
    k = {
        n: f"{r.k:.0f}" + f" (tied from {r.k_low:.0f} to {r.k_high:.0f})" * bool(r.tied)
        for n, r in rows.iterrows()
    }
    parts = [
        say("{} at {} pulls", same, listed([pulls(n) for n in run], len(k)))
        for same, run in groupby(k, k.get)
    ]
    yield say("The best k of Fixed run is {}.", series(parts))
    if rows["at_edge"].iloc[-1]:
        yield say("A larger k than those swept may do better.")


def _limit_by_k(fixed: pd.DataFrame) -> Iterator[Markup]:
    short, optimal = (fixed[fixed["verdict"] == verdict] for verdict in ("not optimal", "optimal"))
    tiny = is_too_small_to_show(short)
    shown = short[~tiny].iloc[spread(int((~tiny).sum()), 4)]
    points = [f"{limit_gap(cell)} at k = {cell['policy_k']:.0f}" for _, cell in shown.iterrows()]
    for rest in (short[tiny], optimal):
        points += [f"{limit_gap(cell)} from k = {cell['policy_k']:.0f} on" for _, cell in rest[:1].iterrows()]
    if points:
        yield say("In the limit, Fixed run's gap is {}.", listed(points, len(points)))


def choice_of_k(study: Study, curves: pd.DataFrame) -> Iterator[Markup]:
    """Say which k is best at a few horizons, and how the limit depends on k."""
    if study.best_k is not None:
        prior = curves["prior"].iloc[0]
        yield together(_best_k_by_horizon(of_prior(study.best_k, prior)))
        fixed = of_prior(study.facts, prior).query("policy_name == 'fixed_run'")
        yield from _limit_by_k(fixed.sort_values("policy_k"))


def _only_k(study: Study, curves: pd.DataFrame) -> Iterator[Markup]:
    yield from choice_of_k(study, curves)
    yield from by_prior.winner(study, curves)


def _k_overall(study: Study) -> Iterator[Markup]:
    assert study.best_k is not None
    start = milestones(study.sweep["n"].values.tolist(), 2)[0]
    late = (
        study.best_k[study.best_k["n"] >= start]
        .dropna(subset="k")
        .groupby("prior", sort=False)["k"]
        .nunique()
    )
    for priors, does in (
        (late.index[late == 1], "stays the same"),
        (late.index[late > 1], "changes with the horizon"),
    ):
        if len(priors) and start < study.horizon:
            span = f"From {pulls(start)} to {pulls(study.horizon)} pulls"
            yield say("{}, the best k {} on {}.", span, does, study.names.priors(priors))
    yield from overall.who_is_optimal(study, study.policies["policy"])


def _one_policy(study: Study, curves: pd.DataFrame) -> Iterator[Markup]:
    gaps = curves.set_index("n")["gap"]
    points = [f"{number(gaps[n])} at {pulls(n)}" for n in milestones(gaps.index.tolist(), 3)]
    yield say("The gap is {}{} pulls.", about(curves.iloc[-1]), listed(points))
    yield from _best_policy(study, curves)


def _one_policy_overall(study: Study) -> Iterator[Markup]:
    yield from overall.who_is_optimal(study, study.policies["policy"])
    for law, phrase in LAWS.items():
        if len(priors := study.rates["prior"][study.rates["law"] == law]):
            yield say("Its gap {} on {}.", phrase, study.names.priors(priors))


def _verdicts_on(policies: list[str]) -> Callable[[Study], Iterator[Markup]]:
    return lambda study: overall.who_is_optimal(study, policies)


def _winners_and_check(study: Study) -> Iterator[Markup]:
    yield from overall.who_wins(study)
    if (study.check["outcome"] != "not checked").any():
        yield from overall.agreement(study)


def topic_of(study: Study) -> Topic:
    """Return the first of these that the sweep's policies fit."""
    count, kinds = len(study.policies), study.policies["rule_kind"]
    with_memory = study.policies["policy"][~kinds.isin(["run", ""])].tolist()
    discounted, heavy, random = (
        _with(study, "policy_discount"),
        _named(study, "heavy_run"),
        _named(study, "random_run"),
    )
    if count == 1:
        return Topic(_one_policy_overall, _one_policy)
    if (twins := _twins(study)) and 2 * len({*twins, *filter(None, twins.values())}) >= count:
        return Topic(_verdicts_on(list(twins)), _wrong_prior)
    if discounted and discounted == with_memory:
        return Topic(_verdicts_on(discounted), _discounting)
    if with_memory and (kinds == "run").any():
        return Topic(_memory_overall, _price_of_memory)
    if 2 * len(heavy) >= count:
        return Topic(_verdicts_on(heavy), _poor_arms)
    if len(random) > 1 and 2 * len(random) >= count:
        return Topic(_verdicts_on(random), _laws_of_m)
    if len(_named(study, "fixed_run")) == count:
        return Topic(_k_overall, _only_k)
    return Topic(_winners_and_check, _best_policy)
