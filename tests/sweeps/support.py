"""Small sweeps, and what every store must satisfy."""

import contextlib
import itertools
import subprocess
import sys
import time
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import psutil
import pytest

from pipeline import simulate, sweep
from pipeline.model import NOT_IDENTITY
from pipeline.policies import FixedRun, GrowingRun
from pipeline.priors import Beta, Uniform
from pipeline.store.location import Location
from pipeline.store.record import RECORD_KEY, read_record
from pipeline.sweeps import work

PRIORS = [Uniform(), Beta(1, 3)]
POLICIES = [FixedRun(2), GrowingRun()]
HORIZON = 1000
SAMPLES = ("successes", "arms", "pseudo_regret", "arm_gap")
SWEEP = [sys.executable, "-c", "import sys, pipeline.cli; sys.exit(pipeline.cli.main())"]


@dataclass(frozen=True)
class Stoppable(FixedRun):
    name = "stoppable"
    max_horizon: int = field(default=10**15, metadata=NOT_IDENTITY)

    def last_pull(self, horizon):
        return min(horizon, self.max_horizon)


def run(priors=PRIORS, policies=POLICIES, **options):
    defaults = {"horizon": HORIZON, "replicates": 6, "store": "s.zarr", "exact": False, "cluster": "inline"}
    return sweep(priors, policies, **defaults | {"optimum": False} | options)


def assert_simulated(ds, priors=PRIORS, policies=POLICIES, replicates=6, **options):
    """These cells are done, and hold what `simulate` gives."""
    ds = ds.compute()
    for prior in priors:
        for policy in policies:
            cell = ds.sel(prior=prior.label, policy=policy.label).isel(replicate=slice(replicates))
            expected = simulate(prior, policy, ds.attrs["horizon"], replicates, **options)
            assert cell.status == "done"
            for name in SAMPLES:
                np.testing.assert_array_equal(cell[name], expected[name])


def assert_same_cells(ds, expected):
    found = ds.sel(prior=expected.prior, policy=expected.policy).compute()
    for name, variable in expected.compute().variables.items():
        assert found[name].variable.equals(variable), name


def files(folder):
    return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


def count_replicates(monkeypatch):
    """Return a list that gains the cell and the number of each replicate simulated in this process."""
    counted, sample_paths = [], work.sample_paths

    def counting(prior, policy, grid, seed, replicates, **limits):
        paths = sample_paths(prior, policy, grid, seed, replicates, **limits)
        counted.extend((prior.label, policy.label, number) for number in replicates[: len(paths.successes)])
        return paths

    monkeypatch.setattr(work, "sample_paths", counting)
    return counted


class Killed(BaseException):
    pass


def killed_at_write(number, sweep):
    """Run `sweep`, letting nothing reach the disk from this write on. Say whether it got that far."""
    writes = itertools.count()

    def until_killed(method):
        def patched(*arguments):
            if next(writes) >= number:
                raise Killed
            return method(*arguments)

        return patched

    with pytest.MonkeyPatch.context() as patch:
        for name in ("move", "remove"):
            patch.setattr(Location, name, until_killed(getattr(Location, name)))
        try:
            sweep()
        except Killed:
            return True
    return False


def wait_for(condition, seconds=180):
    deadline = time.monotonic() + seconds
    while not (answer := condition()):
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.02)
    return answer


def chunk_count(store):
    return len(list(Path(store).glob("successes/c.*")))


@contextlib.contextmanager
def started(*arguments, **options):
    """Run longrun-sweep in the background, and end it on the way out."""
    streams = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with psutil.Popen([*SWEEP, *arguments], **streams | options) as process:
        try:
            yield process
        finally:
            if process.poll() is None:
                process.terminate()


def is_gone(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def listening_hosts(processes):
    connections = (connection for process in processes for connection in process.net_connections())
    return {connection.laddr.ip for connection in connections if connection.status == psutil.CONN_LISTEN}


def edit_settings(store, **settings):
    """Make a store look as if another release had written it."""
    record = read_record(Location(store))
    record.layout.settings.update(settings)
    Path(store, RECORD_KEY).write_bytes(record.file())


# A sweep of many tasks, with a few seconds of work.
LONG_SWEEP = (
    "prior=beta",
    "prior.b=1,2,3,4",
    "policy.k=range(1,7)",
    "horizon=1e12",
    "checkpoints=2",
    "replicates=600",
)


def command(*arguments, **options):
    return subprocess.run([*SWEEP, *arguments], capture_output=True, text=True, timeout=600, **options)
