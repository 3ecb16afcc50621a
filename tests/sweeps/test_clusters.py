import importlib
import json
import os
import subprocess
import sys
import threading
from dataclasses import dataclass, field, fields
from pathlib import Path

import dask.system
import pytest
import yaml
from distributed import Client, LocalCluster, Security
from distributed.comm import connect

from pipeline import InputError
from pipeline.clusters import KINDS, local, shipping
from pipeline.model import NOT_IDENTITY
from pipeline.policies import Custom, FixedRun, Index
from pipeline.sweeps import SweepFailed, dispatch, open_store
from tests.sweeps.support import (
    POLICIES,
    PRIORS,
    assert_same_cells,
    assert_simulated,
    count_replicates,
    run,
    wait_for,
)

CLUSTER_FILES = sorted((Path(__file__).parents[2] / "conf/cluster").glob("*.yaml"))
ON_LOOPBACK = {
    "host": "127.0.0.1",
    "dashboard_address": "127.0.0.1:0",
    "scheduler_kwargs": {"dashboard": False},
}
ON_LOOPBACK |= {"worker_dashboard_address": "127.0.0.1:0", "n_workers": 1, "silence_logs": 100}


@dataclass(frozen=True)
class Deadly(FixedRun):
    """Ends any process but the driver, without a word."""

    name = "deadly"
    driver: int = field(default_factory=os.getpid, metadata=NOT_IDENTITY)

    def last_pull(self, horizon):
        return horizon if os.getpid() == self.driver else os.kill(os.getpid(), 9)


@dataclass(frozen=True)
class Locked(FixedRun):
    name = "locked"
    lock: object = field(default_factory=threading.Lock, metadata=NOT_IDENTITY)


@pytest.mark.parametrize("file", CLUSTER_FILES, ids=lambda file: file.stem)
def test_each_file_lists_its_cluster_s_settings_and_defaults(file):
    defaults = {setting.name: setting.default for setting in fields(KINDS[file.stem])}
    defaults = {name: [] if value == () else value for name, value in defaults.items()}
    defaults |= {"scheduler_options": {}} if "scheduler_options" in defaults else {}

    assert yaml.safe_load(file.read_text()) == defaults | {"name": file.stem}


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"name": "cloud"}, "cluster=cloud is unknown"),
        ({"name": "local", "worker": 2}, r"Did you mean cluster\.workers"),
        ({"name": "local", "workers": 0}, r"cluster\.workers=0"),
        ({"name": "remote"}, r"needs one of cluster\.address"),
        ({"name": "remote", "scheduler_file": "missing.json"}, "is no file"),
        ({"name": "slurm", "jobs": 1.5}, r"cluster\.jobs=1\.5"),
        ({"name": "slurm", "memory": 8}, "at least 400MB"),
        ({"name": "slurm", "memory": "lots"}, "at least 400MB"),
        ({"name": "slurm", "walltime": 36000}, "hours:minutes:seconds"),
        ({"name": "slurm", "queue": "short\nrm x"}, "one line of text"),
        ({"name": "slurm", "interface": "nonesuch"}, "is unknown. Use one of"),
        ({"name": "slurm", "scheduler_options": {"interface": "nonesuch"}}, r"options\.interface=nonesuch"),
        ({"name": "slurm", "scheduler_options": {"prot": 1}}, r"scheduler_options\.port"),
        ({"name": "slurm", "scheduler_options": {"security": None}}, "no setting security"),
        ({"name": "slurm", "scheduler_options": 8786}, "Give it keys"),
        ({"name": "slurm", "pyton": "python"}, r"Did you mean cluster\.python"),
        ({"name": "slurm", "job_cpu": "two"}, "dask-jobqueue cannot use cluster.job_cpu=two"),
        ({"name": "pbs", "resource_spec": "a\nb"}, "one line of text"),
    ],
)
def test_bad_settings_are_refused(settings, message):
    with pytest.raises(InputError, match=message):
        run(cluster=settings)
    assert not list(Path().iterdir())


