"""Sweeps through a real Slurm and a real S3 server, which .ci/services.sh starts."""

import os
import shutil
import signal
import subprocess
import sys
import uuid
from pathlib import Path

import fsspec
import psutil
import pytest
import xarray as xr

from analysis.cli.report import main as report
from pipeline import InputError
from pipeline.store.chunks import DamagedStore
from pipeline.store.lease import sole_writer
from pipeline.store.location import Location
from pipeline.sweeps import open_store
from tests.sweeps.stand_ins import installer
from tests.sweeps.support import (
    LONG_SWEEP,
    PRIORS,
    assert_same_cells,
    assert_simulated,
    chunk_count,
    command,
    files,
    is_gone,
    listening_hosts,
    run,
    started,
    wait_for,
)

pytestmark = pytest.mark.services
KEY, SECRET = "test-access-key", "test-secret-key"


class Slurm:
    """The jobs of one test, which a name sets apart from the others'."""

    def __init__(self):
        self.name = f"test{uuid.uuid4().hex[:8]}"
        self.arguments = ("cluster=slurm", "cluster.interface=lo", f"cluster.directives=['-J {self.name}']")

    def jobs(self, states="all"):
        listing = ["squeue", "--noheader", f"--name={self.name}", f"--states={states}", "--format=%i"]
        return subprocess.run(listing, capture_output=True, text=True, check=True).stdout.split()

    def processes(self, job):
        listing = subprocess.run(["scontrol", "listpids", job], capture_output=True, text=True).stdout
        pids = [int(line.split()[0]) for line in listing.splitlines()[1:]]
        return [psutil.Process(pid) for pid in pids if pid > 0 and psutil.pid_exists(pid)]

    def assert_nothing_is_left(self):
        wait_for(lambda: not self.jobs("PENDING,RUNNING,COMPLETING"), 60)
        assert not [*Path().glob(".longrun-*"), *Path().glob("slurm-*")]


@pytest.fixture
def slurm():
    assert os.environ.get("LONGRUN_TEST_SLURM"), "start Slurm with .ci/services.sh"
    return Slurm()


@pytest.fixture
def s3(monkeypatch):
    """A store's URL and its options, with every route to another endpoint or other credentials closed."""
    endpoint = os.environ.get("LONGRUN_TEST_S3")
    assert endpoint, "start the S3 server with .ci/services.sh"
    for name in [name for name in os.environ if name.startswith("AWS_")]:
        monkeypatch.delenv(name)
    for name in ("AWS_CONFIG_FILE", "AWS_SHARED_CREDENTIALS_FILE"):
        monkeypatch.setenv(name, os.devnull)
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    monkeypatch.setenv("AWS_ENDPOINT_URL", endpoint)
    options = {"endpoint_url": endpoint, "key": KEY, "secret": SECRET}
    fs = fsspec.filesystem("s3", **options)
    if not fs.exists("sweeps"):
        fs.mkdir("sweeps")
    return f"s3://sweeps/{uuid.uuid4().hex}.zarr", options


def as_arguments(url, options):
    return [f"store={url}", *(f"+storage_options.{name}={value}" for name, value in options.items())]


def test_slurm_replaces_a_job_cancelled_midway(slurm, undisturbed):
    with started(
        *LONG_SWEEP, *slurm.arguments, "cluster.jobs=1", "cluster.cores=2", "store=s.zarr"
    ) as driver:
        wait_for(lambda: chunk_count("s.zarr"))
        (job,) = slurm.jobs("RUNNING")
        processes = slurm.processes(job)
        assert listening_hosts([driver, *processes]) == {"127.0.0.1"}
        assert any("tls://127.0.0.1" in " ".join(process.cmdline()) for process in processes)
        assert [path.stat().st_mode & 0o077 for path in Path().glob(".longrun-*/key.pem")] == [0]
        subprocess.run(["scancel", job], check=True)
        _, errors = driver.communicate(timeout=600)

    assert driver.returncode == 0, errors
    assert "Traceback" not in errors
    assert len(slurm.jobs()) == 2
    assert_same_cells(open_store("s.zarr"), undisturbed)
    slurm.assert_nothing_is_left()
    assert all(map(is_gone, processes))


def test_queued_jobs_are_reported_replaced_and_cancelled_on_sigterm(slurm):
    with started(*slurm.arguments, "cluster.jobs=2", "cluster.queue=stuck") as driver:
        first, _ = wait_for(lambda: len(queued := slurm.jobs("PENDING")) == 2 and queued)
        subprocess.run(["scancel", first], check=True)
        wait_for(lambda: len(slurm.jobs()) == 3)
        told = next(line for line in driver.stderr if "done" in line)
        driver.send_signal(signal.SIGTERM)
        driver.communicate(timeout=120)

    assert "waiting for workers, 2 of 2 jobs queued" in told
    assert driver.returncode == 128 + signal.SIGTERM
    slurm.assert_nothing_is_left()


