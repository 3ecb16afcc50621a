"""What the report says of a whole sweep. No sentence pools priors on which its claim differs."""

from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd
from markupsafe import Markup

from analysis.opening import unfinished
from analysis.report.sentences import LAWS, factor, out_of, say, series, verb
from analysis.report.study import Study, with_a_verdict
from analysis.typography import listed, pulls
from pipeline.console.formatting import counted
from pipeline.estimates.intervals import FEWEST_REPLICATES

_MOST_GROUPS = 8
PROVERS = {"paper": "the paper", "project": "this project (unrefereed)"}


def _by_priors(table: pd.DataFrame) -> dict[tuple[str, ...], list[str]]:
    """Group the policies of these cells by the priors on which they are among them."""
    groups: dict[tuple[str, ...], list[str]] = {}
    for policy, priors in table.groupby("policy", sort=False)["prior"]:
        groups.setdefault(tuple(priors), []).append(str(policy))
    return groups


def _cells(study: Study, table: pd.DataFrame) -> Markup:
    groups = _by_priors(table)
    if len(groups) > _MOST_GROUPS:
        return say("{}, which the tables name", counted(len(table), "cell"))
    parts = (say("{} on {}", study.names.of(who), study.names.priors(on)) for on, who in groups.items())
    return Markup(". Also ").join(parts)


def warnings(study: Study) -> Iterator[Markup]:
    """Yield what a reader must know before trusting the answer."""
    if len(wrong := study.check[study.check["outcome"] == "disagrees"]):
        disagree = "<strong>Simulation and theory disagree,</strong> so do not rely on these results: {}."
        yield say(disagree, _cells(study, wrong))
    if missing := unfinished(study.sweep):
        yield say(
            "<strong>This sweep is unfinished:</strong> {}. Run its command again to finish it.", missing
        )
    if len(failed := study.cells[study.cells["status"] == "failed"]):
        yield say("Failed: {}. The first reason given: {}", _cells(study, failed), failed["reason"].iloc[0])


def _stopped_early(study: Study) -> Iterator[Markup]:
    ends = study.curves.groupby("policy", sort=False)["n"].max()
    last_pulls = pd.Series(study.sweep["policy_last_pull"].values, study.policies["policy"])[ends.index]
    stopped = last_pulls < study.horizon
    if len(early := ends[stopped & (ends < study.horizon)]):
        parts = [
            say("{} at {} pulls", study.names.of(who.index), pulls(n)) for n, who in early.groupby(early)
        ]
        yield say("Stopped early, and left out of later rankings: {}.", series(parts))
    if len(exact_on := ends.index[stopped & (ends == study.horizon)]):
        yield say("The replicates of {} stop early, and the exact curve goes on.", study.names.of(exact_on))


def cautions(study: Study) -> Iterator[Markup]:
    """Yield what limits the answer."""
    cells, replicates = study.cells, study.sweep.sizes["replicate"]
    if len(undefined := cells[cells["status"] == "undefined"]):
        yield say("Left out, as the rule has no meaning there: {}.", _cells(study, undefined))
    if skipped := int((cells["status"] == "not_requested").sum()):
        yield say("No sweep into this store asked for {}.", out_of(skipped, len(cells), "cell"))
    done = cells.loc[cells["status"] == "done", "replicates"]
    if len(short := done[done < replicates]):
        fewer = "In {}, fewer replicates were asked for: as few as {:,}."
        yield say(fewer, out_of(len(short), len(done), "finished cell"), short.min())
    yield from _stopped_early(study)
    if len(tuned := study.policies["policy"][~study.sweep["policy_single_path"].values]):
        told = "{} {} told the horizon: each point of a curve comes from a run tuned to it."
        yield say(told, study.names.of(tuned), verb(len(tuned)))
    if len(rebuilt := study.policies["policy"][study.policies["rule_fidelity"] == "reconstructed"]):
        doubt = "{} {} reconstructed without the source at hand, and may differ from what was published."
        yield say(doubt, study.names.of(rebuilt), verb(len(rebuilt), "was", "were"))
    if 0 < replicates < FEWEST_REPLICATES:
        few = "With {}, simulated means have no intervals; those need {} or more."
        yield say(few, counted(replicates, "replicate"), FEWEST_REPLICATES)
    if study.sweep["least_regret"].isnull().all():
        yield say(
            "The least possible regret was not computed. Run the sweep again with <code>optimum=true</code>."
        )


def _distance_from_the_least(study: Study, best: pd.DataFrame) -> Iterator[Markup]:
    best = best[best["over_least_regret"] > 0].sort_values("over_least_regret")
    if best["over_least_regret"].map(factor).nunique() > 1:
        ends = [
            say(
                "{}{} times the least possible (on {})",
                "about " * (c["source"] != "exact"),
                factor(c["over_least_regret"]),
                study.names(c["prior"]),
            )
            for _, c in best.iloc[[0, -1]].iterrows()
        ]
        yield say("The winner's regret ranges from {} to {}.", *ends)


