"""Checks a finished sweep's replicates against its exact curves, which were found independently."""

import numpy as np

from pipeline.console.formatting import counted, in_short
from pipeline.estimates.agreement import DISAGREES, agreement
from pipeline.estimates.evidence import thinned_checkpoints
from pipeline.store import schema
from pipeline.sweeps.stored_evidence import StoredCells
from pipeline.sweeps.writer import Writer

# Nobody should wait for this, so a large sweep has a sample of its cells and its first replicates checked.
_MOST_CELLS, _MOST_POLICIES = 1000, 100
_MOST_VALUES, _FEWEST_REPLICATES = 2**22, 200
_MOST_LISTED = 5


def _spread(count: int, most: int) -> np.ndarray:
    return np.linspace(0, count - 1, min(count, most)).round().astype(np.intp)


def disagreement_text(writer: Writer) -> str:
    """List the cells whose replicates refute their exact values, or return "" if there are none."""
    request = writer.plan.request
    if not request.exact or request.replicates < 2:
        return ""
    priors = _spread(len(request.priors), _MOST_CELLS // min(len(request.policies), _MOST_POLICIES))
    policies = _spread(len(request.policies), _MOST_CELLS // len(priors))
    kept = thinned_checkpoints(request.grid, writer.tables[schema.LAST_PULL][writer.policy_places[policies]])
    replicates = max(_FEWEST_REPLICATES, _MOST_VALUES // (len(priors) * len(policies) * len(kept)))
    cells = StoredCells(writer, priors, policies, kept)
    found = agreement(cells.evidence(replicates), cells.curve("expected_arms"))
    lines = [
        f"{request.policies[policies[j]].label} on {request.priors[priors[i]].label}: at "
        f"{in_short(int(found.checkpoint[i, j]))} pulls, {found.quantity[i, j]} is "
        f"{found.simulated[i, j]:.7g} on average, and its exact mean {found.exact[i, j]:.7g} "
        f"({abs(found.z[i, j]):.3g} standard errors away)"
        for i, j in np.argwhere(found.outcome == DISAGREES)
    ]
    if not lines:
        return ""
    title = (
        f"Warning: in {counted(len(lines), 'cell')} of {writer.plan.location}, the replicates disagree with "
        "the exact curve. One of the two is wrong. analysis.check_simulation gives every cell's outcome."
    )
    return "\n  ".join([title, *lines[:_MOST_LISTED]])
