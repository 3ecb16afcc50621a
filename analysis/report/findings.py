"""The report's findings on a whole sweep, in plain sentences."""

from collections.abc import Iterator
from itertools import chain
from typing import NamedTuple

import numpy as np
import pandas as pd
from markupsafe import Markup

from analysis.dataset import labels
from analysis.opening import unfinished
from analysis.report.sentences import LAWS, code, is_or_are, names, out_of, say, together
from analysis.report.study import Study
from analysis.typography import listed, number, pulls
from pipeline.estimates.intervals import FEWEST_REPLICATES
from pipeline.formatting import counted


class Finding(NamedTuple):
    topic: str
    text: Markup


def _cells(table: pd.DataFrame) -> Markup:
    pairs = zip(table["policy"], table["prior"], strict=True)
    return Markup(listed([say("{} on {}", code(policy), code(prior)) for policy, prior in pairs], 2))


def _missing_cells(cells: pd.DataFrame) -> Iterator[Markup]:
    for status, verb in (("failed", "failed"), ("undefined", "has no meaning")):
        if len(found := cells[cells["status"] == status]):
            policy, prior, reason = found[["policy", "prior", "reason"]].iloc[0]
            others = f" The tables list {len(found) - 1:,} more." * (len(found) > 1)
            yield say("{} {} on {}: {}.{}", code(policy), verb, code(prior), reason.rstrip("."), others)
    if skipped := int((cells["status"] == "not_requested").sum()):
        yield say("No sweep into this store asked for {}.", out_of(skipped, len(cells), "cell"))


def cautions(study: Study) -> Iterator[Markup]:
    """Yield what a reader must know before trusting the rest."""
    sweep = study.sweep
    if len(wrong := study.check[study.check["outcome"] == "disagrees"]):
        yield say(
            "<b>Simulation and theory disagree</b> for {}. Do not rely on those results.", _cells(wrong)
        )
    if missing := unfinished(sweep):
        yield say("<b>This sweep is unfinished:</b> {}. Run its command again to finish it.", missing)
    yield from _missing_cells(study.cells)
    done = study.cells.loc[study.cells["status"] == "done", "replicates"]
    if len(short := done[done < sweep.sizes["replicate"]]):
        fewer = "In {}, fewer replicates were asked for: as few as {:,}."
        yield say(fewer, out_of(len(short), len(done), "finished cell"), short.min())
    policies, last = np.array(labels(sweep, "policy")), sweep["policy_last_pull"].values
    if len(stops := np.unique(last[last < study.horizon])):
        early = [say("{} at {} pulls", names(policies[last == stop].tolist()), pulls(stop)) for stop in stops]
        yield say("Stopped early, and left out of later rankings: {}.", Markup("; ").join(early))
    if tuned := policies[~sweep["policy_single_path"].values.astype(bool)].tolist():
        told = "{} {} told the horizon: each checkpoint comes from a run tuned to it."
        yield say(told, names(tuned), is_or_are(len(tuned)))
    if 0 < (replicates := sweep.sizes["replicate"]) < FEWEST_REPLICATES:
        few = "With {}, simulated means have no intervals; those need {} or more."
        yield say(few, counted(replicates, "replicate"), FEWEST_REPLICATES)


def _who_wins(ranked: pd.DataFrame, n: str) -> Iterator[Markup]:
    if not len(ranked):
        yield say("No cell has a result at {} pulls.", n)
    if not ranked["prior"].duplicated().any():
        return
    leaders = ranked.drop_duplicates("prior")
    sure, priors = leaders[~leaders["tied"]], len(leaders)
    wins = sure["policy"].value_counts()
    if len(wins) > 1 and wins.iloc[0] == wins.iloc[1]:
        yield say("At {} pulls it depends on the prior. The winners are {}.", n, names(wins.index))
    elif len(wins):
        share = out_of(wins.iloc[0], priors, "prior")
        yield say("At {} pulls, {} has the least regret on {}.", n, code(wins.index[0]), share)
        if len(wins) > 1:
            yield say("{} {} best elsewhere.", names(wins.index[1:], 3), is_or_are(len(wins) - 1))
    if ties := priors - len(sure):
        sharing = ranked.loc[(ranked["rank"] == 1) & ranked["tied"], "policy"].unique()
        share = out_of(ties, priors, "prior")
        yield say("On {}, first place at {} pulls is a tie, which involves {}.", share, n, names(sharing))
    has_optimal = ranked.loc[ranked["verdict"] == "optimal", "prior"]
    if upsets := int(((sure["verdict"] == "not optimal") & sure["prior"].isin(has_optimal)).sum()):
        upset = "On {} the winner is not optimal in the limit, yet it beats every policy here that is."
        yield say(upset, out_of(upsets, priors, "prior"))