def who_wins(study: Study) -> Iterator[Markup]:
    ranked, n = study.ranking.query("n == @study.horizon").dropna(subset="mean"), pulls(study.horizon)
    priors = ranked["prior"].unique()
    if not len(ranked):
        yield say("No cell has a result at {} pulls.", n)
    if len(priors) < 2 or len(study.policies) < 2:
        return
    firsts = _by_priors(ranked[ranked["rank"] == 1])
    if always := firsts.get(tuple(priors)):
        role = (
            "is best" if len(firsts) == len(always) == 1 else f"{verb(len(always))} best, or tied for best,"
        )
        yield say("At {} pulls, {} {} on {}.", n, study.names.of(always), role, study.names.priors(priors))
    else:
        yield say("At {} pulls, no one policy is best on every prior.", n)
        means = ranked.pivot(index="prior", columns="policy", values="mean")
        worst = means.div(means.min(axis=1), axis=0).max(skipna=False).dropna()
        if len(worst := worst[np.isfinite(worst)]):
            safest = "The best all-rounder is {}: its regret is at most {}{} times the winner's on each."
            simulated = "about " * bool((ranked["source"] != "exact").any())
            yield say(safest, study.names(worst.idxmin()), simulated, factor(worst.min()))
    yield from _distance_from_the_least(study, ranked.drop_duplicates("prior"))


def who_is_optimal(study: Study, policies: Sequence[str]) -> Iterator[Markup]:
    """Give these policies' verdicts, naming the priors of each, and say who proved them."""
    judged = with_a_verdict(study.cells[study.cells["policy"].isin(policies)])
    groups: dict[tuple[tuple[str, ...], ...], list[str]] = {}
    for policy, own in judged.groupby("policy", sort=False):
        on = (tuple(own["prior"][own["verdict"] == v]) for v in ("optimal", "not optimal", "unknown"))
        groups.setdefault(tuple(on), []).append(str(policy))
    if len(groups) > _MOST_GROUPS:
        share = out_of(int((judged["verdict"] == "optimal").sum()), len(judged), "cell")
        yield say("The policy is optimal in the limit in {}. The tables give each verdict.", share)
        groups = {on: who for on, who in groups.items() if not (on[1] or on[2])}
    for (optimal, short, unknown), who in sorted(groups.items(), key=lambda group: -len(group[0][0])):
        names, are, where = study.names.of(who), verb(len(who)), study.names.priors
        if optimal:
            only = "only " * bool(short and not unknown)
            yield say("{} {} optimal in the limit {}on {}.", names, are, only, where(optimal))
        if short and (unknown or not optimal):
            everywhere = len(short) == len(study.priors) > 1
            yield say(
                "{} {} not optimal in the limit on {}.",
                names,
                are,
                "any prior here" if everywhere else where(short),
            )
        if unknown:
            yield say("For {} it is unknown on {}.", names, where(unknown))
    if provers := [who for key, who in PROVERS.items() if (judged["proved_by"] == key).any()]:
        reasons = judged["verdict_reason"].unique()
        which = " The tables of verdicts say which." * (len(provers) > 1)
        yield say(
            "{}The verdicts were proved by {}.{}",
            f"{reasons[0]} " * (len(reasons) == 1),
            " or by ".join(provers),
            which,
        )


def how_fast(study: Study) -> Iterator[Markup]:
    rates = study.rates[study.rates["source"] != ""]
    counts = rates["law"].value_counts()
    if named := [
        f"{phrase} in {counted(counts[law], 'cell')}" for law, phrase in LAWS.items() if law in counts
    ]:
        yield say("The gap {}.", listed(named))
    if len(powers := rates[(rates["law"] == "power") & rates["predicted_exponent"].notna()]):
        most = np.ceil((powers["exponent"] - powers["predicted_exponent"]).abs().max() * 1e3) / 1e3
        yield say("Where theory predicts the power, the slope is within {:.3f} of it.", most)
    if "unclear" in counts:
        yield say(
            "In {} the curve does not show its law by this horizon.", counted(counts["unclear"], "cell")
        )
    if len(odd := rates[rates["law"] != rates["apparent_law"]]):
        yield say("These may look settled, but by theory must change course later: {}.", _cells(study, odd))


def agreement(study: Study) -> Iterator[Markup]:
    outcome = study.check["outcome"]
    checked = int((outcome != "not checked").sum())
    if not study.sweep.sizes["replicate"]:
        yield say("Nothing was simulated.")
    elif not checked:
        yield say("No cell has both replicates and an exact curve.")
    if wrong := int((outcome == "disagrees").sum()):
        yield say("<strong>They disagree</strong> in {}.", out_of(wrong, checked, "checked cell"))
    if agreeing := int((outcome == "agrees").sum()):
        share = out_of(agreeing, checked, "checked cell")
        yield say("The simulation agrees with the exact curves in {}.", share)
    if doubtful := int((outcome == "inconclusive").sum()):
        cause = "runs too rare to be among the replicates could explain the difference"
        yield say("In {} the check is inconclusive: {}.", counted(doubtful, "cell"), cause)
