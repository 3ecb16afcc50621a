"""Sweeps end to end: start-up, the cost of a cell and of a task, two workers against one, and scaling."""

import contextlib
import math
import shutil
import tempfile
import time
import warnings
from pathlib import Path
from unittest import mock

import numpy as np
import zarr

from benchmarks.harness import Row, Timing, time_call, time_command
from pipeline import simulate, sweep
from pipeline.clusters.on_dask import OnDask
from pipeline.policies import FixedRun
from pipeline.priors import Beta
from pipeline.store import schema
from pipeline.store.lease import sole_writer
from pipeline.store.location import Location
from pipeline.store.survey import survey
from pipeline.sweeps import Request, dispatch, open_store
from pipeline.sweeps.plan import make_plans

SAMPLES = [variable.name for variable in schema.SAMPLES]


def command(folder, *arguments, store="s.zarr", fresh=True):
    if fresh:
        shutil.rmtree(folder / store, ignore_errors=True)
    return time_command("longrun-sweep", *arguments, f"store={store}", cwd=folder)


def check(store, prior, policy, **options):
    """Every cell is done, and this one's first replicates are `simulate`'s."""
    ds = open_store(store, chunks=None)
    cell = ds.sel(prior=prior.label, policy=policy.label).isel(replicate=slice(20))
    expected = simulate(prior, policy, ds.attrs["horizon"], cell.sizes["replicate"], **options)
    assert (ds.status == "done").all()
    assert all(np.array_equal(cell[name], expected[name]) for name in SAMPLES)


def small_rows(folder, prior, quick):
    words = ("prior=beta", f"prior.a={prior.a}", f"prior.b={prior.b}", "policy.k=3")
    if not quick:
        command(folder, *words)
    yield Row("sweep", "command", "one cell, default settings", command(folder, *words), max_seconds=4)
    check(folder / "s.zarr", prior, FixedRun(3))
    if not quick:
        yield Row("resume", "command", "one cell, finished", command(folder, *words, fresh=False))
        paper = command(folder, "experiment=paper")
        yield Row("sweep", "command", "experiment=paper", paper, max_seconds=90, max_mb=500)


def planning_row(folder, prior, side):
    def plan():
        priors = [Beta(prior.a, prior.b + i / side) for i in range(side)]
        make_plans(
            [Request(priors, map(FixedRun, range(1, side + 1)), store=folder / "unwritten.zarr")],
            dry_run=True,
        )

    return Row("estimate a sweep", "python", f"{side**2:,} cells", time_call(plan, 1, False), max_seconds=2)


def trivial_cell_rows(folder):
    for priors in (10, 100, 1000):
        cells = 100 * priors
        grid = ("prior=discrete", f"prior.values={_two_point_priors(priors)}", "policy.k=range(1,101)")
        took = command(folder, *grid, "horizon=10", "replicates=1", "exact=false", "cluster.workers=2")
        assert (open_store(folder / "s.zarr", chunks=None).replicates_done == 1).sum() == cells
        targets = {"max_seconds": 0.01, "max_mb": 500} if cells >= 10_000 else {}
        case = f"{cells:,} trivial cells on two workers, a cell"
        yield Row("sweep", "command", case, took.per(cells), **targets)


def _two_point_priors(count):
    return ",".join(f"[0.1,{0.2 + i / 2000:.4f}]" for i in range(count))