def test_workers_start_only_for_work_that_repays_them(monkeypatch, small_blocks):
    monkeypatch.setattr(dispatch, "LONGEST_TASK_SECONDS", 0)
    simulated_here = count_replicates(monkeypatch)
    monkeypatch.setattr(local, "_SECONDS_WORTH_A_WORKER", 1e6)
    run(cluster="local", store="quick.zarr")
    assert len(simulated_here) == 4 * 6

    monkeypatch.setattr(local, "_SECONDS_WORTH_A_WORKER", 1e-6)
    monkeypatch.setattr(dask.system, "CPU_COUNT", 2)
    assert_simulated(run(cluster="local"))
    assert len(simulated_here) < 2 * 4 * 6


def test_local_s_scheduler_and_workers_serve_no_one_without_the_key(monkeypatch):
    addresses, close = [], local.Local.close

    async def ask(address, security):
        comm = await connect(address, timeout=0.5, **security.get_connection_args("client"))
        await comm.write({"op": "identity"})
        answer = await comm.read()
        await comm.close()
        return answer

    def knock(cluster):
        client = cluster._client
        addresses.extend([client.scheduler.address, *client.nthreads()])
        try:
            for address in addresses:
                assert client.sync(ask, address, client.security)["type"] in ("Scheduler", "Worker")
                for stranger in (address, Security.temporary()), (address.replace("tls", "tcp"), Security()):
                    with pytest.raises(OSError, match=r"connect|[Cc]ertificate|closed"):
                        client.sync(ask, *stranger)
        finally:
            close(cluster)

    monkeypatch.setattr(local.Local, "close", knock)
    assert_simulated(run(cluster={"name": "local", "workers": 1}))
    assert [address.rpartition(":")[0] for address in addresses] == ["tls://127.0.0.1"] * 2


def test_a_finished_sweep_starts_no_cluster(monkeypatch, tmp_path):
    run()
    monkeypatch.setenv("PATH", str(tmp_path))
    assert_simulated(run(cluster="slurm"))


@pytest.mark.heavy
def test_a_script_s_own_models_reach_local_workers(tmp_path):
    """The script has no main guard, one class's module is gone, and `pipeline.py` is a decoy."""
    (tmp_path / "mine").mkdir()
    (tmp_path / "mine/my_priors.py").write_text(
        "from pipeline.priors import Beta\nclass Mine(Beta):\n    name = 'mine'\n"
    )
    (tmp_path / "pipeline.py").write_text("raise SystemExit('the decoy was imported')")
    (tmp_path / "mine/script.py").write_text("""
import os, my_priors
from pipeline import sweep
from pipeline.policies import Custom, FixedRun, GrowingRun
os.remove(my_priors.__file__)
class Own(FixedRun):
    name = "own"
grid = ([my_priors.Mine(1, 2)], [Own(2), GrowingRun()], 1000, 6)
sweep(*grid, store="local.zarr", cluster={"name": "local", "workers": 1})
sweep(*grid, store="inline.zarr", cluster="inline")
""")
    done = subprocess.run([sys.executable, "mine/script.py"], capture_output=True, text=True, timeout=600)

    assert done.returncode == 0, done.stderr
    assert_same_cells(open_store("local.zarr"), open_store("inline.zarr"))
    assert open_store("local.zarr").successes.notnull().all()


def test_a_model_that_cannot_travel_is_refused():
    with pytest.raises(InputError, match=r"locked\(k=1, class=\w+\) cannot be sent to a worker"):
        run(policies=[Locked()], cluster={"name": "local", "workers": 1})
    assert not list(Path().iterdir())


@pytest.mark.heavy
def test_a_cell_that_kills_its_workers_fails_alone():
    with pytest.raises(SweepFailed, match=r"1 cell failed.*\n  deadly\(k=1, .* kept killing its worker"):
        run(PRIORS[:1], [*POLICIES, Deadly()], cluster={"name": "local", "workers": 1})
    assert_simulated(open_store("s.zarr"), PRIORS[:1])


