"""The plan and the failures, as text."""

from collections.abc import Sequence

from pipeline.console.formatting import counted, in_short
from pipeline.console.progress import duration
from pipeline.store.request import MOST_CHECKPOINTS_WITH_OPTIMUM, MOST_PRIORS_WITH_OPTIMUM
from pipeline.sweeps.budget import stop_that_fits
from pipeline.sweeps.pieces import ALL_POLICIES, Rows
from pipeline.sweeps.plan import Plan
from pipeline.sweeps.writer import Writer

_MOST_LINES_IN_SUMMARY = 12
_LONG_SECONDS = 3600


def _size(size: float) -> str:
    scale, unit = next((s, u) for s, u in ((1e9, "GB"), (1e6, "MB"), (1e3, "kB")) if size >= s or s == 1e3)
    return f"{size / scale:,.1f} {unit}"


def _first_few(lines: Sequence[str]) -> list[str]:
    if len(lines) <= _MOST_LINES_IN_SUMMARY:
        return list(lines)
    return [*lines[: _MOST_LINES_IN_SUMMARY - 1], f"… and {len(lines) - _MOST_LINES_IN_SUMMARY + 1:,} more"]


def plan_text(plan: Plan) -> str:
    request, todo = plan.request, int(plan.unfinished.sum())
    lines = [
        f"{counted(len(request.priors), 'prior')} × {counted(len(request.policies), 'policy', 'policies')} = "
        f"{counted(request.cells, 'cell')}; {counted(request.replicates, 'replicate')} to "
        f"{in_short(request.horizon)} pulls; {counted(len(request.grid), 'checkpoint')}; seed {request.seed}"
    ]
    if plan.stored:
        finished, lacking = int(plan.defined.sum()) - todo, int(plan.rows_missing.sum())
        lines.append(
            f"Of these, the store has finished {finished:,}. It lacks {counted(lacking, 'replicate')}."
        )
    if plan.stored and (request.repair or plan.stored.damage.lost):
        lines.append(f"Checked the store: {counted(len(plan.stored.damage.lost), 'damaged chunk')}.")
    if plan.stored and (overwritten := plan.stored.damage.overwritten):
        lines.append(
            f"Another program saved over {', '.join(sorted(overwritten))}. This sweep restores its cells."
        )
    what = counted(todo, "cell") if todo else "the priors' bounds on regret"
    work = f"{what}, {duration(plan.seconds)} of CPU time, up to {_size(plan.new_bytes)}"
    basis = "measured" if plan.costs.timings[Rows].is_measured.any() else "estimated"
    lines.append(f"To compute ({basis}): {work}" if plan.seconds else "Nothing to compute.")
    is_long = plan.costs.shares_by_checkpoint and plan.seconds > _LONG_SECONDS
    if is_long and (stop := stop_that_fits([plan.backlog], _LONG_SECONDS)):
        lines.append(f"Its replicates are slow. For a quicker sweep, use {stop}.")
    if request.optimum is None and not request.wants_optimum:
        lines.append(
            f"least_regret is left out above {MOST_PRIORS_WITH_OPTIMUM} priors or "
            f"{MOST_CHECKPOINTS_WITH_OPTIMUM:,} checkpoints. Use optimum=true for it."
        )
    lines += _first_few(
        [
            f"{label} is asked to stop at {' and at '.join(map(in_short, stops))} pulls. It is one cell, "
            f"which runs to {in_short(stops[-1])} and holds the earlier checkpoints too."
            for label, stops in request.merged_stops.items()
        ]
    )
    summaries = ((prior.label, prior.provenance().get("summary")) for prior in request.priors)
    lines += _first_few([f"{label}: {summary}" for label, summary in summaries if isinstance(summary, str)])
    stops = zip(request.policies, plan.last_pulls.tolist(), strict=True)
    lines += _first_few(
        [
            f"{p.label} stops at {in_short(n)} pulls, and its replicates are NaN beyond."
            for p, n in stops
            if n < request.horizon
        ]
    )
    lines += _first_few(
        [
            f"{request.policies[j].label} is undefined on {request.priors[i].label}: {reason}"
            for (i, j), reason in plan.costs.undefined.items()
        ]
    )
    return "\n  ".join([f"Plan for {plan.location}", *lines])


def failure_text(writer: Writer) -> str:
    request = writer.plan.request
    names = dict(enumerate(policy.label for policy in request.policies)) | {ALL_POLICIES: "Bounds on regret"}
    lines = [
        f"{names[j]} on {request.priors[i].label}: {reason}"
        for (i, j), reason in sorted(writer.failures.items())
    ]
    title = (
        f"{counted(len(lines), 'cell')} failed in {writer.plan.location}. The same sweep retries only those."
    )
    return "\n  ".join([title, *lines])