def task_row(folder, prior):
    """The driver's CPU time, its scheduler's included, while each task is one piece."""
    moments, submit = [], OnDask.submit

    def timed(cluster, *task):
        moments.append(time.process_time())
        return submit(cluster, *task)

    with mock.patch.object(dispatch, "LONGEST_TASK_SECONDS", 0), mock.patch.object(OnDask, "submit", timed):
        options = {
            "exact": False,
            "cluster": {"name": "local", "workers": 2},
            "progress": False,
            "optimum": False,
        }
        sweep(prior, map(FixedRun, range(1, 401)), 10, 1, folder / "tasks.zarr", **options)
    steady = moments[len(moments) // 4 :]
    return Row("schedule a task", "python", "driver's CPU time", Timing(float(np.mean(np.diff(steady)))))


def chunk_writer_row(folder, prior):
    """Why sweeps encode their own chunks: zarr's writer would cost a trivial cell over 2 ms."""
    store, cells = folder / "chunks.zarr", 100
    sweep(
        prior, map(FixedRun, range(1, cells + 1)), 10, 1, store, exact=False, optimum=False, cluster="inline"
    )
    location, group = Location(store), zarr.open_group(store, mode="r+")
    chunked = [survey(location).layout.arrays[name] for name in SAMPLES]
    arrays = [group[name] for name in SAMPLES]
    values = np.random.default_rng(0).random((cells, 1, 1, *arrays[0].shape[2:]))

    def through_zarr():
        for cell in range(cells):
            for array in arrays:
                array[:1, cell : cell + 1] = values[cell]

    with sole_writer(location) as lease:

        def direct():
            lease.publish({a.key((0, i, 0, 0)): a.encode(values[i]) for i in range(cells) for a in chunked})

        ours = time_call(direct).per(cells)
    assert np.array_equal(arrays[-1][0], values[:, 0, 0])
    return Row(
        "write a cell",
        "python",
        "one replicate, flushed",
        ours,
        "zarr",
        time_call(through_zarr).per(cells),
        2,
    )


def efficiency_row(folder, prior):
    policies = [FixedRun(k) for k in range(1, 9)]
    trial = time_call(lambda: [simulate(prior, policy, 10**15, 100) for policy in policies], repeats=1)
    replicates = math.ceil(100 * 70 / trial.seconds)
    words = ("prior=beta", f"prior.a={prior.a}", f"prior.b={prior.b}", "policy.k=range(1,9)", "horizon=1e15")
    words += (f"replicates={replicates}",)
    inline = command(folder, *words, "cluster=inline", store="inline.zarr")
    ours = command(folder, *words, "cluster.workers=2")
    assert open_store(folder / "s.zarr").successes.equals(open_store(folder / "inline.zarr").successes)
    case = f"8 cells of {replicates:,} replicates, two workers"
    return Row("sweep", "command", case, ours, "cluster=inline", inline, min_speedup=1.8, max_mb=500)


def scaling_rows(folder, prior, quick):
    """Beside a script that simulates in memory and saves with xarray."""
    cases = [("one replicate", 10**9, 1, 4)]
    if not quick:
        cases += [(f"{count:,} replicates", 10**3, count, 4) for count in (10**5, 10**6)]
        cases += [(f"{15 * d:,} checkpoints to 1e15", 10**15, 50, d) for d in (70, 700)]
        cases += [(f"checkpoints=all to {horizon:,}", horizon, 20, "all") for horizon in (10**4, 10**5)]
    policy, store = FixedRun(3), folder / "python.zarr"
    for case, horizon, replicates, checkpoints in cases:
        cell, options = (prior, policy, horizon, replicates), {"checkpoints": checkpoints}

        def script(cell=cell, options=options):
            with warnings.catch_warnings(action="ignore"):
                simulate(*cell, **options).to_zarr(store)

        def ours(cell=cell, options=options):
            sweep(*cell, store, exact=False, optimum=False, progress=False, **options)

        timings = [_with_no_store(call, store, warm=replicates == 1) for call in (script, ours)]
        check(store, prior, policy, **options)
        yield Row("sweep", "python", case, timings[1], "simulate, then to_zarr", timings[0], 2)


def _with_no_store(call, store, warm):
    for _ in range(1 + warm):
        shutil.rmtree(store, ignore_errors=True)
        timing = time_call(call, repeats=1, warm=False)
    return timing


def rows(quick):
    rng = np.random.default_rng(0 if quick else None)
    prior = Beta(round(rng.uniform(0.5, 3), 2), round(rng.uniform(1, 4), 2))
    with tempfile.TemporaryDirectory() as name, contextlib.chdir(name):
        folder = Path(name)
        yield from small_rows(folder, prior, quick)
        yield planning_row(folder, prior, 10 if quick else 100)
        yield chunk_writer_row(folder, prior)
        if not quick:
            yield task_row(folder, prior)
            yield from trivial_cell_rows(folder)
            yield efficiency_row(folder, prior)
        yield from scaling_rows(folder, prior, quick)