@pytest.fixture(scope="module")
def client(tmp_path_factory):
    """A client of one worker process with two threads, behind TLS."""
    folder = tmp_path_factory.mktemp("dask")
    security = Security.temporary()
    (folder / "certificate.pem").write_text(security.tls_ca_file)
    (folder / "key.pem").write_text(security.tls_client_key)
    options = {"protocol": "tls://", "security": security, "threads_per_worker": 2, "local_directory": folder}
    with LocalCluster(**ON_LOOPBACK, **options) as cluster, Client(cluster, set_as_default=False) as client:
        client.folder = folder
        yield client


def test_any_client_will_do_and_is_left_open(client, small_blocks):
    assert_simulated(run(client=client))
    assert client.submit(abs, -1).result() == 1


@pytest.mark.parametrize("by_file", [False, True])
def test_remote_joins_a_scheduler_over_tls(client, by_file):
    Path("scheduler.json").write_text(json.dumps({"address": client.scheduler.address}))
    where = {"scheduler_file": "scheduler.json"} if by_file else {"address": client.scheduler.address}
    certificate, key = client.folder / "certificate.pem", client.folder / "key.pem"
    tls = {"tls_ca_file": certificate, "tls_cert": certificate, "tls_key": key}

    assert_simulated(run(cluster={"name": "remote", **where, **tls}))
    assert client.status == "running"


@pytest.mark.heavy
def test_a_compiled_rule_from_a_notebook_runs_on_a_worker(client):
    patience = 3
    policy = Custom(lambda successes, failures, run, arm: run < patience)
    assert_simulated(run(PRIORS[:1], [policy], client=client), PRIORS[:1], [policy])


@pytest.mark.heavy
def test_a_module_s_index_and_a_rule_with_memory_run_on_a_worker_that_lacks_it(client, monkeypatch):
    Path("own_scores.py").write_text("""
BONUS = 0.5
def mean(successes, failures): return (successes + BONUS) / (successes + failures + 1)
def score(successes, failures): return mean(successes, failures)
def fresh(time, arms, total_successes, bar): return bar
def stay(successes, failures, run, arm, time, memory):
    memory[0] = max(memory[0], successes)
    return run < 2 or successes >= memory[0]
""")
    monkeypatch.syspath_prepend(Path.cwd())
    own = importlib.import_module("own_scores")
    policies = [Index(own.score, own.fresh, bar=0.6), Custom(own.stay)]
    Path("own_scores.py").unlink()
    try:
        assert_simulated(run(PRIORS[:1], policies, client=client), PRIORS[:1], policies)
    finally:
        del sys.modules["own_scores"]


def test_losing_the_scheduler_ends_the_sweep():
    with LocalCluster(**ON_LOOPBACK | {"n_workers": 0}) as cluster:
        closer = threading.Thread(target=lambda: (wait_for(Path("s.zarr/zarr.json").exists), cluster.close()))
        closer.start()
        with pytest.raises(SweepFailed, match="scheduler went away"):
            run(cluster={"name": "remote", "address": cluster.scheduler_address})
        closer.join()
    assert_simulated(run())


def test_remote_without_the_keys_is_refused(client):
    with pytest.raises(InputError, match=r"Cannot join the Dask scheduler.*TLS settings"):
        run(cluster={"name": "remote", "address": client.scheduler.address})
    assert not list(Path().iterdir())


def test_a_worker_with_another_version_is_refused(client, monkeypatch):
    monkeypatch.setattr(shipping, "release", lambda: "0.0.1+abc")
    with pytest.raises(InputError, match=r"has longrun-bandits .*, and this is 0\.0\.1\+abc"):
        run(client=client)
    assert not list(Path().iterdir())


def test_a_worker_that_cannot_see_the_store_is_refused(client, tmp_path):
    with pytest.raises(InputError, match="cannot see memory://"):
        run(client=client, store=f"memory://{tmp_path.name}/s.zarr")
