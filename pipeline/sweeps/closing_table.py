"""The table that closes a sweep."""

import math
import re
from collections import Counter
from collections.abc import Iterator, Sequence

import numpy as np

from pipeline.console.formatting import counted, in_short
from pipeline.estimates.mean_regret import against_least_regret
from pipeline.policies.theory import LimitKind
from pipeline.store import schema
from pipeline.sweeps.standings import Standings, standings
from pipeline.sweeps.writer import Writer

_MOST_CELLS_LISTED = 120
_MOST_PRIORS_IN_SUMMARY = 12
_REWARD_DIGITS, _REGRET_DIGITS, _MOST_DIGITS = 6, 4, 15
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


def _digits_down_to(value: float, last: float) -> int:
    """Return the significant digits of `value` whose last is in the same place as the first of `last`."""
    if not (abs(value) > 0 and last > 0):
        return _MOST_DIGITS
    return min(max(1, 1 + math.floor(math.log10(abs(value))) - math.floor(math.log10(last))), _MOST_DIGITS)


def _number(value: float, digits: int, keep_zeros: bool = False) -> str:
    """Return so many significant digits, in few letters.

    >>> _number(1234567.0, 4), _number(2e-7, 6), _number(0.5, 3, keep_zeros=True), _number(314.2, 2)
    ('1.235e6', '2e-7', '0.500', '310')
    """
    if math.isnan(value):
        return _NOTHING
    if 10 ** (digits - 1) <= abs(value) < 1e5:
        return f"{float(f'{value:.{digits}g}'):.0f}"
    return re.sub(r"\.?e\+?(-?)0?", r"e\1", f"{value:{'#' * keep_zeros}.{digits}g}").rstrip(".")


def _digits_below(c: float, reward: float) -> int:
    """Return enough digits to tell a reward from c."""
    return max(_REWARD_DIGITS, _digits_down_to(reward, (c - reward) / 10)) if reward < c else _MOST_DIGITS


def _value(value: float, error: float, digits: int, is_exact: bool) -> str:
    """Return at most so many digits of an exact value, or else the value and its standard error."""
    if math.isnan(value):
        return _NOTHING
    if is_exact and abs(value) < error:
        return f"< {_number(abs(value) + error, 2)}"
    if is_exact:
        return _number(value, min(digits, _digits_down_to(value, error)))
    if not error > 0:
        return f"{_number(value, digits)} ± {'0' if error == 0 else '?'}"
    return (
        f"{_number(value, _digits_down_to(value, error / 10), keep_zeros=True)} ± {_number(error, 2, True)}"
    )


def _values(found: Standings, i: int, j: int, c: float) -> Row:
    at, regret = (i, j, found.last[i, j]), found.regret
    n, mean, is_exact = found.n[at[2]], regret.mean[at], regret.exact[at]
    error = regret.high[at] - mean if is_exact else regret.sample.error[at]
    least = found.least_regret[i, at[2]]
    ratio, excess = map(float, against_least_regret(mean, least).values())
    return {
        "reward": _value(c - mean / n, error / n, _digits_below(c, c - mean / n), is_exact),
        "regret": _value(mean, error, _REGRET_DIGITS, is_exact),
        "over_least_regret": _value(ratio, error / (least or 1), _REGRET_DIGITS, is_exact),
        "excess_regret": _value(excess, error, _REGRET_DIGITS, is_exact),
    }


def _limit(limit: float, kind: str, verdict: str, c: float) -> str:
    if kind == LimitKind.RANDOM:
        return "random"
    shown = _number(limit, _digits_below(c, limit))
    return "under c" if verdict == "not optimal" and shown in (_NOTHING, _number(c, _MOST_DIGITS)) else shown


def _notes(found: Standings, i: int, j: int, horizon: int, is_alone: bool) -> Iterator[str]:
    last, ranked_at = found.last[i, j], found.last[i].max()
    if last < 0:
        return
    unbeaten = found.leaders.unbeaten[i, :, ranked_at]
    if len(unbeaten) > 1 and j == found.leaders.best[i, ranked_at]:
        ties, unranked = int(unbeaten.sum()) - 1, int((found.last[i] < ranked_at).sum())
        yield "best" + f" of {len(unbeaten) - unranked:,}" * (unranked > 0)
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
        "c": _number(c, _MOST_DIGITS if len(repr(c)) < 12 else _REWARD_DIGITS),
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
        lines += [f"{row['prior']}, where c = {row['c']}"] * (row["prior"] != before["prior"]) + [f"  {line}"]
    return lines


def _key(found: Standings) -> str:
    """Say what the table's values are."""
    shown = np.take_along_axis(found.regret.exact, found.last[..., None], axis=-1)[found.last >= 0]
    sentences = [
        "Values are exact." if shown.all() else "A value with ± is a simulated mean and its standard error."
    ]
    if np.isfinite(found.least_regret).any():
        sentences.append(
            '"/ least" and "excess" compare the regret with the least that any policy could have.'
        )
    return "\n".join(sentences)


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
        lines = [_tally(writer), f"The policy of least mean regret on {which}:"]
    return "\n".join([*lines, *_table(rows, request.horizon), _key(found)])
