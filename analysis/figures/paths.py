"""Single replicates, as they unfold."""

import numpy as np
import xarray as xr
from matplotlib.figure import Figure

from analysis import typography
from analysis.dataset import labels, thinned
from analysis.figures.curves import PULLS
from analysis.figures.layout import INK, NothingToDraw, log_axis, panels, spread
from analysis.figures.palette import COLOURS, Look, key
from pipeline.checks import whole_number
from pipeline.formatting import counted

_MOST_CELLS = 6
_PATH: Look = {"color": COLOURS[-1], "linewidth": 0.7, "alpha": 0.45}
_MEAN: Look = {"color": COLOURS[0], "linewidth": 2}
_BEST: Look = {"color": INK, "linewidth": 1, "linestyle": (0, (4, 2))}


def _cells_with_paths(sweep: xr.Dataset) -> np.ndarray:
    single = sweep["policy_single_path"].values.astype(bool)
    if not single.any():
        raise NothingToDraw(
            f"a single path, but each checkpoint of {typography.listed(labels(sweep, 'policy'))} comes from a run "
            "tuned to it. Sweep with policy.tuned_for=1e6, say, to fix the tuning"
        )
    cells = np.argwhere((sweep["status"].values == "done") & single)
    if not len(cells) or not sweep.sizes["replicate"]:
        raise NothingToDraw("a finished cell with replicates")
    return cells


def sample_paths(ds: xr.Dataset, replicates: int = 20) -> Figure:
    """Draw the average reward of the first replicates, for up to six cells. Select the cells beforehand."""
    sweep = thinned(ds).isel(replicate=slice(whole_number("replicates", replicates, 1, 1000)))
    cells = _cells_with_paths(sweep)
    shown = cells[spread(len(cells), _MOST_CELLS)]
    n, priors, policies = sweep["n"].values, labels(sweep, "prior"), labels(sweep, "policy")
    tuned = int((~sweep["policy_single_path"].values.astype(bool)).sum())
    notes = [
        f"{len(shown)} of {len(cells):,} cells are shown." * (len(cells) > len(shown)),
        f"Left out: {counted(tuned, 'policy', 'policies')} with no single path." * bool(tuned),
    ]
    keys = [key("one replicate", **_PATH), key("c, the best possible", **_BEST)]
    keys += [key("exact mean", **_MEAN)] * bool(np.isfinite(sweep["expected_regret"].values[*shown.T]).any())
    titles = [f"{policies[j]}\non {priors[i]}" for i, j in shown]
    figure, made = panels(titles, PULLS, "average reward", keys, notes)
    for axes, (i, j) in zip(made, shown, strict=True):
        c = sweep["c"].values[i]
        log_axis(axes, "x", n, margin=0.015)
        axes.plot(n, (sweep["successes"][i, j].values / n).T, marker="." * (len(n) == 1), **_PATH)
        axes.plot(n, c - sweep["expected_regret"].values[i, j] / n, **_MEAN)
        axes.axhline(c, **_BEST)
        axes.set_ylim(-0.02 * c, min(1.04, 2 * c))
    return figure