def _who_is_optimal(cells: pd.DataFrame) -> Iterator[Markup]:
    judged = cells[(cells["verdict"] != "") & ~cells["status"].isin(["undefined", "not_requested"])]
    verdicts = judged.groupby("policy", sort=False)["verdict"]
    kinds = verdicts.first().where(verdicts.nunique() == 1, "mixed")
    tuned = kinds.index.isin(judged.loc[~judged["policy_single_path"].astype(bool), "policy"])
    kinds = kinds.mask(tuned & (kinds == "not optimal"), "tuned")
    priors = judged["prior"].nunique()
    # An extension, or a prior on which it has no meaning, can leave a policy out of some.
    partial = (verdicts.size() < priors) & kinds.isin(["optimal", "not optimal"])
    kinds = kinds.mask(partial, kinds + " where run")
    claims = {
        "optimal": "{} {} optimal"
        + " on every prior here" * (priors > 1)
        + ": the average reward tends to c.",
        "optimal where run": "{} {} optimal where run, which is on only some of these priors.",
        "mixed": "For {} it depends on the prior.",
        "not optimal": "{} {} optimal on none of these priors." if priors > 1 else "{} {} not optimal.",
        "not optimal where run": "{} {} not optimal where run, which is on only some of these priors.",
        "tuned": "{} {} tuned to each horizon, and one such run is not optimal if it is left to go on.",
        "unknown": "For {} it is unknown.",
    }
    for kind, claim in claims.items():
        if len(policies := kinds.index[kinds == kind]):
            yield say(claim, names(policies), is_or_are(len(policies)))
    if len(unproved := judged[judged["verdict_reason"].str.contains("unrefereed")]):
        yield say("The verdict on {} rests on an unrefereed argument.", names(unproved["policy"].unique()))


def _how_fast(rates: pd.DataFrame) -> Iterator[Markup]:
    rates = rates[rates["source"] != ""]
    counts = rates["law"].value_counts()
    if named := [
        f"{phrase} in {counted(counts[law], 'cell')}" for law, phrase in LAWS.items() if law in counts
    ]:
        yield say("The gap {}.", listed(named))
    if len(powers := rates[(rates["law"] == "power") & rates["predicted_exponent"].notna()]):
        most = (powers["exponent"] - powers["predicted_exponent"]).abs().max()
        yield say(
            "Where theory predicts the power, the slope is within {:.3f} of it.", np.ceil(most * 1e3) / 1e3
        )
    if "unclear" in counts:
        yield say(
            "In {} the curve does not show its law by this horizon.", counted(counts["unclear"], "cell")
        )
    if len(odd := rates[rates["law"] != rates["apparent_law"]]):
        yield say("Among them, {} may look settled, but by theory must change course later.", _cells(odd))


def _poor_arms(study: Study) -> Iterator[Markup]:
    """Say how `heavy_run` fares on the paper's open question, on the prior where it does worst."""
    heavy = study.sweep.isel(policy=study.sweep["policy_name"].values == "heavy_run")
    n, priors = heavy["n"].values, labels(heavy, "prior")
    halfway = int(np.argmin(np.abs(np.log(n / np.sqrt(n[-1])))))
    shares = heavy["expected_poor_share"].values
    for j, policy in enumerate(labels(heavy, "policy")[:4]):
        if (shares[:, j, -1] > 0).any():
            worst = int(np.nanargmax(shares[:, j, -1]))
            early, late = (number(shares[worst, j, at], 2) for at in (halfway, -1))
            yield say(
                "Under {}, the share of pulls with θ ≤ c/2 ends highest on {}:",
                code(policy),
                code(priors[worst]),
            )
            yield say("{} at {} pulls, and {} at {}.", early, number(n[halfway], 1), late, pulls(n[-1]))


def agreement(study: Study) -> Iterator[Markup]:
    outcome = study.check["outcome"]
    checked = int((outcome != "not checked").sum())
    if not study.sweep.sizes["replicate"]:
        yield say("Nothing was simulated.")
    elif not checked:
        yield say("No cell has both replicates and an exact curve.")
    if wrong := int((outcome == "disagrees").sum()):
        yield say("<b>They disagree</b> in {}.", out_of(wrong, checked, "checked cell"))
    if agreeing := int((outcome == "agrees").sum()):
        share = out_of(agreeing, checked, "checked cell")
        yield say("The simulation agrees with the exact curves in {}.", share)
    if doubtful := int((outcome == "inconclusive").sum()):
        cause = "runs too rare to be among the replicates could explain the difference"
        yield say("In {} the check is inconclusive: {}.", counted(doubtful, "cell"), cause)


def overall(study: Study) -> list[Finding]:
    # The second, if there is one, is the last checkpoint that every policy reaches.
    winners = (
        _who_wins(study.standings(n).dropna(subset="mean"), pulls(n)) for n in study.ranking["n"].unique()
    )
    answers: dict[str, Iterator[Markup]] = {
        "Which policy is best?": chain.from_iterable(winners),
        "Which are optimal in the limit?": _who_is_optimal(study.cells),
        "How fast do they get there?": _how_fast(study.rates),
        "Does heavy_run leave the poor arms?": _poor_arms(study),
        "Does the simulation match theory?": agreement(study),
    }
    findings = [Finding(topic, together(sentences)) for topic, sentences in answers.items()]
    return [finding for finding in findings if finding.text]
