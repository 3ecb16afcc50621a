"""Gathers the report's words: the question, its answer prior by prior, and what else the sweep shows."""

from dataclasses import dataclass
from itertools import chain

from markupsafe import Markup

from analysis.report import by_prior, overall, topics
from analysis.report.sentences import say, together
from analysis.report.study import Study
from analysis.typography import listed
from pipeline.console.formatting import counted


@dataclass(frozen=True)
class Findings:
    question: str
    warnings: list[Markup]
    summary: list[Markup]
    answers: dict[str, list[Markup]]  # lines, for each prior shown
    cautions: list[Markup]
    further: dict[str, list[Markup]]  # sentences, under each further question
    details: dict[str, Markup]  # a paragraph, for each prior shown


def _own_question(study: Study) -> str:
    return str(study.sweep.attrs.get("question", "")).strip()


def _question(study: Study) -> str:
    """Return the sweep's own question, or else the one that any sweep answers."""
    if own := _own_question(study):
        return own
    priors, policies = study.priors["name"].tolist(), study.policies["name"].tolist()
    where = listed(priors) if len(priors) < 3 else f"each of {counted(len(priors), 'prior')}"
    if len(policies) == 1:
        return f"How well does {policies[0]} do on {where}?"
    return f"Which of {len(policies):,} policies does best on {where}?"


def findings(study: Study) -> Findings:
    topic, answers, details = topics.topic_of(study), {}, {}
    for prior in study.shown_priors:
        if not len(curves := study.on(prior)):
            answers[prior], details[prior] = [say("No policy has a result.")], Markup()
            continue
        answers[prior] = list(filter(None, topic.answer(study, curves)))
        parts = (by_prior.winner, by_prior.margin, by_prior.coincidences, topics.choice_of_k)
        details[prior] = together(chain.from_iterable(part(study, curves) for part in parts))
    summary = list(filter(None, topic.summary(study)))
    winners = list(overall.who_wins(study))
    if not _own_question(study) and any(sentence not in together(summary) for sentence in winners):
        summary = [*winners, *summary]
    said = together(summary)
    further = {
        "Which policy is best?": winners,
        "Which are optimal in the limit?": list(overall.who_is_optimal(study, study.policies["policy"])),
        "How fast does the gap fall?": list(overall.how_fast(study)),
        "Does the simulation match theory?": list(overall.agreement(study)),
    }
    return Findings(
        question=_question(study),
        warnings=list(overall.warnings(study)),
        summary=summary,
        answers=answers,
        cautions=list(overall.cautions(study)),
        further={asked: text for asked, text in further.items() if any(s not in said for s in text)},
        details=details,
    )
