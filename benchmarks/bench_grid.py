"""From a command line to a plan."""

import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

from benchmarks.harness import Row, time_call, time_command
from pipeline.grid.expansion import read_sweep


def grids(cells, rng):
    side, start = round(cells**0.5), round(rng.uniform(0.5, 3), 2)
    priors = f"prior=beta prior.b=range({start},{start + side:.2f})"
    return {
        "priors by policies": f"{priors} policy.k=range(1,{side + 1})",
        "all policies": f"policy.k=range(1,{cells + 1})",
        "all priors": f"prior=logit_normal prior.mu=range(0,1,{1 / cells:g})",
        "interpolated": f"prior=beta prior.b=range(1,{cells + 1}) prior.a=${{prior.b}}",
        "random_run": f"{priors} policy=random_run m_dist.alpha=range(1,{side + 1})",
    }


def refuse(folder):
    command = [Path(sys.executable).with_name("longrun-sweep"), "policy.k=range(1,1e15)"]
    done = subprocess.run(command, capture_output=True, text=True, cwd=folder)
    assert done.returncode == 2
    assert "max_cells" in done.stderr


def rows(quick):
    rng, cells = np.random.default_rng(0 if quick else None), 100 if quick else 10_000
    with tempfile.TemporaryDirectory() as folder:
        yield Row("--help", "command", "", time_command("longrun-sweep", "--help"), max_seconds=1)
        refusal = time_call(lambda: refuse(folder), repeats=1, warm=False)
        yield Row("refuse a grid", "command", "1e15 cells", refusal, max_seconds=1.5)

        for shape, line in list(grids(cells, rng).items())[: 1 if quick else None]:
            assert sum(request.cells for request in read_sweep(line.split()).requests) == cells
            ours = time_command("longrun-sweep", *line.split(), "dry_run=true", cwd=folder, repeats=2 - quick)
            yield Row("plan", "command", f"{cells:,} cells, {shape}", ours, max_seconds=2)

        for count in (1, cells, 10 * cells):
            words = [f"policy.k=range(1,{count + 1})"]
            ours = time_call(lambda words=words: read_sweep(words), repeats=1 if quick else 2, warm=False)
            yield Row("expand a grid", "python", f"{count:,} policies", ours)