def test_behind_a_banner_and_filters_no_job_is_lost_or_left(slurm, tmp_path, monkeypatch):
    sbatch = shutil.which("sbatch")
    installer(tmp_path, monkeypatch)(sbatch=f'echo "Account 4711 has 20000 hours left"; exec {sbatch} "$@"')
    filters = {"SQUEUE_PARTITION": "main", "SQUEUE_STATES": "RUNNING", "SCANCEL_PARTITION": "main"}
    with started(*slurm.arguments, "cluster.queue=stuck", env=os.environ | filters) as driver:
        next(line for line in driver.stderr if "(PartitionDown)" in line)
        driver.send_signal(signal.SIGTERM)
        driver.communicate(timeout=120)

    assert len(slurm.jobs()) == 4
    slurm.assert_nothing_is_left()


def test_a_job_over_its_partition_s_time_limit_ends_the_sweep(slurm):
    done = command(*slurm.arguments, "cluster.queue=brief", "cluster.jobs=2")

    assert done.returncode == 1
    assert "The jobs can never run: PartitionTimeLimit" in done.stderr
    assert len(slurm.jobs()) == 2
    slurm.assert_nothing_is_left()


def test_a_site_s_own_memory_directive_and_python(slurm, tmp_path, monkeypatch):
    installer(tmp_path, monkeypatch)(container='touch entered; exec "$@"')
    cluster = {"name": "slurm", "jobs": 1, "interface": "lo", "python": f"container {sys.executable}"}
    cluster["directives"] = [f"-J {slurm.name}", "--mem-per-cpu=1G"]
    with pytest.raises(InputError, match="mutually exclusive"):
        run(cluster=cluster)

    assert_simulated(run(cluster=cluster | {"job_directives_skip": ["--mem"]}))
    assert Path("entered").exists()
    slurm.assert_nothing_is_left()


def test_slurm_s_refusal_is_passed_on(slurm):
    done = command(*slurm.arguments, "cluster.queue=nonesuch", "store=s.zarr")

    assert done.returncode == 2
    assert "invalid partition" in done.stderr
    assert not list(Path().iterdir())


def test_s3_through_slurm_survives_a_cancelled_job_and_a_killed_driver(slurm, s3, undisturbed):
    location = Location(*s3)
    arguments = (*LONG_SWEEP, *slurm.arguments, "cluster.jobs=2", *as_arguments(*s3))
    with started(*arguments) as driver:
        wait_for(lambda: len(location.names("successes")) > 1)
        subprocess.run(["scancel", slurm.jobs("RUNNING")[0]], check=True)
        driver.kill()
        printed = "".join(driver.communicate())
    logged = b"".join(files(".").values())
    assert "pending" in open_store(*s3).status.values
    done = command(*arguments)

    assert done.returncode == 0, done.stderr
    assert_same_cells(open_store(*s3), undisturbed)
    assert_same_cells(xr.open_zarr(s3[0], storage_options=s3[1]), undisturbed)
    assert location.fs.du(location.path("bookkeeping/writers")) == 0
    stored = b"".join(location.fs.cat(location.path(""), recursive=True, on_error="omit").values())
    everything = (printed + done.stdout + done.stderr).encode() + logged + stored
    assert KEY.encode() not in everything
    assert SECRET.encode() not in everything


def test_s3_stores_are_locked_extended_and_repaired(s3, small_blocks):
    url, options = s3
    there, location = {"store": url, "storage_options": options}, Location(url, options)
    run(PRIORS[:1], replicates=3, **there)
    with sole_writer(location), pytest.raises(InputError, match="Another sweep"):
        run(**there)
    assert_simulated(run(**there))
    location.remove("arms/c.0.0.0.0")
    with pytest.raises(DamagedStore):
        open_store(url, options).arms.compute()
    assert_simulated(run(repair=True, **there))


def test_the_report_reaches_a_store_as_its_sweep_did_and_keeps_no_credentials(s3, capsys):
    arguments = ["horizon=100", "cluster=inline", *as_arguments(*s3)]
    assert command(*arguments).returncode == 0

    assert report([]) == report([s3[0], "--sweep", *as_arguments(s3[0], s3[1] | {"secret": "mistyped"})]) == 2
    assert report(["--sweep", *arguments]) == 0

    assert list(Path("results").glob("*-report/report.html"))
    everything = "".join(capsys.readouterr()).encode() + b"".join(files(".").values())
    assert not any(secret.encode() in everything for secret in (KEY, SECRET, "mistyped"))


def test_a_wrong_secret_is_refused_and_not_shown(s3):
    url, options = s3
    done = command(*as_arguments(url, options | {"secret": "mistyped-secret"}))

    assert done.returncode == 2
    assert len(done.stderr.splitlines()) == 1
    assert "mistyped-secret" not in done.stdout + done.stderr
