"""The table that closes a sweep."""

from collections import Counter
from collections.abc import Iterator, Sequence

import numpy as np

from pipeline.console.formatting import MOST_DIGITS, counted, digits_to_tell, in_short, significant
from pipeline.console.regret_text import REWARD_DIGITS, RegretText
from pipeline.policies.theory import LimitKind
from pipeline.store import schema
from pipeline.sweeps.standings import Standings, standings
from pipeline.sweeps.writer import Writer

_MOST_CELLS_LISTED = 120
_MOST_PRIORS_IN_SUMMARY = 12
_REGRET_DIGITS = 4
_NOTHING = "-"
# Each column's heading. One that holds nothing is left out.
_HEADINGS = {
    "prior": "prior",
    "c": "c",
    "policy": "policy",
    "reward": "reward at {horizon}",
    "regret": "regret",
    "over_least_regret": "/ least",
    "excess_regret": "excess",
    "limit": "limit",
    "verdict": "in the limit",
    "note": "",
}

Row = dict[str, str]


def _values(found: Standings, i: int, j: int, c: float) -> Row:
    at, regret = (i, j, found.last[i, j]), found.regret
    mean, is_exact, least = regret.mean[at], regret.exact[at], found.least_regret[i, at[2]]
    error = regret.high[at] - mean if is_exact else regret.sample.error[at]
    text = RegretText(mean, error, is_exact, _REGRET_DIGITS)
    values = {
        "reward": text.reward(found.n[at[2]], c),
        "regret": text.regret(),
        "over_least_regret": text.over_least(least),
        "excess_regret": text.excess(least),
    }
    return {name: value or _NOTHING for name, value in values.items()}


def _limit(limit: float, kind: str, verdict: str, c: float) -> str:
    if kind == LimitKind.RANDOM:
        return "random"
    shown = significant(limit, digits_to_tell(limit, c, REWARD_DIGITS))
    if verdict == "not optimal" and shown in ("", significant(c, MOST_DIGITS), _c(c)):
        return "under c"
    return _c(c) if limit == c else shown or _NOTHING


def _c(c: float) -> str:
    return significant(c, MOST_DIGITS if len(repr(c)) < 12 else REWARD_DIGITS)


def _notes(found: Standings, i: int, j: int, horizon: int, is_alone: bool) -> Iterator[str]:
    last, ranked_at = found.last[i, j], found.last[i].max()
    if last < 0:
        return
    unbeaten = found.leaders.unbeaten[i, :, ranked_at]
    if len(unbeaten) > 1 and j == found.leaders.best[i, ranked_at]:
        ties, unranked = int(unbeaten.sum()) - 1, int((found.last[i] < ranked_at).sum())
        yield f"best of {len(unbeaten) - unranked:,}" if unranked else "best"
        if ties and is_alone:
            yield f"tied with {counted(ties, 'other')}"
    elif len(unbeaten) > 1 and unbeaten[j]:
        yield "tied with the best"
    if found.n[last] < horizon:
        yield f"at {in_short(int(found.n[last]))} pulls"
    if not found.regret.trusted[i, j, last]:
        yield "error may be larger"


def _row(writer: Writer, found: Standings, prior: int, i: int, j: int, is_alone: bool) -> Row:
    """Describe policy j on the request's `prior`, which is row i of the standings."""
    request, place = writer.plan.request, (writer.prior_places[prior], writer.policy_places[j])
    status, limit, kind, verdict = (
        writer.tables[name][place] for name in ("status", "limit", "limit_kind", "verdict")
    )
    c = request.priors[prior].c
    return {
        "prior": request.priors[prior].label,
        "c": _c(c),
        "policy": request.policies[j].label,
        **_values(found, i, j, c),
        "limit": _limit(limit, kind, verdict, c),
        "verdict": verdict if status == schema.DONE else status,
        "note": ", ".join(_notes(found, i, j, request.horizon, is_alone)),
    }


def _aligned(rows: Sequence[Row], columns: Sequence[str]) -> list[str]:
    widths = {name: max(len(row[name]) for row in rows) for name in columns}
    return ["  ".join(row[name].ljust(widths[name]) for name in columns).rstrip() for row in rows]


def _table(rows: Sequence[Row], horizon: int) -> list[str]:
    """Return the lines of the table. A prior that has several rows is a heading above them."""
    headings = {name: text.format(horizon=in_short(horizon)) for name, text in _HEADINGS.items()}
    columns = [name for name in headings if any(row[name] not in (_NOTHING, "") for row in rows)]
    if len({row["prior"] for row in rows}) == len(rows):
        return _aligned([headings, *rows], columns)
    header, *body = _aligned([headings, *rows], [name for name in columns if name not in ("prior", "c")])
    lines = [f"  {header}"]
    for row, before, line in zip(rows, [headings, *rows], body, strict=False):
        if row["prior"] != before["prior"]:
            lines.append(f"{row['prior']}, where c = {row['c']}")
        lines.append(f"  {line}")
    return lines


def _key(found: Standings) -> Iterator[str]:
    """Say what the table's values are, if it has any."""
    shown = np.take_along_axis(found.regret.exact, found.last[..., None], axis=-1)[found.last >= 0]
    if not shown.size:
        return
    yield "Values are exact." if shown.all() else "A value with ± is a simulated mean and its standard error."
    if np.isfinite(found.least_regret).any():
        yield '"/ least" and "excess" compare the regret with the least that any policy could have.'


def _tally(writer: Writer) -> str:
    status, verdict = (writer.tables[name][writer.requested] for name in ("status", "verdict"))
    tally = Counter(np.where(status == schema.DONE, verdict, status).ravel().tolist())
    return f"{status.size:,} cells: " + ", ".join(f"{n:,} {word}" for word, n in tally.most_common()) + "."


def closing_text(writer: Writer) -> str:
    """List every cell, or for a large grid the best policy on some of its priors."""
    request = writer.plan.request
    count, is_summary = len(request.priors), request.cells > _MOST_CELLS_LISTED
    shown = min(count, _MOST_PRIORS_IN_SUMMARY) if is_summary else count
    priors = np.linspace(0, count - 1, shown).round().astype(np.intp)
    found, rows, lines = standings(writer, priors), [], []
    for i, prior in enumerate(priors):
        best = max(0, found.leaders.best[i, found.last[i].max()])
        policies = [best] if is_summary else range(len(request.policies))
        rows += [_row(writer, found, prior, i, j, is_summary) for j in policies]
    if is_summary:
        which = "each prior" if shown == count else f"{shown} of the {count:,} priors"
        lines = [_tally(writer), f"Of those swept, the policy of least mean regret on {which}:"]
    return "\n".join([*lines, *_table(rows, request.horizon), *_key(found)])
