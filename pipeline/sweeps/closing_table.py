"""The table that closes a sweep."""

from collections import Counter
from collections.abc import Iterable, Sequence

import numpy as np

from pipeline.formatting import in_short
from pipeline.priors.base import Floats
from pipeline.store import schema
from pipeline.sweeps.writer import Writer

_MOST_CELLS_LISTED = 120
_MOST_LINES_IN_SUMMARY = 12


def _average_rewards(writer: Writer) -> tuple[Floats, Floats]:
    """Return each requested cell's average reward, and the pull count at which that was taken."""
    marks, grid = writer.tables[schema.MARKS][writer.requested], writer.plan.request.grid
    reach = np.fmin.reduce(marks[..., schema.REACH], axis=-1, initial=len(grid))
    alike = marks[..., schema.REACH] == reach[..., None]
    rows, total = (marks[..., field].sum(axis=-1, where=alike) for field in (schema.ROWS, schema.TOTAL))
    pulls = np.append(np.nan, grid)[reach.astype(int)]
    rewards = total / np.where(rows > 0, rows, np.nan) / pulls
    if writer.plan.request.exact and not rows.any():
        return _exact_rewards(writer), pulls
    return rewards, pulls


def _exact_rewards(writer: Writer) -> Floats:
    from pipeline.store.reading import open_arrays

    horizon = writer.plan.request.horizon
    regret = open_arrays(writer.plan.location)["expected_regret"][..., -1]
    return (writer.tables["c"][:, None] - regret / horizon)[writer.requested]


def _number(value: float) -> str:
    return "-" if np.isnan(value) else f"{value:.6f}"


def _table(rows: Iterable[Sequence[str]]) -> list[str]:
    listed = list(rows)
    widths = [max(map(len, column)) for column in zip(*listed, strict=True)]
    return ["  ".join(map(str.ljust, row, widths)).rstrip() for row in listed]


def closing_text(writer: Writer) -> str:
    """List every cell, or for a large grid each prior's best. `_average_rewards` reads no replicate."""
    request = writer.plan.request
    rewards, pulls = _average_rewards(writer)
    status, limit, verdict = (
        writer.tables[name][writer.requested] for name in ("status", "limit", "verdict")
    )
    rewards[status != schema.DONE] = np.nan

    def row(i: int, j: int) -> list[str]:
        note = verdict[i, j] if status[i, j] == schema.DONE else status[i, j]
        if pulls[i, j] < request.horizon:
            note += f" (reward at {in_short(int(pulls[i, j]))} pulls)"
        numbers = (rewards[i, j], limit[i, j], request.priors[i].c)
        return [request.priors[i].label, request.policies[j].label, *map(_number, numbers), note]

    header = ["prior", "policy", f"reward at {in_short(request.horizon)}", "limit", "c", "verdict"]
    if request.cells <= _MOST_CELLS_LISTED:
        return "\n".join(_table([header, *(row(i, j) for i, j in np.ndindex(status.shape))]))
    best = np.nan_to_num(np.where(pulls == request.horizon, rewards, np.nan), nan=-1).argmax(axis=1)
    shown = np.unique(np.linspace(0, len(best) - 1, _MOST_LINES_IN_SUMMARY).round().astype(int))
    tally = Counter(np.where(status == schema.DONE, verdict, status).ravel().tolist())
    which = "each prior" if len(shown) == len(best) else f"{len(shown)} of the {len(best):,} priors"
    return "\n".join(
        [
            f"{request.cells:,} cells: "
            + ", ".join(f"{n:,} {word}" for word, n in tally.most_common())
            + ".",
            f"The policy with the highest average reward on {which}:",
            *_table([header, *(row(i, best[i]) for i in shown)]),
        ]
    )
